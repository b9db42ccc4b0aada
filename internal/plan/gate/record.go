package gate

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/fleet"
)

// MaxStoredRecords bounds the size of a policy's status.
const MaxStoredRecords = 100

// Record is what the node gates have learnt from watching a node over time. That of a node which has had trouble is stored.
type Record struct {
	// unavailableSince is when the node became unavailable after its update; progressDeadline counts from then. Slot is
	// the SlotSince of that time, since another slot starts the count again.
	unavailableSince, slot time.Time
	nodeDown, shutDown     bool

	// failedPods counts the target's pods that have failed on the node in this attempt, lastFailed being the latest.
	failedPods int32
	lastFailed types.UID
	evicted    bool

	// Of the restarts of that pod, so many have been seen, and so many do not count. Neither does any before ignoreUntil.
	pod                           types.UID
	seenRestarts, ignoredRestarts int32
	ignoreUntil                   time.Time
	bootID                        string
	// reboots counts those that have followed closely on each other.
	reboots    int32
	lastReboot time.Time
	// oldConditions are the node's conditions that have been true since before its update, once conditionsSeen.
	oldConditions  []cluster.Condition
	conditionsSeen bool
	// lost is set if the record stands in for one that there was no room to store, or for a time in which no gate was watching.
	lost bool
}

// Waiting returns the record of a node that is unavailable under a slot, but whose deadline has not started.
func Waiting(slotSince time.Time) Record { return Record{slot: slotSince} }

// Interrupted returns the record of a node that the gates will judge again. Restarts until then do not count.
func Interrupted() Record { return Record{lost: true} }

// Rebooted reports whether the node has lately rebooted.
func (r *Record) Rebooted() bool { return r.reboots > 0 }

// UnavailableUnder reports whether the node was unavailable under the slot that was given at that time.
func (r *Record) UnavailableUnder(slotSince time.Time) bool { return r.slot.Equal(slotSince) }

// countsUnder reports whether the deadline goes on under the slot that was given at that time, or under none if that is zero.
// A stored record does not name its slot, but is younger than it.
func (r *Record) countsUnder(slotSince time.Time) bool {
	return slotSince.IsZero() || r.UnavailableUnder(slotSince) || (r.slot.IsZero() && r.unavailableSince.After(slotSince))
}

// ShutDown reports whether the node is down after an orderly shutdown.
func (r *Record) ShutDown() bool { return r.nodeDown && r.shutDown }

// WorthStoring reports whether the record has anything that a restart of the controller must not reset. The deadline under a
// slot follows from the slot.
func (r *Record) WorthStoring() bool {
	return (!r.unavailableSince.IsZero() && r.slot.IsZero()) || r.nodeDown || r.failedPods > 0 || r.evicted || r.ignoredRestarts > 0 || r.Rebooted()
}

// Stored returns the record as a policy's status has it.
func (r *Record) Stored(e *fleet.Entry) v1alpha1.NodeRecord {
	stored := v1alpha1.NodeRecord{
		Node: e.Name, NodeUID: e.Node.UID, NodeDown: r.nodeDown, ShutDown: r.ShutDown(),
		FailedPods: r.failedPods, Evicted: r.evicted, LastFailedPod: r.lastFailed,
	}
	if !r.unavailableSince.IsZero() {
		stored.UnavailableSince = &metav1.MicroTime{Time: r.unavailableSince}
	}
	if r.Rebooted() {
		stored.Reboots, stored.LastReboot = r.reboots, &metav1.MicroTime{Time: r.lastReboot}
	}
	if r.ignoredRestarts > 0 {
		stored.Pod, stored.IgnoredRestarts = r.pod, r.ignoredRestarts
	}
	return stored
}

// Restore returns the record of a node that this process has not judged yet.
func Restore(e *fleet.Entry, records []v1alpha1.NodeRecord) Record {
	for _, stored := range records {
		if stored.Node != e.Name || stored.NodeUID != e.Node.UID {
			continue
		}
		r := Record{
			nodeDown: stored.NodeDown, shutDown: stored.ShutDown, failedPods: stored.FailedPods, lastFailed: stored.LastFailedPod,
			evicted: stored.Evicted, pod: stored.Pod, ignoredRestarts: stored.IgnoredRestarts,
		}
		if stored.LastReboot != nil {
			r.reboots, r.lastReboot = stored.Reboots, stored.LastReboot.Time
		}
		// A node with no pod may have been waiting for the controller, and a pod may have been Ready since.
		if live := e.Live(); stored.UnavailableSince != nil && (len(live) > 0 || e.Node.Down()) {
			if r.unavailableSince = stored.UnavailableSince.Time; len(live) > 0 && !e.Node.Down() {
				r.unavailableSince = latest(r.unavailableSince, live[0].ReadySince)
			}
		}
		return r
	}
	return Record{lost: len(records) >= MaxStoredRecords}
}

func latest(first time.Time, others ...time.Time) time.Time {
	for _, t := range others {
		if t.After(first) {
			first = t
		}
	}
	return first
}

package gate

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
	"rollcall.dev/rollcall/internal/text"
)

// Node is what a NodeGate sees.
type Node struct {
	*view.Node

	// SlotSince is when the node's slot was given; zero if it holds none.
	SlotSince time.Time
	// Earlier is the record from the node's last assessment; zero if the gates did not judge it then.
	Earlier Record
}

// Record is what the node gates have learnt from watching a node over time. It is not stored, so a restart of the
// controller forgets it, which errs towards waiting.
type Record struct {
	// unavailableSince is when the node became unavailable after its update; progressDeadline counts from then. Slot is
	// the SlotSince of that time, since another slot starts the count again.
	unavailableSince, slot time.Time
	// failedPods counts the target's pods that have failed on the node in this attempt, lastFailed being the latest.
	failedPods int32
	lastFailed types.UID
}

// Waiting returns the record of a node that is unavailable under a slot, but whose deadline has not started.
func Waiting(slotSince time.Time) Record { return Record{slot: slotSince} }

// UnavailableUnder reports whether the node was unavailable under the slot that was given at that time.
func (r Record) UnavailableUnder(slotSince time.Time) bool { return r.slot.Equal(slotSince) }

// NodeGates are gates that must all pass.
type NodeGates []NodeGate

// Judge returns the result of all the gates together, and the node's new record. It stops at the first that fails.
func (gates NodeGates) Judge(n Node) (Result, Record) {
	result, record := pass, Record{}
	for _, g := range gates {
		if result = result.with(g, g.JudgeNode(n, &record)); result.State == check.Fail {
			break
		}
	}
	return result, record
}

// fail returns a failure, with what is visibly wrong with the node's pod.
func (n Node) fail(reason v1alpha1.Reason, detail string) Result {
	pod := n.WantedPod()
	if pod == nil {
		pod = n.Pod()
	}
	switch {
	case pod != nil && pod.Terminating:
		detail += ": pod " + pod.Name + " is still terminating"
	case pod != nil && pod.Trouble != nil:
		detail += ": " + pod.Trouble.String()
	case n.Writes.CreateError != "":
		detail += ": " + n.Writes.CreateError
	}
	return Result{State: check.Fail, Reason: reason, Detail: detail}
}

// restarts is gates.maxRestarts.
type restarts struct{ limit int32 }

func (restarts) Name() string { return "maxRestarts" }

func (g restarts) Describe() string { return fmt.Sprintf("restarts <= %d", g.limit) }

func (restarts) Caused(f *v1alpha1.Failure) bool { return f.Reason == v1alpha1.ReasonTooManyRestarts }

// RestartedTooOften reports whether a pod, which may be nil, is past gates.maxRestarts.
func RestartedTooOften(pod *cluster.Pod, limit int32) bool { return pod != nil && pod.Restarts > limit }

func (g restarts) JudgeNode(n Node, record *Record) Result {
	if RestartedTooOften(n.WantedPod(), g.limit) {
		return n.fail(v1alpha1.ReasonTooManyRestarts, "its pod restarted more than "+g.times())
	}
	if !n.TriesTarget() {
		return pass
	}
	// Each new pod starts with no restarts, so one that keeps being evicted must be counted in another way.
	record.failedPods, record.lastFailed = n.Earlier.failedPods, n.Earlier.lastFailed
	i := slices.IndexFunc(n.Pods, func(pod *cluster.Pod) bool { return pod.Finished() && n.Wants(pod) })
	if i >= 0 && n.Pods[i].UID != record.lastFailed {
		record.failedPods, record.lastFailed = record.failedPods+1, n.Pods[i].UID
	}
	if record.failedPods > g.limit {
		return n.fail(v1alpha1.ReasonTooManyRestarts, "its pod failed and was replaced more than "+g.times())
	}
	return pass
}

func (g restarts) times() string {
	if g.limit == 1 {
		return "once"
	}
	return fmt.Sprintf("%d times", g.limit)
}

// deadline is gates.progressDeadline.
type deadline struct{ limit time.Duration }

func (deadline) Name() string { return "progressDeadline" }

func (g deadline) Describe() string { return "available within " + text.Duration(g.limit) }

func (deadline) Caused(f *v1alpha1.Failure) bool {
	return f.Reason == v1alpha1.ReasonDeadlineExceeded || f.Reason == v1alpha1.ReasonNodeWentDown
}

func (g deadline) JudgeNode(n Node, record *Record) Result {
	pod, now, nodeReady := n.WantedPod(), n.DaemonSet.Now, n.Entry.Node.Ready
	if n.Healthy(pod) {
		return pass
	}
	since := now
	switch {
	case !n.Earlier.unavailableSince.IsZero() && n.Earlier.UnavailableUnder(n.SlotSince):
		since = n.Earlier.unavailableSince
	case pod != nil && !n.SlotSince.IsZero():
		// After a restart, only a pod that exists shows that time was spent on it and not on waiting for us.
		if started := slices.MaxFunc([]time.Time{n.SlotSince, pod.Created}, time.Time.Compare); started.Before(now) {
			since = started
		}
	}
	record.unavailableSince, record.slot = since, n.SlotSince

	switch end := since.Add(g.limit); {
	case pod != nil && pod.Ready && nodeReady:
		// It only waits out minReadySeconds.
		return Result{}
	case end.After(now):
		return Result{Work: work.List{Wake: end}}
	case !nodeReady:
		return Result{State: check.Fail, Reason: v1alpha1.ReasonNodeWentDown, Detail: "the node went down and was not back within " + g.limit.String()}
	default:
		return n.fail(v1alpha1.ReasonDeadlineExceeded, "no pod was available within "+g.limit.String())
	}
}

package notice

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
)

// maxQueued is how many notices wait for one receiver.
const maxQueued = 500

// Drop is why a notice was given up. Its values are those of a metric's label.
type Drop string

// The values of Drop.
const (
	// Refused is an answer that a repeat would get too.
	Refused Drop = "Refused"
	// Expired is a receiver that failed for longer than its RetryFor.
	Expired Drop = "Expired"
	// Overflow is a lack of room.
	Overflow Drop = "Overflow"
)

// Drops lists every Drop.
var Drops = []Drop{Refused, Expired, Overflow}

// Outbox is stored as JSON. It is not safe for concurrent use.
type Outbox struct {
	// Epoch tells this outbox from any before it, whose IDs must not recur.
	Epoch string `json:"epoch"`
	// ClusterUID is kept because it is part of each event's identity.
	ClusterUID string             `json:"clusterUID,omitempty"`
	Told       map[types.UID]Told `json:"told,omitempty"`
	Queues     map[string]*Queue  `json:"queues,omitempty"`
	// Tested is the ID of the latest test that has ended.
	Tested string `json:"tested,omitempty"`

	// exposedSince has the unguarded DaemonSets that are yet to be told. A new process starts their grace again.
	exposedSince map[types.UID]time.Time
	// unfollowed is how many policies were yet to be followed at the last survey.
	unfollowed int
}

// Open gives the outbox its receivers. A new one has nothing waiting, and what waited for one that is gone is forgotten.
// Dropped is called for what is given up from then on.
func (o *Outbox) Open(receivers []Receiver, now time.Time, dropped func(receiver string, why Drop, count int)) {
	stored := o.Queues
	o.Queues = map[string]*Queue{}
	for _, r := range receivers {
		q := stored[r.Name]
		if q == nil {
			q = &Queue{}
		}
		// The name may have another address by now, which must not inherit a long pause.
		if limit := now.Add(maxInheritedPause); q.PausedUntil.After(limit) {
			q.PausedUntil = limit
		}
		q.NotBefore, q.receiver, q.dropped = q.PausedUntil, r, dropped
		o.Queues[r.Name] = q
	}
}

// Adopt takes over what waits in an earlier outbox, which could not be read in time.
func (o *Outbox) Adopt(earlier *Outbox) {
	for name, q := range o.Queues {
		if old := earlier.Queues[name]; old != nil && earlier.Epoch != o.Epoch {
			q.Notices = append(old.Notices, q.Notices...)
			q.trim(maxQueued)
		}
	}
}

// Shrink drops half of the longest queue, for an outbox that is too large to store. It reports false if nothing waits.
func (o *Outbox) Shrink() bool {
	if len(o.Queues) == 0 {
		return false
	}
	longest := slices.MaxFunc(slices.Collect(maps.Values(o.Queues)), func(a, b *Queue) int { return len(a.Notices) - len(b.Notices) })
	waiting := len(longest.Notices)
	longest.trim(waiting / 2)
	return waiting > 0
}

// TestDue reports whether a test that was asked for has yet to end. The ID is empty once someone has deleted the ConfigMap.
func (o *Outbox) TestDue(id string) bool { return id != "" && id != o.Tested }

func (o *Outbox) setTold(ds types.UID, told Told) {
	if o.Told == nil {
		o.Told = map[types.UID]Told{}
	}
	if told != (Told{}) {
		o.Told[ds] = told
	}
}

// post queues notices of one kind for those who want them, as a summary if they are many.
func (o *Outbox) post(notices ...Notice) {
	for _, q := range o.Queues {
		wanted := slices.DeleteFunc(slices.Clone(notices), func(n Notice) bool { return !q.receiver.wants(n) })
		if len(wanted) > maxSingly {
			wanted = []Notice{summary(wanted)}
		}
		q.Notices = append(q.Notices, wanted...)
		q.trim(maxQueued)
	}
}

// holds reports whether a notice is of the DaemonSet and the kind, and is still held.
func (r *reading) holds(n Notice, kind Kind) bool {
	return n.Kind == kind && n.HeldUntil.After(r.now) && n.Namespace == r.DaemonSet.Namespace && n.Name == r.DaemonSet.Name
}

// withdraw forgets the notice of a block that has ended before it was told, and reports whether there was one.
func (o *Outbox) withdraw(r *reading) (changed bool) {
	for _, q := range o.Queues {
		waiting := len(q.Notices)
		q.Notices = slices.DeleteFunc(q.Notices, func(n Notice) bool { return r.holds(n, Blocked) })
		changed = changed || len(q.Notices) < waiting
	}
	if changed {
		r.told.Block = r.blockedAt()
		o.setTold(r.DaemonSet.UID, r.told)
	}
	return changed
}

// release lets the notice of a rollback go that is no longer under way, in the words of its end if it has come to that.
func (o *Outbox) release(r *reading) (changed bool) {
	for _, q := range o.Queues {
		for i := range q.Notices {
			n := &q.Notices[i]
			if !r.holds(*n, RolledBack) {
				continue
			}
			// A template that is put back in the middle must not hide why the revision failed.
			if outcome := r.outcome(); outcome != "" && r.failure == nil && n.Reason != string(v1alpha1.ReasonTemplateReverted) {
				n.Message, n.Unfinished = n.Message+"; "+outcome, false
			} else if outcome != "" {
				n.Message, n.Unfinished = outcome, false
			}
			// The controller has checked the name by now.
			r.vouch(n)
			n.HeldUntil, changed = time.Time{}, true
		}
	}
	return changed
}

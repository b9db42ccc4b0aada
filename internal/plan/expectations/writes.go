package expectations

import (
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/work"
)

const (
	// uncertainTimeout is how long to look out for an uncertain write before deciding afresh. The order of work is fixed
	// and creations keep their name, so a write that did land is then repeated, not joined by another.
	uncertainTimeout = 2 * time.Second
	// watchTimeout is how long to wait for the watch to show a created pod, which may have come and gone unseen, and how
	// long a replacement that may have begun counts against the budget.
	watchTimeout = 30 * time.Second
)

// Writes is the state of the planner's own writes to one node and its pods. Only this package changes it.
type Writes struct {
	// PodName is the name of a pod that may have been created, and that the watch has not shown.
	PodName string
	// TakenName is the last name under which a pod could not be created, because some other pod has it.
	TakenName string
	// Creating is set while the watch is expected to show that pod, until createExpiry; zero during the request.
	Creating     bool
	createExpiry time.Time
	deleting     []pendingDelete
	Uncertain    UncertainReplacement

	// CreateRefusals counts the creations that were refused in a row. CreateError and DeleteError are the API server's
	// latest messages; empty after a success.
	CreateRefusals           int
	CreateError, DeleteError string
	refusedDeletes           Backoff
	// refusedPod is the pod that DeleteError is about.
	refusedPod types.UID
	// repeatedDeletes counts the deletions that have Action.BacksOff.
	repeatedDeletes Backoff

	Patches   Patches
	Evictions Evictions
}

type pendingDelete struct {
	pod types.UID
	// expiry is zero unless the deletion is uncertain or stale.
	expiry time.Time
}

// UncertainReplacement is an unanswered write that may have begun to replace a pod. It is taken as lost if the watch has not
// shown it by a time. A repeat that is refused does not settle it.
type UncertainReplacement struct {
	Pod   types.UID
	Until time.Time
	// WasAvailable is set if the pod was available when the write, or an earlier try of it, was made.
	WasAvailable bool
}

// Concerns reports whether the write may have begun to replace a pod.
func (u UncertainReplacement) Concerns(pod *cluster.Pod, now time.Time) bool {
	return u.Pod == pod.UID && u.Until.After(now)
}

// MayBeReplacing reports whether a write of the planner's may have deleted a pod, or begun to replace it, unseen by the watch.
func (w *Writes) MayBeReplacing(pod *cluster.Pod, now time.Time) bool {
	return w.Uncertain.Concerns(pod, now) || slices.ContainsFunc(w.deleting, func(d pendingDelete) bool { return d.pod == pod.UID })
}

// Deleting reports whether the watch is yet to show a deletion.
func (w *Writes) Deleting() bool { return len(w.deleting) > 0 }

// isSettled reports whether the watch has shown every write, and there is nothing else to remember of them.
func (w *Writes) isSettled() bool {
	if w.Creating || w.Deleting() {
		return false
	}
	rest := *w
	rest.createExpiry, rest.deleting = time.Time{}, nil
	return reflect.ValueOf(&rest).Elem().IsZero()
}

// MayDelete reports whether the back-off from refused deletions is over.
func (w *Writes) MayDelete(now time.Time) bool {
	return !w.refusedDeletes.End(RefusedWrites).After(now)
}

// RepeatedDeletion returns when the last deletion with Action.BacksOff was sent, and when the next may be.
func (w *Writes) RepeatedDeletion() (last, next time.Time) {
	return w.repeatedDeletes.Last, w.repeatedDeletes.End(repeatedDeletions)
}

func (w *Writes) begin(action work.Action, now time.Time) {
	if action.Op == work.PatchNode {
		w.Patches.pending = append(w.Patches.pending, pendingPatch{patch: action.Patch})
		if action.Patch.Cordon != nil {
			w.Evictions = Evictions{cordonedAt: now}
		}
		return
	}
	if action.Op == work.Evict {
		w.Evictions.begin(action.Pod.UID)
		return
	}
	if action.Op == work.Create {
		w.PodName, w.Creating, w.createExpiry = action.PodName, true, time.Time{}
		return
	}
	w.deleting = append(w.deleting, pendingDelete{pod: action.Pod.UID})
	if action.BacksOff {
		w.repeatedDeletes.Fail(now, repeatedDeletions)
	}
}

func (w *Writes) finishCreation(action work.Action, outcome work.Outcome, message string, now time.Time) {
	if w.PodName != action.PodName {
		return
	}
	switch outcome {
	case work.Landed:
		w.createExpiry, w.CreateRefusals, w.CreateError = now.Add(watchTimeout), 0, ""
		return
	case work.Uncertain:
		w.createExpiry = now.Add(uncertainTimeout)
	case work.Refused, work.Stale:
		// The name stays, as an earlier attempt may have landed.
		w.Creating = false
	case work.Overtaken:
		w.PodName, w.TakenName, w.Creating = "", w.PodName, false
	}
	w.CreateRefusals, w.CreateError = w.CreateRefusals+1, message
}

func (w *Writes) finishDeletion(action work.Action, outcome work.Outcome, message string, now time.Time) {
	i := slices.IndexFunc(w.deleting, func(d pendingDelete) bool { return d.pod == action.Pod.UID })
	switch {
	case outcome == work.Landed || outcome == work.Overtaken || i < 0:
		w.forgetRefusedDeletes()
	case outcome == work.Uncertain || outcome == work.Stale:
		// Either way, the watch gets time to show what has become of the pod.
		w.deleting[i].expiry = now.Add(uncertainTimeout)
	default:
		w.deleting, w.DeleteError, w.refusedPod = slices.Delete(w.deleting, i, i+1), message, action.Pod.UID
		w.refusedDeletes.Fail(now, RefusedWrites)
	}
}

func (w *Writes) forgetRefusedDeletes() {
	w.refusedDeletes, w.DeleteError, w.refusedPod = Backoff{}, "", ""
}

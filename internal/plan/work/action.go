// Package work holds the values in which the planner's parts return what they want done: actions, checks, a time to
// wake up, and the reason why a node waits.
package work

import (
	"time"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/check"
)

// Resolution is that of the planner's clock. Times are stored to the microsecond, and must read back as written.
const Resolution = time.Microsecond

// MaxBatch caps the actions of each kind in one decision, so that a long run of writes keeps taking in new events.
const MaxBatch = 32

// List is the work that one part of the planner returns.
type List struct {
	Actions []Action
	Needs   []check.Need
	// Wake is when time alone will change the part's answer; zero for never.
	Wake time.Time
}

// Add takes on another list's work.
func (l *List) Add(other List) {
	l.Actions, l.Needs = append(l.Actions, other.Actions...), append(l.Needs, other.Needs...)
	l.WakeAt(other.Wake)
}

// WakeAt brings Wake forward to a time that is yet to come. A zero time changes nothing.
func (l *List) WakeAt(at time.Time) {
	if !at.IsZero() && (l.Wake.IsZero() || at.Before(l.Wake)) {
		l.Wake = at
	}
}

// Op is a kind of write to a pod or a node.
type Op string

// The values of Op.
const (
	Create Op = "Create"
	Delete Op = "Delete"
	// Adopt and Release change a pod's owner.
	Adopt   Op = "Adopt"
	Release Op = "Release"
	// Relabel gives a pod the hash of Revision, before the duplicate revision that it names is deleted.
	Relabel Op = "Relabel"
	// Mark and Unmark give a pod the guard's annotation, and take it away.
	Mark   Op = "Mark"
	Unmark Op = "Unmark"
	// CreateHelper and DeleteHelper are writes to a helper pod, which is not the DaemonSet's.
	CreateHelper Op = "CreateHelper"
	DeleteHelper Op = "DeleteHelper"
	// PatchNode writes Patch to the node. It is Overtaken if the node is no longer as that expects.
	PatchNode Op = "PatchNode"
	// Evict asks the Eviction API to take Pod, which is another workload's, off the node. Only its namespace, name and UID are set.
	Evict Op = "Evict"
)

// ActsOnNode reports whether a write reaches beyond the DaemonSet's namespace.
func (op Op) ActsOnNode() bool { return op == PatchNode || op == Evict }

// Cause is why an action is taken.
type Cause string

// The values of Cause. Those of deletions are public names.
const (
	// CauseCoverage creates a pod on a node that lacks one.
	CauseCoverage     Cause = "Coverage"
	CauseOwnership    Cause = "Ownership"
	CauseHelper       Cause = "Helper"
	CauseGuard        Cause = "Guard"
	CauseRollout      Cause = "Rollout"
	CauseRollback     Cause = "Rollback"
	CausePlacement    Cause = "Placement"
	CauseTaint        Cause = "Taint"
	CauseCordon       Cause = "Cordon"
	CauseNodeRemoved  Cause = "NodeRemoved"
	CausePodFailed    Cause = "PodFailed"
	CausePodSucceeded Cause = "PodSucceeded"
	CauseDuplicate    Cause = "Duplicate"
)

// RemovalCause returns the cause of a deletion whose first deciding reason is of the given kind.
func RemovalCause(code placement.Code) Cause {
	switch code {
	case placement.Taint:
		return CauseTaint
	case placement.Cordoned:
		return CauseCordon
	default:
		return CausePlacement
	}
}

// Action is one write to one pod or node.
type Action struct {
	Op   Op
	Node string
	// Pod is the pod to be written; nil for Create and PatchNode.
	Pod *cluster.Pod
	// Patch is that of PatchNode.
	Patch *cluster.NodePatch
	// PodName is the name to create the pod under. It is set after an earlier attempt, which may have landed, and must
	// then be kept; otherwise the caller fills it in before Began.
	PodName string
	// Revision is the revision to create, or the one that the node is to get in Pod's place.
	Revision *revision.Revision
	// Helper is the pod of CreateHelper.
	Helper *revision.Helper
	Cause  Cause
	// Detail gives the facts behind Cause in a phrase.
	Detail string
	// Reasons are those that make the node ineligible, when that is why its pod goes.
	Reasons []placement.Reason

	// Marked is set on a creation whose pod is to have the guard's annotation.
	Marked bool
	// NeedsSlot is set on an action that may be taken only while the node keeps its stored slot.
	NeedsSlot bool
	// OnlyIfUnready is set on a deletion that is to be Stale if the pod has turned Ready since it was decided.
	OnlyIfUnready bool
	// BacksOff is set on a deletion that may have to be repeated without end, as for a pod that keeps failing. Each such
	// deletion doubles the pause before the node's next.
	BacksOff bool
}

// UnlessReadyByNow returns the action with OnlyIfUnready, if it deletes a pod that is not Ready. It is for deletions that use no
// budget because the node has no daemon to lose.
func (a Action) UnlessReadyByNow() Action {
	a.OnlyIfUnready = a.Op == Delete && !a.Pod.Ready
	return a
}

// Outcome is what became of an action.
type Outcome uint8

// The values of Outcome.
const (
	// Landed means that the cluster is as the action would have it.
	Landed Outcome = iota
	// Refused means that the action certainly had no effect.
	Refused
	// Uncertain means that the action may have had its effect, as after a timeout.
	Uncertain
	// Overtaken means that another's write came first: the pod to delete was gone, or the name to create was taken.
	Overtaken
	// Stale means that a deletion was not made, because the pod or its node has changed in a way that the watch is yet to show.
	Stale
)

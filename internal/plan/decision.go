package plan

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/revision"
)

// Decision is the work that is due for one DaemonSet. Whatever is left undone is decided again next time.
type Decision struct {
	// Prerequisites are writes to the history that come before all else. While there are any, there are no actions.
	Prerequisites []revision.Change
	// Actions may run in any order, or at once. Report each to Began, and then to Finished.
	Actions []Action
	// Cleanup are writes to the history that nothing waits for.
	Cleanup []revision.Change
	// Questions must each be reported to Answered.
	Questions []Question
	// Status is the DaemonSet's new status; nil if it is right as it is.
	Status *appsv1.DaemonSetStatus
	// PolicyStatus is the policy's new status; nil if it is right as it is. No action depends on it: the planner acts
	// on its memory only once it is handed the stored policy.
	PolicyStatus *v1alpha1.DaemonSetPolicyStatus
	// Remember is set when the rollout cannot go on until PolicyStatus is stored.
	Remember bool
	// InFlux is set while more changes are imminent, so that a status that is only informative may be put off briefly.
	InFlux bool
	// Relapse is set while the policy's status says that the rollout waits for updated nodes to be available again.
	Relapse bool
	// Wake is when to plan again if nothing happens before; zero for never.
	Wake time.Time
}

// Op is a kind of write to a pod.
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
)

// Cause is why an action is taken.
type Cause string

// The values of Cause. Those of deletions are public names.
const (
	// CauseCoverage creates a pod on a node that lacks one.
	CauseCoverage     Cause = "Coverage"
	CauseOwnership    Cause = "Ownership"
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

// Action is one write to one pod.
type Action struct {
	Op   Op
	Node string
	// Pod is the pod to be written; nil for Create.
	Pod *cluster.Pod
	// PodName is the name to create the pod under. It is set after an earlier attempt, which may have landed, and must
	// then be kept; otherwise the caller fills it in before Began.
	PodName string
	// Revision is the revision to create, or the one that the node is to get in Pod's place.
	Revision *revision.Revision
	Cause    Cause
	// Detail gives the facts behind Cause in a phrase.
	Detail string
	// Reasons are those that make the node ineligible, when that is why its pod goes.
	Reasons []placement.Reason

	// bySlot marks an action that rests on the node's slot.
	bySlot bool
	// budgetOf is the generation of the DaemonSet whose own budget had room for the action; zero if it asked for none.
	budgetOf int64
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
)

package rollout

import (
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/gate"
	"rollcall.dev/rollcall/internal/plan/view"
)

// Set is a class of nodes that decisions about the whole fleet count or pick from.
type Set uint64

// A node that waits for a slot is in exactly one of the first five sets, and holds no slot. The first four get theirs in
// this order. A pod is given up if its revision, or its attempt at the target, will not become stable.
const (
	GivenUpUnready Set = 1 << iota
	GivenUpReady
	OutdatedUnready
	OutdatedReady
	// Undrained nodes must be drained first, under WaitForDrain.
	Undrained

	// Covered nodes have a pod or are to get one. Budgets in percent are a share of these.
	Covered
	// Down nodes are covered, hold no slot, and are unavailable for reasons of their own. They count towards maxDown.
	Down
	// UnderRepair nodes were unavailable when they got their slot, and still are.
	UnderRepair
	// Broken nodes are up, but their pod is in trouble, cannot be created, or has been unready for longer than the deadline.
	Broken
	// Repairable nodes are OutdatedUnready, and not just because their pod is starting. A proven target goes to them first.
	Repairable

	// Member nodes belong to their wave. Only an advancing rollout has any.
	Member
	// Deferred nodes are passed over for now, so no wave waits for them.
	Deferred
	// Candidate nodes are members of a later wave that the counted wave in progress could take, and UndrainedCandidate
	// ones could be once they are drained.
	Candidate
	UndrainedCandidate
	// AwaitingFirstWave nodes are eligible only under the target, and get no pod until the first wave has passed or, if they are
	// staged, until their batch. In a first install they are members, and AwaitingRepair ones have an earlier pod that is not Ready.
	AwaitingFirstWave
	AwaitingRepair
	// A staged node that has been given the target is in at most one of these four. TrialUnready ones among TrialFails have a pod
	// that runs, and has long been unready. Unlisted ones are yet to be entered in status.staging.
	TrialWorks
	TrialStarts
	TrialFails
	TrialLacksRoom
	TrialUnready
	Unlisted

	// Updated nodes have a live pod of the target, in an advancing rollout that has reached them, or on probation.
	Updated
	// UpdatedAvailable and UnavailableAfterUpdate nodes have been reached, and hold no slot. An unavailable one uses up a
	// slot's share of the budget.
	UpdatedAvailable
	UnavailableAfterUpdate
	// DownAfterUpdate nodes are UnavailableAfterUpdate because the node itself is down.
	DownAfterUpdate
	// Failing nodes fail a gate with the target. FailingUnclear ones among them may do so for reasons of their own.
	Failing
	FailingUnclear
	// ShutDown nodes were shut down with the target, and are not back within the deadline. They are passed over.
	ShutDown
	// Rebooted nodes have lately rebooted with the target, and may be about to fail for that.
	Rebooted
	// Recovered nodes are excused, and have run their pod well enough for that to end.
	Recovered
	// Refused nodes have had the last deletion or creation of a pod refused.
	Refused
	// Recorded nodes have a record of the gates that is to be stored.
	Recorded

	// Tried nodes have or are getting the target in the place of an earlier pod. TriedInVain ones among them are excused, and
	// have given up their slot without becoming available.
	Tried
	TriedInVain
	// Leaving nodes are being scaled down with a target that is not proven, and have yet to be withdrawn.
	Leaving
	// Steady nodes prove a target that is not yet proven.
	Steady

	// AdmittedByStable nodes are up, and would have a pod under stable. Dropped ones among them could not get one under the target.
	AdmittedByStable
	Dropped
	// Returned and ReturnedCrashing nodes have got their stable pod since a finished release was reverted. It is healthy, or crashes.
	Returned
	ReturnedCrashing

	// BypassedWebhook nodes got the target from the stock controller before the rollout reached them.
	BypassedWebhook
	// Joined nodes have got it from the stock controller under newNodes: Target, and are yet to be entered in status.progress.reached.
	Joined
	// DroppedByTemplate nodes are admitted only by stable, so the stock controller has removed their pod.
	DroppedByTemplate
	// NoRollbackPlacement nodes run a failed target that the stock controller keeps there, as stable does not admit them.
	NoRollbackPlacement
)

// InLine are the nodes that wait only for a slot: those with a pod that is GivenUp, and those that are merely Outdated.
const (
	InLine   = GivenUp | Outdated
	GivenUp  = GivenUpUnready | GivenUpReady
	Outdated = OutdatedUnready | OutdatedReady
)

// Node is the tracker's record of one node.
type Node struct {
	*view.Node

	Wave policy.WaveID
	// Failure is the gate that the node fails, if it is in Failing.
	Failure *gate.Result
	sets    Set
	// obstacle is what keeps the node from being drained, after a drain that did not finish.
	obstacle v1alpha1.StepWait

	// Record is the gates'.
	Record gate.Record

	// The fields below are what only watching the node of this UID over time can tell. A restart forgets them, which errs towards
	// waiting and towards the stable revision.
	uid types.UID
	// ranTarget is set when the node's latest pod, perhaps gone by now, was one of the target.
	ranTarget bool
	// downWithTarget is set when the node went down after it got the target.
	downWithTarget bool
	arrival        arrival
}

// In reports whether the node is in any of some sets.
func (n *Node) In(sets Set) bool { return n.sets&sets != 0 }

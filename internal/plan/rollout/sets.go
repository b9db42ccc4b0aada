package rollout

import (
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/gate"
	"rollcall.dev/rollcall/internal/plan/view"
)

// set is a class of nodes that decisions about the whole fleet count or pick from.
type set uint32

const (
	// A node that waits for a slot is in exactly one of these five, and holds no slot. The first four get theirs in this
	// order. A pod is given up if its revision, or its attempt at the target, will not become stable.
	givenUpUnready set = 1 << iota
	givenUpReady
	outdatedUnready
	outdatedReady
	// undrained nodes must be drained first, under WaitForDrain.
	undrained

	// covered nodes have a pod or are to get one. Budgets in percent are a share of these.
	covered
	// down nodes are covered, hold no slot, and are unavailable for reasons of their own. They count towards maxDown.
	down

	// member nodes belong to their wave. Only an advancing rollout has any.
	member
	// deferred nodes are passed over for now, so no wave waits for them.
	deferred
	// candidate nodes are members of a later wave that the counted wave in progress could take, and undrainedCandidate
	// ones could be once they are drained.
	candidate
	undrainedCandidate
	// awaitingFirstWave nodes are eligible only under the target, and get no pod until the first wave has passed.
	awaitingFirstWave

	// updated nodes have a live pod of the target, in an advancing rollout that has reached them.
	updated
	// A node that the rollout has reached, and that holds no slot, is in at most one of these two. An unavailable one
	// uses up a slot's share of the budget.
	updatedAvailable
	unavailableAfterUpdate
	// failing nodes fail a gate with the target.
	failing

	// These arise only where the stock controller creates the pods. bypassedWebhook nodes got the target before the rollout
	// reached them. droppedByTemplate nodes are admitted only by stable, and have lost their pod. noRollbackPlacement nodes
	// run a failed target, and stable does not admit them.
	bypassedWebhook
	droppedByTemplate
	noRollbackPlacement
)

const (
	// inLine are the nodes that wait only for a slot.
	inLine  = givenUp | outdated
	givenUp = givenUpUnready | givenUpReady
	// outdated nodes are in line, and have no pod that is given up.
	outdated = outdatedUnready | outdatedReady
)

// node is the pacer's record of one node.
type node struct {
	*view.Node

	sets set
	wave policy.WaveID
	// failure is the gate that the node fails, if it is in failing.
	failure *gate.Result

	// The rest is what only watching the node of this UID over time can tell. A restart forgets it, which errs towards
	// waiting and towards the stable revision.
	uid types.UID
	// ranTarget is set when the node's latest pod, perhaps gone by now, was one of the target.
	ranTarget bool
	// downWithTarget is set when the node went down after it got the target.
	downWithTarget bool
	gates          gate.Record
}

// in reports whether the node is in any of some sets.
func (n *node) in(sets set) bool { return n.sets&sets != 0 }

package rollout

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/gate"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
)

// This file has spec.rollout.newNodes: Target, under which a node that joins gets the target with no slot.

// arrival is how far such a node has come. One that has not yet been available must not use up the budget or interrupt a soak, or
// a fleet that keeps growing would never finish a wave.
type arrival uint8

const (
	arriving arrival = iota + 1
	arrived
)

// updateJoiners reads which nodes get the target as they join, and reports whether that has changed.
func (t *Tracker) updateJoiners(state view.State) bool {
	var joiners policy.Joiners
	if state == view.Advancing {
		joiners = policy.JoinersOf(t.ds.Rules.Rollout, &t.stored.Memory)
	}
	paused := t.stored.Paused && !joiners.Equal(policy.Joiners{})
	changed := !joiners.Equal(t.joiners) || paused != t.joinersPaused
	t.joiners, t.joinersPaused = joiners, paused
	return changed
}

// joins reports whether a node gets, or has got, the target as its first pod.
func (t *Tracker) joins(e *fleet.Entry) bool {
	if !t.joiners.Has(e.Node) {
		return false
	}
	live := e.Live()
	return (len(live) > 0 || !t.joinersPaused) && !slices.ContainsFunc(live, func(pod *cluster.Pod) bool { return !t.ds.Rollout.IsTarget(pod) })
}

func (t *Tracker) arrivalOf(n *view.Node) arrival {
	switch earlier := t.earlier(n.Entry).arrival; {
	case earlier == 0 && !n.Goal.Joins:
		return 0
	case earlier == arrived || t.HoldsSlot(n.Entry) || n.HasHealthyPod():
		return arrived
	default:
		return arriving
	}
}

// fileArriving files a node whose first pod is of the target, and has not yet been available. As with a stable pod, it counts towards
// maxDown. The gates judge it, but for restarts while the node waits for other daemons.
func (n *Node) fileArriving(gates gate.NodeGates, earlier gate.Record) work.List {
	if n.sets |= Down; n.TriesTarget() {
		n.sets |= Deferred
	}
	if n.WantedPod() != nil {
		n.sets |= Updated
	}
	if n.awaitsNode() {
		n.Record = gate.Interrupted()
		return work.List{}
	}
	result, record := gates.Judge(gate.Node{Node: n.Node, Excused: n.NeedsDaemons(), Earlier: earlier})
	n.Record = record
	n.noteGates(result.Failure(), false)
	return result.Work
}

// awaitsNode reports whether no revision could be available on a node as it is. A pod on the host's network may be what the node
// waits for, until it is Ready.
func (n *Node) awaitsNode() bool {
	node, pod := n.Entry.Node, n.WantedPod()
	if node.Down() || pod.Unschedulable() || (pod == nil && !n.CanCreate()) {
		return true
	}
	return !node.Ready && (!n.DaemonSet.Template.Typed.Spec.HostNetwork || (pod != nil && pod.Ready))
}

// goingWell are the reasons of a rollout that has no doubt about its target. Too many nodes are down whenever many join at once.
var goingWell = []v1alpha1.Reason{
	v1alpha1.ReasonUpdating, v1alpha1.ReasonSoaking, v1alpha1.ReasonAwaitingLock, v1alpha1.ReasonAwaitingApproval, v1alpha1.ReasonAwaitingDrain,
	v1alpha1.ReasonOutsideWindow, v1alpha1.ReasonEmptyWave, v1alpha1.ReasonTooManyDown, v1alpha1.ReasonPrePulling,
}

// AdmitJoiners amends the memory of a decision that has left the rollout where the reason says. It records the nodes that have joined
// with the target, and whether the next ones may.
func (t *Tracker) AdmitJoiners(next *v1alpha1.Memory, reason v1alpha1.Reason) {
	progress := next.Progress
	if progress == nil {
		return
	}
	if t.nodes.Size(Joined) > 0 {
		policy.EditNames(&progress.Reached, slices.Collect(t.nodes.All(Joined).Names()), nil)
	}
	switch state := &t.ds.Rollout; {
	case state.State != view.Advancing || !t.ds.Rules.Rollout.TargetForNew || state.KnownStable() == nil || !progress.AdmitsNewNodes || !progress.Proven,
		!slices.Contains(goingWell, reason) || (next.Harm != nil && len(next.Harm.Suspects) > 0) || t.targetInTrouble():
		progress.TargetForNewSince = nil
	case progress.TargetForNewSince == nil:
		// A node's age is stored to the second.
		progress.TargetForNewSince = &metav1.Time{Time: t.ds.Now.Truncate(time.Second)}
	}
}

// targetInTrouble reports whether the target's pod is failing on more nodes than may fail, though the gates have yet to say so.
func (t *Tracker) targetInTrouble() bool {
	tolerated := cluster.ScaleDown(t.ds.Rules.Rollout.MaxFailedNodes, t.nodes.Size(Updated))
	troubled := t.nodes.All(Broken).Where(func(n *Node) bool {
		return n.In(Updated) && !t.stored.ExcusedNodes.Has(n.Name) && !n.Goal.Staged && !n.awaitsNode()
	})
	return len(troubled.FirstNames(tolerated+1)) > tolerated
}

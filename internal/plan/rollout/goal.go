package rollout

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/gate"
	"rollcall.dev/rollcall/internal/plan/view"
)

// Goal says which revision a node is to run, and whether it may run any. The node must exist.
func (t *Tracker) Goal(e *fleet.Entry) view.Goal {
	rollout, onTarget := &t.ds.Rollout, e.Verdict.Outcome
	goal := view.Goal{Revision: rollout.Target, Verdict: e.Verdict, OnStable: onTarget, KeepsPod: onTarget != placement.Remove}
	if rollout.Installing() {
		goal = t.installGoal(e)
	} else if rollout.State != view.Unpaced && rollout.State != view.Settled && (!t.emptying || goal.KeepsPod) {
		onStable := t.stablePlacement.Judge(e.Node)
		goal.OnStable = onStable.Outcome
		if !t.getsTarget(e, onStable.Outcome) {
			goal.Revision, goal.Verdict = rollout.Stable, onStable
		}
		if t.ds.SourceOf(rollout.Target) == view.FromRollcall {
			goal.KeepsPod = onStable.Outcome != placement.Remove || (goal.KeepsPod && rollout.State != view.RollingBack)
		} else if onTarget > goal.Verdict.Outcome {
			// The stock controller places pods by the template alone, whatever revision they turn out to be of.
			goal.Verdict = e.Verdict
		}
	}
	goal.Source, goal.Staged = t.ds.SourceOf(goal.Revision), goal.Staged || t.isStaged(e, &goal)
	goal.Joins = goal.Revision == rollout.Target && !goal.Staged && t.joins(e)
	if goal.Source == view.FromRollcall && goal.Revision == rollout.Stable && t.stored.DisplacedNodes.Has(e.Name) && !e.Node.Down() {
		if goal.Tolerated = holdingTaints(goal.Verdict); len(goal.Tolerated) > 0 {
			goal.Verdict = placement.Verdict{Outcome: placement.Run}
		}
	}
	if t.ds.Guarded() {
		goal.PodName = cmp.Or(t.slotPodName(e, goal.Revision), t.installPodName(e))
	}
	return goal
}

// slotPodName returns the name of the pod that a node's slot is for; empty if it has no such slot, or the name is in use.
func (t *Tracker) slotPodName(e *fleet.Entry, goal *revision.Revision) string {
	s, held := t.slots.Held(e)
	if !held || !goal.Is(s.Revision) {
		return ""
	}
	name := revision.SlotPodName(t.ds.DaemonSet, &s)
	if slices.ContainsFunc(e.Pods, func(pod *cluster.Pod) bool { return pod.Name == name }) {
		return ""
	}
	return name
}

// HoldsSlot reports whether a node has a stored slot that permits its update.
func (t *Tracker) HoldsSlot(e *fleet.Entry) bool {
	_, held := t.slots.Held(e)
	return held
}

// holdingTaints returns the taints that keep new pods off a node, if nothing else does.
func holdingTaints(verdict placement.Verdict) (taints []corev1.Taint) {
	for _, reason := range verdict.Deciding() {
		if reason.Outcome != placement.Hold || reason.Code != placement.Taint {
			return nil
		}
		taints = append(taints, *reason.Taint)
	}
	return taints
}

// getsTarget reports whether the rollout has reached a node, and the target suits it no worse than stable.
func (t *Tracker) getsTarget(e *fleet.Entry, onStable placement.Outcome) bool {
	rollout := &t.ds.Rollout
	if rollout.State != view.Advancing || t.withdrawn(e) || (e.Node.Leaving && !rollout.Proven && onStable == placement.Run) {
		return false
	}
	// A hold does not take a node out of the rollout while it runs the target, or when it comes of the node being down.
	stillTried := e.Verdict.Outcome == placement.Hold && (t.runsTarget(e) || e.Node.Down())
	if e.Verdict.Outcome > onStable && !stillTried {
		return false
	}
	if held, ok := t.slots.Held(e); ok {
		return rollout.Target.Is(held.Revision)
	}
	return t.ranTarget(e) || (t.onlyTargetAdmits(e, onStable) && t.admitsAdded(e)) || t.stranded(e) || (t.joins(e) && !t.onlyTargetAdmits(e, onStable))
}

// stranded reports whether a node gets the target because stable could not start there, and still has not.
func (t *Tracker) stranded(e *fleet.Entry) bool {
	return t.stored.StrandedNodes.Has(e.Name) && !slices.ContainsFunc(e.Live(), func(pod *cluster.Pod) bool {
		return pod.Phase != corev1.PodPending || !t.ds.Rollout.Stable.Runs(pod)
	})
}

// withdrawn reports whether a node has made room for another to try the target on.
func (t *Tracker) withdrawn(e *fleet.Entry) bool {
	return t.ds.Rollout.State == view.Advancing && !t.ds.Rollout.Proven && t.stored.WithdrawnNodes.Has(e.Name)
}

func (t *Tracker) runsTarget(e *fleet.Entry) bool {
	return slices.ContainsFunc(e.Live(), t.ds.Rollout.IsTarget)
}

func (t *Tracker) reached(e *fleet.Entry) bool {
	return t.stored.ReachedNodes.Has(e.Name) || (t.ds.CanBypass(t.ds.Rollout.Stable) && t.ds.ShowsReached(e))
}

// ranTarget reports whether a node's latest pod, perhaps gone by now, was rightly one of the target.
func (t *Tracker) ranTarget(e *fleet.Entry) bool {
	rollout := &t.ds.Rollout
	// Where the webhook can miss a pod, a pod of the target proves nothing. Only the stored list of reached nodes does.
	pins := t.ds.CanBypass(rollout.Stable)
	switch {
	case (rollout.State != view.Advancing && rollout.ProbationStart.IsZero()) || (pins && !t.reached(e)):
		return false
	case len(e.Pods) == 0:
		return pins || t.earlier(e).ranTarget
	case len(e.Live()) == 0:
		return rollout.IsTarget(e.Pods[len(e.Pods)-1])
	default:
		return t.runsTarget(e)
	}
}

// onlyTargetAdmits reports whether a node is eligible under the target and not under stable, and has no old pod to replace.
// In a first install, one that is not Ready does not count.
func (t *Tracker) onlyTargetAdmits(e *fleet.Entry, onStable placement.Outcome) bool {
	return e.Verdict.Outcome == placement.Run && onStable != placement.Run && !t.stored.DisplacedNodes.Has(e.Name) &&
		!slices.ContainsFunc(e.Live(), func(pod *cluster.Pod) bool {
			return !t.ds.Rollout.IsTarget(pod) && (pod.Ready || !t.ds.Rollout.Installing())
		})
}

// earlier returns a node's last record. If there is none, or it is of an earlier node of that name, it has only what is stored.
func (t *Tracker) earlier(e *fleet.Entry) Node {
	switch last, _ := t.nodes.Get(e.Name); {
	case e.Node == nil:
		return Node{}
	case last != nil && last.uid == e.Node.UID:
		return *last
	default:
		return Node{Record: gate.Restore(e, t.stored.NodeRecords)}
	}
}

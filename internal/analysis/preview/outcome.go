package preview

import (
	"cmp"
	"slices"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/work"
)

// standingOf finds a node in a survey; nil if it is not there.
func standingOf(survey *plan.Survey, node string) *plan.NodeStatus {
	i, found := slices.BinarySearchFunc(survey.Nodes, node, func(s plan.NodeStatus, name string) int { return cmp.Compare(s.Name, name) })
	if !found {
		return nil
	}
	return &survey.Nodes[i]
}

// lostPod reports whether a node that was touched ended without a pod, and is due none.
func (r *run) lostPod(s *story) bool {
	end := standingOf(&r.end, s.node)
	return s.deletion != nil && len(end.Live()) == 0 && end.Verdict.Outcome != placement.Run
}

// stuck reports whether a node that was touched is due a new pod, and ended without an available one.
func (r *run) stuck(s *story) bool {
	end := standingOf(&r.end, s.node)
	return end.Verdict.Outcome == placement.Run && !s.turnedReady && (!end.Updated || !end.Available(end.Pod()))
}

// report sorts the nodes by what happened to them, and the rest by why nothing did.
func (r *run) report(result *Result) {
	r.reportTouched(result)
	r.reportLeft(result)
	result.Stalls, result.Waves = r.stalls(), r.waves
	if len(r.waves) > 0 {
		result.Stops = append(result.Stops, r.stops.findings...)
	}
}

func (r *run) reportTouched(result *Result) {
	var removals grouping
	for _, s := range r.stories {
		switch {
		case r.lostPod(s):
			result.Remove = append(result.Remove, s.node)
			if end := standingOf(&r.end, s.node); end.Verdict.Outcome == placement.Hold {
				removals.add(NotReplaceable, "the outdated pod is deleted and cannot be replaced: "+whyHeld(end), s.node)
			} else {
				removals.add(Code(s.deletion.Cause), s.deletion.Detail, s.node)
			}
		case s.deletion != nil || (s.hadPod && len(standingOf(&r.applied, s.node).Live()) > 0):
			result.Replace = append(result.Replace, s.node)
		default:
			result.Create = append(result.Create, s.node)
		}
		if r.stuck(s) {
			result.Stuck = append(result.Stuck, s.node)
		}
	}
	result.Removals = removals.largestFirst()
}

func (r *run) reportLeft(result *Result) {
	var holds, blocks grouping
	for i := range r.end.Nodes {
		end := &r.end.Nodes[i]
		wait, hasPod := end.Wait, len(end.Live()) > 0
		switch {
		case hasPod && end.Verdict.Outcome == placement.Remove:
			result.Held = append(result.Held, end.Name)
			holds.add(Code(r.holder()), end.Verdict.String(), end.Name)
		case r.byNode[end.Name] != nil || wait == nil || end.Updated:
		case wait.Code == work.WaitOnDelete:
			result.Outdated = append(result.Outdated, end.Name)
		case hasPod && end.Verdict.Outcome == placement.Hold && r.daemon.Policy == nil:
			result.Held = append(result.Held, end.Name)
			holds.add(NotReplaceable, "the outdated pod is to be deleted and cannot be replaced: "+whyHeld(end), end.Name)
		default:
			result.Blocked = append(result.Blocked, end.Name)
			message := wait.Message
			if wait.Code == work.WaitRolloutHeld {
				// The policy's own words for it are a warning.
				message = "the rollout stops before it gets there"
			}
			blocks.add(Code(wait.Code), message, end.Name)
		}
	}
	result.Holds, result.Blocks = holds.largestFirst(), blocks.largestFirst()
}

func whyHeld(s *plan.NodeStatus) string {
	if s.Node.Down() {
		return "the node is down"
	}
	return s.Verdict.String()
}

// holder returns why the rollout left pods that are to be removed.
func (r *run) holder() v1alpha1.Reason {
	if r.sim.Policy == nil {
		return v1alpha1.ReasonUpdating
	}
	return policy.ReasonOf(&r.sim.Policy.Status)
}

// stalls reports whether the run ended with the rollout unfinished. Nodes that it passes over do not count.
func (r *run) stalls() bool {
	if r.rules.Paced() {
		status := &r.sim.Policy.Status
		reason := policy.ReasonOf(status)
		if reason == v1alpha1.ReasonRemovalsHeld || reason == v1alpha1.ReasonInstalling || reason == v1alpha1.ReasonPaused {
			return status.Progress != nil
		}
		return status.Phase != v1alpha1.PhaseStable
	}
	return slices.ContainsFunc(r.end.Nodes, func(end plan.NodeStatus) bool {
		s := r.byNode[end.Name]
		return (s != nil && s.hadPod && r.stuck(s)) || (end.Wait != nil && end.Wait.Code == work.WaitForSlot)
	})
}

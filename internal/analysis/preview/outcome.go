package preview

import (
	"cmp"
	"slices"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/work"
)

// nodeIn finds a node in a survey; nil if it is not there.
func nodeIn(survey *plan.Survey, node string) *plan.NodeStatus {
	i, found := slices.BinarySearchFunc(survey.Nodes, node, func(s plan.NodeStatus, name string) int { return cmp.Compare(s.Name, name) })
	if !found {
		return nil
	}
	return &survey.Nodes[i]
}

// lostPod reports whether a changed node ended without a pod, and is due none.
func (s *simulation) lostPod(c *nodeChange) bool {
	end := nodeIn(&s.end, c.node)
	return c.deletion != nil && len(end.Live()) == 0 && end.Verdict.Outcome != placement.Run
}

// stuck reports whether a changed node is due a new pod, and ended without an available one.
func (s *simulation) stuck(c *nodeChange) bool {
	end := nodeIn(&s.end, c.node)
	return end.Verdict.Outcome == placement.Run && !c.turnedReady && (!end.Updated || !end.Available(end.Pod()))
}

// report sorts the nodes by what happened to them, and the rest by why nothing did. Applied is how they stood at first.
func (s *simulation) report(result *Result, applied *plan.Survey) {
	for _, c := range s.changes {
		switch end := nodeIn(&s.end, c.node); {
		case s.lostPod(c) && end.Verdict.Outcome == placement.Hold:
			addNode(&result.Remove, &result.Removals, NotReplaceable, "the outdated pod is deleted and cannot be replaced: "+whyHeld(end), c.node)
		case s.lostPod(c):
			addNode(&result.Remove, &result.Removals, Code(c.deletion.Cause), c.deletion.Detail, c.node)
		case c.deletion != nil || (c.hadPod && len(nodeIn(applied, c.node).Live()) > 0):
			result.Replace = append(result.Replace, c.node)
		default:
			result.Create = append(result.Create, c.node)
		}
		if s.stuck(c) {
			result.Stuck = append(result.Stuck, c.node)
		}
	}
	for i := range s.end.Nodes {
		s.reportUnchanged(result, &s.end.Nodes[i])
	}
	result.Removals, result.Holds, result.Blocks = merge(result.Removals), merge(result.Holds), merge(result.Blocks)
	result.PrePull = s.prePull
	result.Stalls, result.Waves, result.Probation = s.stalls(), s.waves, s.probation
	result.Rollback = applied.Stable != nil && applied.History.Current.Is(applied.Stable.Hash) &&
		slices.ContainsFunc(s.changes, func(c *nodeChange) bool { return c.deletion != nil && c.deletion.Cause == work.CauseRollback })
	if len(s.waves) > 0 {
		// A window holds back only replacements.
		result.Stops = slices.DeleteFunc(append(result.Stops, s.stops...), func(stop Finding) bool {
			return stop.Code == Code(v1alpha1.ReasonOutsideWindow) && len(result.Replace) == 0
		})
	}
}

// reportUnchanged says why a node still has its old pod, or still lacks the new one, if it does.
func (s *simulation) reportUnchanged(result *Result, end *plan.NodeStatus) {
	switch wait, hasPod := end.Wait, len(end.Live()) > 0; {
	case hasPod && end.Verdict.Outcome == placement.Remove:
		reason := v1alpha1.ReasonUpdating
		if s.rules.HeldBack != policy.NothingHeld {
			reason = v1alpha1.ReasonHeldBack
		} else if s.sim.Policy != nil {
			reason = policy.ReasonOf(&s.sim.Policy.Status)
		}
		addNode(&result.Held, &result.Holds, Code(reason), end.Verdict.String(), end.Name)
	case s.byNode[end.Name] != nil || wait == nil || end.Updated:
	case wait.Code == work.WaitOnDelete:
		result.Outdated = append(result.Outdated, end.Name)
	case hasPod && end.Verdict.Outcome == placement.Hold && s.sim.Policy == nil && !s.rules.Paced():
		addNode(&result.Held, &result.Holds, NotReplaceable, "the outdated pod is to be deleted and cannot be replaced: "+whyHeld(end), end.Name)
	case wait.Code == work.WaitRolloutHeld:
		// The policy's own words for it are a warning.
		addNode(&result.Blocked, &result.Blocks, Code(wait.Code), "the rollout stops before it gets there", end.Name)
	default:
		addNode(&result.Blocked, &result.Blocks, Code(wait.Code), wait.Message, end.Name)
	}
}

// addNode adds a node to one of a result's lists, and the reason to the list that goes with it.
func addNode(nodes *[]string, reasons *[]Finding, code Code, message, node string) {
	*nodes, *reasons = append(*nodes, node), append(*reasons, Finding{Code: code, Message: message, Nodes: []string{node}})
}

// merge joins the findings that say the same, and puts those about the most nodes first.
func merge(findings []Finding) []Finding {
	merged := []Finding{}
	for _, same := range explain.Partition(findings, func(f Finding) [2]string { return [2]string{string(f.Code), f.Message} }) {
		for _, other := range same[1:] {
			same[0].Nodes = append(same[0].Nodes, other.Nodes...)
		}
		merged = append(merged, same[0])
	}
	return merged
}

func whyHeld(node *plan.NodeStatus) string {
	if node.Node.Down() {
		return "the node is down"
	}
	return node.Verdict.String()
}

// stalls reports whether the simulation ended with the rollout unfinished. Nodes that it passes over do not count.
func (s *simulation) stalls() bool {
	if s.rules.HeldBack != policy.NothingHeld {
		return true
	}
	if s.rules.Paced() {
		status := &s.sim.Policy.Status
		reason := policy.ReasonOf(status)
		if reason == v1alpha1.ReasonRemovalsHeld || reason == v1alpha1.ReasonInstalling || reason == v1alpha1.ReasonPaused {
			return status.Progress != nil
		}
		return status.Phase != v1alpha1.PhaseStable && reason != v1alpha1.ReasonPodsFailing
	}
	return slices.ContainsFunc(s.end.Nodes, func(end plan.NodeStatus) bool {
		c := s.byNode[end.Name]
		return (c != nil && c.hadPod && s.stuck(c)) || (end.Wait != nil && end.Wait.Code == work.WaitForSlot)
	})
}

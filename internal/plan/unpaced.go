package plan

import (
	"slices"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
)

// followStrategy files a node for the DaemonSet's own RollingUpdate, which applies unless a policy paces the rollout.
func (a *assessor) followStrategy() {
	if a.ds.Strategy.OnDelete {
		return
	}
	present := slices.DeleteFunc(slices.Clone(a.entry.Pods), func(pod *cluster.Pod) bool { return pod.Terminating })
	var sole *cluster.Pod
	if len(present) == 1 && !a.busy && len(a.actions) == 0 {
		sole = present[0]
	}
	doubted := len(present) == 1 && a.inDoubt(present[0])
	available := sole != nil && a.entry.Available(sole)
	eligible := a.verdict.Outcome == placement.Run

	if a.ds.Strategy.Surge {
		if len(present) > 1 || (len(present) == 1 && a.creating) || doubted {
			a.sets.add(overBudget)
		}
		if a.keep && len(a.deleting) == 0 && len(present) > 0 && a.entry.Available(present[0]) {
			a.sets.add(serving)
		}
	} else if (!available || doubted) && (eligible || len(a.entry.Pods) > 0) {
		a.sets.add(overBudget)
	}

	// Kubernetes gives up a pod that it cannot replace. Under a policy, a pod on a held node stays.
	if sole == nil || a.wants(sole) || !a.keep || (!eligible && a.policy != nil) {
		return
	}
	hasShare := doubted && a.doubt.budgetOf == a.ds.Generation && (eligible || !a.ds.Strategy.Surge)
	switch {
	case !available || hasShare:
		action := a.retirement(a.track, sole)
		if eligible {
			action = a.replacement(a.track, sole)
		}
		if hasShare {
			action.budgetOf = a.ds.Generation
		}
		a.actions = append(a.actions, action)
	case !a.mayDelete():
	case a.ds.Strategy.Surge && !eligible:
		a.sets.add(stranded)
	default:
		a.sets.add(replaceable)
	}
}

// spendBudget starts as many replacements as maxUnavailable or maxSurge has room for, in the order of node names.
func (s *step) spendBudget() {
	desired := s.fleet.Counts().Desired
	room := cluster.Scale(s.ds.Strategy.Budget, desired) - s.index.size(overBudget)
	// Surge creations for unavailable pods, which ask no budget, still use it.
	if s.ds.Strategy.Surge {
		for _, action := range s.Actions {
			if action.Op == Create && action.Cause == CauseRollout {
				room--
			}
		}
	}
	refused := 0
	for t := range s.index.all(replaceable) {
		if room <= 0 || s.mayDelete <= 0 || s.mayCreate <= 0 && s.ds.Strategy.Surge {
			break
		}
		if s.ds.Strategy.Surge && !s.mayCreateOn(t) {
			// Look past a few nodes that refuse their pod, for one that may not.
			if refused++; t.refusals == 0 || refused > batch {
				break
			}
			continue
		}
		action := s.replacement(t, t.entry.Pod())
		action.budgetOf = s.ds.Generation
		s.act(action)
		room--
	}

	spare := s.index.size(serving) - desired
	for t := range s.index.all(stranded) {
		if spare <= 0 || s.mayDelete <= 0 {
			break
		}
		s.act(s.retirement(t, t.entry.Pod()))
		spare--
	}
}

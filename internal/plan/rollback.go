package plan

import (
	"cmp"
	"slices"

	"rollcall.dev/rollcall/api/v1alpha1"
)

// rollBack returns nodes on abandoned revisions to stable, and reports on that; with nothing left to do it reports
// nothing. It heeds the budget but not what merely holds a rollout back.
func (s *step) rollBack(underWay report) report {
	var stopped report
	for _, t := range s.staleSlots() {
		stopped = cmp.Or(stopped, s.giveBack(t))
	}
	if halt := s.tryStable(); halt.phase != "" {
		return halt
	}
	s.heedBudget(s.budget())
	queues := []set{broken, abandoned}
	if s.next.StableTrial == v1alpha1.TrialFailed && len(s.next.Slots)+s.index.size(broken) > 0 {
		queues = queues[:1]
	}
	_, refused := s.grant(offer{revision: s.stance.stable, nodes: s.index.all(queues...), room: s.room(s.budget())})
	if len(s.next.Slots) > 0 || s.voided || s.index.size(broken, abandoned) > 0 {
		return cmp.Or(stopped, refused, underWay)
	}
	s.next.StableTrial = ""
	if s.stance.mode == returning {
		return s.awaitingDrain(s.index.all(undrained), s.index.size(undrained))
	}
	return report{}
}

// tryStable deals with nodes on which stable does not start. The node is blamed, and gives up its slot, if stable has
// just started elsewhere or can next be tried where there is nothing to lose. Otherwise the rollback halts.
func (s *step) tryStable() report {
	catchingUp := s.stance.mode == settled && len(s.stance.abandoned) == 0
	for _, t := range slices.Collect(filter(s.slotHolders(), func(t *track) bool { return t.slot == slotStuck })) {
		if !catchingUp && s.next.StableTrial != v1alpha1.TrialPassed && s.index.size(broken) == 0 {
			return report{phase: v1alpha1.PhaseHalted, reason: v1alpha1.ReasonStableFailing, message: "stable revision " + s.stance.stable.Hash +
				" does not start either: on " + t.name() + ", " + t.breach.message +
				"; ConfigMaps and Secrets are not rolled back, so check those and the node, or change the template"}
		}
		s.withdraw(t)
		s.next.StableTrial = v1alpha1.TrialFailed
	}
	return report{}
}

// stableFails reports whether the stable revision is known not to start on some node.
func (s *step) stableFails() bool {
	return s.next.StableTrial == v1alpha1.TrialFailed ||
		first(filter(s.slotHolders(), func(t *track) bool { return t.slot == slotStuck })) != nil
}

// forgiveStable forgets, outside a rollback, that stable failed to start, once the nodes that are to run it are well.
func (s *step) forgiveStable() {
	onStable := filter(s.index.all(down), func(t *track) bool { return !t.sets.has(relapsed) && t.want == s.stance.stable })
	if s.next.StableTrial == v1alpha1.TrialFailed && !s.voided && first(onStable) == nil {
		s.next.StableTrial = ""
	}
}

package plan

import (
	"slices"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/fleet"
)

// step is the making of one decision.
type step struct {
	*Planner
	Decision

	now time.Time
	// next is the memory to be stored. The index still reflects the stored one.
	next v1alpha1.Memory
	// voided is set when a slot was given up in this step, so that the index does not yet show its node as it is.
	voided bool
	report report
	// upcoming counts the removals that would follow from the target becoming stable in this step.
	upcoming int
	// vacancies counts the slots that are yet to get their pod, and granted those given in this step.
	vacancies, granted int
	// cannotPin is why a pod could not be put back to stable in this step, if the webhook is why.
	cannotPin string
	// impaired are the limits that hold only for now.
	impaired []string
	// mayCreate and mayDelete are what is left of this decision's batches.
	mayCreate, mayDelete int
}

func (s *step) decide() {
	s.wakeAt(s.fleet.NextAlarm())
	s.Prerequisites = s.history.Required
	s.writeStatus()
	if len(s.Prerequisites) > 0 {
		return
	}
	if s.policy != nil {
		s.followPolicy()
		s.writePolicyStatus()
	}
	s.mayCreate, s.mayDelete = s.slowStart.batch(), batch
	s.settleClaims()
	s.collectUpkeep()
	if s.stance.mode == unpaced {
		s.spendBudget()
	}
	s.tidyHistory()
	s.noteFlux()
	if !slices.ContainsFunc(s.Actions, func(a Action) bool { return a.Op == Create }) {
		s.slowStart.idle()
	}
}

func (s *step) followPolicy() {
	s.next = *s.memory.DeepCopy()
	s.next.DaemonSetUID = s.ds.UID
	s.pace()
	s.rationRemovals()
}

func (s *step) noteFlux() {
	counts := s.fleet.Counts()
	s.InFlux = len(s.Actions) > 0 || s.index.size(writing) > 0 || counts.In(fleet.Starting)+counts.In(fleet.Terminating) > 0
}

// collectUpkeep takes the actions that need no budget from the nodes that have some.
func (s *step) collectUpkeep() {
	for t := range s.index.all(toDelete) {
		if s.mayDelete <= 0 {
			break
		}
		s.take(t, Delete)
	}
	// Nodes whose pod was refused come last, so that they keep no other waiting.
	for _, set := range []set{toCreate, toCreateAgain} {
		for t := range s.index.all(set) {
			if !s.mayCreateOn(t) {
				break
			}
			s.take(t, Create)
		}
	}
}

func (s *step) take(t *track, op Op) {
	for _, action := range t.actions {
		if action.Op == op && (!action.bySlot || (s.keepsSlot(t.name()) && s.comesBackAsWanted(t))) {
			s.act(action)
		}
	}
}

func (s *step) act(action Action) {
	s.Actions = append(s.Actions, action)
	if action.Op == Create {
		s.mayCreate--
	} else {
		s.mayDelete--
	}
}

func (s *step) mayCreateOn(t *track) bool {
	return s.mayCreate > 0 && s.reached(s.slowStart.resumesAt(t.refusals > 0, s.index.size(toCreateAgain)))
}

// reached reports whether a time has come, and otherwise sees to it that planning resumes then.
func (s *step) reached(at time.Time) bool {
	s.wakeAt(at)
	return !at.After(s.now)
}

func (s *step) wakeAt(at time.Time) {
	if at.After(s.now) && (s.Wake.IsZero() || at.Before(s.Wake)) {
		s.Wake = at
	}
}

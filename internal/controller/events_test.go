package controller

import (
	"testing"

	"rollcall.dev/rollcall/internal/plan"
)

func TestRoutineEventsAreThinnedOutAfterABurst(t *testing.T) {
	routine := newRoutineEvents()
	for _, c := range []struct {
		action plan.Action
		want   int
	}{
		{plan.Action{Op: plan.Create, Cause: plan.CauseCoverage}, 25},
		{plan.Action{Op: plan.Delete, Cause: plan.CauseRollout}, 25},
		{plan.Action{Op: plan.Delete, Cause: plan.CausePodFailed}, 100},
		{plan.Action{Op: plan.Delete, Cause: plan.CausePodSucceeded}, 100},
	} {
		admitted := 0
		for range 100 {
			if routine.admit(c.action) {
				admitted++
			}
		}
		if admitted != c.want {
			t.Errorf("%s for %s: %d of 100 have events, want %d", c.action.Op, c.action.Cause, admitted, c.want)
		}
	}
}

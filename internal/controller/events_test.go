package controller

import (
	"testing"
	"time"

	"rollcall.dev/rollcall/internal/plan"
)

func TestPodEventsAreLimitedAfterABurst(t *testing.T) {
	clock := newFakeClock()
	limiter := newPodEventLimiter(clock)
	for _, c := range []struct {
		action plan.Action
		want   int
	}{
		{plan.Action{Op: plan.Create, Cause: plan.CauseCoverage}, 25},
		{plan.Action{Op: plan.Delete, Cause: plan.CauseRollout}, 25},
		{plan.Action{Op: plan.Delete, Cause: plan.CausePodFailed}, 100},
		{plan.Action{Op: plan.Delete, Cause: plan.CausePodSucceeded}, 100},
	} {
		allowed := 0
		for range 100 {
			if limiter.allow(c.action) {
				allowed++
			}
		}
		if allowed != c.want {
			t.Errorf("%s for %s: %d of 100 have events, want %d", c.action.Op, c.action.Cause, allowed, c.want)
		}
	}
	clock.Step(31 * time.Second)
	if create := (plan.Action{Op: plan.Create}); !limiter.allow(create) || limiter.allow(create) {
		t.Error("want exactly one more event after 31 seconds")
	}
}

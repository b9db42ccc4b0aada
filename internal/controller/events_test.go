package controller

import (
	"testing"
	"time"

	"rollcall.dev/rollcall/internal/plan/work"
)

func TestPodEventsAreLimitedAfterABurst(t *testing.T) {
	clock := newFakeClock()
	limiter := newPodEventLimiter(clock)
	for _, c := range []struct {
		action work.Action
		want   int
	}{
		{work.Action{Op: work.Create, Cause: work.CauseCoverage}, 25},
		{work.Action{Op: work.Delete, Cause: work.CauseRollout}, 25},
		{work.Action{Op: work.Delete, Cause: work.CausePodFailed}, 100},
		{work.Action{Op: work.Delete, Cause: work.CausePodSucceeded}, 100},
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
	if create := (work.Action{Op: work.Create}); !limiter.allow(create) || limiter.allow(create) {
		t.Error("want exactly one more event after 31 seconds")
	}
}

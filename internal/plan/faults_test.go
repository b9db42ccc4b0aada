package plan_test

import (
	"context"
	"errors"
	"time"

	"rollcall.dev/rollcall/internal/plan/executor"
	"rollcall.dev/rollcall/internal/plan/work"
)

// faultyServer refuses or loses writes, as the rig says.
type faultyServer struct {
	executor.Effects

	rig *rig
}

func (s faultyServer) Write(ctx context.Context, action work.Action) (work.Outcome, error) {
	lands, outcome := s.rig.admit(action)
	if lands {
		if answer, err := s.Effects.Write(ctx, action); answer != work.Landed && outcome == work.Landed {
			return answer, err
		}
	}
	if outcome != work.Landed {
		return outcome, errors.New("the server said no")
	}
	return outcome, nil
}

// podWatch is a watch that lags.
type podWatch struct {
	// PodLag is how long a pod event takes to reach the planner.
	PodLag time.Duration
	// caughtUpAt is when the latest pod event will have reached the planner.
	caughtUpAt time.Time
}

// delay delivers pod events in order, after PodLag.
func (r *rig) delay(deliver func()) {
	if r.PodLag == 0 && !r.Lagging() {
		deliver()
		return
	}
	if at := r.Now.Add(r.PodLag); at.After(r.caughtUpAt) {
		r.caughtUpAt = at
	}
	r.After(r.caughtUpAt.Sub(r.Now), deliver)
}

// Lagging reports whether a pod event may still be on its way to the planner.
func (r *rig) Lagging() bool { return !r.caughtUpAt.Before(r.Now) }

// Advance runs the simulation for exactly d.
func (r *rig) Advance(d time.Duration) error {
	until := r.Now.Add(d)
	err := r.Run(until)
	r.Now = until
	return err
}

package sim_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/analysis/sim"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/revision"
)

func oneNode(t *testing.T) *sim.Cluster {
	ds, _ := pt.NewFleet(t, 0).Apply()
	c := sim.New(ds, pt.Now)
	c.SetNode(&cluster.Node{Name: "n1", Ready: true})
	return c
}

func TestScheduledFunctionsRunByTimeAndThenInTheOrderGiven(t *testing.T) {
	c := oneNode(t)
	var got []string
	for i, delay := range []time.Duration{2 * time.Second, time.Hour, time.Second, 2 * time.Second} {
		c.After(delay, func() { got = append(got, fmt.Sprint(i, " at ", c.Now.Sub(pt.Now))) })
	}
	if err := c.Run(pt.Now.Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	if want := []string{"2 at 1s", "0 at 2s", "3 at 2s"}; !slices.Equal(got, want) || c.Now.Sub(pt.Now) != 2*time.Second {
		t.Errorf("got %q and stopped at %s; want %q and 2s", got, c.Now.Sub(pt.Now), want)
	}
}

func TestAPodEventReachesThePlannerOnlyAfterTheLag(t *testing.T) {
	c := oneNode(t)
	c.Delay = func(deliver func()) { c.After(5*time.Second, deliver) }
	for _, step := range []struct {
		wait time.Duration
		want fleet.State
	}{{4 * time.Second, fleet.Missing}, {time.Second, fleet.Starting}} {
		until := c.Now.Add(step.wait)
		if err := c.Run(until); err != nil {
			t.Fatal(err)
		}
		c.Now = until
		if got := c.Survey().Nodes[0].State; got != step.want || len(c.Pods) != 1 {
			t.Errorf("at %s the planner sees %s, with %d pods; want %s, with 1", c.Now.Sub(pt.Now), got, len(c.Pods), step.want)
		}
	}
}

func TestWorkThatNeverEndsIsAnError(t *testing.T) {
	c := oneNode(t)
	c.Started = func(pod *cluster.Pod, _ *revision.Revision) { c.RemovePod(pod.UID) }
	if err := c.Run(c.Now.Add(time.Second)); !errors.Is(err, sim.ErrLivelock) {
		t.Errorf("got %v, want %v", err, sim.ErrLivelock)
	}
}

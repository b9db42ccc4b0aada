package plan_test

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/guard"
)

func TestFewDaemonSetsAtRestTryTheGuardAndAllLearnOfItsLoss(t *testing.T) {
	t.Parallel()
	var rigs []*rig
	trials, wakings := 0, 0
	schedule := guard.NewSchedule(func() {
		wakings++
		for _, r := range rigs {
			r.Replan()
		}
	})
	for i := range 40 {
		r := newRig()
		ds := *r.DaemonSet
		ds.UID = types.UID(fmt.Sprint("agent-", i))
		r.Recreate(&ds)
		r.play(t, "mode guarded")
		r.options.GuardTrials = schedule
		r.SetOptions(r.options)
		r.play(t, "join n1", "wait 10s", "policy {rollout: {}}", "wait 10s")
		r.Stepped = func(d plan.Decision) {
			for _, request := range d.Checks {
				if request.Kind == check.Guard {
					trials++
				}
			}
		}
		rigs = append(rigs, r)
	}
	wait := func(seconds int) {
		for range seconds {
			for _, r := range rigs {
				r.play(t, "wait 1s")
			}
		}
	}
	if wait(200); trials != 100 {
		t.Errorf("the guard was tried %d times in 200 s, want every 20 s for ten DaemonSets", trials)
	}

	for _, r := range rigs {
		r.Guard = false
	}
	wait(21)
	for i, r := range rigs {
		if policy.GuardProved(r.Policy) {
			t.Errorf("DaemonSet %d still counts as guarded", i)
		}
	}
	if wakings != 1 {
		t.Errorf("all were woken %d times", wakings)
	}
}

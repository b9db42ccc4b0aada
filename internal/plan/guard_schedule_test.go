package plan_test

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/guard"
	"rollcall.dev/rollcall/internal/plan/work"
)

// guardedRigs are the DaemonSets of one controller.
type guardedRigs struct {
	rigs            []*rig
	schedule        *guard.Schedule
	trials, wakings int
}

func (g *guardedRigs) CountDaemonSets() int { return len(g.rigs) }

func (g *guardedRigs) QueueDaemonSets() {
	g.wakings++
	for _, r := range g.rigs {
		r.Replan()
	}
}

// newGuardedRigs returns DaemonSets that have a pod, and no policy yet.
func newGuardedRigs(t *testing.T, count int) *guardedRigs {
	t.Helper()
	g := &guardedRigs{}
	g.schedule = guard.NewSchedule(g)
	for i := range count {
		r := newRig()
		ds := *r.DaemonSet
		ds.UID = types.UID(fmt.Sprint("agent-", i))
		r.Recreate(&ds)
		r.play(t, "mode guarded")
		r.options.GuardSchedule = g.schedule
		r.SetOptions(r.options)
		r.play(t, "join n1", "wait 10s")
		r.Stepped = func(d plan.Decision) {
			for _, request := range d.Checks {
				if request.Kind == check.Guard {
					g.trials++
				}
			}
		}
		g.rigs = append(g.rigs, r)
	}
	return g
}

func (g *guardedRigs) addPolicies(t *testing.T) {
	t.Helper()
	for _, r := range g.rigs {
		r.play(t, "policy {rollout: {}}", "wait 10s")
	}
}

func (g *guardedRigs) wait(t *testing.T, seconds int) {
	t.Helper()
	for range seconds {
		for _, r := range g.rigs {
			r.play(t, "wait 1s")
		}
	}
}

func TestFewDaemonSetsAtRestTryTheGuardAndAllLearnOfItsLoss(t *testing.T) {
	t.Parallel()
	g := newGuardedRigs(t, 40)
	g.addPolicies(t)
	g.trials = 0
	if g.wait(t, 200); g.trials != 10*10+30*2 {
		t.Errorf("the guard was tried %d times in 200 s, want every 20 s for ten DaemonSets and every 80 s for the others", g.trials)
	}

	for _, r := range g.rigs {
		r.Guard = false
	}
	g.wait(t, 21)
	for i, r := range g.rigs {
		if policy.GuardProved(r.Policy) {
			t.Errorf("DaemonSet %d still counts as guarded", i)
		}
	}
	if g.wakings != 1 {
		t.Errorf("all were woken %d times", g.wakings)
	}
}

func TestTheGuardsLossForOneDaemonSetShowsWithinItsTurn(t *testing.T) {
	t.Parallel()
	g := newGuardedRigs(t, 40)
	g.addPolicies(t)
	last := g.rigs[len(g.rigs)-1]
	last.Guard = false
	if g.wait(t, 81); policy.GuardProved(last.Policy) {
		t.Error("it still counts as guarded")
	}
}

func TestMarkingWaitsForOtherDaemonSetsPatchesUnlessTheTemplateChanges(t *testing.T) {
	t.Parallel()
	g := newGuardedRigs(t, 2)
	atRest, changed := g.rigs[0], g.rigs[1]
	const inFlight = 2 * work.MaxBatch
	other := guard.New(nil, g.schedule)
	for range inFlight {
		other.Began(work.Action{Op: work.Mark, Pod: atRest.podsOn("n1")[0]}, atRest.Now)
	}
	g.addPolicies(t)
	if policy.GuardProved(atRest.Policy) || policy.GuardProved(changed.Policy) {
		t.Fatal("a pod was marked, with no room for that")
	}

	changed.play(t, "apply image=v2 on-delete", "wait 1s")
	if !policy.GuardProved(changed.Policy) {
		t.Error("the pod of a changed DaemonSet waits to be marked")
	}

	other.Finished(work.Landed, "", atRest.Now)
	if atRest.play(t, "wait 2s"); !policy.GuardProved(atRest.Policy) {
		t.Error("the pod is not marked, though there is room")
	}
}

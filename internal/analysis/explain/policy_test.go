package explain_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/explain"
	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
)

func TestStrategyGivesTheBudgetThatThePlannerKeepsTo(t *testing.T) {
	for _, c := range []struct {
		own          pt.Edit
		policy, want string
	}{
		{pt.Budget("0", "2"), "{}", "RollingUpdate, maxSurge 2"},
		{pt.OnDelete, "{}", "OnDelete"},
		{pt.OnDelete, "{rollout: {}}", "paced by the policy, maxUnavailable 1"},
		{pt.Budget("2", "0"), "{rollout: {maxUnavailable: 25%}}", "paced by the policy, maxUnavailable 25%"},
		{pt.Budget("0", "2"), "{rollout: {}}", "paced by the policy, maxSurge 2"},
		{pt.Budget("0", "2"), "{rollout: {maxUnavailable: 25%}}", "paced by the policy, maxSurge 25%"},
	} {
		f := pt.NewFleet(t, 1, c.own)
		f.SetPolicy(c.policy)
		if got := report(t, f).Strategy; got != c.want {
			t.Errorf("under %s: got %q, want %q", c.policy, got, c.want)
		}
	}
}

func TestAStatusThatLagsIsNotTrusted(t *testing.T) {
	const seen = "observedGeneration: 1, phase: Stable, "
	for status, lag := range map[string]string{
		seen + "observedDaemonSetGeneration: 1":                                                "",
		seen + "observedDaemonSetGeneration: 0":                                                "not yet seen the change to the DaemonSet",
		seen + "observedDaemonSetGeneration: 1, daemonSetUID: another":                         "not yet seen the change to the DaemonSet",
		seen + "observedDaemonSetGeneration: 2":                                                "newer than the DaemonSet that was read",
		seen + "observedDaemonSetGeneration: 1, conditions: [{type: Ready, reason: Retrying}]": "not yet seen the retry",
	} {
		f := pt.NewFleet(t, 1)
		f.SetPolicy("{rollout: {}}")
		overlay(t, &f.Policy.Object, "status: {"+status+"}")
		r, phase := report(t, f), explain.Pending
		if lag == "" {
			phase = v1alpha1.PhaseStable
		}
		if trusted := lag == ""; r.Phase != phase || r.Done != trusted || r.Policy.Current != trusted {
			t.Errorf("{%s}: got phase %s, done %t, current %t", status, r.Phase, r.Done, r.Policy.Current)
		}
		wantPhrases(t, r.Reason, lag)
	}
}

func TestAChangeThatNoControllerHasSeenIsPending(t *testing.T) {
	f := midRollout(t, "oo")
	f.DaemonSet.Object["status"] = map[string]any{"observedGeneration": 1}
	if r := report(t, f); r.Phase != explain.Pending || r.Done || r.Reason != "no controller has acted on generation 2 yet" {
		t.Errorf("got phase %s, done %t, reason %q", r.Phase, r.Done, r.Reason)
	}
}

func TestTheFirstWaveShowsTheDefaultSoak(t *testing.T) {
	for rollout, want := range map[string]string{
		"{}":                     "canary 2m, rest ",
		"{waves: [{name: all}]}": "all 2m",
		"{waves: [{name: z, eachValueOf: zone}]}":  "z/a 2m, z/b ",
		"{waves: [{name: c, count: 1, soak: 0s}]}": "c , rest ",
	} {
		f := pt.NewFleet(t, 2)
		f.SetPolicy("{rollout: " + rollout + "}")
		var waves []string
		for _, wave := range report(t, f).Waves {
			waves = append(waves, wave.Title+" "+wave.Soak)
		}
		if got := strings.Join(waves, ", "); got != want {
			t.Errorf("%s: got %q, want %q", rollout, got, want)
		}
	}
}

func TestAFinishedReleaseHasAWayBack(t *testing.T) {
	for mode, want := range map[v1alpha1.Mode]string{
		v1alpha1.ModeReplace:   "rollcall rollback -n ops ds/agent",
		v1alpha1.ModeCompanion: "kubectl rollout undo -n ops ds/agent --to-revision=1",
	} {
		f := pt.NewFleet(t, 3, pt.OnDelete)
		previous := f.Pods[0].Labels["controller-revision-hash"]
		f.SetPolicy("{rollout: {}}")
		f.Finish(pt.OnDelete, pt.V2)
		status := f.Policy.Object["status"].(map[string]any)
		status["mode"] = mode
		r := report(t, f)
		if p := r.Policy; !r.Done || p.PreviousRevision != previous || p.WayBack != want || !p.ProbationEnd.Equal(pt.Now.Add(10*time.Minute)) {
			t.Errorf("%s: done is %t, and the policy %+v", mode, r.Done, p)
		}

		f.Crash(0, 1, 2)
		status["phase"], status["conditions"] = v1alpha1.PhaseWaiting, decode[any](t, "[{type: Ready, reason: PodsFailing}]")
		if r := report(t, f); r.Phase != explain.Degraded || r.Done || r.Healthy || r.Diagnosis.Command != want {
			t.Errorf("%s, failing: got phase %s, done %t, healthy %t and %+v", mode, r.Phase, r.Done, r.Healthy, r.Diagnosis)
		}
	}
}

func TestAFinishedReleaseIsDoneThoughAFewNodesWereFailingBefore(t *testing.T) {
	for _, c := range []struct {
		nodes             int
		crashing, excused []int
		done              bool
	}{
		{12, []int{3}, []int{3}, true},
		{12, []int{3, 4}, []int{3, 4}, true},
		{11, []int{3, 4}, []int{3, 4}, true},
		{12, []int{3, 4}, []int{3}, false},
		{12, []int{3, 4, 5}, []int{3, 4, 5}, false},
		{1, []int{0}, []int{0}, false},
	} {
		f := pt.NewFleet(t, c.nodes)
		f.SetPolicy("{rollout: {}}")
		f.Finish(pt.V2)
		f.Crash(c.crashing...)
		var names []string
		for _, i := range c.excused {
			names = append(names, f.Nodes[i].Name)
		}
		f.Policy.Object["status"].(map[string]any)["excused"] = decode[any](t, "{names: ["+strings.Join(names, ", ")+"]}")
		r := report(t, f)
		if r.Done != c.done || r.Healthy || r.Phase != explain.Degraded {
			t.Errorf("%+v: got done %t, healthy %t and phase %s", c, r.Done, r.Healthy, r.Phase)
		}
		wantPhrases(t, r.Reason, names[0])
		if c.done {
			if f.Down(c.nodes - 1); !report(t, f).Done {
				t.Errorf("%+v: not done once one more node has gone down", c)
			}
		}
		for i := range f.Nodes {
			if !slices.Contains(c.crashing, i) {
				f.Down(i)
			}
		}
		if report(t, f).Done {
			t.Errorf("%+v: done, though all the other nodes are down", c)
		}
	}
}

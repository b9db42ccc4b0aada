package explain_test

import (
	"testing"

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

package plan_test

import (
	"strings"
	"testing"

	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan"
)

func (r *rig) play(t testing.TB, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if err := r.do(line); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
	}
}

func TestStatusNamesTheGate(t *testing.T) {
	r := newRig()
	r.play(t, "join n1 n2", `plain-policy {rollout: {gates: {prometheus: [{name: errors, query: e, max: "5", initialDelay: 0s}, {name: drops, query: d, max: "5", initialDelay: 0s}]}}}`,
		"wait 10s", "answer metrics unknown", "apply image=v2", "wait 1m")
	if got := r.Policy.Status.UnknownGate; got != "drops" {
		t.Errorf("the unknown gate is %q", got)
	}
	r.play(t, "answer metrics fail", "wait 1m")
	if got := r.Policy.Status; got.UnknownGate != "" || len(got.FailedRevisions) != 1 || got.FailedRevisions[0].Gate != "drops" {
		t.Errorf("the unknown gate is %q, and the failures are %+v", got.UnknownGate, got.FailedRevisions)
	}
}

func TestDecisionSaysWhenUpdatedNodesMustRecover(t *testing.T) {
	r, awaitsRecovery := newRig(), false
	r.Stepped = func(d plan.Decision) { awaitsRecovery = d.AwaitsRecovery }
	r.play(t, "join n1 n2 n3", "plain-policy {rollout: {maxUnavailable: 3, waves: [{soak: 5m}]}}", "wait 10s")
	for _, step := range []struct {
		lines []string
		want  bool
	}{{[]string{"apply image=late", "wait 5s"}, false}, {[]string{"wait 55s"}, true}, {[]string{"pause", "wait 1s"}, false}} {
		if r.play(t, step.lines...); awaitsRecovery != step.want {
			t.Errorf("after %q: AwaitsRecovery is %t, with the reason %q", step.lines, awaitsRecovery, r.Policy.Status.Reason)
		}
	}
}

func TestAnUnstoredPolicyGetsNoAdviceAndNoLimits(t *testing.T) {
	for name, c := range map[string]struct{ rollout, change, end string }{
		"approval":         {"{waves: [{name: a, count: 1, approval: Manual}]}", "apply image=v2", "wave a is done on n1"},
		"approval of each": {"{waves: [{name: a, approval: EachNode}]}", "apply image=v2", "n2 is next in wave a"},
		"an empty wave":    {"{waves: [{name: a, selector: {matchLabels: {pool: none}}}]}", "apply image=v2", "no available node matches wave a"},
		"a failure":        {"{}", "apply image=crash", "container agent keeps crashing"},
	} {
		for _, unstored := range []bool{true, false} {
			r := newRig()
			r.SetOptions(plan.Options{Mode: map[bool]policy.Mode{true: policy.Terminal, false: policy.CompanionWithoutWebhooks}[unstored]})
			r.play(t, "join n1 n2", "apply on-delete", "wait 10s", c.change, "plain-policy {rollout: "+c.rollout+"}", "wait 5m")
			_, rest, found := strings.Cut(r.Policy.Status.Reason, c.end)
			if !found || (rest == "") != unstored {
				t.Errorf("%s, unstored %t: the reason is %q", name, unstored, r.Policy.Status.Reason)
			}
		}
	}
}

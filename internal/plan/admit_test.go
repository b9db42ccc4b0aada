package plan_test

import (
	"testing"

	"rollcall.dev/rollcall/internal/model/policy"
)

func TestAPodForANodeThatIsGoneGetsStable(t *testing.T) {
	a := newAuditor()
	for _, command := range []string{"mode guarded", "join n1 n2", "wait 10s", "policy {rollout: {}}", "wait 30s", "apply image=v2", "wait 30s"} {
		if err := a.do(command); err != nil {
			t.Fatalf("%s: %v", command, err)
		}
	}
	ofTarget, history := *a.podsOn("n1")[0], a.Survey().History
	ofTarget.Node = "gone"
	admitted := policy.Admit(policy.Creation{Pod: &ofTarget, Policy: a.Policy, DaemonSet: a.DaemonSet, Kept: history.Kept, History: history})
	if status := a.Policy.Status; ofTarget.Hash() != status.TargetRevision || !admitted.Stable.Is(status.StableRevision) {
		t.Errorf("a pod of %s became %+v", ofTarget.Hash(), admitted)
	}
}

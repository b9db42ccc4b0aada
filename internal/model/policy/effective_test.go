package policy_test

import (
	"errors"
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
)

func TestWhichRulesApply(t *testing.T) {
	object := &v1alpha1.DaemonSetPolicy{Spec: v1alpha1.DaemonSetPolicySpec{
		Rollout: &v1alpha1.Rollout{MaxUnavailable: new(intstr.FromInt32(2)), OnFailure: v1alpha1.OnFailureRollback},
		Removal: &v1alpha1.Removal{Limit: new(intstr.FromInt32(3))},
	}}
	rolling, onDelete := cluster.Strategy{Budget: intstr.FromString("100%")}, cluster.Strategy{OnDelete: true}
	for _, c := range []struct {
		mode     policy.Mode
		strategy cluster.Strategy
		want     string
	}{
		{policy.Replace, rolling, "maxUnavailable 2, paced, rolls back, holds removals, 0 limits"},
		{policy.Replace, onDelete, "maxUnavailable 2, paced, rolls back, holds removals, 0 limits"},
		{policy.Companion, rolling, "maxUnavailable 100%, unguarded, refuses edits, 0 limits"},
		{policy.Companion, onDelete, "maxUnavailable 2, paced, rolls back, refuses edits, 0 limits"},
		{policy.CompanionWithoutWebhooks, rolling, "maxUnavailable 100%, unguarded, 1 limits"},
		{policy.CompanionWithoutWebhooks, onDelete, "maxUnavailable 2, paced, 2 limits"},
		{policy.Terminal, onDelete, "maxUnavailable 2, paced, 0 limits"},
	} {
		rules := policy.Resolve(&cluster.DaemonSet{Strategy: c.strategy}, object, c.mode)
		got := rules.Strategy.Pace()
		note := func(holds bool, phrase string) {
			if holds {
				got += ", " + phrase
			}
		}
		note(rules.Paced(), "paced")
		note(rules.Unguarded && errors.Is(rules.Problem, policy.ErrUnguarded), "unguarded")
		note(rules.Paced() && rules.RollsBack(&v1alpha1.Failure{}), "rolls back")
		note(rules.RemovalLimit != nil, "holds removals")
		note(rules.EditLimit() != nil, "refuses edits")
		if got += fmt.Sprintf(", %d limits", len(rules.Limits)); got != c.want {
			t.Errorf("mode %d, OnDelete %t: got %q, want %q", c.mode, c.strategy.OnDelete, got, c.want)
		}
	}
}

func TestAControllersModeReadsBackFromTheStatus(t *testing.T) {
	for _, mode := range []policy.Mode{policy.Replace, policy.Companion, policy.CompanionWithoutWebhooks} {
		var object v1alpha1.DaemonSetPolicy
		if object.Status.Mode, object.Status.Webhook = mode.InStatus(); policy.ModeOf(&object) != mode {
			t.Errorf("mode %d reads back as %d", mode, policy.ModeOf(&object))
		}
	}
}

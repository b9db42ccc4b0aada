package policy

import (
	"errors"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// ErrUnguarded is why a policy paces nothing beside a stock controller that replaces the pods itself.
var ErrUnguarded = errors.New("in companion mode the DaemonSet's updateStrategy must be OnDelete; as it is, the stock controller rolls it out unguarded")

// Effective is the rules that apply to one DaemonSet: those of its policy that the mode can follow. The controller, the
// webhooks and every command ask Resolve for them, and none reads a policy's spec to find out.
type Effective struct {
	Rules

	Mode Mode
	// HasPolicy is unset when the rules are just Kubernetes' own.
	HasPolicy bool
	// Unguarded is set when the policy has spec.rollout, but the stock controller replaces the pods regardless.
	Unguarded bool
	// Strategy is how pods are replaced. In a paced rollout it is never OnDelete, and has the policy's budget, if any.
	Strategy cluster.Strategy
	// EditLimit is removal.limit where the DaemonSet webhook enforces it, by refusing edits, and RemovalLimit is nil.
	EditLimit *intstr.IntOrString
	// Limits say, each in a phrase, what the policy asks for that the mode cannot do.
	Limits []string
}

// Resolve returns the rules that apply to a DaemonSet. The policy may be nil.
func Resolve(ds *cluster.DaemonSet, policy *v1alpha1.DaemonSetPolicy, mode Mode) *Effective {
	e := &Effective{Mode: mode, HasPolicy: policy != nil, Strategy: ds.Strategy}
	if policy == nil {
		return e
	}
	e.Rules = *compile(&policy.Spec, ds.Name)
	if !mode.CreatesPods() {
		e.yieldToStock(ds.Strategy)
	}
	if e.Paced() {
		e.Strategy = cluster.Strategy{Surge: ds.Strategy.Surge, Budget: ptr.Deref(e.Rollout.MaxUnavailable, ds.Strategy.Budget)}
	}
	return e
}

// ResolveStored is Resolve for the controller that last wrote the policy's status.
func ResolveStored(ds *cluster.DaemonSet, policy *v1alpha1.DaemonSetPolicy) *Effective {
	return Resolve(ds, policy, ModeOf(policy))
}

// Paced reports whether the policy decides when pods are replaced, and not the DaemonSet's own strategy.
func (e *Effective) Paced() bool { return e.Rollout != nil }

// RollsBack reports whether a failure of the target takes its nodes back to the stable revision, or only halts.
func (e *Effective) RollsBack(failure *v1alpha1.Failure) bool {
	return e.Mode.CanRollBack() && (failure.Aborted || e.Rollout.OnFailure == v1alpha1.OnFailureRollback)
}

// yieldToStock takes out the rules that the stock controller would override, and notes each in Limits.
func (e *Effective) yieldToStock(own cluster.Strategy) {
	note := func(applies bool, limit string) {
		if applies && e.Mode.Stored() {
			e.Limits = append(e.Limits, limit)
		}
	}
	if e.Paced() && !own.OnDelete {
		e.Rollout, e.Unguarded = nil, true
		e.Reject("spec.rollout", ErrUnguarded)
		note(own.Surge, "companion mode cannot surge")
	}
	hasWebhooks := e.Mode == Companion
	note(e.ChangesEligibility(), "spec.eligibility has no effect in companion mode")
	note(e.RemovalGrace > 0, "spec.removal.grace has no effect in companion mode")
	note(e.RemovalLimit != nil && !hasWebhooks, "without the webhooks, spec.removal.limit has no effect")
	note(e.Paced() && !hasWebhooks, "without the webhooks, rollcall cannot pin new pods to the stable revision or roll back")
	if hasWebhooks {
		e.EditLimit = e.RemovalLimit
	}
	e.Eligibility, e.RemovalGrace, e.RemovalLimit = v1alpha1.Eligibility{}, 0, nil
}

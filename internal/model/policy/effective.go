package policy

import (
	"cmp"
	"errors"

	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// ErrUnguarded is why a policy paces nothing beside a stock controller that replaces the pods itself.
var ErrUnguarded = errors.New("in companion mode the DaemonSet needs the guard, or else the updateStrategy OnDelete; as it is, the stock controller rolls it out unguarded")

// Effective is the rules that apply to one DaemonSet: those of its policy that the mode can follow. The controller, the
// webhooks and every command ask Resolve for them, and none reads a policy's spec to find out.
type Effective struct {
	Rules

	Mode Mode
	// HasPolicy is unset when the rules are just Kubernetes' own.
	HasPolicy bool
	// NeedsGuard is set when the stock controller, left to itself, would break the rules.
	NeedsGuard bool
	// Unguarded is set when the policy has spec.rollout, but the stock controller replaces the pods regardless.
	Unguarded bool
	// Strategy is how pods are replaced. In a paced rollout it is never OnDelete, and has the policy's budget, if any.
	Strategy cluster.Strategy
	// TemplateLimit is removal.limit as it applies to the nodes that a new template drops; nil if nothing holds those.
	// RemovalLimit applies to any removal, and is nil where the stock controller makes them.
	TemplateLimit *Limit
	// HeldBack is set when no policy paces the DaemonSet any more, but what one held back is still held. See Hold.
	HeldBack Held
	// Limits say, each in a phrase, what the policy asks for that the mode cannot do.
	Limits []string
	// MayActOnNodes is set by AllowNodeActions if nodes may be drained, locked and untainted for the DaemonSet. Every such action
	// depends on it, whatever a stored slot says. Denied says what the policy asks for in vain while it is unset, and the fix.
	MayActOnNodes bool
	Denied        string
	// Untolerated says that the template does not tolerate StartupTaint, and the fix; empty if it does.
	Untolerated string
}

// Resolve returns the rules that apply to a DaemonSet. The policy may be nil.
func Resolve(ds *cluster.DaemonSet, policy *v1alpha1.DaemonSetPolicy, mode Mode) *Effective {
	e := &Effective{Mode: mode, HasPolicy: policy != nil, Strategy: ds.Strategy}
	if policy == nil {
		return e
	}
	e.Rules = *compile(&policy.Spec, ds.Name)
	e.Untolerated = untolerated(ds.Template, e.StartupTaint)
	e.NeedsGuard = e.Paced() || e.ChangesEligibility() || e.RemovalGrace > 0 || e.RemovalLimit != nil
	if !mode.CreatesPods() {
		e.yieldToStock(ds.Strategy)
		e.yieldInstall(policy.Spec.Rollout)
		e.yieldConfig()
	}
	if e.Paced() && mode.Stored() {
		e.addRemovalDefaults(ds, ptr.Deref(policy.Spec.Removal, v1alpha1.Removal{}))
	} else if e.Paced() {
		// Nothing would be there to watch, or to go back.
		e.Rollout.Probation = 0
	}
	if e.Paced() {
		e.Strategy = cluster.Strategy{Surge: ds.Strategy.Surge, Budget: ptr.Deref(e.Rollout.MaxUnavailable, ds.Strategy.Budget)}
		e.Rollout.allowForDelays(ds)
	}
	return e
}

// addRemovalDefaults guards a paced DaemonSet against a slip in its template, and against one in the nodes' labels. An
// operator may relabel nodes in order to remove its daemons, and wait for that, so those are not held by default.
func (e *Effective) addRemovalDefaults(ds *cluster.DaemonSet, spec v1alpha1.Removal) {
	e.TemplateLimit = cmp.Or(e.TemplateLimit, e.RemovalLimit, &defaultLimit)
	if !e.Mode.CreatesPods() || ds.HasOperator {
		return
	}
	if e.RemovalLimit = e.TemplateLimit; spec.Grace == "" {
		e.RemovalGrace = defaultRemovalGrace
	}
}

// EditLimit returns removal.limit where the DaemonSet webhook enforces it, by refusing edits, and otherwise nil.
func (e *Effective) EditLimit() *Limit {
	if e.Mode != Companion {
		return nil
	}
	return e.TemplateLimit
}

// ResolveStored is Resolve for the controller that last wrote the policy's status.
func ResolveStored(ds *cluster.DaemonSet, policy *v1alpha1.DaemonSetPolicy) *Effective {
	return Resolve(ds, policy, ModeOf(policy))
}

// Paced reports whether the policy decides when pods are replaced, and not the DaemonSet's own strategy.
func (e *Effective) Paced() bool { return e.Rollout != nil }

// FollowsRollout reports whether a policy's spec.rollout is in force. Rules that only hold a DaemonSet back are Paced too, but
// there may be no policy behind them.
func (e *Effective) FollowsRollout() bool { return e.Paced() && e.HeldBack == NothingHeld }

// RollsBack reports whether a failure of the target takes its nodes back to the stable revision, or only halts.
func (e *Effective) RollsBack(failure *v1alpha1.Failure) bool {
	return e.Mode.CanRollBack() && e.HeldBack == NothingHeld && (failure.Aborted || e.Rollout.OnFailure == v1alpha1.OnFailureRollback)
}

// yieldInstall leaves first pods to the stock controller. That is a limit only to a policy that asks for more in so many words.
func (e *Effective) yieldInstall(spec *v1alpha1.Rollout) {
	if !e.Paced() {
		return
	}
	if e.Rollout.Staged = false; spec.FirstInstall == v1alpha1.FirstInstallStaged && e.Mode.Stored() {
		e.Limits = append(e.Limits, "without the guard, spec.rollout.firstInstall has no effect in companion mode")
	}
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
		note(own.Surge, "without the guard, companion mode cannot surge")
	}
	hasWebhooks := e.Mode == Companion
	note(e.ChangesEligibility(), "without the guard, spec.eligibility has no effect in companion mode")
	note(e.RemovalGrace > 0, "without the guard, spec.removal.grace has no effect in companion mode")
	note(e.RemovalLimit != nil && !hasWebhooks, "without the webhooks, spec.removal.limit cannot keep a pod from being removed")
	note(e.Paced() && !hasWebhooks, "without the webhooks, rollcall cannot pin new pods to the stable revision or roll back")
	if e.Mode.Stored() {
		e.TemplateLimit = e.RemovalLimit
	}
	e.Eligibility, e.RemovalGrace, e.RemovalLimit = v1alpha1.Eligibility{}, 0, nil
}

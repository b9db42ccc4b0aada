package doctor

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
)

func (d *diagnosis) policies() {
	all := d.Policies.Value
	switch {
	case d.Policies.Err != nil:
		d.unchecked("the policies", d.Policies.Err)
	case len(all) == 0:
		d.ok("there is none")
	case d.Leases.Err == nil && len(d.leaders()) == 0:
		d.policiesWithoutLeader(all)
	default:
		d.policyStatuses(all)
	}
}

// name is that of the policy's DaemonSet, with where its rules come from if they are not its own.
func (p Policy) name() string {
	if source := policy.InheritedFrom(p); source != "" {
		return daemonSetOf(p).String() + " (under cluster policy " + source + ")"
	}
	return daemonSetOf(p).String()
}

// policiesWithoutLeader reports on policies while nothing holds the Lease.
func (d *diagnosis) policiesWithoutLeader(all []Policy) {
	const fix = "install or start the controller; until then no rollout is paced"
	var names []string
	hadController := len(d.Leases.Value) > 0
	for _, p := range all {
		names, hadController = append(names, p.name()), hadController || p.Lag != nil
	}
	if hadController {
		d.addFinding(Problem, fix, "no rollcall controller leads, so nothing follows %s", firstFew(names))
		return
	}
	d.addFinding(Warning, fix, "there is no Lease, so nothing follows %s unless rollcall runs with --leader-elect=false", firstFew(names))
	d.policyStatuses(all)
}

func (d *diagnosis) policyStatuses(all []Policy) {
	var healthy []string
	for _, p := range all {
		found := len(d.Findings)
		if p.lacksGuard() {
			continue
		}
		if d.policy(p); len(d.Findings) == found {
			healthy = append(healthy, p.name())
		}
	}
	if len(healthy) > 0 {
		d.ok("current, with nothing wrong: %s", firstFew(healthy))
	}
}

// lacksGuard reports whether all that a policy has to say is that it cannot be followed without the guard, which that check reports.
func (p Policy) lacksGuard() bool {
	return p.Lag == nil && meta.IsStatusConditionFalse(p.Status.Conditions, v1alpha1.ConditionGuarded) && strings.Contains(p.Status.Reason, policy.ErrUnguarded.Error())
}

func (d *diagnosis) policy(p Policy) {
	status := &p.Status
	fix := "see " + policy.Commands(p).Hint("status")
	limited := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionLimited)
	switch reason := policy.ReasonOf(status); {
	case p.Lag != nil && reason != v1alpha1.ReasonAwaitingStock:
		d.addFinding(Problem, "fix any problem above, then read the controller's log", "nothing follows %s: %v", p.name(), p.Lag)
	case reason == v1alpha1.ReasonNoDaemonSet:
		d.addFinding(Problem, "name the policy after its DaemonSet, or delete it", "%s: %s", p.name(), status.Reason)
	case limited != nil && limited.Reason == string(v1alpha1.ReasonNodeActionsDenied):
		d.addFinding(Problem, "take that out of the policy, or "+policy.NodeActionsFix(p.Namespace), "%s may not act on nodes, but has %s",
			p.name(), strings.Join(policy.NodeActionFields(&p.Spec), " and "))
	case reason == v1alpha1.ReasonInvalidPolicy:
		d.addFinding(Problem, "correct the policy, or what it names", "%s: %s", p.name(), status.Reason)
	case p.Lag != nil, reason == v1alpha1.ReasonWebhookUnavailable, meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionStalled):
		d.addFinding(Problem, fix, "%s is %s: %s", p.name(), status.Phase, status.Reason)
	case status.Phase == v1alpha1.PhaseWaiting && !policy.PlannedWait(reason):
		d.addFinding(Warning, fix, "%s is %s: %s", p.name(), status.Phase, status.Reason)
	case limited != nil:
		d.addFinding(Warning, "take that out of the policy, or change how the controller runs", "%s is followed in part: %s", p.name(), limited.Message)
	}
}

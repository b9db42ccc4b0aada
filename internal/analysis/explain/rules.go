package explain

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/policy"
)

// Source is where a DaemonSet's rules come from.
type Source string

// The values of Source.
const (
	FromOwnPolicy     Source = "Own"
	FromClusterPolicy Source = "Inherited"
	FromNowhere       Source = "None"
	// FromUnknown means that policies could not be seen.
	FromUnknown Source = "Unknown"
)

// Rules says where a DaemonSet's rules come from.
type Rules struct {
	Source Source `json:"source"`
	// Policy names the DaemonSetPolicy that holds them, and ClusterPolicy the one that it inherits from.
	Policy        string `json:"policy,omitempty"`
	ClusterPolicy string `json:"clusterPolicy,omitempty"`
	Message       string `json:"message"`
}

// Brief gives the source in a word or two.
func (r Rules) Brief() string {
	return map[Source]string{FromOwnPolicy: "own", FromClusterPolicy: "cluster/" + r.ClusterPolicy, FromNowhere: "none", FromUnknown: "unknown"}[r.Source]
}

const checkController = "if this lasts, check that rollcall's controller is running"

// describeRules says where the rules come from and, unless something enforces them, why the DaemonSet is unguarded.
func (b *builder) describeRules(in *snapshot.Inputs) {
	r := b.report
	r.PoliciesInUse = b.cluster.policiesInUse
	if in.Policy == nil {
		b.describeLackOfPolicy()
		return
	}
	r.Rules = Rules{Source: FromOwnPolicy, Policy: in.Policy.Name, Message: "from its own policy"}
	if source := policy.InheritedFrom(in.Policy); source != "" {
		r.Rules = Rules{Source: FromClusterPolicy, Policy: in.Policy.Name, ClusterPolicy: source, Message: "from cluster policy " + source}
	}
	switch effective, rules := in.InEffect().Policy, b.survey.Rules; {
	case b.heldBack() && effective == nil:
		r.Guarded = true
	case effective == nil:
		b.unguarded(PolicyNotObserved, "no controller has seen its policy", checkController)
	case !rules.NeedsGuard:
		b.unguarded(NoRules, "its policy neither paces a rollout nor holds a removal", "give the policy a rollout, even an empty one")
	case !rules.Mode.BesideStock() || policy.GuardProved(effective):
		r.Guarded = true
	default:
		b.describeFailingGuard(meta.FindStatusCondition(effective.Status.Conditions, v1alpha1.ConditionGuarded))
	}
}

// describeFailingGuard takes the condition Guarded, which is false or absent.
func (b *builder) describeFailingGuard(condition *metav1.Condition) {
	condition = cmp.Or(condition, &metav1.Condition{Reason: string(v1alpha1.ReasonGuardMissing), Message: "the controller does not report that the guard works"})
	message := condition.Message
	if b.ds.Strategy.OnDelete && b.paced() {
		message += "; under OnDelete its rollouts are paced all the same"
	}
	fix := ""
	if v1alpha1.Reason(condition.Reason) == v1alpha1.ReasonGuardMissing {
		fix = "run `rollcall doctor`, which checks the guard"
	}
	b.unguarded(Code(condition.Reason), message, fix)
}

func (b *builder) describeLackOfPolicy() {
	r, selection := b.report, b.cluster.coverage.Select(b.ds)
	switch {
	case b.cluster.unseen.Has(snapshot.Policies, b.ds.Namespace):
		r.Rules = Rules{Source: FromUnknown, Message: "not known, as policies could not be seen"}
		return
	case selection.Policy != nil:
		name := selection.Policy.Name
		r.Rules = Rules{Source: FromClusterPolicy, ClusterPolicy: name, Message: "from cluster policy " + name + ", once a controller has acted on that"}
		b.unguarded(PolicyNotObserved, "cluster policy "+name+" selects it, but it has no inherited policy",
			checkController+", and look at the DaemonSet's events; a dump must include daemonsetpolicies")
	default:
		r.Rules = Rules{Source: FromNowhere, Message: "none: " + selection.Why}
		b.unguarded(NoPolicy, "no policy covers it: "+selection.Why, "give it a DaemonSetPolicy, or have a ClusterDaemonSetPolicy select it")
	}
	if b.heldBack() {
		// What is held stays so, which a warning says.
		r.Guarded, r.Unguarded = true, nil
	}
}

func (b *builder) unguarded(code Code, message, fix string) {
	b.report.Unguarded = &Reason{Code: code, Severity: Cause, Message: message, Fix: fix}
}

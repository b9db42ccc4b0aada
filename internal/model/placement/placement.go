// Package placement decides whether a daemon pod belongs on a node, and gives every reason.
package placement

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// Outcome is what a node's eligibility allows. Greater is stricter.
type Outcome uint8

// The values of Outcome.
const (
	// Run means that the node should have a pod.
	Run Outcome = iota
	// Hold means that the node gets no new pod, but a running one stays.
	Hold
	// Remove means that the node must have no pod.
	Remove
)

// Verdict is the eligibility of one node.
type Verdict struct {
	// Outcome is the strictest of the reasons' outcomes.
	Outcome Outcome
	// Reasons lists each constraint that the node fails. It also lists, with the outcome Run, each taint that only an
	// automatic toleration allows.
	Reasons []Reason
}

// Withheld returns the verdict on an eligible node that a first install has not reached, or is taken back from.
func Withheld(outcome Outcome) Verdict {
	return Verdict{Outcome: outcome, Reasons: []Reason{{Code: firstInstall, Outcome: outcome}}}
}

// WithoutPolicy returns the outcome of a verdict from Rules.Judge by Kubernetes' rules alone, which are all that the stock controller knows.
func (v Verdict) WithoutPolicy() Outcome {
	outcome := Run
	for _, reason := range v.Reasons {
		switch {
		case reason.Code == Cordoned || reason.Code == NotReady || reason.Code == Pressure:
		case reason.Code == Taint && reason.Taint.Effect == corev1.TaintEffectNoSchedule:
			outcome = max(outcome, Hold)
		default:
			outcome = max(outcome, reason.Outcome)
		}
	}
	return outcome
}

// Deciding returns the reasons whose outcome is the verdict's.
func (v Verdict) Deciding() []Reason {
	return slices.DeleteFunc(slices.Clone(v.Reasons), func(r Reason) bool { return r.Outcome != v.Outcome })
}

// String joins the deciding reasons.
func (v Verdict) String() string {
	var messages []string
	for _, reason := range v.Deciding() {
		messages = append(messages, reason.Message())
	}
	return strings.Join(messages, "; ")
}

func (v *Verdict) add(reason Reason) {
	v.Outcome = max(v.Outcome, reason.Outcome)
	v.Reasons = append(v.Reasons, reason)
}

// Rules are a template's placement constraints, parsed once and applied to many nodes.
type Rules struct {
	spec         *corev1.PodSpec
	eligibility  v1alpha1.Eligibility
	selectorKeys []string
	terms        [][]requirement
	automatic    []corev1.Toleration
}

// requirement is one expression of an affinity term. Each is matched alone so that all that fail can be named.
type requirement struct {
	corev1.NodeSelectorRequirement
	onName  bool
	matcher *nodeaffinity.LazyErrorNodeSelector
}

// NewRules parses a pod spec. The zero eligibility gives Kubernetes' own rules.
func NewRules(spec *corev1.PodSpec, eligibility v1alpha1.Eligibility) *Rules {
	r := &Rules{
		spec:         spec,
		eligibility:  eligibility,
		selectorKeys: slices.Sorted(maps.Keys(spec.NodeSelector)),
		automatic:    automaticTolerations(spec.HostNetwork),
	}
	for _, term := range cluster.RequiredTerms(spec) {
		var parsed []requirement
		for i, expression := range term.MatchExpressions {
			single := corev1.NodeSelectorTerm{MatchExpressions: term.MatchExpressions[i : i+1]}
			parsed = append(parsed, requirement{expression, false, matcher(single)})
		}
		for i, field := range term.MatchFields {
			single := corev1.NodeSelectorTerm{MatchFields: term.MatchFields[i : i+1]}
			parsed = append(parsed, requirement{field, true, matcher(single)})
		}
		r.terms = append(r.terms, parsed)
	}
	return r
}

func matcher(term corev1.NodeSelectorTerm) *nodeaffinity.LazyErrorNodeSelector {
	return nodeaffinity.NewLazyErrorNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}})
}

// Judge returns a node's eligibility. It ignores capacity, which the scheduler checks.
func (r *Rules) Judge(node *cluster.Node) Verdict {
	var v Verdict
	if name := r.spec.NodeName; name != "" && name != node.Name {
		v.add(Reason{Code: NodeName, Outcome: Remove, Want: []string{name}})
	}
	for _, key := range r.selectorKeys {
		want := r.spec.NodeSelector[key]
		if have, ok := node.Labels.Lookup(key); !ok || have != want {
			v.add(Reason{Code: NodeSelector, Outcome: Remove, Key: key, Want: []string{want}, Have: have, Absent: !ok})
		}
	}
	for _, reason := range r.unmetAffinity(node) {
		v.add(reason)
	}
	r.addTaintReasons(node, &v)
	r.addPolicyReasons(node, &v)
	return v
}

// NewlyAdmitted reports whether, by Kubernetes' rules, a node is eligible under the spec after but not under the spec
// before. It also returns the verdict under before. A nil node is one that does not exist.
func NewlyAdmitted(node *cluster.Node, before, after *corev1.PodSpec) (Verdict, bool) {
	if node == nil {
		return Verdict{}, false
	}
	was := NewRules(before, v1alpha1.Eligibility{}).Judge(node)
	return was, was.Outcome != Run && NewRules(after, v1alpha1.Eligibility{}).Judge(node).Outcome == Run
}

// unmetAffinity returns nothing if any term matches, and otherwise every requirement that fails, term by term.
func (r *Rules) unmetAffinity(node *cluster.Node) []Reason {
	if len(r.terms) == 0 {
		return nil
	}
	object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: map[string]string{}}}
	var unmet []Reason
	for i, term := range r.terms {
		before := len(unmet)
		reason := Reason{Code: NodeAffinity, Outcome: Remove, Term: i + 1}
		if len(term) == 0 {
			unmet = append(unmet, reason)
		}
		for _, req := range term {
			have, present := node.Labels.Lookup(req.Key)
			if present {
				object.Labels[req.Key] = have
			}
			// A requirement that does not parse matches nothing, as in the scheduler.
			if ok, _ := req.matcher.Match(object); ok {
				continue
			}
			if req.onName {
				have, present = node.Name, true
			}
			reason.Key, reason.Operator, reason.Want, reason.Have, reason.Absent = req.Key, req.Operator, req.Values, have, !present
			unmet = append(unmet, reason)
		}
		if len(unmet) == before {
			return nil
		}
	}
	return unmet
}

func (r *Rules) addTaintReasons(node *cluster.Node, v *Verdict) {
	for i := range node.Taints {
		taint := &node.Taints[i]
		if taint.Effect == corev1.TaintEffectPreferNoSchedule || tolerates(r.spec.Tolerations, taint) {
			continue
		}
		reason := Reason{Code: Taint, Outcome: Hold, Taint: taint}
		switch {
		case tolerates(r.automatic, taint):
			reason.Code, reason.Outcome = TaintTolerated, Run
		case taint.Effect == corev1.TaintEffectNoExecute:
			reason.Outcome = Remove
		case r.eligibility.NoScheduleTaint == v1alpha1.TreatmentRemove && !strings.HasPrefix(taint.Key, "node.kubernetes.io/"):
			reason.Outcome = Remove
		}
		v.add(reason)
	}
}

// tolerates honours the operators Lt and Gt: a server accepts them only when their feature is on.
func tolerates(tolerations []corev1.Toleration, taint *corev1.Taint) bool {
	return helpers.TolerationsTolerateTaint(logr.Discard(), tolerations, taint, true)
}

func (r *Rules) addPolicyReasons(node *cluster.Node, v *Verdict) {
	treat := func(treatment v1alpha1.Treatment, reason Reason) {
		switch treatment {
		case v1alpha1.TreatmentHold:
			reason.Outcome = Hold
		case v1alpha1.TreatmentRemove:
			reason.Outcome = Remove
		default:
			return
		}
		v.add(reason)
	}
	if node.Cordoned && !node.CordonedByRollcall() {
		treat(r.eligibility.Cordoned, Reason{Code: Cordoned})
	}
	// The daemon may be the network plugin that the node is waiting for.
	if mayProvideNetwork := r.spec.HostNetwork && node.LacksNetwork; !node.Ready && !mayProvideNetwork {
		treat(r.eligibility.NotReady, Reason{Code: NotReady})
	}
	for _, condition := range node.Pressure {
		treat(r.eligibility.Pressure, Reason{Code: Pressure, Key: string(condition)})
	}
}

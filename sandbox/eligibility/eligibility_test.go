// Package eligibility compares rollcall's placement, revisions and pods with Kubernetes' own code, on seeded random input.
package eligibility

import (
	"math/rand/v2"
	"strconv"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	featuregatetesting "k8s.io/component-base/featuregate/testing"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/controller/daemon"
	"k8s.io/kubernetes/pkg/features"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
)

func TestVerdictsEqualKubernetes(t *testing.T) {
	const templates, nodesEach = 5000, 10
	for _, comparisons := range []bool{false, true} {
		t.Run("tolerations with Lt and Gt: "+strconv.FormatBool(comparisons), func(t *testing.T) {
			featuregatetesting.SetFeatureGateDuringTest(t, utilfeature.DefaultFeatureGate, features.TaintTolerationComparisonOperators, comparisons)
			seen := map[placement.Outcome]int{}
			for seed := range uint64(templates) {
				d := dice{rand.New(rand.NewPCG(seed, 0)), comparisons}
				var ds appsv1.DaemonSet
				d.place(&ds.Spec.Template.Spec)
				rules := placement.NewRules(&ds.Spec.Template.Spec, v1alpha1.Eligibility{})
				for range nodesEach {
					node := d.node()
					got := rules.Judge(cluster.NewNode(node))
					run, keep := daemon.NodeShouldRunDaemonPod(klog.Logger{}, node, ds.DeepCopy())
					if run != (got.Outcome == placement.Run) || keep != (got.Outcome != placement.Remove) {
						t.Fatalf("seed %d: Kubernetes says run=%t keep=%t; got outcome %d (%s)\n%v\n%v", seed, run, keep, got.Outcome, got, &ds.Spec.Template.Spec, node)
					}
					if !run && got.String() == "" {
						t.Fatalf("seed %d: an ineligible node has no reason", seed)
					}
					seen[got.Outcome]++
				}
			}
			t.Logf("run %d, hold %d, remove %d", seen[placement.Run], seen[placement.Hold], seen[placement.Remove])
			if min(seen[placement.Run], seen[placement.Hold], seen[placement.Remove]) < templates*nodesEach/20 {
				t.Error("an outcome is too rare for the comparison to mean much")
			}
		})
	}
}

// The vocabulary is small, so that nodes and templates often meet.
var (
	nodeNames = []string{"a", "b", "c"}
	labelKeys = []string{"pool", "size", corev1.LabelOSStable}
	values    = []string{"", "x", "1", "7"}
	effects   = []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute, corev1.TaintEffectPreferNoSchedule}
	taintKeys = []string{
		"dedicated", "dedicated", "dedicated", "gpu", corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeUnschedulable,
		corev1.TaintNodeMemoryPressure, corev1.TaintNodeDiskPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeNetworkUnavailable,
	}
)

type dice struct {
	*rand.Rand

	// comparisons allows tolerations with Lt and Gt, which a server accepts only if their feature is on.
	comparisons bool
}

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

func upTo[T any](d dice, n int, draw func() T) []T {
	var all []T
	for range d.IntN(n + 1) {
		all = append(all, draw())
	}
	return all
}

func (d dice) labels(n int) map[string]string {
	labels := map[string]string{}
	for range d.IntN(n + 1) {
		labels[pick(d, labelKeys...)] = pick(d, values...)
	}
	return labels
}

func (d dice) node() *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: pick(d, nodeNames...), Labels: d.labels(5)},
		Spec: corev1.NodeSpec{Unschedulable: d.oneIn(4), Taints: upTo(d, 3, func() corev1.Taint {
			return corev1.Taint{Key: pick(d, taintKeys...), Value: pick(d, values...), Effect: pick(d, effects...)}
		})},
		Status: corev1.NodeStatus{Conditions: upTo(d, 2, func() corev1.NodeCondition {
			return corev1.NodeCondition{
				Type:   pick(d, corev1.NodeReady, corev1.NodeMemoryPressure, corev1.NodeNetworkUnavailable),
				Status: pick(d, corev1.ConditionTrue, corev1.ConditionFalse, corev1.ConditionUnknown),
			}
		})},
	}
}

// place draws the fields of a spec that bear on placement.
func (d dice) place(spec *corev1.PodSpec) {
	spec.HostNetwork, spec.Tolerations = d.oneIn(2), upTo(d, 3, d.toleration)
	if d.oneIn(10) {
		spec.NodeName = pick(d, nodeNames...)
	}
	if d.oneIn(4) {
		spec.NodeSelector = d.labels(2)
	}
	if d.oneIn(2) {
		spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: append(upTo(d, 2, d.term), d.term())},
			PreferredDuringSchedulingIgnoredDuringExecution: upTo(d, 1, func() corev1.PreferredSchedulingTerm {
				return corev1.PreferredSchedulingTerm{Weight: 1, Preference: d.term()}
			}),
		}}
	}
}

func (d dice) toleration() corev1.Toleration {
	operators := []corev1.TolerationOperator{"", corev1.TolerationOpEqual, corev1.TolerationOpExists, corev1.TolerationOpExists}
	if d.comparisons {
		operators = append(operators, corev1.TolerationOpLt, corev1.TolerationOpGt)
	}
	toleration := corev1.Toleration{Key: pick(d, taintKeys...), Operator: pick(d, operators...), Effect: pick(d, "", pick(d, effects...))}
	if toleration.Operator != corev1.TolerationOpExists {
		toleration.Value = pick(d, values...)
	} else if d.oneIn(8) {
		toleration.Key = ""
	}
	if toleration.Effect == corev1.TaintEffectNoExecute && d.oneIn(2) {
		toleration.TolerationSeconds = new(int64(30))
	}
	return toleration
}

// term draws empty terms and requirements that do not parse, too.
func (d dice) term() corev1.NodeSelectorTerm {
	var term corev1.NodeSelectorTerm
	term.MatchExpressions = upTo(d, 2, func() corev1.NodeSelectorRequirement {
		r := corev1.NodeSelectorRequirement{Key: pick(d, labelKeys...), Operator: pick(d, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn,
			corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist, corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt)}
		if r.Operator != corev1.NodeSelectorOpExists && r.Operator != corev1.NodeSelectorOpDoesNotExist {
			r.Values = append(upTo(d, 1, func() string { return pick(d, values...) }), pick(d, values...))
		}
		return r
	})
	if d.oneIn(4) {
		term.MatchFields = []corev1.NodeSelectorRequirement{{
			Key: metav1.ObjectNameField, Operator: pick(d, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn), Values: []string{pick(d, nodeNames...)},
		}}
	}
	return term
}

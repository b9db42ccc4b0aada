package placement_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestJudge(t *testing.T) {
	const (
		terms    = "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: "
		twoTerms = terms + "[{matchExpressions: [{key: gpu, operator: Exists}, {key: arch, operator: In, values: [arm64, s390x]}]}," +
			" {matchFields: [{key: metadata.name, operator: In, values: [special]}]}]}}}"
		noNetwork = "status: {conditions: [{type: Ready, status: 'False', message: 'container runtime network not ready'}]}"
	)
	for name, tc := range map[string]struct {
		spec, node, eligibility string
		want                    placement.Outcome
		reasons                 []string
	}{
		"no constraint": {want: placement.Run},
		"every reason is given": {
			spec: "{nodeName: other, nodeSelector: {os: linux, pool: gpu}}",
			node: "{metadata: {labels: {os: windows}}, spec: {taints: [{key: dedicated, value: db, effect: NoSchedule}]}}",
			want: placement.Remove,
			reasons: []string{
				"the template's nodeName is other",
				"nodeSelector wants os=linux, but the node has os=windows",
				"nodeSelector wants pool=gpu, but the node has no such label",
				"taint dedicated=db:NoSchedule is not tolerated",
			},
		},
		"an empty value needs the label": {
			spec: "nodeSelector: {role: ''}", want: placement.Remove,
			reasons: []string{"nodeSelector wants role=, but the node has no such label"},
		},
		"each failing requirement of each term": {
			spec: twoTerms, node: "metadata: {labels: {arch: amd64}}", want: placement.Remove,
			reasons: []string{
				"node affinity term 1 wants gpu Exists, but the node has no such label",
				"node affinity term 1 wants arch In [arm64, s390x], but the node has arch=amd64",
				"node affinity term 2 wants metadata.name In [special], but the node has metadata.name=n1",
			},
		},
		"one term is enough": {spec: twoTerms, node: "metadata: {labels: {arch: arm64, gpu: ''}}", want: placement.Run},
		"an empty term matches nothing": {
			spec: terms + "[{}]}}}", want: placement.Remove, reasons: []string{"node affinity term 1 is empty, so it matches no node"},
		},
		"NoSchedule holds": {
			node: "spec: {taints: [{key: a, effect: NoSchedule}, {key: b, effect: PreferNoSchedule}]}", want: placement.Hold,
			reasons: []string{"taint a:NoSchedule is not tolerated"},
		},
		"NoExecute removes": {
			node: "spec: {taints: [{key: a, effect: NoExecute}]}", want: placement.Remove, reasons: []string{"taint a:NoExecute is not tolerated"},
		},
		"a cordon is tolerated": {
			node: "spec: {unschedulable: true, taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}]}", want: placement.Run,
			reasons: []string{"taint node.kubernetes.io/unschedulable:NoSchedule is tolerated automatically, as for every daemon pod"},
		},
		"only the host's network does without the pod network": {
			node: "spec: {taints: [{key: node.kubernetes.io/network-unavailable, effect: NoSchedule}]}", want: placement.Hold,
			reasons: []string{"taint node.kubernetes.io/network-unavailable:NoSchedule is not tolerated"},
		},
		"a policy removes from a cordoned node": {
			node: "spec: {unschedulable: true}", eligibility: "cordoned: Remove", want: placement.Remove,
			reasons: []string{"the node is cordoned, and the policy's eligibility.cordoned leaves it out"},
		},
		"a policy holds under pressure": {
			node: "status: {conditions: [{type: DiskPressure, status: 'True'}]}", eligibility: "pressure: Hold", want: placement.Hold,
			reasons: []string{"the node has DiskPressure, and the policy's eligibility.pressure leaves it out"},
		},
		"a policy holds from a node that is not Ready": {
			node: noNetwork, eligibility: "notReady: Hold", want: placement.Hold,
			reasons: []string{"the node is not Ready, and the policy's eligibility.notReady leaves it out"},
		},
		"but not the network plugin that it waits for": {spec: "hostNetwork: true", node: noNetwork, eligibility: "notReady: Hold", want: placement.Run},
		"the policy may remove the pod for a NoSchedule taint": {
			node: "spec: {taints: [{key: gpu, effect: NoSchedule}]}", eligibility: "noScheduleTaint: Remove", want: placement.Remove,
			reasons: []string{"taint gpu:NoSchedule is not tolerated"},
		},
		"Kubernetes' own taints never remove": {
			node: "spec: {taints: [{key: node.kubernetes.io/not-ready, effect: NoSchedule}]}", eligibility: "noScheduleTaint: Remove", want: placement.Hold,
			reasons: []string{"taint node.kubernetes.io/not-ready:NoSchedule is not tolerated"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			node := parse[corev1.Node](t, tc.node)
			node.Name = "n1"
			spec := parse[corev1.PodSpec](t, tc.spec)
			verdict := placement.NewRules(spec, *parse[v1alpha1.Eligibility](t, tc.eligibility)).Judge(cluster.NewNode(node))
			var reasons []string
			for _, reason := range verdict.Reasons {
				reasons = append(reasons, reason.Message())
			}
			if diff := cmp.Diff(tc.reasons, reasons); diff != "" || verdict.Outcome != tc.want {
				t.Errorf("outcome %d, want %d; reasons (-want +got):\n%s", verdict.Outcome, tc.want, diff)
			}
			if stock := placement.NewRules(spec, v1alpha1.Eligibility{}).Judge(cluster.NewNode(node)); verdict.WithoutPolicy() != stock.Outcome {
				t.Errorf("without the policy: outcome %d, want %d", verdict.WithoutPolicy(), stock.Outcome)
			}
		})
	}
}

func TestAnAutomaticTolerationOverwritesItsEqualInPlace(t *testing.T) {
	own := corev1.Toleration{Key: "own", Operator: corev1.TolerationOpExists}
	forever := corev1.Toleration{Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute}
	limited := forever
	limited.TolerationSeconds = ptr.To[int64](300)
	spec := &corev1.PodSpec{Tolerations: []corev1.Toleration{limited, own}}

	got := placement.Tolerations(spec)
	if len(got) != 7 || got[0] != forever || got[1] != own || got[2].Key != corev1.TaintNodeNotReady {
		t.Errorf("got %+v", got)
	}
	if spec.Tolerations[0] != limited {
		t.Error("the template was changed")
	}
}

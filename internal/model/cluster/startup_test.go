package cluster_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
)

func TestWhichTaintsWaitForADaemon(t *testing.T) {
	launched := map[string]string{"karpenter.sh/nodepool": "main"}
	initialized := map[string]string{"karpenter.sh/nodepool": "main", "karpenter.sh/initialized": "true"}
	for _, c := range []struct {
		key    string
		labels map[string]string
		want   bool
	}{
		{"node.cilium.io/agent-not-ready", nil, true},
		{"ebs.csi.aws.com/agent-not-ready", nil, true},
		{"example.com/NetworkNotReady", nil, true},
		{"node.cloudprovider.kubernetes.io/uninitialized", nil, true},
		{"startup-taint.cluster-autoscaler.kubernetes.io/disk", nil, true},
		{"readiness.k8s.io/storage", nil, true},
		{"example.com/anything", launched, true},
		{"example.com/anything", initialized, false},
		{"node-role.kubernetes.io/control-plane", nil, false},
		{"nvidia.com/gpu", nil, false},
		{corev1.TaintNodeUnschedulable, nil, false},
	} {
		node := &cluster.Node{Ready: true, Labels: cluster.NewNodeLabels(c.labels), Taints: []corev1.Taint{{Key: c.key, Effect: corev1.TaintEffectNoSchedule}}}
		if got := node.NeedsDaemons(); got != c.want {
			t.Errorf("with taint %s and labels %v: got %t", c.key, c.labels, got)
		}
	}
}

package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
)

// Virtual is a kind of node that stands for a service and is no machine. It runs no daemon pods, whatever their
// tolerations or priority, though the DaemonSet controller creates one for it if the template allows.
type Virtual struct {
	// Name is the service's, as users know it.
	Name string
	// Key and Value are the label by which such nodes can be left out.
	Key, Value string
}

var virtualNodes = []Virtual{
	{"Fargate", "eks.amazonaws.com/compute-type", "fargate"},
	{"Virtual Kubelet", "type", "virtual-kubelet"},
	{"Virtual Kubelet", "kubernetes.io/role", "virtual-kubelet"},
	{"Liqo", "liqo.io/type", "virtual-node"},
}

// RunsNoDaemons returns the kind of a node that cannot run daemon pods.
func RunsNoDaemons(node *cluster.Node) (Virtual, bool) {
	i := slices.IndexFunc(virtualNodes, func(v Virtual) bool { return node.Labels.Get(v.Key) == v.Value })
	if i < 0 {
		return Virtual{}, false
	}
	return virtualNodes[i], true
}

// Exclusion is the requirement of node affinity that leaves such nodes out.
func (v Virtual) Exclusion() corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: v.Key, Operator: corev1.NodeSelectorOpNotIn, Values: []string{v.Value}}
}

// Fix says how to keep a DaemonSet off such nodes.
func (v Virtual) Fix() string {
	return "leave such nodes out: require " + v.Key + " NotIn [" + v.Value + "] in the template's node affinity"
}

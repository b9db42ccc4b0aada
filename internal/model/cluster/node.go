// Package cluster holds nodes, pods and DaemonSets as rollcall's decisions see them: only the fields that they read.
// Values are immutable once made, so caches and planners share them freely.
package cluster

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// scaleDownTaints are what the cluster autoscaler and Karpenter put on a node that they are about to remove.
var scaleDownTaints = []string{"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/disruption"}

// Node is a node.
type Node struct {
	Name   string
	UID    types.UID
	Labels map[string]string
	Taints []corev1.Taint
	// Pressure lists the pressure conditions that are true.
	Pressure []corev1.NodeConditionType
	Ready    bool
	// LacksNetwork is set while the node waits for a network plugin, which a DaemonSet often supplies.
	LacksNetwork bool
	Cordoned     bool
	// Drained is set when the node is cordoned and runs no workload (see Workloads).
	Drained bool
	// Leaving is set when the node is being deleted or is marked for scale-down.
	Leaving bool
}

// NewNode reduces a node. Drained is left to WithWorkloads.
func NewNode(node *corev1.Node) *Node {
	n := &Node{
		Name:     node.Name,
		UID:      node.UID,
		Labels:   node.Labels,
		Cordoned: node.Spec.Unschedulable,
		Leaving:  node.DeletionTimestamp != nil,
	}
	for _, taint := range node.Spec.Taints {
		taint.TimeAdded = nil
		n.Taints = append(n.Taints, taint)
		n.Leaving = n.Leaving || slices.Contains(scaleDownTaints, taint.Key)
	}
	for _, condition := range node.Status.Conditions {
		holds := condition.Status == corev1.ConditionTrue
		switch condition.Type {
		case corev1.NodeReady:
			n.Ready = holds
			n.LacksNetwork = n.LacksNetwork || blamesNetwork(condition)
		case corev1.NodeNetworkUnavailable:
			n.LacksNetwork = n.LacksNetwork || holds
		case corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure:
			if holds {
				n.Pressure = append(n.Pressure, condition.Type)
			}
		default:
		}
	}
	return n
}

// blamesNetwork recognises a kubelet that is alive but has no network plugin; only its message says so.
func blamesNetwork(ready corev1.NodeCondition) bool {
	message := strings.ToLower(ready.Message)
	return ready.Status == corev1.ConditionFalse && (strings.Contains(message, "network") || strings.Contains(message, "cni"))
}

// Down reports whether the node is unfit to start pods. One that only lacks its network can still start a daemon.
func (n *Node) Down() bool { return !n.Ready && !n.LacksNetwork }

// Equal reports whether no decision could tell the two apart. Heartbeats change nothing here.
func (n *Node) Equal(o *Node) bool {
	return n.Name == o.Name && n.UID == o.UID && n.Ready == o.Ready && n.LacksNetwork == o.LacksNetwork &&
		n.Cordoned == o.Cordoned && n.Drained == o.Drained && n.Leaving == o.Leaving &&
		maps.Equal(n.Labels, o.Labels) && slices.Equal(n.Taints, o.Taints) && slices.Equal(n.Pressure, o.Pressure)
}

// Package cluster holds nodes, pods and DaemonSets as rollcall's decisions see them: only the fields that they read.
// Values are immutable once made, so caches and planners share them freely.
package cluster

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// scaleDownTaints are what the cluster autoscaler and Karpenter put on a node that they are about to remove.
var scaleDownTaints = []string{"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/disruption"}

// Node is what decisions read of a node.
type Node struct {
	Name    string
	UID     types.UID
	Created time.Time
	// BootID changes with each reboot.
	BootID string
	Labels NodeLabels
	Taints []corev1.Taint
	// Marks are the node's annotations that begin with MarkPrefix. Most nodes have none.
	Marks map[string]string
	// Pressure lists the pressure conditions that are true.
	Pressure []corev1.NodeConditionType
	// Conditions are all that are true, but for Ready.
	Conditions []Condition
	Ready      bool
	// ReadySince is when the Ready condition last changed, by the node's clock.
	ReadySince time.Time
	// LacksNetwork is set while the node waits for a network plugin, which a DaemonSet often supplies.
	LacksNetwork bool
	// ShuttingDown is set while the kubelet says that it ends the pods for an orderly shutdown.
	ShuttingDown bool
	Cordoned     bool
	// These two are known only of a cordon that has CordonMark. CordonTaken is set when someone else has set it anew, or
	// applied it too, and Rebooting while another tool reboots the node.
	CordonTaken, Rebooting bool
	// Drained is set when the node is cordoned, by another than rollcall, and runs no workload (see Workloads).
	Drained bool
	// Leaving is set when the node is being deleted or is marked for scale-down.
	Leaving bool
}

// Condition is a node's condition that is true.
type Condition struct {
	Type corev1.NodeConditionType
	// Since is by the clock of whatever set it.
	Since time.Time
}

// Has reports whether a condition other than Ready is true.
func (n *Node) Has(kind corev1.NodeConditionType) bool {
	return slices.ContainsFunc(n.Conditions, func(c Condition) bool { return c.Type == kind })
}

// NewNode reduces a node. WithWorkloads sets Drained.
func NewNode(node *corev1.Node) *Node {
	n := &Node{
		Name:     node.Name,
		UID:      node.UID,
		Created:  node.CreationTimestamp.Time,
		BootID:   node.Status.NodeInfo.BootID,
		Labels:   NewNodeLabels(node.Labels),
		Marks:    MarksOf(node.Annotations),
		Cordoned: node.Spec.Unschedulable,
		Leaving:  node.DeletionTimestamp != nil,
	}
	for _, taint := range node.Spec.Taints {
		taint.TimeAdded = nil
		n.Taints = append(n.Taints, taint)
		n.Leaving = n.Leaving || slices.Contains(scaleDownTaints, taint.Key)
	}
	n.noteCordon(node)
	unreachable := false
	for _, condition := range node.Status.Conditions {
		isTrue := condition.Status == corev1.ConditionTrue
		if isTrue && condition.Type != corev1.NodeReady {
			n.Conditions = append(n.Conditions, Condition{Type: condition.Type, Since: condition.LastTransitionTime.Time})
		}
		switch condition.Type {
		case corev1.NodeReady:
			n.ReadySince = condition.LastTransitionTime.Time
			n.Ready, unreachable = isTrue, condition.Status == corev1.ConditionUnknown
			n.ShuttingDown = !isTrue && strings.Contains(condition.Message, "node is shutting down")
			n.LacksNetwork = n.LacksNetwork || lacksNetworkPlugin(condition)
		case corev1.NodeNetworkUnavailable:
			n.LacksNetwork = n.LacksNetwork || isTrue
		case corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure:
			if isTrue {
				n.Pressure = append(n.Pressure, condition.Type)
			}
		default:
		}
	}
	// A network plugin such as Calico marks the network unavailable as it exits, and a dead node keeps that mark.
	n.LacksNetwork = n.LacksNetwork && !unreachable && !n.ShuttingDown
	return n
}

// lacksNetworkPlugin recognises a kubelet that runs but has no network plugin. Only its Ready condition's message says so.
func lacksNetworkPlugin(ready corev1.NodeCondition) bool {
	message := strings.ToLower(ready.Message)
	return ready.Status == corev1.ConditionFalse && (strings.Contains(message, "network") || strings.Contains(message, "cni"))
}

// Down reports whether the node cannot start pods. A node that only lacks its network plugin can still start a daemon pod.
func (n *Node) Down() bool { return !n.Ready && !n.LacksNetwork }

// Equal reports whether every field is equal. A kubelet's heartbeat changes none of them.
func (n *Node) Equal(o *Node) bool {
	return n.Name == o.Name && n.UID == o.UID && n.Ready == o.Ready && n.LacksNetwork == o.LacksNetwork &&
		n.Cordoned == o.Cordoned && n.CordonTaken == o.CordonTaken && n.Rebooting == o.Rebooting && n.Drained == o.Drained && n.Leaving == o.Leaving &&
		n.Created.Equal(o.Created) && n.BootID == o.BootID && n.ShuttingDown == o.ShuttingDown &&
		n.ReadySince.Equal(o.ReadySince) && slices.EqualFunc(n.Conditions, o.Conditions, func(a, b Condition) bool { return a.Type == b.Type }) &&
		slices.Equal(n.Labels, o.Labels) && maps.Equal(n.Marks, o.Marks) && slices.Equal(n.Taints, o.Taints) && slices.Equal(n.Pressure, o.Pressure)
}

package cluster

import corev1 "k8s.io/api/core/v1"

// Workloads counts, by node name, the pods that draining the node must move.
type Workloads map[string]int

// WorkloadNode returns the node on which a pod counts as a workload. It is empty for a pod that is unbound or finished,
// for DaemonSet and static pods, which a drain leaves alone, and for helper pods.
func WorkloadNode(pod *corev1.Pod) string {
	if _, static := pod.Annotations[corev1.MirrorPodAnnotationKey]; static || IsDaemon(pod) || IsHelper(pod) || !OccupiesNode(pod) {
		return ""
	}
	return pod.Spec.NodeName
}

// Add adds delta to the count of a node that WorkloadNode returned. It reports whether the node got its first workload
// or lost its last, which is when Node.Drained can change.
func (w Workloads) Add(node string, delta int) bool {
	if node == "" {
		return false
	}
	before := w[node]
	if w[node] += delta; w[node] == 0 {
		delete(w, node)
	}
	return (before == 0) != (w[node] == 0)
}

// WithWorkloads returns the node with Drained set from the counts.
func (n *Node) WithWorkloads(counts Workloads) *Node {
	// Rollcall may lift its own cordon at any time.
	drained := n.Cordoned && !n.CordonedByRollcall() && counts[n.Name] == 0
	if drained == n.Drained {
		return n
	}
	changed := *n
	changed.Drained = drained
	return &changed
}

package harness

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// Moment is the state of the observed pods just after one of them changed.
type Moment struct {
	// At is when the observer learned of the change.
	At time.Time
	// Pod is the one that changed; nil at the first moment, which is the state when observing began.
	Pod *corev1.Pod
	// Created is set at a pod's first moment, and Deleted at the one when it begins to terminate or vanishes.
	Created, Deleted bool
	// Nodes holds the pods, terminating ones included, by NodeOf.
	Nodes map[string][]*corev1.Pod
}

// Unavailable returns those of nodes that have no pod that is Ready and not terminating.
func (m Moment) Unavailable(nodes []string) []string {
	return slices.DeleteFunc(slices.Clone(nodes), func(node string) bool {
		return slices.ContainsFunc(m.Nodes[node], func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && PodReady(pod) })
	})
}

// Surging returns the nodes that have more than one pod that is not terminating, sorted.
func (m Moment) Surging() []string {
	var nodes []string
	for node, pods := range m.Nodes {
		if len(slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })) > 1 {
			nodes = append(nodes, node)
		}
	}
	slices.Sort(nodes)
	return nodes
}

// History is moments in the order in which the server stored them.
type History []Moment

// Peak returns the greatest value that measure takes.
func (h History) Peak(measure func(Moment) int) int {
	peak := 0
	for _, m := range h {
		peak = max(peak, measure(m))
	}
	return peak
}

// PeakUnavailable returns how many of nodes were unavailable at once, at worst.
func (h History) PeakUnavailable(nodes []string) int {
	return h.Peak(func(m Moment) int { return len(m.Unavailable(nodes)) })
}

// PeakLacking returns how many of its daemons one of nodes lacked at once, at worst. The label app tells daemons apart.
func (h History) PeakLacking(nodes []string, daemons int) int {
	return h.Peak(func(m Moment) (lacking int) {
		for _, node := range nodes {
			up := map[string]bool{}
			for _, pod := range m.Nodes[node] {
				if pod.DeletionTimestamp == nil && PodReady(pod) {
					up[pod.Labels["app"]] = true
				}
			}
			lacking = max(lacking, daemons-len(up))
		}
		return lacking
	})
}

// PeakSurge returns how many nodes were surging at once, at worst.
func (h History) PeakSurge() int {
	return h.Peak(func(m Moment) int { return len(m.Surging()) })
}

// Creations returns the moments at which a pod was created.
func (h History) Creations() History {
	return slices.DeleteFunc(slices.Clone(h), func(m Moment) bool { return !m.Created })
}

// Deletions returns the moments at which a pod was deleted.
func (h History) Deletions() History {
	return slices.DeleteFunc(slices.Clone(h), func(m Moment) bool { return !m.Deleted })
}

// Losses is Deletions without those of twins: pods whose node keeps a live one of the same revision. Behind the guard a node
// can get two for a moment, if the stock controller's late pod and rollcall's are admitted at once.
func (h History) Losses() History {
	return slices.DeleteFunc(h.Deletions(), func(m Moment) bool {
		return slices.ContainsFunc(m.Nodes[NodeOf(m.Pod)], func(other *corev1.Pod) bool {
			return other.DeletionTimestamp == nil && other.Status.Phase != corev1.PodFailed &&
				other.Labels[appsv1.ControllerRevisionHashLabelKey] == m.Pod.Labels[appsv1.ControllerRevisionHashLabelKey]
		})
	})
}

// Nodes returns the node of each change, in order: h.Deletions().Nodes() is the order of a rollout.
func (h History) Nodes() []string {
	var nodes []string
	for _, m := range h {
		if m.Pod != nil {
			nodes = append(nodes, NodeOf(m.Pod))
		}
	}
	return nodes
}

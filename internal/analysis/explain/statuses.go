package explain

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan"
)

// statuses returns the words that `kubectl get` has in its STATUS column for a node and its pods.
func (b *builder) statuses(s *plan.NodeStatus) []string {
	words := []string{"NotReady"}
	if slices.ContainsFunc(b.cluster.nodes[s.Name].Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}) {
		words[0] = "Ready"
	}
	if s.Node.Cordoned {
		words = append(words, "SchedulingDisabled")
	}
	for _, pod := range s.Pods {
		words = append(words, podStatuses(b.cluster.podObject(pod))...)
	}
	slices.Sort(words)
	return slices.Compact(words)
}

// podStatuses has more than kubectl's one word: that of each container, and all between which it alternates. Someone
// who read one a moment ago still finds the pod by it.
func podStatuses(pod *corev1.Pod) (words []string) {
	if pod.DeletionTimestamp != nil {
		words = append(words, "Terminating")
	}
	if pod.Status.Reason != "" {
		words = append(words, pod.Status.Reason)
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonSchedulingGated {
			words = append(words, c.Reason)
		}
	}
	troubles := cluster.Troubles(pod)
	add := func(prefix string, status *corev1.ContainerStatus) {
		looping := slices.ContainsFunc(troubles, func(t cluster.Trouble) bool { return t.Kind == cluster.CrashLoop && t.Container == status.Name })
		for _, word := range containerStatuses(status, looping) {
			words = append(words, prefix+word)
		}
	}
	for _, status := range pod.Status.InitContainerStatuses {
		if ended := status.State.Terminated; ended == nil || ended.ExitCode != 0 {
			add("Init:", &status)
		}
	}
	for _, status := range pod.Status.ContainerStatuses {
		add("", &status)
	}
	if len(words) == 0 {
		return []string{string(cmp.Or(pod.Status.Phase, corev1.PodPending))}
	}
	return words
}

func containerStatuses(status *corev1.ContainerStatus, looping bool) (words []string) {
	switch state := status.State; {
	case state.Waiting != nil && (state.Waiting.Reason == "ErrImagePull" || state.Waiting.Reason == "ImagePullBackOff"):
		words = []string{"ErrImagePull", "ImagePullBackOff"}
	case state.Waiting != nil:
		words = []string{state.Waiting.Reason}
	case state.Terminated != nil:
		words = []string{state.Terminated.Reason}
	}
	if looping || slices.Contains(words, "CrashLoopBackOff") {
		words = append(words, "CrashLoopBackOff")
		if last := status.LastTerminationState.Terminated; last != nil {
			words = append(words, last.Reason)
		}
	}
	return slices.DeleteFunc(words, func(word string) bool { return word == "" })
}

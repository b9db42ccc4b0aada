package rollout_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/test/harness"
)

// quietPeriod is how long a rollout that should stand still is watched. A working one replaces several pods in it.
const quietPeriod = 1500 * time.Millisecond

func tagOf(pod *corev1.Pod) string {
	_, tag, _ := strings.Cut(pod.Spec.Containers[0].Image, ":")
	return tag
}

func (r *rig) podsOn(node string) []corev1.Pod {
	r.t.Helper()
	return slices.DeleteFunc(r.Pods(agent), func(pod corev1.Pod) bool { return harness.NodeOf(&pod) != node })
}

// awaitPod waits until the node has a pod of the release, in whatever state, and returns its name.
func (r *rig) awaitPod(tag, node string) string {
	r.t.Helper()
	return r.WaitPod(agent, node, "agent:"+tag).Name
}

// awaitPods waits until each of the nodes has just one pod, Ready and of the release.
func (r *rig) awaitPods(tag string, nodes ...string) {
	r.t.Helper()
	harness.Eventually(r.t, fmt.Sprintf("%s to be Ready on %v", tag, nodes), func() error {
		pods, good := map[string]int{}, map[string]bool{}
		for _, pod := range r.Pods(agent) {
			node := harness.NodeOf(&pod)
			pods[node]++
			good[node] = tagOf(&pod) == tag && harness.PodReady(&pod) && pod.DeletionTimestamp == nil
		}
		if slices.ContainsFunc(nodes, func(node string) bool { return pods[node] != 1 || !good[node] }) {
			return r.situation()
		}
		return nil
	})
}

func (r *rig) awaitNoPod(nodes ...string) {
	r.t.Helper()
	for _, node := range nodes {
		harness.Eventually(r.t, "no pod on "+node, func() error {
			if len(r.podsOn(node)) > 0 {
				return r.situation()
			}
			return nil
		})
	}
}

func (r *rig) situation() error {
	said := "the policy cannot be read"
	if object, err := r.Policies().Get(r.t.Context(), agent, metav1.GetOptions{}); err == nil {
		status, _ := object.Object["status"].(map[string]any)
		said = fmt.Sprintf("%v: %v", status["phase"], status["reason"])
	}
	return fmt.Errorf("%s\n%s", said, harness.DescribePods(r.Pods(agent)))
}

// deletePod deletes the node's pod, as a person might.
func (r *rig) deletePod(node string) {
	r.t.Helper()
	r.DeletePod(r.podsOn(node)[0].Name)
}

// observeAfresh forgets what has been observed so far.
func (r *rig) observeAfresh() {
	r.t.Helper()
	r.observer = r.Observe(agent)
}

// wantDeleted checks which nodes have lost a pod, in order.
func (r *rig) wantDeleted(nodes ...string) {
	r.t.Helper()
	r.staysAtFor(0, nodes...)
}

// reached returns the nodes that have been given a pod of the release, in order.
func (r *rig) reached(tag string) []string {
	r.t.Helper()
	return slices.DeleteFunc(r.observer.History().Creations(), func(m harness.Moment) bool { return tagOf(m.Pod) != tag }).Nodes()
}

func (r *rig) wantReached(tag string, nodes ...string) {
	r.t.Helper()
	if got := r.reached(tag); !slices.Equal(got, nodes) {
		r.t.Fatalf("%s reached %v, want %v\n%v", tag, got, nodes, r.situation())
	}
}

// staysAt is wantDeleted, after time for a wrong deletion to happen.
func (r *rig) staysAt(deleted ...string) {
	r.t.Helper()
	r.staysAtFor(quietPeriod, deleted...)
}

func (r *rig) staysAtFor(period time.Duration, deleted ...string) {
	r.t.Helper()
	history := r.observer.HistoryAfter(period)
	if r.mode == companion {
		history = history.Losses()
	}
	if got := history.Deletions().Nodes(); !slices.Equal(got, deleted) {
		r.t.Fatalf("pods were deleted on %v, want %v\n%v", got, deleted, r.situation())
	}
}

// wantPeakUnavailable checks how many of the nodes had no Ready pod at once, at worst.
func (r *rig) wantPeakUnavailable(want int, nodes ...string) {
	r.t.Helper()
	if got := r.observer.History().PeakUnavailable(nodes); got != want {
		r.t.Fatalf("at worst %d nodes were unavailable at once, want %d", got, want)
	}
}

package roll_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/test/harness"
)

// keepBusy gives another DaemonSet a new template every few seconds, until the function that it returns is called.
func keepBusy(t *testing.T, sc *harness.Scope, name string) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var editor sync.WaitGroup
	editor.Go(func() {
		for round := 0; ctx.Err() == nil; round++ {
			patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{"round":"%d"}}}}}`, round)
			if _, err := sc.Sandbox.Client.AppsV1().DaemonSets(sc.Namespace).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil && ctx.Err() == nil {
				t.Errorf("editing %s: %v", name, err)
			}
			select {
			case <-ctx.Done():
			case <-time.After(5 * time.Second):
			}
		}
	})
	return func() { cancel(); editor.Wait() }
}

// uncheckedAtWorst returns the most nodes that, at any deletion, had lost their pod and had no ready one of the image.
func uncheckedAtWorst(deletions harness.History, image string) (worst int) {
	for i, moment := range deletions {
		unchecked := slices.DeleteFunc(deletions[:i+1].Nodes(), func(node string) bool {
			return slices.ContainsFunc(moment.Nodes[node], func(pod *corev1.Pod) bool {
				return pod.Spec.Containers[0].Image == image && harness.PodReady(pod)
			})
		})
		worst = max(worst, len(unchecked))
	}
	return worst
}

// A loop that deletes a pod and waits for "the node's pod" finds none while stock is behind, and goes on unchecked.
func TestRollSkipsNoCheckWhileStockIsThrottledAndBusy(t *testing.T) {
	t.Parallel()
	const nodes, canaries, budget, other = 120, 5, 15, "other"
	s := harness.New(t, harness.Options{})
	s.Stock(t, "--kube-api-qps=20", "--kube-api-burst=30")
	r := rigIn(t, s, nodes)
	r.CreateDaemonSet(other, v1, harness.MaxUnavailable("20"))
	r.WaitRolledOut(other, nodes)
	churn := r.Observe(other)
	defer keepBusy(t, r.Scope, other)()

	r.SetImage(app, v2)
	r.roll("--policy", r.file(policyOf(fmt.Sprintf("  rollout: {maxUnavailable: %d, waves: [{count: %d, maxUnavailable: 1, soak: 0s}]}", budget, canaries)))).
		endsWithin(10*time.Minute, 0, "120 of 120 nodes; 120 pods replaced")
	deletions := r.observer.History().Deletions()
	harness.Equal(t, "the nodes whose pod was deleted", slices.Sorted(slices.Values(deletions.Nodes())), r.Nodes)
	harness.Equal(t, "the most unchecked nodes among the canaries", uncheckedAtWorst(deletions[:canaries+1], v2), 1)
	if worst := uncheckedAtWorst(deletions, v2); worst > budget {
		t.Errorf("%d nodes were unchecked at once, with a budget of %d", worst, budget)
	}
	r.wantPeak(budget)
	if busy := len(churn.History().Deletions()); busy < nodes/2 {
		t.Errorf("stock replaced only %d pods of the other DaemonSet meanwhile, so it was not busy", busy)
	}

	r.SetImage(app, crashing)
	r.roll().ends(1, "keeps crashing", "Stopped with 1 of 120 nodes updated")
	harness.Equal(t, "the nodes that the broken image reached", r.deleted()[nodes:], r.Nodes[:1])
}

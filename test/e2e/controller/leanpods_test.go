package controller_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/test/harness"
)

func TestWatchedPodsAreDecodedLean(t *testing.T) {
	s := newScene(t, 1)
	whole := s.install()[s.Nodes[0]]
	client, err := kube.NewClient(sandbox.Config)
	harness.Must(t, err)
	watcher, err := client.LeanPods.Watch(t.Context(), metav1.ListOptions{FieldSelector: "metadata.namespace=" + s.Namespace})
	harness.Must(t, err)
	defer watcher.Stop()

	event := <-watcher.ResultChan()
	lean, ok := event.Object.(*corev1.Pod)
	if !ok {
		t.Fatalf("the watch gave %+v", event)
	}
	harness.Equal(t, "the labels", lean.Labels, whole.Labels)
	harness.Equal(t, "the phase", lean.Status.Phase, corev1.PodRunning)
	harness.Equal(t, "the spec", lean.Spec, corev1.PodSpec{
		NodeName: s.Nodes[0], Affinity: whole.Spec.Affinity,
		Containers: []corev1.Container{{Name: "main", ReadinessProbe: whole.Spec.Containers[0].ReadinessProbe}},
	})
}

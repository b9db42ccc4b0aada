package cluster_test

import (
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
)

// Whatever pod an API server can send, its lean form gives the same facts as the whole.
func FuzzLeanPod(f *testing.F) {
	container := corev1.Container{Name: "main", Image: "agent", ReadinessProbe: &corev1.Probe{InitialDelaySeconds: 5}, RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}
	seed, err := (&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "agent", Labels: map[string]string{"app": "agent"}},
		Spec:       corev1.PodSpec{NodeName: "n1", Containers: []corev1.Container{container}, InitContainers: []corev1.Container{container}, Affinity: &corev1.Affinity{}},
		Status:     corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{{Name: "main", RestartCount: 2}}},
	}).Marshal()
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = cluster.UnmarshalLeanPod(data) // Other bytes must only cause no panic.
		var whole corev1.Pod
		if whole.Unmarshal(data) != nil {
			return
		}
		sent, err := whole.Marshal()
		if err != nil {
			t.Fatal(err)
		}
		whole.Reset()
		lean, err := cluster.UnmarshalLeanPod(sent)
		if err != nil || whole.Unmarshal(sent) != nil {
			t.Fatalf("a pod as the server sends it was refused: %v", err)
		}
		if got, want := cluster.NewPod(lean), cluster.NewPod(&whole); !reflect.DeepEqual(got, want) {
			t.Errorf("the lean pod gives %+v, and the whole one %+v", got, want)
		}
	})
}

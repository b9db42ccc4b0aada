package lifecycle_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/test/harness"
)

// Not every API server streams a list.
func TestPodsOnALaterPageOfAListAreSeen(t *testing.T) {
	const pageSize = 500
	t.Setenv("KUBE_FEATURE_WatchListClient", "false")
	sc := sandbox.Scope(t, 3)
	first := sandbox.Controller(t, "--mode=replace", "--leader-elect=false")
	sc.CreateDaemonSet("last", "agent:v1")
	sc.WaitRolledOut("last", len(sc.Nodes))
	harness.Must(t, first.Stop())

	for i := range pageSize - 1 {
		_, err := sandbox.Client.CoreV1().Pods(sc.Namespace).Create(t.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("earlier-", i)},
			Spec:       corev1.PodSpec{SchedulerName: "none", Containers: []corev1.Container{{Name: "main", Image: "other"}}},
		}, metav1.CreateOptions{})
		harness.Must(t, err)
	}
	observer := sc.Observe("last")
	sandbox.Controller(t, "--mode=replace", "--leader-elect=false")
	joined := sc.AddNode()
	sc.WaitRolledOut("last", len(sc.Nodes))
	harness.Equal(t, "the nodes that got a pod", observer.History().Creations().Nodes(), []string{joined})
}

package controller_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/test/harness"
)

const target = "daemonset/" + app

// rolloutStatus runs kubectl's wait, and checks that it did not end early.
func (s scene) rolloutStatus(image string) {
	s.t.Helper()
	s.Kubectl("rollout", "status", target, "--timeout="+harness.Timeout.String())
	// A deleted pod counts as gone once its containers have ended, though its kubelet has yet to remove it.
	pods := slices.DeleteFunc(s.Pods(app), func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp != nil && (pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed)
	})
	ready := 0
	for i := range pods {
		if pods[i].Spec.Containers[0].Image == image && harness.PodReady(&pods[i]) {
			ready++
		}
	}
	if ready != len(s.Nodes) || len(pods) != ready {
		s.t.Fatalf("kubectl says that %s has rolled out, but the pods are:\n%s", image, harness.DescribePods(pods))
	}
}

func (s scene) checkHistory(want string) {
	s.t.Helper()
	_, rows, _ := strings.Cut(s.Kubectl("rollout", "history", target), "CHANGE-CAUSE")
	harness.Equal(s.t, "kubectl rollout history", strings.Join(strings.Fields(rows), " "), want)
}

func TestKubectlSetImageHistoryAndUndo(t *testing.T) {
	s := newScene(t, 3)
	s.CreateDaemonSet(app, v1)
	s.rolloutStatus(v1)

	s.Kubectl("annotate", target, "kubernetes.io/change-cause=upgrade")
	s.Kubectl("set", "image", target, "main="+v2)
	s.rolloutStatus(v2)
	s.checkHistory("1 <none> 2 upgrade")
	if shown := s.Kubectl("rollout", "history", target, "--revision=1"); !strings.Contains(shown, v1) {
		t.Errorf("revision 1 lacks %s:\n%s", v1, shown)
	}

	s.Kubectl("rollout", "undo", target)
	s.rolloutStatus(v1)
	s.checkHistory("2 upgrade 3 <none>")

	// kubectl sees that there is nothing to do only if the revision has the very bytes that it would write.
	if said := s.Kubectl("rollout", "undo", target, "--to-revision=3"); !strings.Contains(said, "skipped rollback") {
		t.Errorf("undo to the current revision said %q", said)
	}
	s.Kubectl("rollout", "undo", target, "--to-revision=2")
	s.rolloutStatus(v2)
	s.checkHistory("3 <none> 4 upgrade")
}

func TestKubectlRolloutRestartReplacesEachPodOnce(t *testing.T) {
	s := newScene(t, 3)
	s.install()
	observer := s.Observe(app)

	s.Kubectl("rollout", "restart", target)
	s.rolloutStatus(v1)
	s.checkChanges(observer, s.Nodes, s.Nodes)
	harness.Equal(t, "most nodes unavailable", observer.History().PeakUnavailable(s.Nodes), 1)
}

func TestKubectlDrainLeavesDaemonsRunning(t *testing.T) {
	s := newScene(t, 2)
	node := s.Nodes[0]
	daemon := s.install()[node]
	workload := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "main", Image: "web:v1"}}}}
	_, err := sandbox.Client.CoreV1().Pods(s.Namespace).Create(t.Context(), workload, metav1.CreateOptions{})
	harness.Must(t, err)
	observer := s.Observe("")

	refused := harness.Run(t, sandbox.KubectlCommand(t, "drain", node, "--force"))
	if refused.ExitCode == 0 || !strings.Contains(refused.Stderr, "DaemonSet-managed") || !strings.Contains(refused.Stderr, daemon.Name) {
		t.Errorf("drain without --ignore-daemonsets: %+v", refused)
	}
	s.Kubectl("drain", node, "--force", "--ignore-daemonsets")
	s.Settle(app)
	s.checkChanges(observer, nil, []string{node})
	harness.Equal(t, "the daemon", s.waitRunning(v1, s.Nodes...)[node].UID, daemon.UID)
}

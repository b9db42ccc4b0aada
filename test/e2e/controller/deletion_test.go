package controller_test

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/work"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

func TestADeletionForAnUnreadyPodSparesOneThatHasTurnedReady(t *testing.T) {
	s := newScene(t, 1)
	pod := s.install()[s.Nodes[0]]
	client, err := kube.NewClient(sandbox.Config)
	harness.Must(t, err)
	ds := &cluster.DaemonSet{Namespace: s.Namespace, Template: &cluster.Template{}}
	deleteIfUnready := func(pod *corev1.Pod) error {
		return client.Do(t.Context(), ds, work.Action{Op: work.Delete, Pod: cluster.NewPod(pod), OnlyIfUnready: true})
	}

	if err := deleteIfUnready(pod); !errors.Is(err, kube.ErrPodChanged) {
		t.Fatalf("deleting a Ready pod gave %v", err)
	}
	harness.Equal(t, "its time of deletion", s.Pods(app)[0].DeletionTimestamp, nil)

	s.SetPodBehavior(pod.Name, simulate.Unready)
	harness.Eventually(t, "the pod is deleted once it is not Ready", func() error { return deleteIfUnready(pod) })
	harness.Eventually(t, "it is gone", func() error {
		if err := deleteIfUnready(pod); !errors.Is(err, kube.ErrGone) {
			return errors.Join(errors.New("it is still there"), err)
		}
		return nil
	})

	// The server removes a pod that is not bound at once, by another path.
	unbound, err := sandbox.Client.CoreV1().Pods(s.Namespace).Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "unbound"},
		Spec:       corev1.PodSpec{SchedulerName: "none", Containers: pod.Spec.Containers, Volumes: pod.Spec.Volumes},
	}, metav1.CreateOptions{})
	harness.Must(t, err)
	harness.Must(t, deleteIfUnready(unbound))
	if err := deleteIfUnready(unbound); !errors.Is(err, kube.ErrGone) {
		t.Errorf("deleting it again gave %v", err)
	}
}

func TestADeletionForAMissingNodeSparesThePodOfOneThatExists(t *testing.T) {
	s := newScene(t, 1)
	pod := s.install()[s.Nodes[0]]
	client, err := kube.NewClient(sandbox.Config)
	harness.Must(t, err)
	deleteFor := func(node string) error {
		ds := &cluster.DaemonSet{Namespace: s.Namespace, Template: &cluster.Template{}}
		return client.Do(t.Context(), ds, work.Action{Op: work.Delete, Cause: work.CauseNodeRemoved, Node: node, Pod: cluster.NewPod(pod)})
	}

	harness.Equal(t, "the outcome while the node exists", kube.OutcomeOf(deleteFor(s.Nodes[0])), work.Stale)
	harness.Equal(t, "its time of deletion", s.Pods(app)[0].DeletionTimestamp, nil)
	harness.Must(t, deleteFor("no-such-node"))
}

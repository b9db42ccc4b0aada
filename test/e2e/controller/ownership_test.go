package controller_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/test/harness"
)

// plant creates a pod on a node that matches the DaemonSet's selector, and has a revision's hash unless that is empty.
func (s scene) plant(name, node, hash string, owners ...metav1.OwnerReference) {
	s.t.Helper()
	template := s.DaemonSet(app, v1).Spec.Template
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Name, pod.Spec.NodeName, pod.OwnerReferences = name, node, owners
	if hash != "" {
		pod.Labels[hashLabel] = hash
	}
	_, err := sandbox.Client.CoreV1().Pods(s.Namespace).Create(s.t.Context(), pod, metav1.CreateOptions{})
	harness.Must(s.t, err)
}

func (s scene) waitOwners(name string, want ...metav1.OwnerReference) {
	s.t.Helper()
	var pod *corev1.Pod
	harness.Eventually(s.t, "the owners of "+name, func() (err error) {
		pod, err = sandbox.Client.CoreV1().Pods(s.Namespace).Get(s.t.Context(), name, metav1.GetOptions{})
		harness.Must(s.t, err)
		if len(pod.OwnerReferences) != len(want) {
			return fmt.Errorf("%v", pod.OwnerReferences)
		}
		return nil
	})
	harness.Equal(s.t, "owners of "+name, pod.OwnerReferences, want)
	harness.Equal(s.t, "deletion of "+name, pod.DeletionTimestamp, nil)
}

func controlledBy(ds *appsv1.DaemonSet) metav1.OwnerReference {
	return *metav1.NewControllerRef(ds, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))
}

func TestMatchingOrphanIsAdoptedAndAnotherControllersPodIgnored(t *testing.T) {
	s := newScene(t, 2)
	keeper, err := sandbox.Client.CoreV1().ConfigMaps(s.Namespace).Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "keeper"}}, metav1.CreateOptions{})
	harness.Must(t, err)
	foreign := *metav1.NewControllerRef(keeper, corev1.SchemeGroupVersion.WithKind("ConfigMap"))
	s.plant("orphan", s.Nodes[0], "")
	s.plant("foreign", s.Nodes[1], "", foreign)
	s.waitForWatches()
	observer := s.Observe(app)

	ds := s.CreateDaemonSet(app, v1, harness.OnDelete)
	s.waitStatus(counts{desired: 2, current: 2, ready: 2, available: 2, updated: 1})
	s.waitOwners("orphan", controlledBy(ds))
	s.waitOwners("foreign", foreign)
	s.checkChanges(observer, s.Nodes[1:], nil)
}

// waitForWatches returns once the controller has seen all earlier changes to pods and revisions: it has acted on later ones.
func (s scene) waitForWatches() {
	s.t.Helper()
	s.CreateDaemonSet("marker", v1)
	s.WaitRolledOut("marker", len(s.Nodes))
}

func TestRelabelledPodIsReleasedAndReplaced(t *testing.T) {
	s := newScene(t, 2)
	pod := s.install()[s.Nodes[0]]

	s.Kubectl("label", "pod", pod.Name, "--overwrite", "app=quarantined")
	s.waitRunning(v1, s.Nodes...)
	s.waitOwners(pod.Name)
}

func TestOfDuplicatePodsTheOldestStays(t *testing.T) {
	underEachStrategy(t, 1, func(s scene, strategy func(*appsv1.DaemonSet)) {
		node := s.Nodes[0]
		original := s.install(strategy)[node]
		// Creation times are in whole seconds, and the twin's name would win a tie.
		time.Sleep(time.Until(original.CreationTimestamp.Add(time.Second)))
		s.plant("a-twin", node, original.Labels[hashLabel])

		harness.Equal(s.t, "surviving pod", s.waitRunning(v1, node)[node].Name, original.Name)
	})
}

func TestDeletingADaemonSetDeletesItsPodsAndRevisions(t *testing.T) {
	t.Parallel()
	for _, cascade := range []string{"background", "foreground"} {
		t.Run(cascade, func(t *testing.T) {
			s := newScene(t, 2)
			s.install()
			s.Kubectl("delete", "daemonset", app, "--cascade="+cascade)
			s.WaitImages(app, nil)
			s.waitRevisions()
		})
	}
}

func TestOrphanedPodsAndRevisionsAreAdoptedAgainWithoutRestarts(t *testing.T) {
	s := newScene(t, 3)
	s.install()
	pods := s.roll(v2)
	revisions := names(s.Revisions(app))
	observer := s.Observe(app)

	s.Kubectl("delete", "daemonset", app, "--cascade=orphan")
	for _, pod := range pods {
		s.waitOwners(pod.Name)
	}

	s.waitForWatches()
	ds := s.CreateDaemonSet(app, v2)
	s.waitRunning(v2, s.Nodes...)
	for _, pod := range pods {
		s.waitOwners(pod.Name, controlledBy(ds))
	}
	harness.Eventually(t, "the revisions to be adopted", func() error {
		if slices.ContainsFunc(s.Revisions(app), func(r appsv1.ControllerRevision) bool { return !metav1.IsControlledBy(&r, ds) }) {
			return errors.New("one is not")
		}
		return nil
	})
	s.Settle(app)
	harness.Equal(t, "revisions", names(s.Revisions(app)), revisions)
	s.checkChanges(observer, nil, nil)
}

package controller_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/test/harness"
)

const (
	app = "agent"

	v1 = "agent:v1"
	v2 = "agent:v2"
	v3 = "agent:v3"
	// held is an image whose pods are unready until the test makes them healthy, one by one.
	held = "agent:v2-unready"

	hashLabel = appsv1.ControllerRevisionHashLabelKey
)

// scene is a parallel test's scope, with steps that act on its DaemonSet named app.
type scene struct {
	*harness.Scope

	t *testing.T
}

func newScene(t *testing.T, nodes int) scene {
	t.Helper()
	t.Parallel()
	return scene{sandbox.Scope(t, nodes), t}
}

// install rolls v1 out to all nodes, and returns the pods by node.
func (s scene) install(edits ...func(*appsv1.DaemonSet)) map[string]*corev1.Pod {
	s.t.Helper()
	s.CreateDaemonSet(app, v1, edits...)
	return s.waitRunning(v1, s.Nodes...)
}

func (s scene) roll(image string) map[string]*corev1.Pod {
	s.t.Helper()
	s.SetImage(app, image)
	return s.waitRunning(image, s.Nodes...)
}

// waitRunning waits until both the pods and the status show the image available on these nodes and no others.
func (s scene) waitRunning(image string, nodes ...string) map[string]*corev1.Pod {
	s.t.Helper()
	s.WaitImages(app, harness.Everywhere(image, nodes...))
	s.WaitRolledOut(app, len(nodes))
	return s.WaitImages(app, harness.Everywhere(image, nodes...))
}

// counts are the numbers in a DaemonSet's status.
type counts struct{ desired, current, ready, available, unavailable, updated, misscheduled int32 }

func (s scene) waitStatus(want counts) {
	s.t.Helper()
	harness.Eventually(s.t, fmt.Sprintf("status %+v", want), func() error {
		ds := s.GetDaemonSet(app)
		st := ds.Status
		got := counts{st.DesiredNumberScheduled, st.CurrentNumberScheduled, st.NumberReady, st.NumberAvailable,
			st.NumberUnavailable, st.UpdatedNumberScheduled, st.NumberMisscheduled}
		if got != want || st.ObservedGeneration != ds.Generation {
			return fmt.Errorf("%+v at generation %d of %d", got, st.ObservedGeneration, ds.Generation)
		}
		return nil
	})
}

// waitEvent waits for an event on the DaemonSet, from the stock controller's source, whose message contains text.
func (s scene) waitEvent(kind, reason, text string) {
	s.t.Helper()
	uid := s.GetDaemonSet(app).UID
	harness.Eventually(s.t, fmt.Sprintf("event %s %s %q", kind, reason, text), func() error {
		events, err := sandbox.Client.CoreV1().Events(s.Namespace).List(s.t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(uid)})
		harness.Must(s.t, err)
		var seen []string
		for _, e := range events.Items {
			if e.Type == kind && e.Reason == reason && strings.Contains(e.Message, text) && e.Source.Component == "daemonset-controller" {
				return nil
			}
			seen = append(seen, fmt.Sprint(e.Type, " ", e.Reason, " ", e.Message))
		}
		return errors.New(strings.Join(seen, "\n"))
	})
}

// waitPod waits until a pod of the image that is not terminating is bound to the node, not just pinned to it.
func (s scene) waitPod(node, image string) *corev1.Pod {
	s.t.Helper()
	var found *corev1.Pod
	harness.Eventually(s.t, image+" on "+node, func() error {
		pods := s.Pods(app)
		i := slices.IndexFunc(pods, func(p corev1.Pod) bool {
			return p.Spec.NodeName == node && p.Spec.Containers[0].Image == image && p.DeletionTimestamp == nil
		})
		if i < 0 {
			return errors.New(harness.DescribePods(pods))
		}
		found = &pods[i]
		return nil
	})
	return found
}

// waitCreations waits until the observer has seen n pods created, and returns those moments.
func (s scene) waitCreations(observer *harness.Observer, n int) harness.History {
	s.t.Helper()
	var creations harness.History
	harness.Eventually(s.t, fmt.Sprint(n, " pods to be created"), func() error {
		if creations = observer.History().Creations(); len(creations) < n {
			return fmt.Errorf("created on %v", creations.Nodes())
		}
		return nil
	})
	return creations
}

// checkChanges checks on which nodes pods were created and deleted, in any order.
func (s scene) checkChanges(observer *harness.Observer, created, deleted []string) {
	s.t.Helper()
	history := observer.History()
	harness.Equal(s.t, "nodes where pods were created", sorted(history.Creations().Nodes()), sorted(created))
	harness.Equal(s.t, "nodes where pods were deleted", sorted(history.Deletions().Nodes()), sorted(deleted))
}

func sorted(names []string) []string { return slices.Sorted(slices.Values(names)) }

func (s scene) setTaint(node string, effect corev1.TaintEffect) {
	s.t.Helper()
	s.UpdateNode(node, func(n *corev1.Node) {
		n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == "dedicated" })
		if effect != "" {
			n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: "dedicated", Effect: effect})
		}
	})
}

func tolerating(key string) func(*appsv1.DaemonSet) {
	return func(ds *appsv1.DaemonSet) {
		ds.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Key: key, Operator: corev1.TolerationOpExists}}
	}
}

// strategies are the three ways to update.
var strategies = map[string]func(*appsv1.DaemonSet){
	"maxUnavailable": harness.MaxUnavailable("1"),
	"maxSurge":       harness.MaxSurge("1"),
	"OnDelete":       harness.OnDelete,
}

func underEachStrategy(t *testing.T, nodes int, test func(s scene, strategy func(*appsv1.DaemonSet))) {
	t.Parallel()
	for name, strategy := range strategies {
		t.Run(name, func(t *testing.T) { test(newScene(t, nodes), strategy) })
	}
}

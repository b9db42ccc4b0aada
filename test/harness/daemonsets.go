package harness

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
)

// conflicts outlasts a controller that is writing status as fast as it can.
var conflicts = wait.Backoff{Steps: 100, Duration: 10 * time.Millisecond, Jitter: 1}

// DaemonSet builds, but does not create, a DaemonSet that is confined to the scope's nodes by its
// nodeSelector. Its pods have the label app=name and one container, "main".
func (sc *Scope) DaemonSet(name, image string) *appsv1.DaemonSet {
	return &appsv1.DaemonSet{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "DaemonSet"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: sc.Namespace},
		Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": name}, Annotations: map[string]string{}},
				Spec: corev1.PodSpec{
					NodeSelector: map[string]string{ScopeLabel: sc.Namespace},
					Containers:   []corev1.Container{{Name: "main", Image: image}},
				},
			},
		},
	}
}

// CreateDaemonSet creates what DaemonSet builds, after edits.
func (sc *Scope) CreateDaemonSet(name, image string, edits ...func(*appsv1.DaemonSet)) *appsv1.DaemonSet {
	sc.t.Helper()
	ds := sc.DaemonSet(name, image)
	for _, edit := range edits {
		edit(ds)
	}
	ds, err := sc.Sandbox.Client.AppsV1().DaemonSets(sc.Namespace).Create(sc.t.Context(), ds, metav1.CreateOptions{})
	Must(sc.t, err)
	return ds
}

// GetDaemonSet reads a DaemonSet.
func (sc *Scope) GetDaemonSet(name string) *appsv1.DaemonSet {
	sc.t.Helper()
	ds, err := sc.Sandbox.Client.AppsV1().DaemonSets(sc.Namespace).Get(sc.t.Context(), name, metav1.GetOptions{})
	Must(sc.t, err)
	return ds
}

// UpdateDaemonSet edits a DaemonSet, again if another writer came between.
func (sc *Scope) UpdateDaemonSet(name string, edit func(*appsv1.DaemonSet)) {
	sc.t.Helper()
	Must(sc.t, retry.RetryOnConflict(conflicts, func() error {
		ds := sc.GetDaemonSet(name)
		edit(ds)
		_, err := sc.Sandbox.Client.AppsV1().DaemonSets(sc.Namespace).Update(sc.t.Context(), ds, metav1.UpdateOptions{})
		return err
	}))
}

// SetImage changes the image of a DaemonSet's first container.
func (sc *Scope) SetImage(name, image string) {
	sc.t.Helper()
	sc.UpdateDaemonSet(name, func(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.Containers[0].Image = image })
}

// WaitRolledOut waits until the status says that the latest template is available on exactly that many nodes.
func (sc *Scope) WaitRolledOut(name string, nodes int) {
	sc.t.Helper()
	Eventually(sc.t, fmt.Sprintf("DaemonSet %s to roll out to %d nodes", name, nodes), func() error {
		ds := sc.GetDaemonSet(name)
		s, want := ds.Status, int32(nodes)
		if s.ObservedGeneration != ds.Generation || s.DesiredNumberScheduled != want || s.UpdatedNumberScheduled != want || s.NumberAvailable != want {
			return fmt.Errorf("generation %d, status %+v, pods:\n%s", ds.Generation, s, DescribePods(sc.Pods("")))
		}
		return nil
	})
}

// Settle returns once the controller has made its decisions on all that its watches have shown, and acted on them. A
// DaemonSet's syncs do not overlap, so the second observed generation proves that the first one's writes are done.
func (sc *Scope) Settle(name string) {
	sc.t.Helper()
	for range 2 {
		sc.UpdateDaemonSet(name, func(ds *appsv1.DaemonSet) { *ds.Spec.RevisionHistoryLimit++ })
		Eventually(sc.t, "the generation to be observed", func() error {
			if ds := sc.GetDaemonSet(name); ds.Status.ObservedGeneration != ds.Generation {
				return fmt.Errorf("observed %d of %d", ds.Status.ObservedGeneration, ds.Generation)
			}
			return nil
		})
	}
}

// Revisions lists the ControllerRevisions with the label app=app, or all of the namespace if app is empty, lowest
// number first.
func (sc *Scope) Revisions(app string) []appsv1.ControllerRevision {
	sc.t.Helper()
	list, err := sc.Sandbox.Client.AppsV1().ControllerRevisions(sc.Namespace).List(sc.t.Context(), ofApp(app))
	Must(sc.t, err)
	slices.SortStableFunc(list.Items, func(a, b appsv1.ControllerRevision) int { return cmp.Compare(a.Revision, b.Revision) })
	return list.Items
}

// MaxUnavailable is an edit that sets a rolling update with that count or percentage.
func MaxUnavailable(amount string) func(*appsv1.DaemonSet) { return rollingUpdate(amount, "0") }

// MaxSurge is an edit that sets a surging update with that count or percentage.
func MaxSurge(amount string) func(*appsv1.DaemonSet) { return rollingUpdate("0", amount) }

// OnDelete is an edit that sets the strategy of that name.
func OnDelete(ds *appsv1.DaemonSet) {
	ds.Spec.UpdateStrategy = appsv1.DaemonSetUpdateStrategy{Type: appsv1.OnDeleteDaemonSetStrategyType}
}

func rollingUpdate(unavailable, surge string) func(*appsv1.DaemonSet) {
	return func(ds *appsv1.DaemonSet) {
		ds.Spec.UpdateStrategy = appsv1.DaemonSetUpdateStrategy{
			Type:          appsv1.RollingUpdateDaemonSetStrategyType,
			RollingUpdate: &appsv1.RollingUpdateDaemonSet{MaxUnavailable: new(intstr.Parse(unavailable)), MaxSurge: new(intstr.Parse(surge))},
		}
	}
}

package dump

import (
	"iter"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// clock is the latest moment that a dump shows to have passed.
type clock time.Time

func (c *clock) see(moments ...time.Time) {
	for _, moment := range moments {
		if moment.After(time.Time(*c)) {
			*c = clock(moment)
		}
	}
}

func (c *clock) seeObject(object metav1.Object) {
	c.see(object.GetCreationTimestamp().Time)
	// deletionTimestamp is a deadline: the request came a grace period before.
	if deadline, grace := object.GetDeletionTimestamp(), object.GetDeletionGracePeriodSeconds(); deadline != nil && grace != nil {
		c.see(deadline.Add(-time.Duration(*grace) * time.Second))
	}
	switch object := object.(type) {
	case *corev1.Node:
		for _, condition := range object.Status.Conditions {
			c.see(condition.LastHeartbeatTime.Time, condition.LastTransitionTime.Time)
		}
		for _, taint := range object.Spec.Taints {
			if taint.TimeAdded != nil {
				c.see(taint.TimeAdded.Time)
			}
		}
	case *corev1.Pod:
		c.seePod(&object.Status)
	case *corev1.Event:
		c.see(object.LastTimestamp.Time, object.EventTime.Time)
		if object.Series != nil {
			c.see(object.Series.LastObservedTime.Time)
		}
	case *unstructured.Unstructured:
		for _, path := range [][]string{{"written"}, {"checkpoint", "time"}} {
			text, _, _ := unstructured.NestedString(object.Object, path...)
			if written, err := time.Parse(time.RFC3339, text); err == nil && object.GetKind() == v1alpha1.DeletionLogKind.Kind {
				c.see(written)
			}
		}
	case *coordinationv1.Lease:
		if object.Spec.RenewTime != nil {
			c.see(object.Spec.RenewTime.Time)
		}
	}
}

func (c *clock) seePod(status *corev1.PodStatus) {
	if status.StartTime != nil {
		c.see(status.StartTime.Time)
	}
	for _, condition := range status.Conditions {
		c.see(condition.LastProbeTime.Time, condition.LastTransitionTime.Time)
	}
	for _, containers := range [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses} {
		for i := range containers {
			for _, state := range []corev1.ContainerState{containers[i].State, containers[i].LastTerminationState} {
				if state.Running != nil {
					c.see(state.Running.StartedAt.Time)
				}
				if state.Terminated != nil {
					c.see(state.Terminated.FinishedAt.Time)
				}
			}
		}
	}
}

// seeAvailability relies on a DaemonSet counting a pod as available only after
// minReadySeconds, which leaves no timestamp. Without it, the last pods to
// become ready in a quiet cluster would seem to be starting for ever.
func (c *clock) seeAvailability(objects iter.Seq[metav1.Object]) {
	readySince := map[types.UID][]time.Time{}
	var daemonSets []*unstructured.Unstructured
	for object := range objects {
		switch object := object.(type) {
		case *corev1.Pod:
			owner := metav1.GetControllerOfNoCopy(object)
			for _, condition := range object.Status.Conditions {
				if owner != nil && condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
					readySince[owner.UID] = append(readySince[owner.UID], condition.LastTransitionTime.Time)
				}
			}
		case *unstructured.Unstructured:
			if object.GetKind() == cluster.Kind.Kind {
				daemonSets = append(daemonSets, object)
			}
		}
	}
	for _, ds := range daemonSets {
		wait, _, _ := unstructured.NestedInt64(ds.Object, "spec", "minReadySeconds")
		available, _, _ := unstructured.NestedInt64(ds.Object, "status", "numberAvailable")
		observed, _, _ := unstructured.NestedInt64(ds.Object, "status", "observedGeneration")
		if since := readySince[ds.GetUID()]; wait > 0 && observed == ds.GetGeneration() && available > 0 && available <= int64(len(since)) {
			slices.SortFunc(since, time.Time.Compare)
			c.see(since[available-1].Add(time.Duration(wait)*time.Second + time.Millisecond))
		}
	}
}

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

func (c *clock) advanceTo(moments ...time.Time) {
	for _, moment := range moments {
		if moment.After(time.Time(*c)) {
			*c = clock(moment)
		}
	}
}

func (c *clock) readObject(object metav1.Object) {
	c.advanceTo(object.GetCreationTimestamp().Time)
	// deletionTimestamp is a deadline: the request came a grace period before.
	if deadline, grace := object.GetDeletionTimestamp(), object.GetDeletionGracePeriodSeconds(); deadline != nil && grace != nil {
		c.advanceTo(deadline.Add(-time.Duration(*grace) * time.Second))
	}
	switch object := object.(type) {
	case *corev1.Node:
		for _, condition := range object.Status.Conditions {
			c.advanceTo(condition.LastHeartbeatTime.Time, condition.LastTransitionTime.Time)
		}
		for _, taint := range object.Spec.Taints {
			if taint.TimeAdded != nil {
				c.advanceTo(taint.TimeAdded.Time)
			}
		}
	case *corev1.Pod:
		c.readPod(&object.Status)
	case *corev1.Event:
		c.advanceTo(object.LastTimestamp.Time, object.EventTime.Time)
		if object.Series != nil {
			c.advanceTo(object.Series.LastObservedTime.Time)
		}
	case *unstructured.Unstructured:
		for _, path := range [][]string{{"written"}, {"checkpoint", "time"}} {
			text, _, _ := unstructured.NestedString(object.Object, path...)
			if written, err := time.Parse(time.RFC3339, text); err == nil && object.GetKind() == v1alpha1.DeletionLogKind.Kind {
				c.advanceTo(written)
			}
		}
	case *coordinationv1.Lease:
		if object.Spec.RenewTime != nil {
			c.advanceTo(object.Spec.RenewTime.Time)
		}
	}
}

func (c *clock) readPod(status *corev1.PodStatus) {
	if status.StartTime != nil {
		c.advanceTo(status.StartTime.Time)
	}
	for _, condition := range status.Conditions {
		c.advanceTo(condition.LastProbeTime.Time, condition.LastTransitionTime.Time)
	}
	for _, containers := range [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses} {
		for i := range containers {
			for _, state := range []corev1.ContainerState{containers[i].State, containers[i].LastTerminationState} {
				if state.Running != nil {
					c.advanceTo(state.Running.StartedAt.Time)
				}
				if state.Terminated != nil {
					c.advanceTo(state.Terminated.FinishedAt.Time)
				}
			}
		}
	}
}

// readAvailability relies on a DaemonSet counting a pod as available only after
// minReadySeconds, which leaves no timestamp. Without it, the last pods to
// become ready in a quiet cluster would seem to be starting for ever.
func (c *clock) readAvailability(objects iter.Seq[metav1.Object]) {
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
			c.advanceTo(since[available-1].Add(time.Duration(wait)*time.Second + time.Millisecond))
		}
	}
}

package evaluator

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/check"
)

// workload is the state of a Deployment's, StatefulSet's or DaemonSet's rollout.
type workload struct {
	// labels are those of its pod template.
	labels   map[string]string
	observed bool
	// pods counts old and new ones.
	desired, pods, updated, available int32
}

func (e *Evaluator) waitFor(ctx context.Context, ds *cluster.DaemonSet, request check.Request) check.Result {
	for _, dependency := range request.Workloads {
		name := fmt.Sprintf("%s %s", dependency.Kind, dependency.Name)
		w, err := e.read(ctx, ds.Namespace, dependency)
		switch {
		case apierrors.IsNotFound(err):
			return check.Result{State: check.Fail, Detail: name + " does not exist"}
		case err != nil:
			return check.Result{State: check.Unknown, Detail: fmt.Sprintf("%s cannot be read: %v", name, err)}
		}
		if lag := w.lag(string(dependency.SameLabel), request.Revision.Template.Typed.Labels); lag != "" {
			return check.Result{State: check.Fail, Detail: name + " " + lag}
		}
	}
	return check.Result{State: check.Pass}
}

// lag says why a DaemonSet whose template has the labels ours must wait for the workload; empty if it need not.
func (w workload) lag(sameLabel string, ours map[string]string) string {
	want, labelled := ours[sameLabel]
	have, alsoLabelled := w.labels[sameLabel]
	switch {
	case sameLabel != "" && !labelled:
		return fmt.Sprintf("cannot be compared: the DaemonSet's pod template has no label %s", sameLabel)
	case sameLabel != "" && !alsoLabelled:
		return fmt.Sprintf("has no label %s on its pod template; it needs %s", sameLabel, want)
	case sameLabel != "" && have != want:
		return fmt.Sprintf("has %s=%s; it needs %s", sameLabel, have, want)
	case !w.observed:
		return "has a change that its controller has not seen yet"
	case w.updated < w.desired || w.pods > w.updated || w.available < w.desired:
		return fmt.Sprintf("is still rolling out: %d of %d updated, %d available", w.updated, w.desired, w.available)
	}
	return ""
}

func (e *Evaluator) read(ctx context.Context, namespace string, dependency v1alpha1.Dependency) (workload, error) {
	apps := e.Client.Typed.AppsV1()
	switch dependency.Kind {
	case v1alpha1.KindDeployment:
		d, err := apps.Deployments(namespace).Get(ctx, dependency.Name, metav1.GetOptions{})
		return fromDeployment(d), err
	case v1alpha1.KindStatefulSet:
		s, err := apps.StatefulSets(namespace).Get(ctx, dependency.Name, metav1.GetOptions{})
		return fromStatefulSet(s), err
	case v1alpha1.KindDaemonSet:
		d, err := apps.DaemonSets(namespace).Get(ctx, dependency.Name, metav1.GetOptions{})
		return fromDaemonSet(d), err
	}
	return workload{}, fmt.Errorf("unknown kind %q", dependency.Kind)
}

func fromDeployment(d *appsv1.Deployment) workload {
	return workload{
		labels: d.Spec.Template.Labels, observed: d.Status.ObservedGeneration >= d.Generation,
		desired: ptr.Deref(d.Spec.Replicas, 1), pods: d.Status.Replicas,
		updated: d.Status.UpdatedReplicas, available: d.Status.AvailableReplicas,
	}
}

func fromStatefulSet(s *appsv1.StatefulSet) workload {
	return workload{
		labels: s.Spec.Template.Labels, observed: s.Status.ObservedGeneration >= s.Generation,
		desired: ptr.Deref(s.Spec.Replicas, 1), pods: s.Status.Replicas,
		updated: s.Status.UpdatedReplicas, available: s.Status.AvailableReplicas,
	}
}

func fromDaemonSet(d *appsv1.DaemonSet) workload {
	return workload{
		labels: d.Spec.Template.Labels, observed: d.Status.ObservedGeneration >= d.Generation,
		desired: d.Status.DesiredNumberScheduled, pods: d.Status.CurrentNumberScheduled,
		updated: d.Status.UpdatedNumberScheduled, available: d.Status.NumberAvailable,
	}
}

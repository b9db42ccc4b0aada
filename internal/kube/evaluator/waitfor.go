package evaluator

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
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
	result := e.rolledOut(ctx, ds, request)
	if result.State != check.Fail {
		return result
	}
	if cycle := e.cycle(ctx, ds, request.Workloads); cycle != nil {
		result.Cycle, result.Detail = true, cycle.String()+"; "+policy.CycleFix
	}
	return result
}

// cycle returns the cycle of waits that a waiting DaemonSet is in; nil if there is none, or the policies cannot be listed.
func (e *Evaluator) cycle(ctx context.Context, ds *cluster.DaemonSet, awaited []v1alpha1.Dependency) policy.Cycle {
	isDaemonSet := func(d v1alpha1.Dependency) bool { return d.Kind == v1alpha1.KindDaemonSet }
	if !slices.ContainsFunc(awaited, isDaemonSet) || ds.Status.UpdatedNumberScheduled >= ds.Status.DesiredNumberScheduled {
		return nil
	}
	list, err := e.Client.Dynamic.Resource(v1alpha1.PolicyResource).Namespace(ds.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	policies := make([]*unstructured.Unstructured, len(list.Items))
	for i := range list.Items {
		policies[i] = &list.Items[i]
	}
	waits := policy.WaitsIn(ds.Namespace, policies)
	// The rules of a roll are in no stored policy.
	waits[ds.Name] = awaited
	return waits.Cycle(ds.Name)
}

// rolledOut passes if no workload lags, and otherwise names the first that does.
func (e *Evaluator) rolledOut(ctx context.Context, ds *cluster.DaemonSet, request check.Request) check.Result {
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

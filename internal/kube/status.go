package kube

import (
	"context"
	"fmt"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// WriteStatus stores a DaemonSet's status and returns the result. It fails with a conflict if the object has changed
// since cached, from which the status was computed.
func (c *Client) WriteStatus(ctx context.Context, cached *unstructured.Unstructured, status *appsv1.DaemonSetStatus) (*unstructured.Unstructured, error) {
	return writeStatus(ctx, c.Dynamic.Resource(cluster.Resource), cached, status)
}

// WritePolicyStatus is WriteStatus for a policy.
func (c *Client) WritePolicyStatus(ctx context.Context, cached *unstructured.Unstructured, status *v1alpha1.DaemonSetPolicyStatus) (*unstructured.Unstructured, error) {
	policies := c.Dynamic.Resource(v1alpha1.PolicyResource)
	stored, err := writeStatus(ctx, policies, cached, status)
	// Nothing that a history holds may keep a rollout from being steered, or from going on. The last action is likely the writer's own.
	for _, named := range []int{1, 0} {
		if refusedForNames(err) {
			stored, err = writeStatus(ctx, policies, cached, withLastNames(status, named))
		}
	}
	return stored, err
}

func writeStatus[S any](ctx context.Context, resource dynamic.NamespaceableResourceInterface, cached *unstructured.Unstructured, status *S, dryRun ...string) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{Object: maps.Clone(cached.Object)}
	// The object is only ever marshalled, so the status need not be converted first.
	object.Object["status"] = status
	stored, err := resource.Namespace(cached.GetNamespace()).UpdateStatus(ctx, object, metav1.UpdateOptions{FieldManager: FieldManager, DryRun: dryRun})
	if err != nil {
		return nil, fmt.Errorf("write the status of %s %s: %w", cached.GetKind(), cached.GetName(), err)
	}
	return stored, nil
}

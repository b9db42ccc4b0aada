package kube

import (
	"context"
	"fmt"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// WriteStatus stores a DaemonSet's status and returns the result. It fails with a conflict if the object has changed
// since cached, from which the status was computed.
func (c *Client) WriteStatus(ctx context.Context, cached *unstructured.Unstructured, status *appsv1.DaemonSetStatus) (*unstructured.Unstructured, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(status)
	if err != nil {
		return nil, fmt.Errorf("encode the DaemonSet's status: %w", err)
	}
	return c.putStatus(ctx, cluster.Resource, cached, fields)
}

// WritePolicyStatus is WriteStatus for a policy.
func (c *Client) WritePolicyStatus(ctx context.Context, cached *unstructured.Unstructured, status *v1alpha1.DaemonSetPolicyStatus) (*unstructured.Unstructured, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(status)
	if err != nil {
		return nil, fmt.Errorf("encode the policy's status: %w", err)
	}
	return c.putStatus(ctx, v1alpha1.PolicyResource, cached, fields)
}

func (c *Client) putStatus(ctx context.Context, resource schema.GroupVersionResource, cached *unstructured.Unstructured, status map[string]any) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{Object: maps.Clone(cached.Object)}
	object.Object["status"] = status
	stored, err := c.Dynamic.Resource(resource).Namespace(cached.GetNamespace()).UpdateStatus(ctx, object, metav1.UpdateOptions{FieldManager: FieldManager})
	if err != nil {
		return nil, fmt.Errorf("write the status of %s %s: %w", cached.GetKind(), cached.GetName(), err)
	}
	return stored, nil
}

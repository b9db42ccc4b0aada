package kube

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
)

// GetPolicy returns a DaemonSet's own policy or, failing that, its inherited one. With neither, the error is the NotFound of
// its own.
func (c *Client) GetPolicy(ctx context.Context, daemonSet types.NamespacedName) (*unstructured.Unstructured, error) {
	policies := c.Dynamic.Resource(v1alpha1.PolicyResource).Namespace(daemonSet.Namespace)
	own, errOwn := policies.Get(ctx, daemonSet.Name, metav1.GetOptions{})
	if !apierrors.IsNotFound(errOwn) {
		return own, errOwn
	}
	inherited, err := policies.Get(ctx, policy.InheritedName(daemonSet.Name), metav1.GetOptions{})
	// A role may allow only the policy of the DaemonSet's name.
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || (err == nil && policy.DaemonSetName(inherited) != daemonSet.Name) {
		return nil, errOwn
	}
	return inherited, err
}

// WritePolicy creates a policy or, if it has a resourceVersion, updates it. It returns the result.
func (c *Client) WritePolicy(ctx context.Context, wanted *v1alpha1.DaemonSetPolicy) (stored *unstructured.Unstructured, err error) {
	object := &unstructured.Unstructured{}
	if object.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(wanted); err != nil {
		return nil, fmt.Errorf("encode DaemonSetPolicy %s: %w", wanted.Name, err)
	}
	policies := c.Dynamic.Resource(v1alpha1.PolicyResource).Namespace(wanted.Namespace)
	if wanted.ResourceVersion == "" {
		stored, err = policies.Create(ctx, object, metav1.CreateOptions{FieldManager: FieldManager})
	} else {
		stored, err = policies.Update(ctx, object, metav1.UpdateOptions{FieldManager: FieldManager})
	}
	if err != nil {
		return nil, fmt.Errorf("write DaemonSetPolicy %s: %w", wanted.Name, err)
	}
	return stored, nil
}

// DeletePolicy deletes a policy, if it still exists.
func (c *Client) DeletePolicy(ctx context.Context, stored *v1alpha1.DaemonSetPolicy) error {
	err := c.Dynamic.Resource(v1alpha1.PolicyResource).Namespace(stored.Namespace).
		Delete(ctx, stored.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(stored.UID))})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete DaemonSetPolicy %s: %w", stored.Name, err)
	}
	return nil
}

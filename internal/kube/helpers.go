package kube

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
)

// createHelper creates a pod that asks for nothing or, if admission forbids that, one with the daemon's requests and limits.
func (c *Client) createHelper(ctx context.Context, ds *cluster.DaemonSet, h *revision.Helper) error {
	create := func(sized bool) error {
		// Any warning is one that the daemon's own pod gets too.
		return c.Typed.CoreV1().RESTClient().Post().Namespace(ds.Namespace).Resource("pods").
			VersionedParams(&metav1.CreateOptions{FieldManager: FieldManager}, scheme.ParameterCodec).
			Body(h.Pod(ds, sized)).WarningHandlerWithContext(rest.NoWarnings{}).Do(ctx).Error()
	}
	err := create(false)
	// A webhook or an admission policy chooses its own code.
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		return create(true)
	}
	return err
}

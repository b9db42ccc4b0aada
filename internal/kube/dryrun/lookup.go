package dryrun

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"rollcall.dev/rollcall/internal/analysis/admit"
)

// metadataOnly asks for a row of a table, and failing that for the metadata, and accepts no whole object. The row comes first
// because the metadata has the annotation in which kubectl keeps a copy of a Secret.
const metadataOnly = "application/json;as=Table;g=meta.k8s.io;v=v1,application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"

// lookUp asks whether an object exists, and receives none of its content.
func (d *Runner) lookUp(ctx context.Context, ref admit.Ref) admit.Lookup {
	typed := d.client.Typed
	where := map[admit.Kind]struct {
		client   rest.Interface
		resource string
	}{
		admit.Namespace:      {typed.CoreV1().RESTClient(), "namespaces"},
		admit.ServiceAccount: {typed.CoreV1().RESTClient(), "serviceaccounts"},
		admit.ConfigMap:      {typed.CoreV1().RESTClient(), "configmaps"},
		admit.Secret:         {typed.CoreV1().RESTClient(), "secrets"},
		admit.PriorityClass:  {typed.SchedulingV1().RESTClient(), "priorityclasses"},
		admit.RuntimeClass:   {typed.NodeV1().RESTClient(), "runtimeclasses"},
	}[ref.Kind]
	err := where.client.Get().NamespaceIfScoped(ref.Namespace, ref.Namespace != "").Resource(where.resource).Name(ref.Name).
		Param("includeObject", string(metav1.IncludeNone)).SetHeader("Accept", metadataOnly).Do(ctx).Error()
	switch {
	case err == nil:
		return admit.Lookup{Presence: admit.InCluster}
	case apierrors.IsNotFound(err):
		return admit.Lookup{Presence: admit.Missing}
	case apierrors.IsForbidden(err):
		return admit.Lookup{Why: "no right to get " + where.resource}
	default:
		return admit.Lookup{Why: err.Error()}
	}
}

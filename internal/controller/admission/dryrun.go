package admission

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"rollcall.dev/rollcall/internal/kube/probe"
)

func isDryRun(request *admission.Request) bool { return ptr.Deref(request.DryRun, false) }

// purposeOf returns what a dry run asks of the webhook; empty for a real request.
func purposeOf(request *admission.Request) probe.Purpose {
	var options metav1.CreateOptions
	if !isDryRun(request) || json.Unmarshal(request.Options.Raw, &options) != nil {
		return ""
	}
	return probe.Purpose(options.FieldManager)
}

// echoResponse refuses a request, and returns its pod in the error.
func echoResponse(request *admission.Request) admission.Response {
	var response admission.Response
	response.Result = &metav1.Status{
		Code:    http.StatusPreconditionFailed,
		Message: "this is rollcall's own dry run, and it has gone as far as it needs to",
		Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: probe.EchoCause, Message: string(request.Object.Raw)}}},
	}
	return response
}

// prepare runs a pod through the admission steps that come before the webhook, by a dry run that the webhook echoes.
// After a rewrite the API server does run its built-in plugins again, but only once the other webhooks have seen a pod
// without its token volume, limits and priority. It does not repeat an admission policy or an earlier webhook.
func (a apiSource) prepare(ctx context.Context, namespace string, pod []byte) ([]byte, error) {
	err := a.DryRunAs(ctx, namespace, pod, string(probe.Echo)).Error()
	if cause, ok := apierrors.StatusCause(err, probe.EchoCause); ok {
		return []byte(cause.Message), nil
	}
	if err == nil {
		err = errors.New("the API server did not reach the webhook")
	}
	return nil, fmt.Errorf("try the stable revision's pod: %w", err)
}

package admission

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
)

// purpose is what a dry run wants of the pod webhook. It travels as the request's field manager, so the pod itself is
// exactly the one in question. A real creation has none, whatever its field manager.
type purpose string

const (
	// asItIs tests a revision's own pod, which the webhook leaves alone.
	asItIs purpose = kube.FieldManager
	// asStockWould is treated like a real creation.
	asStockWould purpose = kube.FieldManager + "-probe"
	// echo has the webhook stop the request and hand back the pod as it arrived.
	echo purpose = kube.FieldManager + "-echo"
)

const (
	// pinnedWarning, with a hash, tells a dry run what the webhook did, even if a later check refuses the pod.
	pinnedWarning = "rollcall gave the pod stable revision "
	// sparedWarning tells a dry run why the webhook did nothing.
	sparedWarning = "rollcall left the pod alone: "

	echoCause metav1.CauseType = "rollcall.dev/Echo"
)

func isDryRun(request *admission.Request) bool { return ptr.Deref(request.DryRun, false) }

func purposeOf(request *admission.Request) purpose {
	var options metav1.CreateOptions
	if !isDryRun(request) || json.Unmarshal(request.Options.Raw, &options) != nil {
		return ""
	}
	return purpose(options.FieldManager)
}

func echoed(request *admission.Request) admission.Response {
	var response admission.Response
	response.Result = &metav1.Status{
		Code:    http.StatusPreconditionFailed,
		Message: "this is rollcall's own dry run, and it has gone as far as it needs to",
		Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: echoCause, Message: string(request.Object.Raw)}}},
	}
	return response
}

// prepare has the API server do to a pod all that comes before the webhook. It would run its built-in plugins again
// after a rewrite, but only once the other webhooks had seen a pod without its token volume, limits and priority; and
// it would not repeat an admission policy or an earlier webhook.
func (l live) prepare(ctx context.Context, namespace string, pod []byte) ([]byte, error) {
	err := l.DryRunAs(ctx, namespace, pod, string(echo)).Error()
	if cause, ok := apierrors.StatusCause(err, echoCause); ok {
		return []byte(cause.Message), nil
	}
	if err == nil {
		err = errors.New("the API server did not reach the webhook")
	}
	return nil, fmt.Errorf("try the stable revision's pod: %w", err)
}

// Trial is what became of a dry run of a pod that the stock controller might create.
type Trial struct {
	// PinnedTo is the hash of the revision that the webhook made of it; empty if it did nothing.
	PinnedTo string
	// Remark is why the webhook did nothing; empty if it was not heard from.
	Remark string
	// Err is the API server's answer, which comes from before the webhook or after it.
	Err error
}

// Try makes a dry run of a revision's pod on a node. Like the stock controller, it leaves the name to the server.
func Try(ctx context.Context, client *kube.Client, ds *cluster.DaemonSet, r *revision.Revision, node string) Trial {
	result := client.DryRunAs(ctx, ds.Namespace, r.Pod(ds, node, ""), string(asStockWould))
	trial := Trial{Err: result.Error()}
	for _, warning := range result.Warnings() {
		if hash, ok := strings.CutPrefix(warning.Text, pinnedWarning); ok {
			trial.PinnedTo = hash
		}
		for _, prefix := range []string{sparedWarning, uncheckedWarning} {
			if remark, ok := strings.CutPrefix(warning.Text, prefix); ok {
				trial.Remark = remark
			}
		}
	}
	return trial
}

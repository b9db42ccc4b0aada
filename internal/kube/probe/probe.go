// Package probe is the client's side of rollcall's webhooks: the names of their objects, and the dry runs that show what
// the pod webhook would do. Package admission serves them.
package probe

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
)

const (
	// ConfigurationName names both webhook configurations. It sorts first, so that other webhooks see the final pod.
	ConfigurationName = "00-rollcall"
	// SecretName names the Secret that holds their certificate.
	SecretName = "rollcall-webhook"
)

// Purpose is what a dry run asks the pod webhook to do. It is sent as the request's field manager, so the pod needs no
// marker. The webhook ignores the field manager of a request that is not a dry run.
type Purpose string

// The values of Purpose.
const (
	// PassThrough has the webhook admit the pod unchanged, to test one revision's pod.
	PassThrough Purpose = kube.FieldManager
	// Simulate has the webhook treat the pod like a real creation, and say in a warning what it did.
	Simulate Purpose = kube.FieldManager + "-probe"
	// Echo has the webhook refuse the request. With a dash and a key after it, the error holds the pod as it
	// arrived, encrypted.
	Echo Purpose = kube.FieldManager + "-echo"
)

// These texts are a protocol between replicas and commands of any release.
const (
	// RewrittenWarning, with a hash, tells a dry run what the webhook did, even if a later check refuses the pod.
	RewrittenWarning = "rollcall gave the pod stable revision "
	// SkippedWarning tells a dry run why the webhook did nothing.
	SkippedWarning = "rollcall left the pod alone: "
	// UncheckedWarning, with an error, tells any request that a webhook failed open.
	UncheckedWarning = "rollcall let this through unchecked: "

	// EchoCause is the type of the status cause of an echo.
	EchoCause metav1.CauseType = "rollcall.dev/Echo"
)

// Result is the outcome of a dry run of a pod that the stock controller might create.
type Result struct {
	// Revision is the hash of the revision that the webhook gave the pod; empty if it left the pod unchanged.
	Revision string
	// SkipReason is why the webhook left the pod unchanged; empty if the webhook was not called.
	SkipReason string
	// Err is the API server's error, from an admission step before the webhook or after it.
	Err error
}

// DryRun makes a dry run of a revision's pod on a node. Like the stock controller, it leaves the name to the server.
func DryRun(ctx context.Context, client *kube.Client, ds *cluster.DaemonSet, r *revision.Revision, node string) Result {
	response := client.DryRunAs(ctx, ds.Namespace, r.Pod(ds, node, ""), string(Simulate))
	result := Result{Err: response.Error()}
	for _, warning := range response.Warnings() {
		if hash, ok := strings.CutPrefix(warning.Text, RewrittenWarning); ok {
			result.Revision = hash
		}
		for _, prefix := range []string{SkippedWarning, UncheckedWarning} {
			if reason, ok := strings.CutPrefix(warning.Text, prefix); ok {
				result.SkipReason = reason
			}
		}
	}
	return result
}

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

// Purpose is what a dry run wants of the pod webhook. It travels as the request's field manager, so the pod itself is
// exactly the one in question. A real creation has none, whatever its field manager.
type Purpose string

// The values of Purpose.
const (
	// AsItIs tests a revision's own pod, which the webhook leaves alone.
	AsItIs Purpose = kube.FieldManager
	// AsStockWould is treated like a real creation.
	AsStockWould Purpose = kube.FieldManager + "-probe"
	// Echo has the webhook stop the request and hand back the pod as it arrived.
	Echo Purpose = kube.FieldManager + "-echo"
)

// These texts are a protocol between replicas and commands of any release.
const (
	// PinnedWarning, with a hash, tells a dry run what the webhook did, even if a later check refuses the pod.
	PinnedWarning = "rollcall gave the pod stable revision "
	// SparedWarning tells a dry run why the webhook did nothing.
	SparedWarning = "rollcall left the pod alone: "
	// UncheckedWarning, with an error, tells any request that a webhook failed open.
	UncheckedWarning = "rollcall let this through unchecked: "

	// EchoCause is the type of the status cause that holds an echoed pod.
	EchoCause metav1.CauseType = "rollcall.dev/Echo"
)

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
	result := client.DryRunAs(ctx, ds.Namespace, r.Pod(ds, node, ""), string(AsStockWould))
	trial := Trial{Err: result.Error()}
	for _, warning := range result.Warnings() {
		if hash, ok := strings.CutPrefix(warning.Text, PinnedWarning); ok {
			trial.PinnedTo = hash
		}
		for _, prefix := range []string{SparedWarning, UncheckedWarning} {
			if remark, ok := strings.CutPrefix(warning.Text, prefix); ok {
				trial.Remark = remark
			}
		}
	}
	return trial
}

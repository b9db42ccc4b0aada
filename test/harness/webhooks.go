package harness

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/deploy"
	"rollcall.dev/rollcall/test/harness/process"
)

// WebhookConfiguration names both webhook configurations, and WebhookSecret the Secret in kube-system.
const (
	WebhookConfiguration = "00-rollcall"
	WebhookSecret        = "rollcall-webhook"
)

// Webhooks is an address on loopback for a controller's webhooks.
type Webhooks struct {
	// Address is the host and port.
	Address string
	// ShippedTimeouts has Register keep the timeouts. Otherwise it makes them the longest allowed, so that no pod slips
	// past on a machine that is merely busy.
	ShippedTimeouts bool

	sandbox *Sandbox
	t       testing.TB
	port    int
}

// Webhooks picks a free port. The API server calls it only after Register.
func (s *Sandbox) Webhooks(t testing.TB) *Webhooks {
	t.Helper()
	address := FreeAddress(t)
	return &Webhooks{Address: address, sandbox: s, t: t, port: int(netip.MustParseAddrPort(address).Port())}
}

// Flags returns the flags with which a controller serves this address.
func (w *Webhooks) Flags() []string {
	return []string{"--webhook-host=127.0.0.1", "--webhook-port=" + strconv.Itoa(w.port)}
}

var (
	serviceReference = regexp.MustCompile(`service: \{.*path: (/\w+)\}`)
	webhookTimeout   = regexp.MustCompile(`timeoutSeconds: \d+`)
)

// Register installs the chart's webhook configurations, with this address in place of the Service, until the test ends.
func (w *Webhooks) Register() *Webhooks {
	w.t.Helper()
	Must(w.t, w.sandbox.ensureWebhookSecret(w.t.Context()))
	local := serviceReference.ReplaceAllString(deploy.Webhooks, "url: https://"+w.Address+"$1")
	if strings.Contains(local, "service:") {
		w.t.Fatalf("a Service reference was not replaced:\n%s", local)
	}
	if !w.ShippedTimeouts {
		local = webhookTimeout.ReplaceAllString(local, "timeoutSeconds: 30")
	}
	Output(w.t, WithStdin(w.sandbox.KubectlCommand(w.t, "create", "-f", "-"), local))
	w.t.Cleanup(w.Unregister)
	return w
}

// Unregister deletes the configurations.
func (w *Webhooks) Unregister() {
	w.t.Helper()
	ctx, api := context.WithoutCancel(w.t.Context()), w.sandbox.Client.AdmissionregistrationV1()
	ours := metav1.ListOptions{FieldSelector: "metadata.name=" + WebhookConfiguration}
	Must(w.t, errors.Join(
		api.MutatingWebhookConfigurations().DeleteCollection(ctx, metav1.DeleteOptions{}, ours),
		api.ValidatingWebhookConfigurations().DeleteCollection(ctx, metav1.DeleteOptions{}, ours)))
}

// Standby serves the address from a replica that never gets the Lease, so that a test can end the webhooks and the
// leader separately. It always takes a leader to be live. It returns once the API server reaches the pod webhook.
func (w *Webhooks) Standby(args ...string) *process.Process {
	w.t.Helper()
	s := w.sandbox
	namespace := s.Scope(w.t, 0).Namespace
	_, err := s.Client.CoordinationV1().Leases(namespace).Create(w.t.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: "rollcall"},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: new("test"), LeaseDurationSeconds: new(int32(86400)), RenewTime: new(metav1.NowMicro()),
		},
	}, metav1.CreateOptions{})
	Must(w.t, err)
	p := s.Controller(w.t, slices.Concat(w.Flags(), []string{"--leader-elect-resource-namespace=" + namespace}, args)...)
	Eventually(w.t, "the API server to reach the pod webhook", func() error {
		if !p.Running() {
			w.t.Fatal(p.Died())
		}
		return w.Reached(namespace)
	})
	return p
}

// Reached returns nil if the pod webhook answers a dry run in the namespace.
func (w *Webhooks) Reached(namespace string) error {
	owner := metav1.NewControllerRef(&metav1.ObjectMeta{Name: "none", UID: "none"}, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))
	_, err := w.sandbox.Client.CoreV1().Pods(namespace).Create(w.t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: "probe", Labels: map[string]string{appsv1.ControllerRevisionHashLabelKey: "none"}, OwnerReferences: []metav1.OwnerReference{*owner},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "probe"}}},
	}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldManager: "rollcall-echo"})
	switch {
	case err == nil:
		return errors.New("the dry run passed it by")
	case strings.Contains(err.Error(), "pods.rollcall.dev"):
		return nil
	default:
		return fmt.Errorf("the dry run failed: %w", err)
	}
}

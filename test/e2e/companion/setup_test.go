package companion_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/cert"

	"rollcall.dev/rollcall/deploy"
	"rollcall.dev/rollcall/test/harness"
)

func dropSecret(t *testing.T) {
	t.Helper()
	sandbox.Kubectl(t, "delete", "secret", harness.WebhookSecret, "--namespace=kube-system", "--ignore-not-found")
}

// bundles returns the caBundle of each configuration.
func bundles(t *testing.T) [2][]byte {
	t.Helper()
	api := sandbox.Client.AdmissionregistrationV1()
	pods, errPods := api.MutatingWebhookConfigurations().Get(t.Context(), harness.WebhookConfiguration, metav1.GetOptions{})
	daemonSets, errDaemonSets := api.ValidatingWebhookConfigurations().Get(t.Context(), harness.WebhookConfiguration, metav1.GetOptions{})
	harness.Must(t, errors.Join(errPods, errDaemonSets))
	return [2][]byte{pods.Webhooks[0].ClientConfig.CABundle, daemonSets.Webhooks[0].ClientConfig.CABundle}
}

// trustedCertificate returns the certificate served at an address, if both configurations trust it.
func trustedCertificate(t *testing.T, address string) (leaf *x509.Certificate, err error) {
	t.Helper()
	for _, bundle := range bundles(t) {
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(bundle)
		connection, err := tls.Dial("tcp", address, &tls.Config{RootCAs: roots})
		if err != nil {
			return nil, err
		}
		leaf = connection.ConnectionState().PeerCertificates[0]
		connection.Close()
	}
	return leaf, nil
}

func TestCertificateIsRenewedWithoutAGap(t *testing.T) {
	prepare(t)
	dropSecret(t)
	chain, key, err := cert.GenerateSelfSignedCertKeyWithOptions(cert.SelfSignedCertKeyOptions{Host: "127.0.0.1", MaxAge: 48 * time.Hour})
	harness.Must(t, err)
	_, err = sandbox.Client.CoreV1().Secrets(metav1.NamespaceSystem).Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: harness.WebhookSecret},
		Data:       map[string][]byte{corev1.TLSCertKey: chain, corev1.TLSPrivateKeyKey: key},
	}, metav1.CreateOptions{})
	harness.Must(t, err)

	called, other := sandbox.Webhooks(t).Register(), sandbox.Webhooks(t)
	namespace := sandbox.Scope(t, 0).Namespace
	standby := called.Standby(restricted)
	harness.WaitLog(t, lead(t, other.Flags()...), "Serving a certificate")
	harness.Eventually(t, "both replicas to be trusted", func() error {
		_, errCalled := trustedCertificate(t, called.Address)
		_, errOther := trustedCertificate(t, other.Address)
		return errors.Join(errCalled, errOther)
	})
	harness.Eventually(t, "both replicas to serve a new certificate", func() error {
		harness.Must(t, called.Reached(namespace))
		var expiring error
		for _, address := range []string{called.Address, other.Address} {
			leaf, err := trustedCertificate(t, address)
			harness.Must(t, err)
			if time.Until(leaf.NotAfter) < 300*24*time.Hour {
				expiring = fmt.Errorf("%s serves one that expires at %s", address, leaf.NotAfter)
			}
		}
		return expiring
	})
	harness.Equal(t, "the certificates that the standby has served", strings.Count(standby.Log(), "Serving a certificate"), 2)

	// Applying the configurations anew may wipe the bundle.
	before := bundles(t)
	_, err = sandbox.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Patch(t.Context(), harness.WebhookConfiguration,
		types.JSONPatchType, []byte(`[{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]`), metav1.PatchOptions{})
	harness.Must(t, err)
	harness.Eventually(t, "the bundle to be put back", func() error {
		if now := bundles(t); !bytes.Equal(now[1], before[1]) {
			return fmt.Errorf("it is %q", now[1])
		}
		return nil
	})
}

// The configurations keep their Service reference, but match nothing, so that the API server never dials the Service.
func TestCertificateNamesTheService(t *testing.T) {
	prepare(t)
	dropSecret(t)
	// Away from the chart, the controller makes the Secret itself.
	rights := slices.Concat(harness.Companion.ClusterRules(), harness.Companion.NamespaceRules())
	creator := sandbox.KubeconfigWith(t, append(rights, harness.Rule("create", "", "secrets"))...)
	leader := lead(t, append(sandbox.Webhooks(t).Flags(), "--kubeconfig="+creator)...)
	harness.WaitLog(t, leader, "no webhook configuration is named 00-rollcall")

	inert := strings.ReplaceAll(deploy.Webhooks, "  matchConditions:\n", "  matchConditions:\n  - {name: never, expression: \"false\"}\n")
	t.Cleanup(sandbox.Webhooks(t).Unregister)
	newRig(t, 0).apply(inert)
	harness.WaitLog(t, leader, "hosts=[rollcall-webhook.kube-system.svc]")
}

func TestWebhooksSeeOnlyWhatTheyMust(t *testing.T) {
	prepare(t)
	r := newRig(t, 0)
	ds := r.CreateDaemonSet(agent, v1)
	// With nothing listening and failures made fatal, a request passes only if the webhook is not called.
	sandbox.Webhooks(t).Register()
	for _, kind := range []string{"mutatingwebhookconfiguration", "validatingwebhookconfiguration"} {
		sandbox.Kubectl(t, "patch", kind, harness.WebhookConfiguration, "--type=json", `--patch=[{"op": "add", "path": "/webhooks/0/failurePolicy", "value": "Fail"}]`)
	}
	dry := []string{metav1.DryRunAll}
	create := func(kind string) error {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "probe", Labels: map[string]string{appsv1.ControllerRevisionHashLabelKey: "hash"}}, Spec: ds.Spec.Template.Spec}
		if kind != "" {
			pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(ds, appsv1.SchemeGroupVersion.WithKind(kind))}
		}
		_, err := sandbox.Client.CoreV1().Pods(r.Namespace).Create(t.Context(), pod, metav1.CreateOptions{DryRun: dry})
		return err
	}
	edit := func(patch string, subresource ...string) error {
		_, err := sandbox.Client.AppsV1().DaemonSets(r.Namespace).Patch(t.Context(), agent, types.MergePatchType, []byte(patch), metav1.PatchOptions{DryRun: dry}, subresource...)
		return err
	}
	harness.Eventually(t, "both webhooks to be called", func() error {
		return harness.Contains(fmt.Sprint(create("DaemonSet"), edit(`{"spec": {"template": {"spec": {"nodeSelector": {"a": "b"}}}}}`)),
			`failed calling webhook "pods.rollcall.dev"`, `failed calling webhook "daemonsets.rollcall.dev"`)
	})
	harness.Must(t, errors.Join(
		create(""), create("StatefulSet"),
		edit(`{"metadata": {"labels": {"a": "b"}}}`), edit(`{"spec": {"minReadySeconds": 1}}`), edit(`{"status": {"collisionCount": 1}}`, "status")))
}

func TestStartIsRefused(t *testing.T) {
	prepare(t)
	dropSecret(t)
	webhooks := sandbox.Webhooks(t).Flags()
	reader := "--kubeconfig=" + sandbox.KubeconfigWith(t, harness.Rule("list watch", "", "pods nodes"))
	for name, c := range map[string]struct{ args, want, unwanted []string }{
		"companion mode lacks rights": {
			args:     []string{reader},
			want:     []string{"create, patch, delete pods", "update daemonsetpolicies.rollcall.dev/status"},
			unwanted: []string{"daemonsets.apps/status", "secrets", "webhookconfigurations"},
		},
		"the webhooks lack rights": {
			args: append([]string{reader}, webhooks...),
			want: []string{
				"get nodes", "create subjectaccessreviews", "get, update secrets named rollcall-webhook in kube-system", "create secrets in kube-system",
				"get, update mutatingwebhookconfigurations.admissionregistration.k8s.io named 00-rollcall", "get, update validatingwebhookconfigurations",
			},
		},
		"replace mode has no webhooks": {args: append([]string{"--mode=replace"}, webhooks...), want: []string{"leave out --webhook-port"}},
		"the port is out of range":     {args: []string{"--webhook-port=70000"}, want: []string{"--webhook-port must be from 1 to 65535"}},
	} {
		t.Run(name, func(t *testing.T) {
			result := sandbox.Rollcall(t, append([]string{"controller", "--metrics-bind-address=0", "--health-probe-bind-address=0"}, c.args...)...)
			harness.Equal(t, "the exit code", result.ExitCode, 2)
			harness.Must(t, harness.Contains(result.Stderr, c.want...))
			if slices.ContainsFunc(c.unwanted, func(right string) bool { return strings.Contains(result.Stderr, right) }) {
				t.Errorf("it asks for one of %q: %s", c.unwanted, result.Stderr)
			}
		})
	}
}

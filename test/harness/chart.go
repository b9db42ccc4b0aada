package harness

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/deploy"
)

// Release is a way to install the chart in which the controller has rights of its own. Its value names the
// ServiceAccount in kube-system that has them, so that one sandbox can hold them all.
type Release string

// The chart's releases.
const (
	Replace       Release = "rollcall-replace"
	Companion     Release = "rollcall-companion"
	BareCompanion Release = "rollcall-companion-without-webhooks"
)

const nodeActionsSuffix = "-with-node-actions"

// WithNodeActions returns the same release with nodeActions.enabled.
func (r Release) WithNodeActions() Release { return r + nodeActionsSuffix }

func (r Release) withoutNodeActions() Release {
	return Release(strings.TrimSuffix(string(r), nodeActionsSuffix))
}

// NodeActionRules returns the rules that nodeActions.enabled adds to the chart's ClusterRole.
func NodeActionRules() []rbacv1.PolicyRule { return chartRules("node-actions") }

// ClusterRules returns the rules of the chart's ClusterRole.
func (r Release) ClusterRules() []rbacv1.PolicyRule {
	if plain := r.withoutNodeActions(); plain != r {
		return append(plain.ClusterRules(), NodeActionRules()...)
	}
	return chartRules(map[Release]string{Replace: "common replace", Companion: "common guard webhooks", BareCompanion: "common guard"}[r])
}

// NamespaceRules returns the rules of the chart's Role.
func (r Release) NamespaceRules() []rbacv1.PolicyRule {
	return chartRules(map[Release]string{Replace: "lease", Companion: "lease certificate", BareCompanion: "lease"}[r.withoutNodeActions()])
}

// chartRules panics on a file that is missing or damaged, since they are compiled in.
func chartRules(files string) (rules []rbacv1.PolicyRule) {
	for name := range strings.FieldsSeq(files) {
		var some []rbacv1.PolicyRule
		data, err := deploy.Rules.ReadFile("chart/files/rbac/" + name + ".yaml")
		if err := errors.Join(err, yaml.UnmarshalStrict(data, &some)); err != nil {
			panic(fmt.Errorf("reading the chart's %s rules: %w", name, err))
		}
		rules = append(rules, some...)
	}
	return rules
}

// releaseFor returns the release that would give a controller these arguments, and the namespace of its Lease.
func releaseFor(args []string) (Release, string) {
	flags := pflag.NewFlagSet("controller", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	mode, port := flags.String("mode", "companion", ""), flags.String("webhook-port", "0", "")
	namespace := flags.String("leader-elect-resource-namespace", metav1.NamespaceSystem, "")
	nodeActions := flags.String("node-action-namespaces", "", "")
	_ = flags.Parse(args) // The controller reports what is wrong with them.
	release := Companion
	if *mode == "replace" {
		release = Replace
	} else if *port == "0" {
		release = BareCompanion
	}
	if *nodeActions != "" {
		release = release.WithNodeActions()
	}
	return release, *namespace
}

// chartAccounts remembers the kubeconfigs that were made, so that a controller can be started again while the API
// server is down.
type chartAccounts struct {
	sync.Mutex

	kubeconfigs map[chartAccount]string
}

type chartAccount struct {
	release   Release
	namespace string
}

// ChartKubeconfig returns the path of a kubeconfig with the rights that the chart gives the controller, and no more.
func (s *Sandbox) ChartKubeconfig(t testing.TB, release Release) string {
	t.Helper()
	path, err := s.chartKubeconfig(t.Context(), release, metav1.NamespaceSystem)
	Must(t, err)
	return path
}

// chartKubeconfig grants what a release in the namespace would.
func (s *Sandbox) chartKubeconfig(ctx context.Context, release Release, namespace string) (string, error) {
	s.chart.Lock()
	defer s.chart.Unlock()
	key, account := chartAccount{release, namespace}, string(release)
	if path, ok := s.chart.kubeconfigs[key]; ok {
		return path, nil
	}
	err := errors.Join(s.grant(ctx, account, metav1.NamespaceAll, release.ClusterRules()), s.grant(ctx, account, namespace, release.NamespaceRules()))
	if err == nil && release.withoutNodeActions() == Companion && namespace != metav1.NamespaceSystem {
		// Replicas with Leases of their own still share the certificate.
		err = s.grant(ctx, account, metav1.NamespaceSystem, release.NamespaceRules())
	}
	if err == nil && release.withoutNodeActions() == Companion {
		err = s.ensureWebhookSecret(ctx)
	}
	if err != nil {
		return "", err
	}
	path, err := s.kubeconfigFor(ctx, metav1.NamespaceSystem, account)
	if err != nil {
		return "", err
	}
	if s.chart.kubeconfigs == nil {
		s.chart.kubeconfigs = map[chartAccount]string{}
	}
	s.chart.kubeconfigs[key] = path
	return path, nil
}

// ensureWebhookSecret creates the empty Secret, as the chart does.
func (s *Sandbox) ensureWebhookSecret(ctx context.Context) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: WebhookSecret}}
	return ignoreExisting(s.Client.CoreV1().Secrets(metav1.NamespaceSystem).Create(ctx, secret, metav1.CreateOptions{}))
}

func ignoreExisting[T any](_ T, err error) error {
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

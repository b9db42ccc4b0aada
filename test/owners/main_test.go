// Package owners_test runs the tools that own DaemonSets against a guarded cluster: Helm 3 and 4 as programs, and Flux and
// Argo CD through the libraries with which they apply, compare and wait.
package owners_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"rollcall.dev/rollcall/test/harness"
)

const (
	nodes = 12
	// budget is what every manifest's strategy comes to on that many nodes.
	budget = 2
)

var shift = flag.Int("shift", 0, "give each tool the manifests of the tool that many places on")

// published are manifests in $ROLLCALL_MANIFESTS, one for each tool. No two name the same namespace.
var published = []string{"aws-vpc-cni-node.yaml", "contour-envoy.yaml", "kube-prometheus-node-exporter.yaml", "aws-ebs-csi-node.yaml"}

// cluster is a sandbox with the stock controller, and rollcall beside it.
type cluster struct {
	*harness.Sandbox

	client   client.WithWatch
	nodes    []string
	webhooks *harness.Webhooks
}

func newCluster(t *testing.T) *cluster {
	t.Helper()
	log.SetLogger(logr.Discard())
	c := &cluster{Sandbox: harness.New(t, harness.Options{Stock: true})}
	c.nodes = c.Scope(t, nodes).Nodes
	c.InstallCRDs(t)
	c.InstallGuard(t)
	c.webhooks = c.Webhooks(t).Register()
	c.Controller(t, c.webhooks.Flags()...)
	harness.Eventually(t, "the API server to reach the pod webhook", func() error { return c.webhooks.Reached("default") })

	config := rest.CopyConfig(c.Config)
	config.WarningHandler = rest.NoWarnings{}
	var err error
	c.client, err = client.NewWithWatch(config, client.Options{})
	harness.Must(t, err)
	return c
}

func TestOwners(t *testing.T) {
	if helm3.binary == "" || helm4.binary == "" {
		t.Fatal("ROLLCALL_HELM3_BINARY and ROLLCALL_HELM_BINARY must name Helm 3 and 4: run make test-owners")
	}
	c := newCluster(t)
	t.Run("DaemonSets", func(t *testing.T) {
		for i, tool := range tools {
			vendors := "testdata/agent.yaml"
			if dir := os.Getenv("ROLLCALL_MANIFESTS"); dir != "" {
				vendors = filepath.Join(dir, published[(i+*shift)%len(published)])
			}
			run := func(story func(*app), name, path string) {
				t.Run(fmt.Sprintf("%s/%s/%s", tool.name, name, filepath.Base(path)), func(t *testing.T) {
					t.Parallel()
					story(c.install(t, path, tool.open))
				})
			}
			run(releases, "releases", vendors)
			// No published manifest that surges is complete. Two tools will do, since every story has the readings of all.
			if (i+*shift)%2 == 0 {
				run(surgingReleases, "releases", "testdata/surging.yaml")
			}
			run(mishaps, "mishaps", "testdata/agent.yaml")
		}
	})
	// This comes last, since the chart's webhooks lead nowhere.
	t.Run("Chart", c.chartDoesNotDrift)
}

// chartDoesNotDrift has Flux and Argo CD each apply rollcall's own chart, to which the controller then writes.
func (c *cluster) chartDoesNotDrift(t *testing.T) {
	a := &app{Scope: *c.Scope(t, 0), t: t, cluster: c}
	a.Namespace = metav1.NamespaceSystem
	chart := harness.Output(t, openHelm(a, helm4).command("template", "rollcall", harness.InCheckout(t, "deploy/chart"), "--include-crds", "--no-hooks",
		"--set=image.repository=registry.test/rollcall,defaultPolicy.enabled=true"))
	for _, tool := range []tool{openFlux(a), openArgo(a)} {
		c.webhooks.Unregister()
		harness.Must(t, tool.deliver(chart, noWait))
		harness.Eventually(t, "the controller to write the webhooks' bundles", func() error {
			bundles := a.Kubectl("get", "mutatingwebhookconfigurations,validatingwebhookconfigurations", "--output=jsonpath={.items[*].webhooks[0].clientConfig.caBundle}")
			if found := len(strings.Fields(bundles)); found != 2 {
				return fmt.Errorf("%d of 2", found)
			}
			return nil
		})
		harness.Equal(t, fmt.Sprintf("the drift for %T", tool), tool.drift(chart), nil)
	}
}

package dashboard_test

import (
	"flag"
	"testing"

	"github.com/chromedp/chromedp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

var picture = flag.String("picture", "", "where TestPicture writes the README's picture")

// TestPicture photographs a real rollout halfway through its second zone. It leaves its nodes behind, so run it alone.
func TestPicture(t *testing.T) {
	if needChromium(t); *picture == "" {
		t.Skip("run make picture")
	}
	const nodes = 120
	for i := range nodes {
		_, err := sandbox.Client.CoreV1().Nodes().Create(t.Context(), simulate.Node(simulate.NodeName("node", i+1, nodes), i%3), metav1.CreateOptions{})
		harness.Must(t, err)
	}
	sandbox.InstallCRDs(t)
	startController(t)
	sandbox.Kubectl(t, "apply", "-f", harness.InCheckout(t, "demo/agent.yaml"))
	sandbox.Kubectl(t, "rollout", "status", "--timeout=3m", "ds/agent")
	sandbox.Kubectl(t, "apply", "-f", harness.InCheckout(t, "demo/policy.yaml"))
	sandbox.Kubectl(t, "patch", "dsp/agent", "--type=json", "-p",
		`[{op: replace, path: /spec/rollout/maxUnavailable, value: 5}, {op: replace, path: /spec/rollout/waves/0/count, value: 3},
		  {op: add, path: /spec/rollout/waves/0/spreadBy, value: topology.kubernetes.io/zone}]`)
	harness.Output(t, sandbox.RollcallCommand(t, "status", "ds/agent", "--wait", "--timeout=3m"))
	sandbox.Kubectl(t, "wait", "--for=condition=Ready", "--timeout=3m", "dsp/agent")

	b := openTab(t, serve(t).origin, "/ds/default/agent")
	b.do(chromedp.EmulateViewport(1360, 790))
	b.prefer("prefers-reduced-motion", "reduce")
	sandbox.Kubectl(t, "set", "image", "ds/agent", "agent=example.com/agent:v2")
	b.await("document.querySelectorAll('.cell[data-mark=updated]').length >= 57 && document.querySelectorAll('.cell[data-state=Starting]').length >= 4", "true")
	b.photograph(*picture)
}

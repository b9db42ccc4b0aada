package dashboard_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

// paste runs a line in a shell that has rollcall on its PATH, and no kubeconfig.
func paste(t *testing.T, line string) harness.Result {
	t.Helper()
	rollcall, err := harness.RollcallBinary()
	harness.Must(t, err)
	home := t.TempDir()
	harness.Must(t, os.Symlink(rollcall, filepath.Join(home, "rollcall")))
	shell := exec.CommandContext(t.Context(), "sh", "-c", line)
	shell.Env = []string{"PATH=" + home, "HOME=" + home}
	return harness.Run(t, shell)
}

// dragOver selects an element's text with the mouse, and returns the selection.
func (b *tab) dragOver(selector string) string {
	b.t.Helper()
	var from, to struct{ x, y float64 }
	_, err := fmt.Sscan(b.eval(fmt.Sprintf(`(e => {
		const [first, last] = [e.firstChild, e.lastChild].map(word => word.getBoundingClientRect());
		return [first.left + 1, first.top + 5, last.right - 1, last.bottom - 5].join(" ");
	})(document.querySelector(%q))`, selector)), &from.x, &from.y, &to.x, &to.y)
	harness.Must(b.t, err)
	for _, event := range []input.DispatchMouseEventParams{
		{Type: "mousePressed", X: from.x, Y: from.y}, {Type: "mouseMoved", X: to.x, Y: to.y}, {Type: "mouseReleased", X: to.x, Y: to.y},
	} {
		event.Button, event.ClickCount = "left", 1
		_, err := chromedp.Call(b.ctx, input.DispatchMouseEvent, event)
		harness.Must(b.t, err)
	}
	return b.eval("getSelection()")
}

func TestBrowserOffersCommandsThatRun(t *testing.T) {
	needChromium(t)
	sandbox.InstallCRDs(t)
	sc := withAgent(t, 2)
	sc.ApplyPolicy("agent", harness.Brisk(t, "{rollout: {gates: {maxRestarts: 0}, waves: [{count: 1, approval: Manual}]}}"))
	b := openTab(t, serve(t, "-A").origin, "/?q="+sc.Namespace)
	follow := func(within, verb string) {
		t.Helper()
		before, line := b.eval(address), b.copyCommand(within, "rollcall "+verb)
		harness.Equal(t, "the address after copying", b.eval(address), before)
		if result := paste(t, line); result.ExitCode != 0 || !strings.Contains(line, " --context=") {
			t.Fatalf("%s: %+v", line, result)
		}
	}
	b.sees("#list tbody", "Stable", "rules:")

	sc.SetImage("agent", "agent:v2")
	b.sees("#list tbody", "Waiting")
	harness.Equal(t, "what the mouse selects", b.dragOver("#list .command code"), b.copyCommand("#list", "rollcall promote"))
	harness.Output(t, sandbox.RollcallCommand(t, "pause", "-n", sc.Namespace, "agent"))
	b.sees("#list tbody", "Paused")
	follow("#list", "resume")
	follow("#list", "promote")
	b.sees("#list tbody", "Stable", "2 / 2")

	b.click("#list a")
	sc.SetImage("agent", "agent:v3-crash")
	b.sees("#summary .badge", "Halted")
	harness.Output(t, sandbox.RollcallCommand(t, "pause", "-n", sc.Namespace, "agent"))
	follow("#findings", "resume")
	follow("#summary", "abort")
	b.sees("#summary .badge", "RolledBack")
	for _, node := range sc.Nodes {
		sc.SetNodeBehavior(node, simulate.Healthy)
	}
	follow("#summary", "retry")
	b.sees("#summary", "Waiting", "Updated 1 of 2")
}

func TestBrowserCopiesWithoutTheClipboardAPI(t *testing.T) {
	b := serveFleet(t, previewtest.NewFleet(t, 1), "?node=node-1")
	// So it is when the page comes from another address than loopback.
	b.eval("(window.clipboard = navigator.clipboard, Object.defineProperty(navigator, 'clipboard', {}))")
	b.click("#node .copy")
	b.await("clipboard.readText().then(text => text.includes('--from='))", "true")
	result := paste(t, b.eval("clipboard.readText()"))
	harness.Must(t, harness.Contains(result.Stdout+result.Stderr, "node-1", "Available"))
}

func TestBrowserNamesThePodsThatFillANode(t *testing.T) {
	needChromium(t)
	startController(t)
	sc, other := sandbox.Scope(t, 1), sandbox.Scope(t, 0)
	fill(t, other.Namespace, sc.Node(sc.Nodes[0]))
	sc.CreateDaemonSet("agent", "agent:v1", requestCPU)
	page := "/ds/" + sc.Namespace + "/agent?node=" + sc.Nodes[0]
	b := openTab(t, serve(t, "-n", sc.Namespace).origin, page)
	b.sees("#node", "InsufficientResource", other.Namespace+"/tenant")
	b.counts("#notices .notice", 0)

	sc.Kubectl("create", "role", "reader", "--verb=list,watch", "--resource=daemonsets,pods")
	sc.Kubectl("create", "rolebinding", "reader", "--role=reader", "--group=system:serviceaccounts:kube-system")
	confined := sandbox.KubeconfigWith(t, harness.Rule("list watch", "", "nodes"))
	b = openTab(t, serve(t, "-n", sc.Namespace, "--kubeconfig="+confined).origin, page)
	b.sees("#notices", "could not see pods of other namespaces", "no right to list pods")
	b.sees("#node", "Insufficient cpu", "other namespaces")
	if panel := b.eval("document.querySelector('#node').innerText"); strings.Contains(panel, "tenant") {
		t.Errorf("a pod that may not be seen is named: %s", panel)
	}
}

// fill gives all of a node's CPU to a pod named tenant.
func fill(t *testing.T, namespace string, node *corev1.Node) {
	t.Helper()
	all := corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: *node.Status.Allocatable.Cpu()}}
	_, err := sandbox.Client.CoreV1().Pods(namespace).Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "tenant"},
		Spec:       corev1.PodSpec{NodeName: node.Name, Containers: []corev1.Container{{Name: "main", Image: "web", Resources: all}}},
	}, metav1.CreateOptions{})
	harness.Must(t, err)
}

func requestCPU(ds *appsv1.DaemonSet) {
	ds.Spec.Template.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}
}

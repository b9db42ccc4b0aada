package reading_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/test/harness"
)

var full = flag.Bool("full", false, "also ask three sandboxes, one of them frozen")

// contexts is a kubeconfig in the making.
type contexts struct {
	*clientcmdapi.Config

	t *testing.T
}

// add copies the current context of a kubeconfig under a new name, and returns its cluster.
func (c contexts) add(name, kubeconfig, namespace string) *clientcmdapi.Cluster {
	from, err := clientcmd.LoadFromFile(kubeconfig)
	harness.Must(c.t, err)
	current := from.Contexts[from.CurrentContext]
	c.Clusters[name], c.AuthInfos[name] = from.Clusters[current.Cluster], from.AuthInfos[current.AuthInfo]
	c.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name, Namespace: namespace}
	return c.Clusters[name]
}

func (c contexts) status(args ...string) harness.Result {
	path := filepath.Join(c.t.TempDir(), "kubeconfig")
	harness.Must(c.t, clientcmd.WriteToFile(*c.Config, path))
	cmd := sandbox.RollcallCommand(c.t, append([]string{"status"}, args...)...)
	cmd.Env = append(cmd.Env, "KUBECONFIG="+path)
	return harness.Run(c.t, cmd)
}

func itemsOf(t *testing.T, got harness.Result) []explain.Report {
	t.Helper()
	var list struct{ Items []explain.Report }
	if err := json.Unmarshal([]byte(got.Stdout), &list); err != nil {
		t.Fatalf("%v in %+v", err, got)
	}
	return list.Items
}

func expect(t *testing.T, got harness.Result, code int, patterns ...string) {
	t.Helper()
	if got.ExitCode != code {
		t.Errorf("want the exit code %d, got %+v", code, got)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(got.Stdout + got.Stderr) {
			t.Errorf("want %s in %+v", pattern, got)
		}
	}
}

func TestStatusOfSeveralContexts(t *testing.T) {
	t.Parallel()
	east, west := sandbox.Scope(t, 1), sandbox.Scope(t, 2)
	east.CreateDaemonSet("agent", "agent:v1")
	west.CreateDaemonSet("agent", "agent:v1")
	c := contexts{clientcmdapi.NewConfig(), t}
	c.add("east", sandbox.Kubeconfig, east.Namespace)
	c.add("west,2", sandbox.Kubeconfig, west.Namespace)
	c.add("empty", sandbox.Kubeconfig, "kube-public")

	expect(t, c.status("agent", "--context=east,west,2", "--wait"), 0, `(?m)^east +\S+ +agent +Stable +1/1`, `(?m)^west,2 +\S+ +agent +Stable +2/2`)
	expect(t, c.status("--all-contexts"), 0, `(?m)^empty .* no DaemonSets in namespace kube-public`)
	expect(t, c.status("agent", "--context=east,empty,eats"), 2, `empty .* Unknown .* not found`, `eats .* Unreachable .* did you mean east`, "no answer from empty, eats")
	expect(t, c.status("--context=east", "--all-contexts"), 2, "not both")
	expect(t, c.status("--all-contexts", "--token=x"), 2, "are for one cluster")
	if items := itemsOf(t, c.status("--context=west,2", "-o", "json")); len(items) != 1 || items[0].Context != "west,2" || items[0].Desired != 2 {
		t.Errorf("a name with a comma gave %+v", items)
	}

	west.SetImage("agent", "agent:crash")
	harness.Eventually(t, "a command for the cluster that is unwell", func() error {
		got := c.status("--context=east,west,2", "-o", "json")
		if nodes := itemsOf(t, got)[1].Nodes; got.ExitCode != 1 || len(nodes) == 0 || !strings.HasSuffix(nodes[0].Fault().Command, " --context=west,2") {
			return fmt.Errorf("%+v", got)
		}
		return nil
	})

	// The kernel completes a connection to a listener that accepts none.
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	defer silent.Close()
	c.add("handshake", sandbox.Kubeconfig, "").Server = "https://" + silent.Addr().String()
	hung := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer hung.Close()
	*c.add("hung", sandbox.Kubeconfig, "") = clientcmdapi.Cluster{Server: hung.URL, InsecureSkipTLSVerify: true}
	c.add("refused", sandbox.Kubeconfig, "").Server = "https://" + harness.FreeAddress(t)
	// This plugin lasts as long as the test, so the command must end without it.
	alive := harness.TempFile(t, "alive", "")
	login, _ := withPlugin(t, announce+"; while [ -e "+alive+" ]; do sleep 1; done")
	c.add("login", login, "")
	expect(t, c.status("agent", "--context=east,west,2,handshake,hung,refused,login", "--wait", "--timeout=8s"), 2,
		`(?m)^east .* Stable`, `(?m)^west,2: \S+/agent: `, `(?m)^handshake .* Unreachable .* did not answer within 8s`, `(?m)^hung .* Unreachable .* did not answer within 8s`,
		`(?m)^refused .* Unreachable .* connection refused`, `(?m)^login .* Unreachable .* credential plugin did not finish`, "logging in", "not rolled out in west,2")
	got := c.status("--context=hung,login", "--request-timeout=1s", "-o", "json")
	expect(t, got, 2, "no answer from hung, login")
	if items := itemsOf(t, got); len(items) != 2 || items[1].Context != "login" || items[1].Phase != explain.Unreachable || items[1].Healthy {
		t.Errorf("want an item for each cluster that is out of reach, got %+v", items)
	}
}

func TestStatusOfThreeSandboxesOneOfThemFrozen(t *testing.T) {
	if !*full {
		t.Skip("starts two more sandboxes; give -args -full")
	}
	c, frozen := contexts{clientcmdapi.NewConfig(), t}, harness.New(t, harness.Options{})
	for name, s := range map[string]*harness.Sandbox{"a": sandbox, "b": harness.New(t, harness.Options{Stock: true})} {
		sc := s.Scope(t, 1)
		sc.CreateDaemonSet("agent", "agent:v1")
		sc.WaitRolledOut("agent", 1)
		c.add(name, s.Kubeconfig, sc.Namespace)
	}
	c.add("frozen", frozen.Kubeconfig, "")
	for field := range strings.FieldsSeq(harness.Output(t, exec.Command("pgrep", "-P", strconv.Itoa(frozen.Up.PID())))) {
		pid, err := strconv.Atoi(field)
		harness.Must(t, err)
		component, err := os.FindProcess(pid)
		harness.Must(t, err)
		harness.Must(t, component.Signal(syscall.SIGSTOP))
		t.Cleanup(func() { _ = component.Signal(syscall.SIGCONT) })
	}
	start := time.Now()
	got := c.status("--all-contexts")
	t.Logf("after %s:\n%s%s", time.Since(start), got.Stdout, got.Stderr)
	expect(t, got, 2, `(?m)^a .* Stable`, `(?m)^b .* Stable`, `(?m)^frozen .* Unreachable`)
}

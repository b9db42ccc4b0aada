package dashboard_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/proxy"
	"rollcall.dev/rollcall/test/harness/simulate"
)

// follow reads a feed until the test ends. The function that it returns waits until the latest version of a part of
// the messages has some phrases, and returns it.
func follow(t *testing.T, s server, ds string) func(part string, phrases ...string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.origin+"/-/feed?ds="+ds, nil)
	harness.Must(t, err)
	response, err := http.DefaultClient.Do(request) //nolint:bodyclose // The goroutine does.
	harness.Must(t, err)
	var mutex sync.Mutex
	latest := map[string]json.RawMessage{}
	go func() {
		defer response.Body.Close()
		for lines := bufio.NewReader(response.Body); ; {
			line, err := lines.ReadString('\n')
			if err != nil {
				return
			}
			if data, ok := strings.CutPrefix(line, "data: "); ok {
				mutex.Lock()
				_ = json.Unmarshal([]byte(data), &latest) // A message that is no JSON brings no phrase.
				mutex.Unlock()
			}
		}
	}()
	return func(part string, phrases ...string) (text string) {
		t.Helper()
		harness.Eventually(t, "the feed's "+part, func() error {
			mutex.Lock()
			defer mutex.Unlock()
			text = string(latest[part])
			return harness.Contains(text, phrases...)
		})
		return text
	}
}

func TestLosesAndRegainsTheCluster(t *testing.T) {
	sc, link := withAgent(t, 2), newLink(t)
	s := serve(t, "--kubeconfig="+link.Kubeconfig, "-n", sc.Namespace, "ds/agent")
	harness.Equal(t, "the address", s.printed, s.origin+"/ds/"+sc.Namespace+"/agent")
	await := follow(t, s, sc.Namespace+"/agent")
	await("daemonSet", `"phase":"Stable"`, `"available":2`)

	link.cut()
	await("header", `"lost":"cannot reach the API server at `+link.URL)
	sc.AddNode()
	sc.WaitRolledOut("agent", 3)
	follow(t, s, sc.Namespace+"/agent")("daemonSet", `"available":2`)

	link.mend()
	await("daemonSet", `"available":3`)
	harness.Eventually(t, "the loss to be over", func() error {
		if header := await("header"); strings.Contains(header, `"lost"`) {
			return errors.New(header)
		}
		return nil
	})
	harness.Equal(t, "requests that were not reads", link.writes.Load(), 0)
	if err := s.Stop(); err != nil {
		t.Errorf("with feeds open, the dashboard ended with: %v", err)
	}
}

// The node that is full needs the pods of other namespaces, which the dashboard starts without.
func TestAnswersAsExplainDoes(t *testing.T) {
	sandbox.InstallCRDs(t)
	startController(t)
	sc, other := sandbox.Scope(t, 3), sandbox.Scope(t, 0)
	s := serve(t, "-n", sc.Namespace)
	harness.Must(t, harness.Contains(s.Log(), "No DaemonSets found"))
	await := follow(t, s, sc.Namespace+"/agent")
	await("header", "agent is not among those in namespace "+sc.Namespace)

	fill(t, other.Namespace, sc.Node(sc.Nodes[0]))
	sc.SetNodeBehavior(sc.Nodes[1], simulate.Missing)
	sc.CreateDaemonSet("agent", "agent:v1", requestCPU)
	await("daemonSet", `"Unschedulable"`, `"Failing"`, `"available":1`, string(explain.InsufficientResource))

	// The page's commands always name these.
	cluster := []string{"--kubeconfig=" + sandbox.Kubeconfig, "--context=" + strings.TrimSpace(sc.Kubectl("config", "current-context"))}
	for _, node := range sc.Nodes {
		explained := append([]string{"explain", "-n", sc.Namespace, "agent", "--node", node, "-o", "json"}, cluster...)
		harness.Eventually(t, "the same answer about "+node, func() error {
			var command struct{ Items []explain.Report }
			harness.Must(t, json.Unmarshal([]byte(sandbox.Rollcall(t, explained...).Stdout), &command))
			var page struct{ Node explain.Node }
			body, err := harness.Fetch(fmt.Sprintf("%s/-/node?ds=%s/agent&node=%s", s.origin, sc.Namespace, node))
			harness.Must(t, errors.Join(err, json.Unmarshal([]byte(body), &page)))
			if diff := cmp.Diff(command.Items[0].Nodes[0], page.Node, cmp.AllowUnexported(explain.Reason{})); diff != "" {
				return errors.New(diff)
			}
			return nil
		})
	}
}

func TestSaysWhichRightsItLacks(t *testing.T) {
	sandbox.InstallCRDs(t)
	sc := withAgent(t, 2)
	daemonSets := harness.Rule("list watch", "apps", "daemonsets")
	result := sandbox.Rollcall(t, "dashboard", "--listen=127.0.0.1:0", "-n", sc.Namespace, "--kubeconfig="+sandbox.KubeconfigWith(t, daemonSets))
	harness.Equal(t, "the exit code without nodes", result.ExitCode, 2)
	harness.Must(t, harness.Contains(result.Stderr, "no right to list nodes", "--from"))

	s := serve(t, "-n", sc.Namespace, "--kubeconfig="+sandbox.KubeconfigWith(t, daemonSets, harness.Rule("list watch", "", "nodes")))
	await := follow(t, s, sc.Namespace+"/agent")
	await("header", "no right to list pods", "no right to list daemonsetpolicies", "no right to list deletionlogs")
	await("daemonSet", `"available":2`, `"state":"Unknown"`)
	await("timeline", "the deletion record cannot be read")
}

func TestKeepsTheLastStateWhileARightIsWithdrawn(t *testing.T) {
	sc := withAgent(t, 2)
	var withdrawn atomic.Bool
	gate := proxy.New(t, sandbox.Kubeconfig, func(w http.ResponseWriter, r *http.Request, server *httputil.ReverseProxy) {
		if withdrawn.Load() && r.URL.Path == "/api/v1/nodes" {
			proxy.Refuse(w, apierrors.NewForbidden(corev1.Resource("nodes"), "", errors.New("withdrawn")))
			return
		}
		server.ServeHTTP(w, r)
	})
	s := serve(t, "--kubeconfig="+gate.Kubeconfig, "-n", sc.Namespace)
	withdrawn.Store(true)
	gate.CloseClientConnections()
	follow(t, s, "")("header", `"lost":"no right to list nodes`)
	await := follow(t, s, "")
	await("list", `"available":2`)
	sc.AddNode()
	withdrawn.Store(false)
	await("list", `"available":3`)
}

func TestServesADumpWithoutACluster(t *testing.T) {
	sc := withAgent(t, 2)
	dump := harness.TempFile(t, "dump.json", sc.Kubectl("get", "nodes,ds,pods,controllerrevisions,events", "-o", "json"))
	s := serve(t, "--from", dump, "--kubeconfig=no-such-file")
	await := follow(t, s, "")
	await("header", `"dump":true`, "dump.json")
	await("list", `"name":"agent"`, `"available":2`)
	follow(t, s, sc.Namespace+"/agent")("timeline", "pieced together")

	for name, c := range map[string]struct {
		args []string
		want string
	}{
		"a port in use":      {[]string{"--listen", strings.TrimPrefix(s.origin, "http://")}, "is in use; choose another port with --listen"},
		"a bare port":        {[]string{"--listen=8080"}, `--listen "8080" is not a host and a port`},
		"a port too high":    {[]string{"--listen=localhost:70000"}, "a port from 0 to 65535"},
		"a mistyped name":    {[]string{"ds/agnet"}, "did you mean"},
		"a dump of no nodes": {[]string{"--from", harness.TempFile(t, "pods.json", sc.Kubectl("get", "pods", "-o", "json"))}, "the dump has no nodes"},
	} {
		args := append([]string{"dashboard", "--listen=127.0.0.1:0"}, c.args...)
		if c.args[0] != "--from" {
			args = append(args, "--from", dump)
		}
		result := sandbox.Rollcall(t, args...)
		if err := harness.Contains(result.Stderr, c.want); err != nil || result.ExitCode != 2 || result.Stdout != "" {
			t.Errorf("%s: exit code %d, stdout %q, %v", name, result.ExitCode, result.Stdout, err)
		}
	}
}

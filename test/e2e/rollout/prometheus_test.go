package rollout_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/files/endpoints"
	"rollcall.dev/rollcall/internal/kube/remote"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/process"
)

const envPrometheus = "ROLLCALL_PROMETHEUS_BINARY"

func needPrometheus(t *testing.T) {
	t.Helper()
	if os.Getenv(envPrometheus) == "" {
		t.Skip("needs Prometheus: run make test-prometheus")
	}
	needCRD(t)
}

// exporter serves a gauge, drops, with a value for each node that has been given one.
type exporter struct{ byNode sync.Map }

func (e *exporter) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	for node, value := range e.byNode.Range {
		fmt.Fprintf(w, "drops{node=%q} %s\n", node, value)
	}
}

// startPrometheus runs a Prometheus that scrapes the exporter, and returns its address.
func startPrometheus(t *testing.T, e http.Handler) (string, *process.Process) {
	t.Helper()
	target := httptest.NewServer(e)
	t.Cleanup(target.Close)
	dir := filepath.Join(t.TempDir(), "prometheus")
	harness.Must(t, os.Mkdir(dir, 0o700))
	config := filepath.Join(dir, "config.yaml")
	harness.Must(t, os.WriteFile(config, fmt.Appendf(nil,
		"scrape_configs: [{job_name: nodes, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]", target.Listener.Addr()), 0o600))
	group, err := process.NewGroup(dir)
	harness.Must(t, err)
	t.Cleanup(func() { harness.Must(t, group.Close()) })
	p, err := group.Start("prometheus", exec.Command(os.Getenv(envPrometheus), "--config.file="+config, "--storage.tsdb.path="+filepath.Join(dir, "data"),
		"--web.listen-address=127.0.0.1:0"), filepath.Join(dir, "log"))
	harness.Must(t, err)

	listening := regexp.MustCompile(`msg="Listening on".* address=(127\.0\.0\.1:\d+)`)
	var address string
	harness.Eventually(t, "Prometheus to listen", func() error {
		match := listening.FindStringSubmatch(p.Log())
		if match == nil {
			return fmt.Errorf("its log:\n%s", p.Log())
		}
		address = "http://" + match[1]
		return nil
	})
	return address, p
}

func TestRealPrometheus(t *testing.T) {
	needPrometheus(t)
	var drops exporter
	address, prometheus := startPrometheus(t, &drops)
	replace.startController(t, sandbox, "--prometheus-url="+address)
	r := newRig(t, sandbox, replace, 0)
	canary := r.AddNode(func(node *corev1.Node) { node.Name = "a.example.com" })
	other := r.AddNode(func(node *corev1.Node) { node.Name = "b.example.com" })
	gated := func(query string) string {
		return fmt.Sprintf(`rollout: {onFailure: Rollback, waves: [{name: canary, count: 1}], gates: {prometheus: [{name: drops, query: %q, max: "5", initialDelay: 0s}]}}`, query)
	}
	// Neither a node that an unescaped dot would match, nor one that is not updated yet, may fail the gate.
	drops.byNode.Store(strings.ReplaceAll(canary, ".", "x"), "100")
	drops.byNode.Store(other, "100")

	t.Log("A wrong query, no data and NaN each hold the rollout at the canary.")
	r.start(gated(`drops{node=~"$nodes"`))
	r.release("v2")
	r.awaitPhase(v1alpha1.PhaseWaiting, v1alpha1.ReasonGateUnknown, "drops", "parse error")
	r.applyPolicy(gated(`drops{node=~"$nodes"}`))
	r.await(v1alpha1.ReasonGateUnknown, "no data")
	drops.byNode.Store(canary, "NaN")
	harness.Equal(t, "the unknown gate", r.await(v1alpha1.ReasonGateUnknown, "NaN").UnknownGate, "drops")
	r.wantDeleted(canary)

	t.Log("The canary passes; the next node's own value fails the release.")
	drops.byNode.Store(canary, "5")
	r.awaitRolledBack("v2", v1alpha1.ReasonMetricOutOfRange, "drops is 100", other)
	harness.Equal(t, "the failed gate", r.GetPolicy(agent).Status.FailedRevisions[0].Gate, "drops")
	r.wantReached("v2", canary, other)

	t.Log("With good values the release becomes stable.")
	drops.byNode.Store(other, "0")
	harness.Eventually(t, "Prometheus to scrape the new value", func() error { return holds(t, address, `drops{node="`+other+`"} == 0`) })
	r.steer("retry")
	r.awaitStable("v2")

	t.Log("Prometheus accepts the guide's query.")
	guide, err := os.ReadFile(harness.InCheckout(t, "docs/guides/policies.md"))
	harness.Must(t, err)
	shown := regexp.MustCompile(`query: '(.*?)'`).FindSubmatch(guide)
	if shown == nil {
		t.Fatal("the guide shows no query")
	}
	r.applyPolicy(gated(string(shown[1])))
	r.await(v1alpha1.ReasonUpToDate)
	r.observeAfresh()
	r.release("v3")
	r.await(v1alpha1.ReasonGateUnknown, "no data")

	t.Log("A Prometheus that is down holds the rollout, too.")
	prometheus.Kill()
	r.await(v1alpha1.ReasonGateUnknown, "cannot be reached")
	r.staysAt(canary)
}

func TestRealPrometheusJudgesTheNewPod(t *testing.T) {
	needPrometheus(t)
	r := newRig(t, sandbox, replace, 3)
	// Each node has a counter of errors, which rises while the node has a pod of v2.
	var counted sync.Mutex
	counts := map[string]int{}
	address, _ := startPrometheus(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		pods, err := sandbox.Client.CoreV1().Pods(r.Namespace).List(request.Context(), metav1.ListOptions{LabelSelector: "app=" + agent})
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		counted.Lock()
		defer counted.Unlock()
		for _, pod := range pods.Items {
			if pod.Spec.Containers[0].Image == "agent:v2" && pod.DeletionTimestamp == nil {
				counts[pod.Spec.NodeName]++
			}
		}
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		for _, node := range r.Nodes {
			fmt.Fprintf(w, "errors_total{node=%q} %d\n", node, counts[node])
		}
	}))
	replace.startController(t, sandbox, endpointsFlag(t, "prometheus: {url: %q}", address))
	r.start(`rollout: {waves: [{name: canary, count: 1, soak: 0s}], gates: {prometheus: [{name: errors, query: 'max(increase(errors_total{node=~"$nodes"}[8s]))', max: "0"}]}}`)
	harness.Eventually(t, "the good release to have samples", func() error { return holds(t, address, `increase(errors_total[8s]) == 0`) })

	t.Log("A bad release fails at the canary, with no soak and no delay set.")
	r.release("v2")
	r.awaitPhase(v1alpha1.PhaseHalted, v1alpha1.ReasonMetricOutOfRange, "errors is")
	r.wantReached("v2", r.Nodes[0])

	t.Log("The fix passes, although the query has the bad release's errors when it begins.")
	harness.Must(t, holds(t, address, `increase(errors_total[8s]) > 0`))
	r.release("v3")
	r.awaitStable("v3")
}

// holds returns nil if a query has a result.
func holds(t *testing.T, address, query string) error {
	prometheus, err := endpoints.At(address)
	harness.Must(t, err)
	if answer := (remote.Endpoints{Prometheus: prometheus}).Query(t.Context(), check.Request{Query: v1alpha1.PrometheusGate{Query: query}}); answer.State != check.Pass {
		return errors.New(answer.Detail)
	}
	return nil
}

package operate_test

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"rollcall.dev/rollcall/test/harness"
)

// envPromtool names promtool, for the checks that only `make test-prometheus` makes.
const envPromtool = "ROLLCALL_PROMTOOL_BINARY"

// exporter is a controller's /metrics.
type exporter struct {
	t       *testing.T
	address string
}

func newExporter(t *testing.T) exporter {
	t.Helper()
	return exporter{t, harness.FreeAddress(t)}
}

func (e exporter) flag() string { return "--metrics-bind-address=" + e.address }

func (e exporter) scrape() (string, error) { return harness.Fetch("http://" + e.address + "/metrics") }

func (e exporter) text() string {
	e.t.Helper()
	text, err := e.scrape()
	harness.Must(e.t, err)
	return text
}

// await waits for one scrape that has all the samples. In each, * stands for any text.
func (e exporter) await(samples ...string) {
	e.t.Helper()
	harness.Eventually(e.t, "metrics", func() error {
		text, err := e.scrape()
		if err != nil {
			return err
		}
		for _, sample := range samples {
			if !hasSample(text, sample) {
				name, _, _ := strings.Cut(sample, "{")
				return fmt.Errorf("no %s among:\n%s", sample, strings.Join(regexp.MustCompile(`(?m)^`+regexp.QuoteMeta(name)+`.*`).FindAllString(text, -1), "\n"))
			}
		}
		return nil
	})
}

func hasSample(text, sample string) bool {
	return regexp.MustCompile(`(?m)^` + strings.ReplaceAll(regexp.QuoteMeta(sample), `\*`, `.*`) + `$`).MatchString(text)
}

// of returns a sample of the agent's, with further labels that sort after the DaemonSet's.
func (r *rig) of(name, labels string, value int) string {
	if labels != "" {
		labels = "," + labels
	}
	return fmt.Sprintf(`rollcall_%s{daemonset=%q,daemonset_namespace=%q%s} %d`, name, agent, r.Namespace, labels, value)
}

func (r *rig) deletions(cause string, value int) string {
	return fmt.Sprintf(`rollcall_pod_deletions_total{cause=%q,daemonset=%q,daemonset_namespace=%q} %d`, cause, agent, r.Namespace, value)
}

var (
	metricName  = regexp.MustCompile(`\brollcall_[a-z_]+`)
	labelValues = regexp.MustCompile(`(rollcall_[a-z_]+)\{(phase|state)=~?"([^"]+)"`)
	targetLabel = regexp.MustCompile(`(?m)^rollcall_.*[{,](namespace|pod|node|job|instance)=.*`)
)

// wantConventional checks a scrape against Prometheus' conventions, the alert rules and the manual.
func wantConventional(t *testing.T, text string) {
	t.Helper()
	problems, err := promlint.New(strings.NewReader(text)).Lint()
	harness.Must(t, err)
	harness.Equal(t, "departures from the conventions", problems, nil)
	harness.Equal(t, "series with a label that a scrape sets, or that grows with the fleet", targetLabel.FindAllString(text, -1), nil)
	if promtool := os.Getenv(envPromtool); promtool != "" {
		harness.Output(t, harness.WithStdin(exec.CommandContext(t.Context(), promtool, "check", "metrics"), text))
	}

	rules, manual := read(t, "deploy/chart/files/alerts.yaml"), read(t, "docs/reference/monitoring.md")
	// These have a series only while a node waits. The tests of package metrics show them.
	occasional := []string{"rollcall_rollout_node_step", "rollcall_rollout_locked_node", "rollcall_startup_taint_nodes"}
	for _, name := range metricName.FindAllString(rules+manual, -1) {
		if !slices.Contains(occasional, name) && !hasSample(text, name+"{*") && !hasSample(text, name+" *") {
			t.Errorf("%s is in the rules or the manual, and is not exported", name)
		}
	}
	for _, match := range labelValues.FindAllStringSubmatch(rules, -1) {
		for value := range strings.SplitSeq(match[3], "|") {
			if sample := fmt.Sprintf("%s{*%s=%q*", match[1], match[2], value); !hasSample(text, sample) {
				t.Errorf("the rules use %s, which is not exported", sample)
			}
		}
	}
	for _, name := range metricName.FindAllString(text, -1) {
		if !strings.Contains(manual, "`"+name+"`") {
			t.Fatalf("%s is not in the manual", name)
		}
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(harness.InCheckout(t, path))
	harness.Must(t, err)
	return string(text)
}

func TestAlertsWithPromtool(t *testing.T) {
	promtool := os.Getenv(envPromtool)
	if promtool == "" {
		t.Skip("needs promtool: run make test-prometheus")
	}
	harness.Output(t, exec.CommandContext(t.Context(), promtool, "test", "rules", "testdata/alerts.test.yaml"))
}

func TestAlertsAreTestedAndDocumented(t *testing.T) {
	rules, reasons := read(t, "deploy/chart/files/alerts.yaml"), read(t, "api/v1alpha1/reasons.go")
	reasons += read(t, "api/v1alpha1/policy_status.go") + read(t, "internal/analysis/guarding/guarding.go")
	for _, path := range []string{"test/e2e/operate/testdata/alerts.test.yaml", "docs/reference/monitoring.md"} {
		for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(rules, -1) {
			if !strings.Contains(read(t, path), alert[1]) {
				t.Errorf("%s is not in %s", alert[1], path)
			}
		}
	}
	for _, match := range regexp.MustCompile(`reason=~?"([^"]+)"`).FindAllStringSubmatch(rules, -1) {
		for reason := range strings.SplitSeq(match[1], "|") {
			if !strings.Contains(reasons, fmt.Sprintf("Reason = %q", reason)) {
				t.Errorf("the rules use the reason %s, which nothing reports", reason)
			}
		}
	}
}

// Package chart_test installs the chart with real Helm, and runs the commands of the tutorial and of the runbooks as
// they are written. A release takes a whole cluster, so each test has a sandbox of its own. `make test-chart` runs them.
package chart_test

import (
	"flag"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"rollcall.dev/rollcall/test/harness"
)

var helmBinary = os.Getenv("ROLLCALL_HELM_BINARY")

func TestMain(m *testing.M) {
	code := m.Run()
	whole := helmBinary != "" && flag.Lookup("test.run").Value.String() == "" && flag.Lookup("test.skip").Value.String() == ""
	if code == 0 && whole {
		if err := everyBlockRan(); err != nil {
			log.Fatal(err)
		}
	}
	os.Exit(code)
}

// needHelm starts a parallel test, or skips it.
func needHelm(t *testing.T) {
	t.Helper()
	if helmBinary == "" {
		t.Skip("make test-chart runs this, with Helm")
	}
	t.Parallel()
}

// helmEnvironment keeps the developer's own settings, plugins and cluster out of the test.
func helmEnvironment(home, kubeconfig string) []string {
	return []string{"HOME=" + home, "KUBECONFIG=" + kubeconfig, "KUBERC=off"}
}

// offline runs Helm with no cluster.
func offline(t *testing.T, args ...string) harness.Result {
	t.Helper()
	cmd, home := exec.CommandContext(t.Context(), helmBinary, args...), t.TempDir()
	cmd.Env = helmEnvironment(home, filepath.Join(home, "absent"))
	return harness.Run(t, cmd)
}

func shippedChart(t *testing.T) string {
	t.Helper()
	return harness.InCheckout(t, "deploy/chart")
}

// rewrite replaces each text in a file with the one after it.
func rewrite(t *testing.T, path string, pairs ...string) {
	t.Helper()
	data, err := os.ReadFile(path)
	harness.Must(t, err)
	for i := 0; i < len(pairs); i += 2 {
		wantText(t, path, string(data), pairs[i])
	}
	harness.Must(t, os.WriteFile(path, []byte(strings.NewReplacer(pairs...).Replace(string(data))), 0o600))
}

func wantText(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	if err := harness.Contains(text, parts...); err != nil {
		t.Errorf("%s: %v", what, err)
	}
}

package chart_test

import (
	"os"
	"slices"
	"testing"

	"rollcall.dev/rollcall/test/harness"
)

// The cluster is that of `make cluster`, and the chart is as it ships.
func TestTutorial(t *testing.T) {
	needHelm(t)
	rollcall, err := harness.RollcallBinary()
	harness.Must(t, err)
	s := harness.New(t, harness.Options{Nodes: 12, Stock: true, Rollcall: rollcall})
	env := append(helmEnvironment(t.TempDir(), s.Kubeconfig), "PATH="+programs(t)+":"+os.Getenv("PATH"), "REPOSITORY="+repository)
	steps := slices.Concat(harness.Steps(t, "README.md"), harness.Steps(t, "docs/guides/pull-requests.md"), harness.Steps(t, "docs/tutorial.md"))
	if len(steps) < 20 {
		t.Fatalf("found only %d steps", len(steps))
	}
	for _, step := range steps {
		step.Follow(t, harness.InCheckout(t, "."), env)
	}
}

// Package demo_test runs what `make demo` runs.
package demo_test

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/process"
)

func TestDemoTellsItsStoryAndLeavesNothingBehind(t *testing.T) {
	root, err := harness.Root()
	harness.Must(t, err)
	sandbox, err := harness.SandboxBinary()
	harness.Must(t, err)
	scratch := t.TempDir()
	dir := filepath.Join(scratch, "cluster")
	t.Setenv("DEMO_DIR", dir)
	group, err := process.NewGroup()
	harness.Must(t, err)
	t.Cleanup(func() { harness.Must(t, group.Close()) })
	demo, err := group.Start("the demo", exec.Command(filepath.Join(root, "demo", "run")), filepath.Join(scratch, "output"))
	harness.Must(t, err)

	harness.EventuallyWithin(t, 10*time.Minute, "the demo to end its story", func() error {
		switch output := demo.Log(); {
		case !demo.Running():
			t.Fatalf("the demo ended early:\n%s", output)
		case !strings.Contains(output, "Press Ctrl-C"):
			return errors.New(output)
		}
		return nil
	})
	rest := demo.Log()
	for _, words := range []string{
		"successfully rolled out", "helm install", "in a browser: http://", "linxu", "held", "Pods still running: 12.", "agent:v2-crash", "exit code 1", "$ rollcall deletions",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, words); !found {
			t.Fatalf("the story lacks %q in its place:\n%s", words, demo.Log())
		}
	}
	images := harness.Output(t, exec.Command(sandbox, "kubectl", "--kubeconfig="+filepath.Join(dir, "kubeconfig"), "--cache-dir="+filepath.Join(scratch, "cache"),
		"get", "pods", "--output=jsonpath={range .items[*]}{.spec.containers[0].image} {end}"))
	if want := strings.Repeat("example.com/agent:v1 ", 12); images != want {
		t.Errorf("the pods run %s, want v1 on 12 nodes", images)
	}

	if nodes := slices.Compact(slices.Sorted(slices.Values(regexp.MustCompile(`node-\d+`).FindAllString(rest, -1)))); len(nodes) != 1 {
		t.Errorf("pods were deleted on %v, want one node", nodes)
	}

	address := regexp.MustCompile(`in a browser: (http://[^/]+)/ds/default/agent`).FindStringSubmatch(demo.Log())[1]
	harness.Eventually(t, "the dashboard to show the canary after its rollback", func() error {
		node, err := harness.Fetch(address + "/-/node?ds=default/agent&node=node-01")
		harness.Must(t, err)
		return harness.Contains(node, `"state":"Available"`, "agent:v2-crash")
	})

	demo.Signal(os.Interrupt)
	harness.Must(t, demo.Wait())
	if _, err := harness.Fetch(address); err == nil {
		t.Error("the dashboard outlives the demo")
	}
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s is left behind (%v)", dir, err)
	}
}

package companion_test

import (
	"errors"
	"regexp"
	"testing"

	"rollcall.dev/rollcall/test/harness"
)

var override = regexp.MustCompile(`rollcall\.dev/allow-removals=\w+`)

// selectPool tries to confine the DaemonSet to a pool, and returns the server's refusal.
func (r *rig) selectPool(pool string, args ...string) string {
	r.t.Helper()
	patch := `--patch={"spec":{"template":{"spec":{"nodeSelector":{"pool":"` + pool + `"}}}}}`
	result := harness.Run(r.t, sandbox.KubectlCommand(r.t, append([]string{"patch", "ds/" + agent, "--namespace=" + r.Namespace, patch}, args...)...))
	if result.ExitCode == 0 {
		return ""
	}
	return result.Stderr
}

func TestRemovalLimit(t *testing.T) {
	in, r := install(t), newRig(t, 5)
	n := r.Nodes
	for _, node := range n[:3] {
		r.LabelNode(node, "pool", "main")
	}
	// Of five nodes, 30% is two.
	r.start(`{removal: {limit: 30%}}`)
	harness.Eventually(t, "the API server to reach the DaemonSet webhook", func() error {
		if r.selectPool("mian", "--dry-run=server") == "" {
			return errors.New("the dry run passed")
		}
		return nil
	})

	refusal := r.selectPool("mian")
	harness.Must(t, harness.Contains(refusal, "5 of 5 nodes", "removal.limit (30%)", "on "+n[0]+", nodeSelector wants pool=mian, but the node has pool=main"))
	r.SetImage(agent, v2)
	r.keepsDeletions(quiet)

	harness.Equal(t, "the refusal of an edit at the limit", r.selectPool("main", "--dry-run=server"), "")
	r.LabelNode(n[2], "pool", "")
	harness.Eventually(t, "an edit one past the limit to be refused", func() error {
		refusal = r.selectPool("main", "--dry-run=server")
		return harness.Contains(refusal, "3 of 5 nodes", "on "+n[2])
	})
	r.Kubectl("annotate", "ds/"+agent, override.FindString(refusal))
	harness.Must(t, harness.Contains(r.selectPool("mian"), "5 of 5 nodes"))
	harness.Equal(t, "the refusal of the approved edit", r.selectPool("main"), "")
	r.WaitImages(agent, harness.Everywhere(v1, n[:2]...))

	// The annotation is still there, and approves nothing else.
	harness.Eventually(t, "the next mistake to be refused", func() error { return harness.Contains(r.selectPool("mian", "--dry-run=server"), "2 of 2 nodes") })
	in.standby.Kill()
	harness.Equal(t, "the refusal while the webhook is down", r.selectPool("mian"), "")
}

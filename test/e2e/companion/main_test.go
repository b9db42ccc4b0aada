// Package companion_test checks what is special to companion mode: its webhooks, its limits and its removal. The stock
// controller is on, the real API server calls the webhooks, and there is no guard: that is in ../guard. The rollouts that both
// modes share are in ../rollout.
package companion_test

import (
	"regexp"
	"sync"
	"testing"

	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/process"
)

// sandbox has no rollcall of its own. Top-level tests run one after another, and each starts what it needs.
var sandbox *harness.Sandbox

func TestMain(m *testing.M) {
	harness.Main(m, &sandbox, harness.Options{Stock: true, StockFlags: []string{harness.FastStock}}, 8)
}

var (
	prepared sync.Once
	// restricted is the flag that gives a controller the rights of companion mode alone.
	restricted string
)

func prepare(t *testing.T) {
	t.Helper()
	prepared.Do(func() {
		sandbox.InstallCRDs(t)
		restricted = "--kubeconfig=" + sandbox.ChartKubeconfig(t, harness.Companion)
	})
}

// installation is a leader, and a standby that gets all of the API server's calls.
type installation struct {
	*harness.Webhooks

	leader, standby *process.Process
}

func install(t *testing.T) *installation {
	t.Helper()
	return installAt(t, sandbox.Webhooks(t))
}

func installAt(t *testing.T, webhooks *harness.Webhooks) *installation {
	t.Helper()
	prepare(t)
	in := &installation{Webhooks: webhooks.Register()}
	in.startWebhooks()
	in.leader = lead(t, sandbox.Webhooks(t).Flags()...)
	return in
}

func (in *installation) startWebhooks() { in.standby = in.Standby(restricted) }

func lead(t *testing.T, args ...string) *process.Process {
	t.Helper()
	p := sandbox.Controller(t, append([]string{restricted, "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=1000"}, args...)...)
	harness.WaitLog(t, p, "Managing DaemonSets")
	// Whatever the test was about, the leader must not have tried a write that the mode has no right to.
	t.Cleanup(func() {
		if refusal := forbidden.FindString(p.Log()); refusal != "" {
			t.Errorf("the controller went beyond its rights: %s", refusal)
		}
	})
	return p
}

var forbidden = regexp.MustCompile(`.* cannot \w+ resource .*`)

// together runs stories about one DaemonSet each, side by side.
func together(t *testing.T, nodes int, stories map[string]func(*rig)) {
	t.Helper()
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			story(newRig(t, nodes))
		})
	}
}

// Package guard_test checks what one install promises: RollingUpdate DaemonSets that nobody has edited are protected by a
// cluster policy and the guard, also while rollcall is down, and the guard is never in the way. The stock controller runs as
// under kubeadm, and rollcall has the chart's rights and its default rate limit.
package guard_test

import (
	"flag"
	"regexp"
	"slices"
	"sync"
	"testing"

	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/process"
)

var full = flag.Bool("full", false, "use 120 nodes and 10 DaemonSets, and let the stock controller's back-off grow before the guard is lifted")

// fleetSize returns the numbers of nodes and of DaemonSets.
func fleetSize() (nodes, daemonSets int) {
	if *full {
		return 120, 10
	}
	return 12, 3
}

// sandbox has no rollcall of its own. Top-level tests run one after another, and each starts what it needs.
var sandbox *harness.Sandbox

func TestMain(m *testing.M) { harness.Main(m, &sandbox, harness.Options{Stock: true}, 8) }

var prepared sync.Once

// prepare installs the CRDs and the guard in the shared sandbox, the first time.
func prepare(t *testing.T) {
	t.Helper()
	prepared.Do(func() {
		sandbox.InstallCRDs(t)
		sandbox.InstallGuard(t)
	})
}

// installation is a leader, and a standby that gets all of the API server's calls.
type installation struct {
	t               *testing.T
	sandbox         *harness.Sandbox
	args            []string
	webhooks        *harness.Webhooks
	leader, standby *process.Process
}

func install(t *testing.T, args ...string) *installation {
	t.Helper()
	prepare(t)
	return installOn(t, sandbox, args...)
}

func installOn(t *testing.T, s *harness.Sandbox, args ...string) *installation {
	t.Helper()
	in := &installation{t: t, sandbox: s, args: args, webhooks: s.Webhooks(t).Register()}
	in.start()
	return in
}

// start starts whichever replica is not running.
func (in *installation) start() {
	in.t.Helper()
	if in.standby == nil || !in.standby.Running() {
		in.standby = in.webhooks.Standby(in.args...)
	}
	if in.leader == nil || !in.leader.Running() {
		in.leader = lead(in.t, in.sandbox, slices.Concat(in.sandbox.Webhooks(in.t).Flags(), in.args)...)
	}
}

func (in *installation) kill() {
	in.leader.Kill()
	in.standby.Kill()
}

var forbidden = regexp.MustCompile(`.* cannot \w+ resource .*`)

// lead starts a controller, and has the test fail if it needs more than the chart's rights.
func lead(t *testing.T, s *harness.Sandbox, args ...string) *process.Process {
	t.Helper()
	p := s.Controller(t, append([]string{"--leader-elect=false"}, args...)...)
	harness.WaitLog(t, p, "Managing DaemonSets")
	t.Cleanup(func() {
		if refusal := forbidden.FindString(p.Log()); refusal != "" {
			t.Errorf("the controller went beyond its rights: %s", refusal)
		}
	})
	return p
}

// together runs stories side by side, each on nodes of its own.
func together(t *testing.T, s *harness.Sandbox, nodes int, stories map[string]func(*rig)) {
	t.Helper()
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			story(newRig(t, s, nodes))
		})
	}
}

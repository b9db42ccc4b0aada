// Package kept_test checks that the way back stays open, and that what a rollout has learnt outlives its policy and its
// DaemonSet, in both modes.
package kept_test

import (
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/process"
)

// sandbox has no controller of its own. Top-level tests run one after another, and each starts what it needs.
var sandbox *harness.Sandbox

func TestMain(m *testing.M) { harness.Main(m, &sandbox, harness.Options{}, 8) }

// stories hold in both modes.
var stories = []func(*rig){
	replacingTheDaemonSet, replacingTheDaemonSetAndThePolicy, replacingTheDaemonSetUnderAnotherHash,
	changingTheStrategy, removingSpecRollout, deletingThePolicy,
	undoAfterAFinishedRelease, rollbackAfterAFinishedRelease, rollbackToAnEarlierRevision,
}

func TestReplaceMode(t *testing.T) {
	sandbox.InstallCRDs(t)
	lead(t, "--mode=replace")
	tell(t, false, append(slices.Clone(stories), deletingAPolicyThatHoldsRemovals))
}

func TestCompanionMode(t *testing.T) {
	sandbox.InstallCRDs(t)
	sandbox.Stock(t, harness.FastStock)
	// The API server calls a standby, which knows only what is stored.
	sandbox.Webhooks(t).Register().Standby()
	lead(t, append(sandbox.Webhooks(t).Flags(), "--mode=companion")...)
	tell(t, true, stories)
}

// lead starts a controller with the chart's rights, and has the test fail if it needs more.
func lead(t *testing.T, args ...string) *process.Process {
	t.Helper()
	p := sandbox.Controller(t, append([]string{"--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=1000"}, args...)...)
	harness.WaitLog(t, p, "Managing DaemonSets")
	t.Cleanup(func() {
		for line := range strings.Lines(p.Log()) {
			if strings.Contains(line, "is forbidden: User") {
				t.Errorf("the controller went beyond its rights: %s", line)
			}
		}
	})
	return p
}

func tell(t *testing.T, besideStock bool, stories []func(*rig)) {
	t.Helper()
	for _, story := range stories {
		name := runtime.FuncForPC(reflect.ValueOf(story).Pointer()).Name()
		t.Run(name[strings.LastIndexByte(name, '.')+1:], func(t *testing.T) {
			t.Parallel()
			story(&rig{Scope: sandbox.Scope(t, 3), t: t, besideStock: besideStock})
		})
	}
}

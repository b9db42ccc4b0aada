// Package harm_test checks, in both modes and in roll, that a release which stays Ready is judged by what it does to other pods and to
// its nodes.
package harm_test

import (
	"flag"
	"testing"

	"rollcall.dev/rollcall/test/harness"
)

var full = flag.Bool("full", false, "also wait out the default policy on 120 nodes, which takes 5 minutes")

// sandbox is for replace mode. The two modes run at once, since each story waits out a grace.
var sandbox *harness.Sandbox

func TestMain(m *testing.M) { harness.Main(m, &sandbox, harness.Options{}, 12) }

var stories = map[string]func(*rig){
	"pods of two namespaces turn unready": unreadyPodsCostTheFirstWave,
	"new pods do not start":               stuckPodsCostTheFirstWave,
	"no new pod is scheduled":             trialPodsCostTheFirstWave,
	"a node's condition turns true":       conditionCostsOneNode,
	"two DaemonSets change at once":       rolloutsTakeDifferentCanaries,
}

var controllerFlags = []string{"--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=1000"}

func TestReplaceMode(t *testing.T) {
	t.Parallel()
	sandbox.InstallCRDs(t)
	sandbox.Controller(t, append([]string{"--mode=replace"}, controllerFlags...)...)
	tell(t, sandbox, false)
}

func TestCompanionMode(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{})
	s.InstallCRDs(t)
	s.InstallGuard(t)
	s.Stock(t, harness.FastStock)
	s.Webhooks(t).Register().Standby()
	s.Controller(t, append(append(s.Webhooks(t).Flags(), "--mode=companion"), controllerFlags...)...)
	tell(t, s, true)
	t.Run("roll", func(t *testing.T) { rollStopsAtTheFirstWave(newRig(t, s, true, 4)) })
}

func tell(t *testing.T, s *harness.Sandbox, guarded bool) {
	for name, story := range stories {
		t.Run(name, func(t *testing.T) { story(newRig(t, s, guarded, 4)) })
	}
	if *full {
		t.Run("no new pod is scheduled, on 120 nodes", func(t *testing.T) { trialPodsCostTwoNodes(newRig(t, s, guarded, 120)) })
		t.Run("one application, a minute late", func(t *testing.T) { lateHarmCostsTwoNodes(newRig(t, s, guarded, 120)) })
	}
}

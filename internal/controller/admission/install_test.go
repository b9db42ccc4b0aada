package admission

import (
	"strings"
	"testing"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
)

func TestWhatBecomesOfStocksPodInAFirstInstall(t *testing.T) {
	const waits = "refused: its first install has not reached the node"
	ownPolicy := func(s *scene) {
		s.covering, s.rules = nil, newScene().rules
		s.rules.Status = v1alpha1.DaemonSetPolicyStatus{}
	}
	underWay := func(s *scene) {
		s.rules, s.history[0].Created = guardedScene().rules, time.Time{}
		s.rules.Status.StableRevision, s.rules.Status.Staging = "", &v1alpha1.Staging{First: true}
	}
	admitted := func(s *scene) { underWay(s); s.rules.Status.Staging.Admitted = v1alpha1.NewNameSet("node-8") }
	failed := func(s *scene) {
		s.rules.Status.FailedRevisions = []v1alpha1.Failure{{Revision: "v2", FirstInstall: true}}
	}
	inNamespace := func(name string) func(*scene) {
		return func(s *scene) {
			s.covering[0].Spec.NamespaceSelector = &v1alpha1.LabelSelector{MatchLabels: map[string]string{"name": name}}
		}
	}
	for name, c := range map[string]struct {
		edit func(*scene)
		want string
	}{
		"a cluster policy that is yet to be inherited": {func(*scene) {}, waits},
		"one for this namespace":                       {inNamespace("ns"), waits},
		"one for another":                              {inNamespace("other"), "v2"},
		"one that says AllAtOnce":                      {func(s *scene) { s.covering[0].Spec.Policy.Rollout.FirstInstall = v1alpha1.FirstInstallAllAtOnce }, "v2"},
		"none":                                         {func(s *scene) { s.covering = nil }, "v2"},
		"an own policy with no status":                 {ownPolicy, waits},
		"a node that is not Ready":                     {func(s *scene) { s.fleet[8].Ready = false }, "v2"},
		"a DaemonSet that runs":                        {func(s *scene) { s.ds.Status.NumberReady = 1 }, "v2"},
		"a leader that has stored nothing for long":    {func(s *scene) { s.history[0].Created = time.Now().Add(-time.Minute) }, "v2"},
		"no leader":                                    {func(s *scene) { s.leaderless = true }, "v2"},
		"cluster policies that cannot be listed":       {func(s *scene) { s.broken = "clusterPolicies" }, "v2"},
		"a status that stages nothing":                 {func(s *scene) { underWay(s); s.rules.Status.Staging = nil }, "v2 marked"},
		"a node whose batch is yet to come":            {underWay, waits},
		"the same with no leader":                      {func(s *scene) { underWay(s); s.leaderless = true }, "v2 marked named"},
		"a node of a batch":                            {admitted, "v2 marked named"},
		"the same after a failure":                     {func(s *scene) { admitted(s); failed(s) }, waits},
		"a node with no network after a failure":       {func(s *scene) { underWay(s); failed(s); s.fleet[8].LacksNetwork = true }, "v2 marked named"},
	} {
		t.Run(name, func(t *testing.T) {
			s := guardedScene()
			s.rules, s.running, s.history = nil, nil, s.history[1:]
			s.history[0].Created = time.Now()
			s.covering = []*v1alpha1.ClusterDaemonSetPolicy{{Spec: v1alpha1.ClusterDaemonSetPolicySpec{Policy: v1alpha1.DaemonSetPolicySpec{Rollout: &v1alpha1.Rollout{}}}}}
			c.edit(s)
			if got := s.outcomeOfStocksPod(t); got != c.want && (c.want != waits || !strings.HasPrefix(got, waits)) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

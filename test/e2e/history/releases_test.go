package history_test

import (
	"fmt"
	"slices"
	"testing"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/test/harness"
)

func TestReleasesThroughKillsInReplaceMode(t *testing.T) {
	prepare(t)
	enforceNames(t, harness.Replace)
	killAtRandom(t, "--mode=replace")
	releaseUnderEachPolicy(t)
}

func TestReleasesThroughKillsBehindTheGuard(t *testing.T) {
	prepare(t)
	enforceNames(t, harness.Companion)
	sandbox.Stock(t, harness.FastStock)
	sandbox.InstallGuard(t)
	sandbox.Webhooks(t).Register().Standby()
	killAtRandom(t, append(sandbox.Webhooks(t).Flags(), "--mode=companion")...)
	releaseUnderEachPolicy(t)
}

func releaseUnderEachPolicy(t *testing.T) {
	for name, inherited := range map[string]bool{"own": false, "inherited": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			threeReleases(newRig(t, 3, inherited))
		})
	}
}

func threeReleases(r *rig) {
	t, v1 := r.t, r.GetPolicy(r.policy).Status.StableRevision
	harness.Equal(t, "the history at first", brief(r.history()), nil)
	r.release("agent:v2", v1alpha1.ReasonAwaitingApproval)
	r.steer("alice", "promote", "the canary looks well")
	v2 := r.await(v1alpha1.ReasonUpToDate).StableRevision
	failure := r.release("agent:crash", v1alpha1.ReasonTooManyRestarts).FailedRevisions[0]
	r.release("agent:v4", v1alpha1.ReasonAwaitingApproval)
	r.release("agent:v5", v1alpha1.ReasonAwaitingApproval)
	r.Kubectl("delete", "events", "--all")

	want := []string{
		"agent:v2 Completed [canary=true rest=true]", "  promote by alice: the canary looks well",
		"agent:crash RolledBack [canary=false] TooManyRestarts",
		"agent:v4 Superseded [canary=false] TemplateChanged",
		"agent:v5 InProgress [canary=false]",
	}
	past := r.history()
	harness.Equal(t, "the history", brief(past), want)
	if len(past.Items) != 4 {
		return
	}
	good, bad := past.Items[0], past.Items[1]
	harness.Equal(t, "the good release", fmt.Sprint(good.Revision, good.From, good.Stable, good.CanRollBackTo), fmt.Sprint(v2, v1, true, true))
	harness.Equal(t, "the bad release", fmt.Sprint(bad.Revision, bad.Nodes, bad.RolledBackTo, bad.CanRollBackTo), fmt.Sprint(failure.Revision, failure.Nodes, v2, false))
	for i, item := range past.Items[:3] {
		if item.Ended == nil || item.Ended.Before(item.Started) || past.Items[i+1].Started.Before(*item.Ended) {
			t.Errorf("rollout %d went from %v to %v, and the next began at %v", item.Number, item.Started, item.Ended, past.Items[i+1].Started)
		}
	}
	var targets []string
	for _, target := range past.DaemonSets[0].RollbackTo {
		targets = append(targets, target.Revision, target.Images[0])
	}
	harness.Equal(t, "the revisions to return to", targets, []string{v2, "agent:v2", v1, "agent:v1"})
	dump := harness.TempFile(t, "dump.json", r.Kubectl("get", "ds,controllerrevisions,daemonsetpolicies", "-o", "json"))
	harness.Equal(t, "the history in a dump", brief(r.history("--from="+dump)), want)
}

func TestTheHistoryOutlivesPoliciesAndTheDaemonSet(t *testing.T) {
	prepare(t)
	enforceNames(t, harness.Replace)
	controller := lead(t)
	r := newRig(t, 2, true)
	r.release("agent:v2", v1alpha1.ReasonAwaitingApproval)
	r.awaitFirstArchive()

	// The action is only in the inherited policy when the own one takes over.
	controller.Kill()
	r.steer("alice", "pause", "a freeze")
	r.ApplyPolicy(agent, approved)
	want := []string{"agent:v2 InProgress [canary=false]", "  pause by alice: a freeze"}
	harness.Equal(t, "the history before the own policy is seen", brief(r.history()), want)
	lead(t)
	r.policy = agent
	r.await(v1alpha1.ReasonPaused)
	r.steer("bob", "resume", "it is over")
	r.awaitHistory(append(slices.Clone(want), "  resume by bob: it is over")...)

	r.Kubectl("delete", "daemonsetpolicy", agent)
	r.policy = policy.InheritedName(agent)
	r.await(v1alpha1.ReasonAwaitingApproval)
	r.steer("alice", "promote", "")
	r.await(v1alpha1.ReasonUpToDate)
	r.steer("bob", "rollback", "it leaks")
	r.await(v1alpha1.ReasonAborted)
	r.release("agent:v3", v1alpha1.ReasonAwaitingApproval)

	r.Kubectl("delete", "ds/"+agent)
	sandbox.DeleteClusterPolicy(t, r.Namespace)
	r.awaitHistory("agent:v2 RolledBack [canary=true rest=true] Aborted",
		"  pause by alice: a freeze", "  resume by bob: it is over", "  promote by alice: ", "  rollback by bob: it leaks",
		"agent:v3 Superseded [canary=false] NoDaemonSet")
	harness.Eventually(t, "one archive to be left", func() error {
		names := r.Kubectl("get", "controllerrevisions", "--selector="+revision.ArchiveLabel, "--output=jsonpath={.items[*].kind}")
		if names != "ControllerRevision" {
			return fmt.Errorf("there are %q", names)
		}
		return nil
	})
}

package kept_test

import (
	"fmt"
	"strings"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
)

// shutTheWay has the policy ask for an approval of each node, and allow replacements only in a window that is hours away.
func (r *rig) shutTheWay() {
	r.t.Helper()
	opens := time.Now().UTC().Add(6 * time.Hour)
	r.ApplyPolicy(agent, fmt.Sprintf(`{rollout: {waves: [{name: canary, count: 1, soak: 1h, approval: EachNode}], windows: [{cron: "0 %d * * *", duration: 1h}]}}`, opens.Hour()))
	r.await(v1alpha1.ReasonUpToDate)
	r.observer = r.Observe(agent)
}

func undoAfterAFinishedRelease(r *rig) {
	r.start(harness.Brisk(r.t, rollsBack))
	r.finish(v2)
	r.shutTheWay()
	r.Kubectl("rollout", "undo", "ds/"+agent)
	r.AddNode()
	r.keepsOff(v2)
	r.await(v1alpha1.ReasonUpToDate)

	// The revision that was left comes back only through the waves.
	r.Kubectl("rollout", "undo", "ds/"+agent)
	r.awaitPhase(v1alpha1.PhaseWaiting)
	r.keepsOff(v2)
}

func rollbackAfterAFinishedRelease(r *rig) {
	first := r.start(harness.Brisk(r.t, rollsBack))
	r.rollcall("rollback", 1, "no earlier revision has been stable")
	r.finish(v2)
	r.shutTheWay()
	generation := r.GetDaemonSet(agent).Generation
	r.rollcall("rollback", 0, "returning to revision "+first)
	r.AddNode()
	r.keepsOff(v2)
	r.awaitPhase(v1alpha1.PhaseRolledBack)
	r.rollcall("rollback", 0, "already rolled back to "+first)
	harness.Equal(r.t, "the DaemonSet's generation", r.GetDaemonSet(agent).Generation, generation)
}

func rollbackToAnEarlierRevision(r *rig) {
	first := r.start(harness.Brisk(r.t, rollsBack))
	second := r.finish(v2)
	r.finish(v3)
	r.shutTheWay()
	offered := sandbox.Rollcall(r.t, "__complete", "rollback", "ds/"+agent, "--namespace="+r.Namespace, "--to", "").Stdout
	harness.Equal(r.t, "the completions", strings.Fields(offered), []string{second, first, ":36"})

	r.rollcall("rollback --to=", 2, "--to is empty")
	r.rollcall("rollback --to=9", 1, "it has no revision 9")
	r.rollcall("rollback --to=nonesuch", 1, "revision nonesuch is not one that has been stable", second+", "+first)
	r.rollcall("rollback --to=3", 0, "is the stable one already")
	r.rollcall("rollback --to=2", 0, "returning to revision "+second)
	r.runs(v2)
	r.rollcall("rollback --to="+first, 0, "returning to revision "+first)
	r.keepsOff(v3)
	r.rollcall("rollback --to=2", 1, "is not one that has been stable and is still kept")
}

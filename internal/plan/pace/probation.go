package pace

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/harm"
	"rollcall.dev/rollcall/internal/plan/rollout"
	"rollcall.dev/rollcall/internal/plan/status"
)

// complete makes the target stable, and begins its probation if there is a working revision to go back to, or if it is a first install.
func (d *decision) complete() {
	canGoBack := d.next.StableRevision != "" && !d.next.StableNeverAvailable && !d.next.Progress.StableWasFailing
	policy.MakeStable(d.next, d.next.TargetRevision)
	if (canGoBack || d.rollout.Installing()) && d.rules.Probation > 0 {
		d.next.ProbationStart = &metav1.MicroTime{Time: d.ds.Now}
	}
}

// judgeProbation has the gates judge a release after its last wave. It reports nothing unless the release has just failed.
func (d *decision) judgeProbation() status.Report {
	previous, first := policy.Previous(d.next), d.next.Staging != nil && d.next.Staging.First
	if d.rollout.ProbationStart.IsZero() || (previous == "" && !first) {
		d.next.ProbationStart = nil
		return status.Report{}
	}
	// By now every node has the release, so one that fails by itself is more likely to be a bad machine.
	const tolerated = 1
	failing, end := d.nodes.Size(rollout.Failing), d.probationEnd()
	if unclear := d.nodes.Size(rollout.FailingUnclear); unclear <= min(max(2, d.maxDown()), d.nodes.Size(rollout.UpdatedAvailable)) {
		// Machines die, and going back would not help those.
		failing -= unclear
	}
	if d.tooManyFail(failing+d.nodes.Size(rollout.UnavailableAfterUpdate|rollout.Rebooted), tolerated) && d.rules.Probation > 0 {
		// Nodes that have become unavailable or have rebooted get a deadline to show whether they recover.
		end = end.Add(d.rules.Deadline)
	}
	if d.harm.Verdict != harm.None && d.rules.Probation > 0 {
		end = end.Add(harm.MaxWait)
	}
	if !end.After(d.ds.Now) {
		d.next.ProbationStart = nil
		return status.Report{}
	}
	var failure *v1alpha1.Failure
	if gates := d.judge(d.gates.Wave, time.Time{}); d.tooManyFail(failing, tolerated) {
		failure = d.describeFailing()
	} else if gates.State == check.Fail {
		failure = d.describeGate(gates)
	}
	if failure == nil {
		d.result.Work.WakeAt(end)
		return status.Report{}
	}
	failure.Message = "on probation, " + failure.Message
	if first {
		d.next.StableRevision, d.next.ProbationStart = "", nil
	} else {
		policy.Revert(d.next, previous, d.ds.Now)
	}
	d.next.AbandonedRevisions = slices.DeleteFunc(d.next.AbandonedRevisions, d.rollout.Target.Is)
	return d.fail(failure)
}

func (d *decision) probationEnd() time.Time { return d.rollout.ProbationStart.Add(d.rules.Probation) }

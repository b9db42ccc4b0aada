package pace

import (
	"cmp"
	"strings"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/rollout"
	"rollcall.dev/rollcall/internal/plan/status"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/wave"
	"rollcall.dev/rollcall/internal/text"
)

// The functions of this file change nothing. Each returns a report, or the zero one if it does not apply.

// advice returns a clause to append that names a steering command, or nothing where those have no policy to steer.
func (d *decision) advice(clause string) string {
	if !d.ds.Rules.Mode.Stored() {
		return ""
	}
	return "; " + clause
}

// hint writes a command about the DaemonSet, for a message.
func (d *decision) hint(verb string, flags ...string) string {
	return d.ds.Commands().Hint(verb, flags...)
}

// revertTemplate says how to make the stable revision the template again.
func (d *decision) revertTemplate() string {
	if undo := d.ds.History.Undo(d.next.StableRevision); undo != "" {
		return "revert the template (" + text.Inline(undo) + ")"
	}
	return "revert the template"
}

func (d *decision) invalid() status.Report {
	if d.ds.Rules.Problem == nil {
		return status.Report{}
	}
	return status.Waiting(v1alpha1.ReasonInvalidPolicy, "the policy cannot be followed: %v", d.ds.Rules.Problem)
}

func (d *decision) paused() status.Report {
	if !d.next.Paused {
		return status.Report{}
	}
	return status.Reportf(v1alpha1.PhasePaused, v1alpha1.ReasonPaused, "paused%s", d.advice("run "+d.hint("resume")+" to go on"))
}

// outsideWindow also returns when the next window opens; zero while one is open.
func (d *decision) outsideWindow() (status.Report, time.Time) {
	open, next := d.rules.Windows.Open(d.ds.Now)
	if open {
		return status.Report{}, time.Time{}
	}
	return status.Waiting(v1alpha1.ReasonOutsideWindow, "the next window opens at %s", text.Clock(next)), next
}

func awaitingDrain(nodes string) status.Report {
	if nodes == "" {
		return status.Report{}
	}
	return status.Waiting(v1alpha1.ReasonAwaitingDrain, "waiting for the drain of %s", nodes)
}

// awaitingNodeApproval is about the node that is next in line, which may be nil.
func (d *decision) awaitingNodeApproval(w *wave.Wave, next *rollout.Node) status.Report {
	if next == nil || !w.OneByOne() || !w.Progress.Begun || w.Progress.Approved || d.room(1) <= 0 {
		return status.Report{}
	}
	return status.Waiting(v1alpha1.ReasonAwaitingApproval, "%s is next in wave %s%s", next.Name, w.Title, d.advice("run "+d.hint("promote")+" to update it"))
}

// awaitingGate reports a gate that cannot be evaluated, or that is biding its time.
func (d *decision) awaitingGate(w *wave.Wave) status.Report {
	if d.waveGates.State == check.Pending && d.waveGates.Detail != "" && !w.Promoted {
		return status.Progressing(v1alpha1.ReasonSoaking, "wave %s: %s", w.Title, d.waveGates.Detail)
	}
	if d.waveGates.State != check.Unknown || w.Promoted {
		return status.Report{}
	}
	return status.Report{Phase: v1alpha1.PhaseWaiting, Reason: v1alpha1.ReasonGateUnknown, Message: d.waveGates.Detail, UnknownGate: d.waveGates.Gate}
}

func (d *decision) updating(w *wave.Wave) status.Report {
	var parts []string
	if d.slots.Len() > 0 {
		parts = append(parts, "updating "+text.FirstFew(d.slots.Nodes(), d.slots.Len()))
	}
	recovering := d.nodes.Size(rollout.UnavailableAfterUpdate) > 0
	if recovering {
		parts = append(parts, "waiting for "+d.nodes.Describe(rollout.UnavailableAfterUpdate)+" to be available")
	}
	if refusal := d.firstRefusal(); refusal != "" {
		parts = append(parts, refusal)
	}
	if len(parts) == 0 {
		parts = append(parts, "about to update the next node")
	}
	report := status.Progressing(v1alpha1.ReasonUpdating, "wave %s: %s", w.Title, strings.Join(parts, "; "))
	report.AwaitsRecovery = recovering
	return report
}

// firstRefusal is refusalOn the first node with a slot that has had one.
func (d *decision) firstRefusal() string {
	if d.nodes.Size(rollout.Refused) == 0 {
		return ""
	}
	for name := range d.slots.Nodes() {
		if refusal := d.refusalOn(name); refusal != "" {
			return refusal
		}
	}
	return ""
}

// refusalOn says which write to a node the API server last refused; empty if none.
func (d *decision) refusalOn(name string) string {
	switch n, _ := d.nodes.Get(name); {
	case n != nil && n.Writes.DeleteError != "":
		return "the pod on " + name + " cannot be deleted: " + n.Writes.DeleteError
	case n != nil && n.Writes.CreateError != "":
		return "the pod for " + name + " cannot be created: " + n.Writes.CreateError
	default:
		return ""
	}
}

// source names what makes the target differ from stable.
func (d *decision) source() string {
	if cluster.TemplateHash(d.rollout.Target.Hash) == cluster.TemplateHash(d.next.StableRevision) {
		return "the ConfigMap"
	}
	return "the template"
}

func (d *decision) halted(failure *v1alpha1.Failure) status.Report {
	advice := "change " + d.source() + ", or run " + d.hint("abort") + " or " + d.hint("retry")
	if !d.ds.Rules.Mode.CanRollBack() {
		advice = d.revertTemplate() + ", change it, or run " + d.hint("retry")
	}
	return status.Reportf(v1alpha1.PhaseHalted, failure.Reason, "revision %s failed: %s%s", failure.Revision, failure.Message, d.advice(advice))
}

func (d *decision) rollingBack(failure *v1alpha1.Failure) status.Report {
	if d.next.StableRevision == "" {
		return d.batches().TakenBack(failure, true)
	}
	return status.Progressing(v1alpha1.ReasonRollingBack, "rolling back to %s, because revision %s failed: %s",
		d.next.StableRevision, failure.Revision, failure.Message)
}

func (d *decision) rolledBack(failure *v1alpha1.Failure) status.Report {
	if d.rollout.Installing() {
		return d.batches().TakenBack(failure, d.removals.Pending())
	}
	return status.Reportf(v1alpha1.PhaseRolledBack, failure.Reason, "revision %s failed: %s; rolled back to %s%s%s%s",
		failure.Revision, failure.Message, d.rollout.Stable.Hash, d.failingNote(), d.deferredNote(), d.advice("change "+d.source()+", or run "+d.hint("retry")))
}

func (d *decision) atRest() status.Report {
	target, covered := d.rollout.Target.Hash, d.nodes.Size(rollout.Covered)
	switch installing := (d.rollout.Baseline == view.NoBaseline || d.next.StableNeverAvailable) && d.ds.Fleet.Counts().Desired > 0; {
	case installing && covered == 0:
		return status.Progressing(v1alpha1.ReasonInstalling, "no pod is available yet, and every eligible node is being scaled down")
	case installing:
		return status.Progressing(v1alpha1.ReasonInstalling, "no pod is available yet on %s", cmp.Or(d.nodes.Describe(rollout.Down), "its nodes"))
	case policy.IsFailing(d.nodes.Size(rollout.Broken), covered, d.rules.MaxDown):
		return status.Waiting(v1alpha1.ReasonPodsFailing, "revision %s is rolled out, but the pod is failing on %s; %s says why%s",
			target, d.nodes.Describe(rollout.Broken), d.hint("explain"), d.probationNote())
	default:
		return status.Reportf(v1alpha1.PhaseStable, v1alpha1.ReasonUpToDate, "revision %s is rolled out%s%s", target, d.probationNote(), d.deferredNote())
	}
}

func (d *decision) failingNote() string {
	if !policy.IsFailing(d.nodes.Size(rollout.Broken), d.nodes.Size(rollout.Covered), d.rules.MaxDown) {
		return ""
	}
	return ", but the pod is failing on " + d.nodes.Describe(rollout.Broken)
}

// soakInterrupted says so if a wave's pods stay available too briefly for it ever to pass, though they fail no gate.
func (d *decision) soakInterrupted(w *wave.Wave) status.Report {
	const patience = 5
	if w.Progress.Interruptions < patience || w.Progress.Soaked || w.Promoted {
		return status.Report{}
	}
	return status.Waiting(v1alpha1.ReasonSoakInterrupted, "wave %s has had to start its soak again %d times, as the pod does not stay available on %s%s",
		w.Title, w.Progress.Interruptions, d.nodes.DescribeIn(w.ID, rollout.Updated), d.advice("fix the cause, change the template, or run "+d.hint("promote", "--full")))
}

func (d *decision) probationNote() string {
	switch {
	case d.next.ProbationStart == nil:
		return ""
	case d.probationEnd().After(d.ds.Now):
		return "; it is on probation until " + text.Clock(d.probationEnd())
	default:
		return "; its probation lasts until the nodes in doubt recover or miss the deadline"
	}
}

func (d *decision) deferredNote() string {
	if d.nodes.Size(rollout.Deferred) == 0 {
		return ""
	}
	return "; " + d.nodes.Describe(rollout.Deferred) + " will catch up when able"
}

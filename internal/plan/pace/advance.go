package pace

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/gate"
	"rollcall.dev/rollcall/internal/plan/index"
	"rollcall.dev/rollcall/internal/plan/rollout"
	"rollcall.dev/rollcall/internal/plan/slot"
	"rollcall.dev/rollcall/internal/plan/status"
	"rollcall.dev/rollcall/internal/text"
)

// maxFailureNodes is how many nodes a failure's record names.
const maxFailureNodes = 10

// advance takes the target through its waves.
func (d *decision) advance(lostNodes []string) status.Report {
	d.clearStableFailure()

	// 1. Fail the target if a gate does.
	if failure := d.nodeFailure(lostNodes); failure != nil {
		return d.fail(*failure)
	}
	w, progress := d.currentWave(), d.next.Progress
	if w == nil && progress.Wave != nil {
		d.next.Progress = nil
		return status.Progressing(v1alpha1.ReasonUpdating, "the policy no longer has wave %s; starting again", progress.Wave.Name)
	}
	gates := d.judge(d.gates.Wave, w.soakedAt(d.ds.Now))
	if gates.State == check.Fail {
		return d.fail(v1alpha1.Failure{Reason: gates.Reason, Gate: gates.Gate, Message: gates.Detail, Nodes: d.nodes.All(rollout.Updated).FirstNames(maxFailureNodes)})
	}

	// 2. Hold if the policy, a person or the template says so.
	if stop := cmp.Or(d.invalid(), d.paused(), d.matchesNoNode()); !stop.IsZero() {
		return d.hold(stop)
	}

	// 3. Find the wave and its nodes.
	if w == nil {
		if start := d.judge(d.gates.Start, time.Time{}); start.State != check.Pass {
			return d.hold(status.Waiting(start.Reason, "%s: %s", start.Gate, start.Detail))
		}
		d.enter(d.waveAfter(policy.WaveID{Index: -1}))
	}
	if w == nil || d.chooseMembers(w) {
		return status.Progressing(v1alpha1.ReasonUpdating, "choosing the nodes of wave %s", progress.Wave.Name)
	}

	// 4. Soak the wave, and pass it if it is done.
	w.gates = gates
	d.keepToBudget(d.waveBudget(w))
	report, outcome := d.judgeWave(w)
	switch outcome {
	case waveLeft:
		return report
	case waveHeld:
		return d.hold(report)
	default:
		// 5. Update as many of its nodes as may be.
		return d.updateWave(w, report)
	}
}

// judge evaluates some gates, and takes on the checks that they need. A check counts only if it ran no earlier than notBefore.
func (d *decision) judge(gates gate.RolloutGates, notBefore time.Time) gate.Result {
	result := gates.Judge(gate.Rollout{
		DaemonSet: d.ds, Checks: d.checks, NotBefore: notBefore, Updated: d.nodes.Size(rollout.Updated),
		UpdatedNodes: func() []string { return slices.Sorted(d.nodes.All(rollout.Updated).Names()) },
	})
	d.result.Work.Add(result.Work)
	return result
}

// nodeFailure returns the failure that the node gates amount to, if any.
func (d *decision) nodeFailure(lostNodes []string) *v1alpha1.Failure {
	// One node that is taken away fails nothing. But a release that kills each node it reaches must not be fed new ones.
	if len(lostNodes) > max(1, d.nodes.Size(rollout.UpdatedAvailable)) {
		lost := slices.Sorted(slices.Values(lostNodes))[:min(len(lostNodes), maxFailureNodes)]
		return &v1alpha1.Failure{Reason: v1alpha1.ReasonNodeWentDown, Message: strings.Join(lost, ", ") + " went down after getting it, and were taken away", Nodes: lost}
	}
	if d.nodes.Size(rollout.Failing) == 0 {
		return nil
	}
	nodes := d.nodes.All(rollout.Failing)
	first := nodes.First()
	message := "on " + first.Name + ", " + first.Failure.Detail
	if others := d.nodes.Size(rollout.Failing) - 1; others > 0 {
		message += "; " + text.FirstFew(nodes.Where(func(n *rollout.Node) bool { return n != first }).Names(), others) + " failed too"
	}
	return &v1alpha1.Failure{Reason: first.Failure.Reason, Message: message, Nodes: nodes.FirstNames(maxFailureNodes)}
}

// fail gives up the target. It fills in the failure's revision and time.
func (d *decision) fail(failure v1alpha1.Failure) status.Report {
	failure.Revision, failure.Message, failure.Time = d.next.TargetRevision, status.Clip(failure.Message), metav1.NewMicroTime(d.ds.Now)
	policy.Fail(d.next, failure)
	d.releaseUnusedSlots()
	if d.ds.Rules.RollsBack(&failure) {
		return d.rollingBack(&failure)
	}
	return d.halted(&failure)
}

// hold gives the target to no further node, and returns why. Nodes that an earlier revision broke still go back to stable.
func (d *decision) hold(why status.Report) status.Report {
	d.releaseUnusedSlots()
	for _, holder := range d.slots.In(slot.Stale) {
		d.revertToStable(holder.Node)
	}
	d.grant(offer{revision: d.rollout.Stable, nodes: d.ableToRunStable(d.nodes.All(rollout.GivenUpUnready | rollout.BypassedWebhook)), room: d.room(d.budget())})
	return why
}

// updateWave grants slots, unless something holds them back. It returns the report that takes the place of the wave's own.
func (d *decision) updateWave(w *wave, report status.Report) status.Report {
	if d.nodes.Through(w.id, rollout.InLine).First() != nil || len(d.slots.In(slot.Stale))+len(d.slots.In(slot.Unused)) > 0 {
		closed, opens := d.outsideWindow()
		d.result.Work.WakeAt(opens)
		if stop := cmp.Or(closed, d.awaitingNodeApproval(w), w.gateUnknown()); !stop.IsZero() {
			return d.hold(stop)
		}
	}
	if w.gates.State == check.Pending && !w.promoted {
		return report
	}
	given, stop := d.grantToWave(w)
	if given > 0 {
		w.progress.Begun, w.progress.Approved = true, w.progress.Approved && !w.oneByOne()
		report = d.updating(w)
	}
	return cmp.Or(stop, report)
}

// grantToWave gives slots: to nodes that an earlier revision broke, and then to those of the waves reached so far. It
// returns how many are for the target and, if something other than the budget stopped it, what.
func (d *decision) grantToWave(w *wave) (given int, stop status.Report) {
	target, stable := d.rollout.Target, d.rollout.Stable
	for _, holder := range d.slots.In(slot.Stale) {
		if n, _ := d.nodes.Get(holder.Name); n.Wave.Compare(w.id) > 0 || !n.In(rollout.Member) || (w.oneByOne() && given > 0) {
			d.revertToStable(holder.Node)
		} else if ok, refused := d.checkNewPod(holder.Node, target); ok {
			d.give(holder.Node, target)
			given++
		} else if !refused.IsZero() {
			d.revertToStable(holder.Node)
			stop = refused
		}
	}
	grant := func(r *revision.Revision, nodes index.Nodes[*rollout.Node], heedsMaxDown bool) int {
		n, stopped := d.grant(offer{revision: r, nodes: nodes, room: d.room(d.waveBudget(w)), heedsMaxDown: heedsMaxDown})
		stop = cmp.Or(stop, stopped)
		return n
	}
	given += grant(target, d.nodes.Through(w.id, rollout.GivenUpUnready), false)
	grant(stable, d.ableToRunStable(d.nodes.After(w.id, rollout.GivenUpUnready|rollout.BypassedWebhook)), false)
	given += grant(target, d.nodes.Through(w.id, rollout.GivenUpReady|rollout.Outdated), true)
	return given, stop
}

// ableToRunStable leaves out the nodes that stable does not admit and, once it has failed to start somewhere, those that
// would give up a Ready pod for it.
func (d *decision) ableToRunStable(nodes index.Nodes[*rollout.Node]) index.Nodes[*rollout.Node] {
	failed := d.next.StableTrial == v1alpha1.TrialFailed
	return nodes.Where(func(n *rollout.Node) bool {
		return n.CanCreate() && !n.In(rollout.Deferred|rollout.Undrained) && (!failed || n.In(rollout.GivenUpUnready))
	})
}

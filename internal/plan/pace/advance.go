package pace

import (
	"cmp"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/gate"
	"rollcall.dev/rollcall/internal/plan/index"
	"rollcall.dev/rollcall/internal/plan/rollout"
	"rollcall.dev/rollcall/internal/plan/slot"
	"rollcall.dev/rollcall/internal/plan/status"
	"rollcall.dev/rollcall/internal/plan/wave"
)

// advance takes the target through its waves.
func (d *decision) advance() status.Report {
	d.clearStableFailure()
	if accepted := d.acceptBypassed(); !accepted.IsZero() {
		return accepted
	}

	// 1. Fail the target if a gate does.
	w, progress := d.waves().Current(), d.next.Progress
	if failure := d.nodeFailure(); failure != nil {
		return d.fail(failure)
	}
	progress.Proven = progress.Proven || d.nodes.Size(rollout.Steady) > 0
	d.withdrawGone()
	if w == nil && progress.Wave != nil {
		d.next.Progress = nil
		return status.Progressing(v1alpha1.ReasonUpdating, "the policy no longer has wave %s; starting again", progress.Wave.Name)
	}
	gates := d.judge(d.gates.Wave, w.SoakedAt(d.ds.Now))
	if gates.State == check.Fail {
		return d.fail(d.describeGate(gates))
	}

	// 2. Hold if the policy, a person or the template says so.
	if stop := cmp.Or(d.invalid(), d.paused(), d.holdDropped(d.judgeDropped())); !stop.IsZero() {
		return d.hold(stop)
	}
	if d.emptying && d.nodes.Size(rollout.Member) == 0 {
		return d.empty()
	}

	d.coverAdded(gates)

	// 3. Find the wave and its nodes.
	if w == nil {
		if start := d.judge(d.gates.Start, time.Time{}); start.State != check.Pass {
			return d.hold(status.Waiting(start.Reason, "%s: %s", start.Gate, start.Detail))
		}
		d.waves().Enter(d.waves().From(0))
	} else if due, inserted := d.waves().Inserted(w); inserted {
		d.waves().Enter(due)
		w = nil
	}
	if w == nil || d.waves().ChooseMembers(w, d.waveFleet()) {
		return status.Progressing(v1alpha1.ReasonUpdating, "choosing the nodes of wave %s", progress.Wave.Name)
	}

	// 4. Soak the wave, and pass it if it is done.
	d.waveGates = gates
	d.keepToBudget(d.waveBudget(w))
	d.pulls.RunAhead(d.nodes, w, d.locks.Head(d.waveBudget(w)))
	report, outcome := d.judgeWave(w)
	switch outcome {
	case waveLeft:
		return report
	case waveHeld:
		return d.hold(report)
	default:
		// 5. Update as many of its nodes as may be.
		if report = cmp.Or(d.soakInterrupted(w), report); d.rollout.Installing() {
			return d.installWave(w, report)
		}
		return d.updateWave(w, report)
	}
}

// judge evaluates some gates, and takes on the checks that they need. A check counts only if it ran no earlier than notBefore.
func (d *decision) judge(gates gate.RolloutGates, notBefore time.Time) gate.Result {
	result := gates.Judge(gate.Rollout{
		DaemonSet: d.ds, Checks: d.checks, NotBefore: notBefore, Updated: d.available.Updated, Others: d.available.Others, Memory: d.next,
		Harm: d.harm.Evidence,
	})
	policy.Tolerate(d.next, result.Tolerated, d.ds.Now)
	// Of two needs for one check the first is sent, and the later judgement knows better how far the wave is.
	result.Work.Add(d.result.Work)
	d.result.Work = result.Work
	return result
}

// hold gives the target to no further node, and returns why. Nodes that an earlier revision broke still go back to stable.
func (d *decision) hold(why status.Report) status.Report {
	d.releaseUnusedSlots()
	d.repairGivenUp()
	return why
}

func (d *decision) repairGivenUp() {
	for _, holder := range d.slots.In(slot.Stale) {
		d.revertToStable(holder.Node)
	}
	stable, budget := d.rollout.Stable, d.budget()
	able := d.ableToRunStable(d.nodes.All(rollout.GivenUpUnready | rollout.BypassedWebhook))
	d.grant(offer{revision: stable, nodes: able.Where(func(n *rollout.Node) bool { return !n.HasHealthyPod() }), room: d.room(budget)})
	// A healthy pod needs room in the wave's budget too, or keepToBudget would take its slot back.
	d.grant(offer{revision: stable, nodes: able, room: d.room(min(budget, cmp.Or(d.slotLimit, budget)))})
}

// updateWave grants slots, unless something holds them back. It returns the report that takes the place of the wave's own.
func (d *decision) updateWave(w *wave.Wave, report status.Report) status.Report {
	next := d.nodes.Through(w.ID, rollout.InLine).First()
	if d.repairsFirst(w) {
		next = cmp.Or(d.nodes.All(rollout.Repairable).First(), next)
	}
	if next != nil || d.slots.Any(slot.Stale.Class()|slot.Unused.Class()) {
		closed, opens := d.outsideWindow()
		d.result.Work.WakeAt(opens)
		if stop := cmp.Or(closed, d.awaitingNodeApproval(w, next), d.awaitingGate(w)); !stop.IsZero() {
			return d.hold(stop)
		}
		if waits := d.awaitHarm(w); !waits.IsZero() {
			return waits
		}
	}
	if d.waveGates.State == check.Pending && !w.Promoted {
		return report
	}
	if d.withdraw(w) {
		return d.updating(w)
	}
	given, stop := d.grantToWave(w)
	switch {
	case given > 0:
		w.Progress.Begun, w.Progress.Approved = true, w.Progress.Approved && !w.OneByOne()
		report = d.updating(w)
	case stop.Reason == v1alpha1.ReasonTooManyDown && !d.proven() && d.availableSomewhere() && d.nodes.Size(rollout.Repairable) > 0:
		// The nodes that are down get the target as soon as it is proven.
		return d.awaitProof(w)
	case next != nil && d.unprovenRoom(w) <= 0 && w.Progress.SoakStart == nil:
		if report = d.awaitProof(w); report.Phase == v1alpha1.PhaseWaiting {
			return d.hold(report)
		}
	}
	return cmp.Or(stop, report)
}

// grantToWave gives slots: to nodes that an earlier revision broke, and then to those of the waves reached so far. It
// returns how many are for the target and, if something other than the budget stopped it, what.
func (d *decision) grantToWave(w *wave.Wave) (given int, stop status.Report) {
	target, stable, unprovenRoom := d.rollout.Target, d.rollout.Stable, d.unprovenRoom(w)
	for _, holder := range d.slots.In(slot.Stale) {
		if n, _ := d.nodes.Get(holder.Name); n.Wave.Compare(w.ID) > 0 || !n.In(rollout.Member) || (w.OneByOne() && given > 0) || given >= unprovenRoom {
			d.revertToStable(holder.Node)
		} else if d.pulls.MustPullFirst(holder.Node) {
			continue
		} else if ok, refused := d.checkNewPod(holder.Node, target); ok {
			d.give(holder.Node, target)
			given++
		} else if !refused.IsZero() {
			d.revertToStable(holder.Node)
			stop = refused
		}
	}
	grant := func(o offer) int {
		o.room = min(o.room, d.room(d.waveBudget(w)))
		n, stopped := d.grant(o)
		stop = cmp.Or(stop, stopped)
		return n
	}
	toTarget := func(nodes index.Nodes[*rollout.Node]) {
		given += grant(offer{revision: target, nodes: nodes, room: unprovenRoom - given, heedsMaxDown: true})
	}
	toTarget(d.nodes.Through(w.ID, rollout.GivenUpUnready))
	grant(offer{revision: stable, nodes: d.ableToRunStable(d.nodes.After(w.ID, rollout.GivenUpUnready|rollout.BypassedWebhook)), room: MaxSlots})
	switch healthy := d.nodes.Through(w.ID, rollout.GivenUpReady|rollout.OutdatedReady); {
	case d.repairsFirst(w):
		toTarget(d.nodes.All(rollout.Repairable))
		if d.nodes.All(rollout.Repairable).Where(func(n *rollout.Node) bool { return !d.slots.Has(n.Name) }).First() != nil {
			return given, stop
		}
	case d.mustProveFix(w):
		given += grant(offer{revision: target, nodes: healthy, room: 1})
		return given, stop
	case d.tooManyDown():
		toTarget(d.nodes.Through(w.ID, rollout.Repairable))
	case !d.proven() && !d.availableSomewhere():
		// Only a node that is well can show that the target is not.
		toTarget(healthy)
	}
	toTarget(d.nodes.Through(w.ID, rollout.GivenUpReady|rollout.Outdated))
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

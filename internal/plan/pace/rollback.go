package pace

import (
	"cmp"
	"slices"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/plan/rollout"
	"rollcall.dev/rollcall/internal/plan/slot"
	"rollcall.dev/rollcall/internal/plan/status"
	"rollcall.dev/rollcall/internal/plan/view"
)

// rollBack returns the nodes with a given-up pod to stable, and reports on that; with nothing left to do it reports
// nothing. It keeps to the budget, and ignores all that merely holds a rollout back.
func (d *decision) rollBack(underWay status.Report) status.Report {
	var stop status.Report
	for _, holder := range d.slots.In(slot.Stale) {
		stop = cmp.Or(stop, d.revertToStable(holder.Node))
	}
	if halt := d.releaseStuckSlots(); !halt.IsZero() {
		return halt
	}
	d.releaseSlotsAwaitingSubstitute()
	d.keepToBudget(d.budget())
	next := rollout.GivenUp
	if d.next.StableTrial == v1alpha1.TrialFailed && d.slots.Len()+d.nodes.Size(rollout.GivenUpUnready) > 0 {
		// Stable is tried where there is nothing to lose before a Ready pod is given up for it.
		next = rollout.GivenUpUnready
	}
	if d.nodes.Size(rollout.ReturnedCrashing) > d.nodes.Size(rollout.Returned) {
		// The earlier revision starts, but no longer keeps running.
		if next = rollout.GivenUpUnready; d.slots.Len()+d.nodes.Size(next) == 0 && d.nodes.Size(rollout.GivenUpReady) > 0 {
			return status.Reportf(v1alpha1.PhaseHalted, v1alpha1.ReasonStableFailing, "stable revision %s keeps crashing on %s, so working pods stay; "+
				"%s, so check those, or change the template", d.rollout.Stable.Hash, d.nodes.Describe(rollout.ReturnedCrashing), d.notRolledBack())
		}
	}
	_, refused := d.grant(offer{revision: d.rollout.Stable, nodes: d.nodes.All(next), room: d.room(d.budget())})
	if d.slots.Len() > 0 || d.indexStale || d.nodes.Size(rollout.GivenUp) > 0 {
		return cmp.Or(stop, refused, underWay)
	}
	d.clearStableTrial()
	if d.rollout.State == view.RollingBack {
		return awaitingDrain(d.nodes.Describe(rollout.Undrained))
	}
	return status.Report{}
}

// releaseSlotsAwaitingSubstitute frees a slot that only protects working pods for each node whose given-up pod does not work.
func (d *decision) releaseSlotsAwaitingSubstitute() {
	needed := d.nodes.Size(rollout.GivenUpUnready) - d.freeSlots(d.budget())
	if needed <= 0 || d.indexStale || !d.rollout.Stable.HasSubstitute() {
		return
	}
	for _, holder := range d.slots.In(slot.Working) {
		if needed > 0 && holder.AwaitsSubstitute(holder.WantedPod()) {
			d.releaseEarly(holder.Name)
			needed--
		}
	}
}

func (d *decision) notRolledBack() string {
	if d.ds.History.Kept.Config.IsZero() {
		return "ConfigMaps and Secrets are not rolled back"
	}
	return "Secrets, and ConfigMaps that are read through the API, are not rolled back"
}

// The functions below are the only writers of status.stableTrial, which says how stable last fared on a node:
//
//	unset, Failed -> Passed   a slot for stable completes, outside an advancing rollout
//	unset, Passed -> Failed   a slot for stable is released because stable failed a gate on its node
//	Failed -> unset           outside a rollback, every node that is to run stable is healthy
//	any -> unset              a rollback ends, or an attempt at a target starts

// recordStableTrial records what a slot that has ended shows about the stable revision.
func (d *decision) recordStableTrial(ended *slot.Holder) {
	switch {
	case ended.Goal.Revision != d.rollout.Stable:
	case ended.Failure != nil:
		d.next.StableTrial = v1alpha1.TrialFailed
	case slices.ContainsFunc(ended.Live(), d.rollout.Stable.TriesSubstitute):
		// The next node gets other content.
	case ended.State == slot.Completed && d.rollout.State != view.Advancing:
		d.next.StableTrial = v1alpha1.TrialPassed
	}
}

// releaseStuckSlots deals with nodes on which stable does not start. The node is blamed, and gives up its slot, if stable
// has just started elsewhere or can next be tried where there is nothing to lose. Otherwise the rollback halts.
func (d *decision) releaseStuckSlots() (halt status.Report) {
	catchingUp := d.rollout.State == view.Settled && len(d.rollout.Abandoned) == 0
	for _, holder := range d.slots.In(slot.Stuck) {
		if !catchingUp && d.next.StableTrial != v1alpha1.TrialPassed && d.nodes.Size(rollout.GivenUpUnready) == 0 {
			return status.Reportf(v1alpha1.PhaseHalted, v1alpha1.ReasonStableFailing, "stable revision %s does not start either: on %s, %s; "+
				"%s, so check those and the node, or change the template",
				d.rollout.Stable.Hash, holder.Name, holder.Failure.Detail, d.notRolledBack())
		}
		d.releaseEarly(holder.Name)
		d.recordStableTrial(holder)
	}
	return halt
}

// clearStableFailure forgets, outside a rollback, that stable failed to start, once the nodes that are to run it are healthy.
func (d *decision) clearStableFailure() {
	if d.next.StableTrial != v1alpha1.TrialFailed || d.indexStale {
		return
	}
	onStable := func(n *rollout.Node) bool {
		return !n.In(rollout.UnavailableAfterUpdate) && n.Goal.Revision == d.rollout.Stable
	}
	if d.nodes.All(rollout.Down).Where(onStable).First() == nil {
		d.clearStableTrial()
	}
}

func (d *decision) clearStableTrial() { d.next.StableTrial = "" }

// stableFails reports whether the stable revision is known not to start on some node.
func (d *decision) stableFails() bool {
	return d.next.StableTrial == v1alpha1.TrialFailed || d.slots.Any(slot.Stuck.Class())
}

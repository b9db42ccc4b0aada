package pace

import (
	"cmp"
	"slices"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/rollout"
	"rollcall.dev/rollcall/internal/plan/slot"
	"rollcall.dev/rollcall/internal/plan/status"
	"rollcall.dev/rollcall/internal/plan/view"
)

// This file has what a decision does only beside the stock controller.

// pins reports whether pods of the stable revision come from the pod webhook.
func (d *decision) pins() bool { return d.ds.SourceOf(d.rollout.Stable) == view.FromWebhook }

// recordReached grants nodes the target for as long as the attempt lasts, so that the webhook lets their later pods pass.
func (d *decision) recordReached(nodes ...string) {
	switch progress, stored := d.next.Progress, d.stored.Progress; {
	case progress == nil || !d.ds.CanBypass(d.rollout.Stable):
	case stored != nil && policy.SameNames(stored.Reached, progress.Reached):
		policy.AppendNames(&progress.Reached, slices.DeleteFunc(slices.Clone(nodes), d.stored.ReachedNodes.Has))
	default:
		policy.EditNames(&progress.Reached, nodes, nil)
	}
}

func (d *decision) webhookRequest(n *view.Node) check.Request {
	return check.Request{Kind: check.Webhook, Revision: d.rollout.Target, Stable: d.rollout.Stable, Node: n.Name}
}

// checkWebhook has a dry run, made no earlier than notBefore, show that a node would get the stable revision. It returns
// whether that has passed and, if it is not just pending, why not.
func (d *decision) checkWebhook(n *view.Node, notBefore time.Time) (ok bool, stop status.Report) {
	result := d.require(d.webhookRequest(n), n, notBefore)
	if result.State == check.Pass || result.State == check.Pending {
		return result.State == check.Pass, stop
	}
	d.pinError = result.Detail
	return false, status.Waiting(v1alpha1.ReasonWebhookUnavailable, "the pod on %s stays, because it would not come back as stable revision %s: %s",
		n.Name, d.rollout.Stable.Hash, result.Detail)
}

// acceptBypassed deals with a target that most nodes got behind the rollout's back, as after the guard was lifted, and otherwise
// reports nothing. Someone has then rolled it out by other means, and taking it back only to roll it out again would restart each
// daemon twice. It becomes stable if most of those pods work and no node is left to update. Otherwise the waves and gates go on.
func (d *decision) acceptBypassed() status.Report {
	bypassed := d.nodes.Size(rollout.BypassedWebhook)
	if !d.ds.Guarded() || bypassed < 2 || 2*bypassed <= d.nodes.Size(rollout.Covered) {
		return status.Report{}
	}
	var all, unwell []string
	starting := false
	for name, n := range d.nodes.All(rollout.BypassedWebhook) {
		if all = append(all, name); !n.HasHealthyPod() || !n.Works(n.Pod()) {
			unwell, starting = append(unwell, name), starting || (!n.In(rollout.Broken) && !n.Entry.Node.Down())
		}
	}
	switch works := 2*len(unwell) < bypassed; {
	case works:
		// Nothing is known of how those nodes were before.
		policy.EditNames(&d.next.Excused, unwell, nil)
		if d.recordReached(all...); d.nodes.Size(rollout.Outdated|rollout.Undrained) == 0 && d.removals.AllowsCompletion(d.ds) {
			d.complete()
		}
	case !starting:
		d.recordReached(all...)
	}
	return status.Progressing(v1alpha1.ReasonUpdating, "most nodes have revision %s already", d.rollout.Target.Hash)
}

// revertBypassed returns to stable, during a halt, the nodes that got the target though the rollout had not reached them.
func (d *decision) revertBypassed() {
	able := d.nodes.All(rollout.BypassedWebhook).Where(func(n *rollout.Node) bool { return !n.In(rollout.Deferred) })
	if able.First() == nil {
		return
	}
	// A node that failed keeps its pod, as evidence, but not its slot: it would hold that for as long as the halt lasts.
	for _, holder := range d.slots.In(slot.Stale) {
		d.releaseEarly(holder.Name)
		d.recordReached(holder.Name)
	}
	// That node still counts against the budget, which only a pod that is not Ready can do without.
	unready := able.Where(func(n *rollout.Node) bool { return !n.Live()[0].Ready })
	d.grant(offer{revision: d.rollout.Stable, nodes: unready, room: d.freeSlots(d.budget())})
	if !d.stableFails() {
		d.grant(offer{revision: d.rollout.Stable, nodes: able, room: d.room(d.budget())})
	}
}

// addStockNotes returns a report with what the stock controller and the webhook have done against the rollout.
func (d *decision) addStockNotes(report status.Report) status.Report {
	if d.pins() {
		if report.Phase == v1alpha1.PhaseProgressing {
			report = cmp.Or(d.checkEmptySlot(), report)
		}
		d.probeWebhook()
	}
	report.Message += d.bypassNote(report.Reason)
	// No rollback can help these nodes, because the stock controller places pods by the template.
	if d.nodes.Size(rollout.DroppedByTemplate) > 0 {
		report.Message += "; the template has taken the pod off " + d.nodes.Describe(rollout.DroppedByTemplate) + "; to change that, " + d.revertTemplate()
	}
	if d.nodes.Size(rollout.NoRollbackPlacement) > 0 {
		report.Message += "; the failed revision stays on " + d.nodes.Describe(rollout.NoRollbackPlacement) + ", which stable does not admit; to change that, " + d.revertTemplate()
	}
	return report
}

// checkEmptySlot names the webhook if it keeps stable from a slot that has no pod for rollcall to delete.
func (d *decision) checkEmptySlot() (stop status.Report) {
	for _, holder := range d.slots.Among(slot.Unpinned) {
		if len(holder.Live()) == 0 {
			_, stop = d.checkWebhook(holder.Node, time.Time{})
			break
		}
	}
	return stop
}

// probeWebhook finds out during a rollout, and not only when a rollback needs it, that pods are not being pinned.
func (d *decision) probeWebhook() {
	// Once a wave has begun, the nodes of later ones are not about to be granted the target.
	at, started := d.rules.Waves.At(d.stored.Progress)
	if d.rollout.State != view.Advancing || !started || !d.stored.Progress.Wave.Begun {
		return
	}
	if n := d.nodes.After(at, rollout.OutdatedReady).First(); n != nil && n.CanCreate() && !policy.JoinersOf(d.rules, &d.stored.Memory).Has(n.Entry.Node) {
		request := d.webhookRequest(n.Node)
		// The result only informs the status, so it is kept apart from those that actions rest on.
		request.Scope = "probe"
		if result := d.require(request, n.Node, time.Time{}); result.State == check.Fail {
			d.result.Limits = []string{"new pods are not being pinned to stable: " + result.Detail}
		}
	}
}

// bypassNote returns a clause that names the nodes which bypassed the webhook, and says why they stay so.
func (d *decision) bypassNote(reason v1alpha1.Reason) string {
	if d.nodes.Size(rollout.BypassedWebhook) == 0 {
		return ""
	}
	note := "; the target slipped past the webhook on " + d.nodes.Describe(rollout.BypassedWebhook)
	switch {
	case d.pinError != "" && len(d.result.Limits) == 0 && reason != v1alpha1.ReasonWebhookUnavailable:
		return note + ", and cannot be taken back yet: " + d.pinError
	case d.stableFails():
		return note + ", where a working pod stays because stable has failed to start on another node"
	case d.rollout.State == view.Halted && d.nodes.Size(rollout.UnavailableAfterUpdate) >= max(d.budget(), 1):
		return note + ", where a working pod stays while the budget is used up by " + d.nodes.Describe(rollout.UnavailableAfterUpdate)
	default:
		return note
	}
}

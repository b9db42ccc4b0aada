package pace

import (
	"cmp"
	"iter"

	"rollcall.dev/rollcall/internal/plan/rollout"
	"rollcall.dev/rollcall/internal/plan/slot"
	"rollcall.dev/rollcall/internal/plan/status"
	"rollcall.dev/rollcall/internal/plan/wave"
)

// awaitHarm keeps a wave from taking more nodes while harm is suspected, but for a second node and those whose daemon is down.
func (d *decision) awaitHarm(w *wave.Wave) status.Report {
	var healthy iter.Seq[string]
	if d.slots.Len() == 0 && !d.indexStale {
		healthy = d.nodes.Through(w.ID, rollout.GivenUpReady|rollout.OutdatedReady).Names()
	}
	second, held := d.harm.Hold(w.Title, healthy)
	if !held {
		return status.Report{}
	}
	isSecond := func(n *rollout.Node) bool { return n.Name == second }
	for _, holder := range d.slots.In(slot.Unused) {
		if holder.Name != second && holder.TriesTarget() && holder.Works(holder.Pod()) {
			d.releaseEarly(holder.Name)
		}
	}
	d.repairGivenUp()
	next := d.nodes.Through(w.ID, rollout.Repairable)
	if n, _ := d.nodes.Get(second); n != nil && n.In(rollout.InLine) {
		next = d.nodes.Through(w.ID, rollout.InLine).Where(isSecond)
	}
	given, stop := d.grant(offer{revision: d.rollout.Target, nodes: next, room: min(d.room(d.waveBudget(w)), d.unprovenRoom(w)), heedsMaxDown: true})
	if given > 0 {
		w.Progress.Begun, w.Progress.Approved = true, w.Progress.Approved && !w.OneByOne()
	}
	return cmp.Or(stop, d.harm.Report())
}

// harmHoldsPass reports whether a wave that is done must wait. It need not if the next will, with a second node to try.
func (d *decision) harmHoldsPass(w *wave.Wave) bool {
	// Unless they are staged, the nodes that only the target admits would all get it at once.
	added := d.nodes.Size(rollout.AwaitingFirstWave)
	if !d.harm.Tries(w.Title) && d.nodes.Size(rollout.InLine)+added > 0 && (added == 0 || d.rules.Staged) {
		return false
	}
	_, held := d.harm.Hold(w.Title, nil)
	return held
}

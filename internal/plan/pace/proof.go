package pace

import (
	"math"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/plan/rollout"
	"rollcall.dev/rollcall/internal/plan/status"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/wave"
	"rollcall.dev/rollcall/internal/text"
)

// A target is proven once it has been available on some node for the first wave's soak, with no restart. This file keeps it to
// a few nodes until then, however sick the fleet is, and sends it to the nodes that are down afterwards.

func (d *decision) proven() bool { return d.next.Progress.Proven }

// availableSomewhere reports whether a node is available with the target, counting those whose slot has just ended.
func (d *decision) availableSomewhere() bool {
	return d.nodes.Size(rollout.UpdatedAvailable) > 0 || len(d.completedWaves) > 0
}

// unprovenRoom returns to how many more nodes the target may go before it is proven.
func (d *decision) unprovenRoom(w *wave.Wave) int {
	if d.proven() {
		return math.MaxInt
	}
	limit := max(d.waveBudget(w), 1)
	switch {
	case w.ID.Index > 0:
		// The first wave was skipped, and its size says nothing about this one.
	case w.Spec.Count != nil:
		limit = max(limit, w.Size())
	case d.availableSomewhere():
		// A wave with no count may be the whole fleet.
		return math.MaxInt
	}
	tried := d.nodes.Size(rollout.Tried)
	if d.ds.SourceOf(d.rollout.Stable) == view.Nowhere && d.healthyNodeWaits(w) {
		// Those cannot go back to make room for a node whose result would tell something.
		tried -= d.nodes.Size(rollout.TriedInVain)
	}
	return limit + int(d.next.Progress.ExtraNodes) - tried
}

// healthyNodeWaits reports whether a node with a working pod is in line, and may give it up.
func (d *decision) healthyNodeWaits(w *wave.Wave) bool {
	return !d.tooManyDown() && d.nodes.Through(w.ID, rollout.GivenUpReady|rollout.OutdatedReady).First() != nil
}

// mustProveFix reports whether one Ready pod may be replaced in spite of maxDown: failing pods are why too many nodes are down,
// and the target can be tried on none of those.
func (d *decision) mustProveFix(w *wave.Wave) bool {
	if d.proven() || !d.tooManyDown() || d.slots.Len()+d.nodes.Size(rollout.Tried) > 0 || d.nodes.Through(w.ID, rollout.OutdatedUnready).First() != nil {
		return false
	}
	return d.nodes.Size(rollout.Down)-d.nodes.Size(rollout.Repairable) <= d.maxDown()
}

// repairsFirst reports whether the nodes that are down get the target now, whatever their wave. They wait for the first wave
// to pass, unless they are what keeps it from doing so.
func (d *decision) repairsFirst(w *wave.Wave) bool {
	return d.proven() && (!w.Progress.First || (d.tooManyDown() && w.Progress.SoakStart == nil))
}

// awaitProof says why an unproven target goes no further.
func (d *decision) awaitProof(w *wave.Wave) status.Report {
	target := d.rollout.Target.Hash
	switch {
	case d.slots.Len()+d.nodes.Size(rollout.UnavailableAfterUpdate) > 0 || d.indexStale:
		return d.updating(w)
	case d.availableSomewhere():
		return status.Progressing(v1alpha1.ReasonSoaking, "revision %s goes no further until it has been available for %s on %s",
			target, text.Duration(d.rollout.ProofTime), d.nodes.Describe(rollout.Updated))
	case d.nodes.Size(rollout.Tried) > d.nodes.Size(rollout.TriedInVain):
		return status.Progressing(v1alpha1.ReasonUpdating, "revision %s goes to no other node while it is on %s", target, d.nodes.Describe(rollout.Tried))
	case d.nodes.Size(rollout.TriedInVain) == 0:
		return status.Waiting(v1alpha1.ReasonUnproven, "revision %s has been available on no node, so it cannot become stable; it waits for a node that is able to try it", target)
	}
	next := "it goes no further"
	if at := d.nextTry(w); !at.IsZero() {
		next = "another failing node takes its place at " + text.Clock(at)
	}
	return status.Waiting(v1alpha1.ReasonUnproven, "revision %s has not become available on %s, where the pod was failing before too, so %s%s",
		target, d.nodes.Describe(rollout.TriedInVain), next, d.advice("fix the cause, change the template, or run "+d.hint("promote")+" to try one more node"))
}

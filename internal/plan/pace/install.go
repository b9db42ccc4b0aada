package pace

import (
	"cmp"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/gate"
	"rollcall.dev/rollcall/internal/plan/rollout"
	"rollcall.dev/rollcall/internal/plan/staging"
	"rollcall.dev/rollcall/internal/plan/status"
	"rollcall.dev/rollcall/internal/plan/wave"
)

// This file says when package staging may give more nodes their first pod.

func (d *decision) batches() staging.Batches {
	return staging.Batches{DaemonSet: d.ds, Nodes: d.nodes, Stored: d.stored.Staged, Next: d.next, Watch: d.harm}
}

func (d *decision) admitBatch(w *wave.Wave, gates gate.Result) staging.Step {
	var title string
	if current := d.waves().Current(); current != nil {
		title = current.Title
	}
	step := d.batches().AdmitWatched(w, !d.indexStale && (gates.State == check.Pass || d.next.Progress.Promoted), title)
	d.result.Work.WakeAt(step.Wake)
	return step
}

// coverAdded takes the nodes that only the target admits through their batches, beside the waves that follow the first.
func (d *decision) coverAdded(gates gate.Result) {
	if d.rules.Staged && !d.rollout.Installing() && d.stored.Progress.AdmitsNewNodes {
		d.addedStop = d.admitBatch(nil, gates).Stop
	}
}

// installWave is updateWave for a first install. Only nodes with a Ready pod of an earlier template need a slot.
func (d *decision) installWave(w *wave.Wave, report status.Report) status.Report {
	step := d.admitBatch(w, d.waveGates)
	if step.Admitted > 0 {
		w.Progress.Begun, w.Progress.Approved = true, w.Progress.Approved && !w.OneByOne()
	} else if next := d.nodes.Through(w.ID, rollout.AwaitingFirstWave).First(); next != nil {
		step.Stop = cmp.Or(step.Stop, d.awaitingNodeApproval(w, next), d.awaitingGate(w))
	}
	if !step.Stop.IsZero() {
		return d.hold(step.Stop)
	}
	if report = d.updateWave(w, report); report.Reason == v1alpha1.ReasonUpdating && d.slots.Len() == 0 {
		return d.batches().UnderWay(w.Title)
	}
	return report
}

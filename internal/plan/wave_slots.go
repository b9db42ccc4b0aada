package plan

import (
	"cmp"
	"iter"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/revision"
)

// update gives slots: to nodes that an earlier revision broke, and then to those of the waves reached so far.
func (w *waveStep) update() (stopped report) {
	target := w.stance.target
	oneByOne := w.oneByOne()
	given := 0
	for _, t := range w.staleSlots() {
		if t.wave.Compare(w.id) > 0 || !t.sets.has(member) || (oneByOne && given > 0) {
			w.giveBack(t)
			continue
		}
		switch ok, refused := w.admitted(t, target); {
		case ok:
			w.give(t, target)
			given++
		case refused.phase != "":
			w.giveBack(t)
			stopped = refused
		}
	}

	for _, o := range []offer{
		{revision: target, nodes: w.index.through(w.id, broken)},
		{revision: w.stance.stable, nodes: w.index.after(w.id, broken, slipped)},
		{revision: target, nodes: w.index.through(w.id, abandoned, unready, ready), sparesReady: true},
	} {
		o.room = w.room(w.waveBudget())
		o.nodes = w.ableToRun(o.revision, o.nodes)
		n, stop := w.grant(o)
		stopped = cmp.Or(stopped, stop)
		if o.revision == target {
			given += n
		}
	}
	if given > 0 {
		w.progress.Begun = true
		w.progress.Approved = w.progress.Approved && !oneByOne
		w.report = w.updating(w.title())
	}
	return stopped
}

func (w *waveStep) oneByOne() bool {
	return w.spec.Approval == v1alpha1.ApprovalEachNode && !w.promoted
}

func (w *waveStep) waveBudget() int {
	switch {
	case w.oneByOne():
		return 1
	case w.spec.MaxUnavailable != nil:
		return cluster.Scale(*w.spec.MaxUnavailable, w.index.sizeIn(w.id, member))
	default:
		return w.budget()
	}
}

// standStill gives the target to no further node. Nodes that an earlier revision broke still go back to stable.
func (w *waveStep) standStill(why report) {
	w.report = why
	w.withdrawUnusedSlots()
	stable := w.stance.stable
	for _, t := range w.staleSlots() {
		w.giveBack(t)
	}
	w.grant(offer{revision: stable, nodes: w.ableToRun(stable, w.index.all(broken, slipped)), room: w.room(w.budget())})
}

// ableToRun leaves out the nodes that a revision's placement excludes and, once stable has failed to start, those that
// would give up a Ready pod for it.
func (w *waveStep) ableToRun(r *revision.Revision, nodes iter.Seq[*track]) iter.Seq[*track] {
	if r == w.stance.target {
		return nodes
	}
	distrusted := w.next.StableTrial == v1alpha1.TrialFailed
	return filter(nodes, func(t *track) bool {
		return t.verdict.Outcome == placement.Run && !t.sets.has(deferred) && !t.sets.has(undrained) && (!distrusted || t.sets.has(broken))
	})
}

func (w *waveStep) awaitsNodeApproval() report {
	if !w.oneByOne() || !w.progress.Begun || w.progress.Approved || w.room(1) <= 0 {
		return report{}
	}
	next := first(w.index.through(w.id, inLine...))
	if next == nil {
		return report{}
	}
	return waiting(v1alpha1.ReasonAwaitingApproval, "%s is next in wave %s%s", next.name(), w.title(), w.advice("run `rollcall promote` to update it"))
}

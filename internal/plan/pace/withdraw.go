package pace

import (
	"time"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/rollout"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/wave"
)

// An unproven target may be on only a few nodes. This file returns those to stable that can tell nothing about it, so that others
// may take their place.

// maxRetries is how many failing nodes may make room for other failing ones. One bad machine must not block the fix for a fleet
// that is down, and a bad release must not be taken to every node in turn.
const maxRetries = 2

// withdrawGone withdraws the nodes that have been shut down or are being scaled down. They can hold no slot, so the tracker takes
// the target off them.
func (d *decision) withdrawGone() {
	source := d.ds.SourceOf(d.rollout.Stable)
	if d.proven() || source == view.Nowhere {
		return
	}
	progress := d.next.Progress
	for name, n := range d.nodes.All(rollout.ShutDown | rollout.Leaving) {
		if n.Goal.OnStable == placement.Remove && !n.Entry.Node.Down() {
			continue
		}
		policy.EditNames(&progress.Withdrawn, []string{name}, nil)
		policy.EditNames(&progress.Reached, nil, []string{name})
		if n.In(rollout.Leaving) && n.Goal.OnStable == placement.Hold && source == view.FromRollcall {
			policy.EditNames(&d.next.Displaced, []string{name}, nil)
		}
		d.indexStale = true
	}
}

// withdraw returns to stable one of the nodes on which the target was tried in vain, if those are all that keeps it from a node
// whose result would tell more. It reports whether it did.
func (d *decision) withdraw(w *wave.Wave) bool {
	inVain := d.nodes.Size(rollout.TriedInVain)
	if d.proven() || inVain == 0 || inVain < d.nodes.Size(rollout.Tried) || d.slots.Len() > 0 || d.indexStale {
		return false
	}
	n := d.firstToWithdraw()
	if n == nil {
		return false
	}
	if !d.keepsFromHealthyNode(w) {
		if at := d.nextTry(w); at.IsZero() || at.After(d.ds.Now) {
			d.result.Work.WakeAt(at)
			return false
		}
	}
	policy.EditNames(&d.next.Progress.Withdrawn, []string{n.Name}, nil)
	d.give(n.Node, d.rollout.Stable)
	return true
}

// firstToWithdraw returns a node that was tried in vain and can go back to stable, or nil.
func (d *decision) firstToWithdraw() *rollout.Node {
	if d.ds.SourceOf(d.rollout.Stable) == view.Nowhere {
		return nil
	}
	return d.nodes.All(rollout.TriedInVain).Where(func(n *rollout.Node) bool { return n.Goal.OnStable == placement.Run && !n.Entry.Node.Down() }).First()
}

// keepsFromHealthyNode reports whether a healthy node could try the target, but for those that have tried it in vain.
func (d *decision) keepsFromHealthyNode(w *wave.Wave) bool {
	switch {
	case d.nodes.Size(rollout.Down)-d.nodes.Size(rollout.TriedInVain) > d.maxDown():
		return false
	case !d.tooManyDown():
		return d.unprovenRoom(w) <= 0 && d.healthyNodeWaits(w)
	default:
		return d.nodes.Size(rollout.GivenUpReady|rollout.OutdatedReady) > 0 &&
			(d.unprovenRoom(w) <= 0 || d.nodes.Through(w.ID, rollout.OutdatedUnready).First() == nil)
	}
}

// nextTry returns when a failing node that was tried in vain makes room for another failing one; zero if none will.
func (d *decision) nextTry(w *wave.Wave) time.Time {
	tried, next := d.firstToWithdraw(), d.nodes.Through(w.ID, rollout.Repairable).First()
	if tried == nil || next == nil || d.unprovenRoom(w) > 0 || len(d.stored.WithdrawnNodes) >= maxRetries {
		return time.Time{}
	}
	pod := tried.Pod()
	if pod == nil || (onlyUnready(next.Pod()) && pod.CrashLooping(d.ds.Now)) {
		// The target does worse there than stable does on the next node, whose daemon may still be of some use.
		return time.Time{}
	}
	return pod.Created.Add(d.rules.Deadline)
}

// onlyUnready reports whether a pod, which may be nil, runs but fails its probe.
func onlyUnready(pod *cluster.Pod) bool {
	return pod != nil && pod.Trouble != nil && pod.Trouble.Kind == cluster.ProbeFailing
}

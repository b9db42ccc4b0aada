package guard

import (
	"slices"
	"time"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
)

// The guard does not stop the stock controller from creating pods. This file keeps the planner from creating a pod twice, and
// from deleting one that would come straight back.

const (
	// screenedPatience is how long a node waits for the stock controller's pod while the webhook would refuse a late one.
	screenedPatience = 2 * time.Second
	// unscreenedPatience takes its place when nothing would. It is longer than the stock controller needs to get through its
	// refused deletions.
	unscreenedPatience = 30 * time.Second
)

// stockWouldDelete reports whether the stock controller wants a pod gone.
func stockWouldDelete(n *view.Node, pod *cluster.Pod) bool {
	ds := n.DaemonSet
	return n.Verdict.WithoutPolicy() == placement.Remove || (!ds.Strategy.OnDelete && !ds.History.Template().Runs(pod))
}

// withoutStockActions returns a node's work without the actions that the stock controller would repeat or undo, and reports whether
// there were any.
func withoutStockActions(n *view.Node, holdsSlot bool, due work.List, earlier, next *record) (_ work.List, left bool) {
	if len(due.Actions) == 0 || n.Verdict.WithoutPolicy() != placement.Run {
		return due, false
	}
	ds, before := n.DaemonSet, len(due.Actions)
	due.Actions = slices.DeleteFunc(due.Actions, func(action work.Action) bool {
		switch {
		case action.Op == work.Delete:
			return (ds.Unscreened && !n.Goal.KeepsPod) || (n.WouldComeBack(action.Pod) && (!holdsSlot || n.WantedPod() == nil))
		case action.Cause != work.CauseCoverage:
			return ds.Unscreened
		case (holdsSlot || n.Goal.PodName != "") && (!ds.Unscreened || ds.StockErrs(n.Goal.Revision)):
			// Either both pods would have one name, or the stock controller's would be the wrong one.
			return false
		}
		patience := screenedPatience
		if ds.Unscreened {
			patience = unscreenedPatience
		}
		if next.vacantSince = ds.Now; earlier != nil && !earlier.vacantSince.IsZero() {
			next.vacantSince = earlier.vacantSince
		}
		end := next.vacantSince.Add(patience)
		if end.After(ds.Now) {
			due.WakeAt(end)
		}
		return end.After(ds.Now)
	})
	return due, len(due.Actions) < before
}

// Wait returns why a node keeps a pod that its policy would remove; nil if it does not.
func (g *Guard) Wait(n *view.Node) *work.Wait {
	if _, in := g.nodes.Get(n.Name); in&leftToStock == 0 || n.Goal.KeepsPod {
		return nil
	}
	return &work.Wait{Code: work.WaitRemovalHeld, Message: "the pod stays, as without the webhook the stock controller would create it again"}
}

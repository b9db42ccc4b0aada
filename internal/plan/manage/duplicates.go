package manage

import (
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
)

// resolveDuplicates keeps one of a node's live pods.
func resolveDuplicates(n *view.Node) (actions []work.Action) {
	live := n.Live()
	kept := live[0]
	if wanted := n.WantedPod(); wanted != nil && n.DaemonSet.Guarded() && !kept.Ready {
		// The stock controller's pod came at the same moment as the one that the node is meant to run.
		kept = wanted
	}
	kept = bestOfRevision(n, kept)
	for _, extra := range live {
		if extra != kept {
			actions = append(actions, deleteDuplicate(n, extra, kept))
		}
	}
	return actions
}

// resolveSurge keeps one wanted and one outdated pod, and the outdated one only while it is of use.
func resolveSurge(n *view.Node) (actions []work.Action) {
	var old *cluster.Pod
	wanted := bestOfRevision(n, n.WantedPod())
	for _, pod := range n.Live() {
		switch {
		case pod == wanted || n.IsStockSurge(pod):
		case n.Wants(pod):
			actions = append(actions, deleteDuplicate(n, pod, wanted))
		case old == nil:
			old = pod
		case pod.Hash() != old.Hash() && n.Goal.Revision != nil:
			actions = append(actions, deleteUnwanted(n, pod, wanted))
		default:
			actions = append(actions, deleteDuplicate(n, pod, old))
		}
	}
	if wanted != nil && old != nil && !n.DaemonSet.Rollout.Frozen() && (!old.Ready || n.Available(wanted)) {
		actions = append(actions, deleteUnwanted(n, old, wanted))
	}
	return actions
}

// bestOfRevision returns the pod to keep in place of one that is not Ready, where the two controllers have each made one of the same
// revision: a marked one that is Ready, or else any marked one. The stock controller may see the two in another order and be deleting
// the unmarked one, so keeping that could leave the node with neither. Pod may be nil.
func bestOfRevision(n *view.Node, pod *cluster.Pod) *cluster.Pod {
	if pod == nil || !n.DaemonSet.Guarded() {
		return pod
	}
	for _, other := range n.Live() {
		if !pod.Ready && other.Mark == cluster.Marked && interchangeable(n, pod, other) && (other.Ready || pod.Mark != cluster.Marked) {
			pod = other
		}
	}
	return pod
}

// interchangeable reports whether two pods are of one revision, and the node is meant to run both or neither.
func interchangeable(n *view.Node, a, b *cluster.Pod) bool {
	return a.Hash() == b.Hash() && n.Wants(a) == n.Wants(b)
}

// deleteUnwanted deletes a pod that the node is not meant to run. Wanted may be nil. Beside the stock controller, a node that the
// rollout has yet to reach can have a pod of the target next to its own. That node has never left stable, so this is no rollback.
func deleteUnwanted(n *view.Node, pod, wanted *cluster.Pod) work.Action {
	ds := n.DaemonSet
	if wanted != nil && !wanted.Created.After(pod.Created) && ds.Guarded() && ds.Rollout.State == view.Advancing && ds.Rollout.IsTarget(pod) {
		return deleteDuplicate(n, pod, wanted)
	}
	return unlessOnlyOneToServe(n, n.DeleteOutdated(pod), wanted)
}

func deleteDuplicate(n *view.Node, pod, kept *cluster.Pod) work.Action {
	return unlessOnlyOneToServe(n, n.Delete(pod, work.CauseDuplicate, "the node also has "+kept.Name), kept)
}

// unlessOnlyOneToServe has a deletion decided again if its pod turns Ready meanwhile, while the pod to be kept is not available.
// Kept may be nil.
func unlessOnlyOneToServe(n *view.Node, deletion work.Action, kept *cluster.Pod) work.Action {
	if kept != nil && n.Available(kept) {
		return deletion
	}
	return deletion.UnlessReadyByNow()
}

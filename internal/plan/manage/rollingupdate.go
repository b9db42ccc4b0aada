package manage

import (
	"slices"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/queue"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
)

type set uint64

// All but backingOff are used only under the DaemonSet's own RollingUpdate. Replaceable and unreplaceable exclude each other.
const (
	// backingOff nodes keep a failed pod until their back-off is over.
	backingOff set = 1 << iota
	// usingBudget nodes count against maxUnavailable or maxSurge.
	usingBudget
	// replaceable nodes have an available outdated pod, and wait for room in the budget.
	replaceable
	// repeatable nodes would be replaceable, but use the budget already, for a write that went unanswered.
	repeatable
	// Under surge: serving nodes have an available pod, and unreplaceable ones an outdated pod and no way to get a new one.
	serving
	unreplaceable
)

// assessUpdate places a node in the DaemonSet's own RollingUpdate. HasWork is set if the node has other actions due.
func assessUpdate(n *view.Node, hasWork bool) (sets set, due work.List) {
	ds, writes, eligible := n.DaemonSet, n.Writes, n.CanCreate()
	present := slices.DeleteFunc(slices.Clone(n.Pods), func(pod *cluster.Pod) bool { return pod.Terminating })
	var sole *cluster.Pod
	if len(present) == 1 && !n.Busy() && !hasWork {
		sole = present[0]
	}
	available := sole != nil && n.Available(sole)
	uncertain := len(present) == 1 && writes.Uncertain.WasAvailable && writes.Uncertain.Concerns(present[0], ds.Now)

	if ds.Strategy.Surge {
		if len(present) > 1 || (len(present) == 1 && writes.Creating) || uncertain {
			sets |= usingBudget
		}
		if n.Goal.KeepsPod && !writes.Deleting() && len(present) > 0 && n.Available(present[0]) {
			sets |= serving
		}
	} else if (!available || uncertain) && (eligible || len(n.Pods) > 0) {
		sets |= usingBudget
	}

	// Kubernetes gives up a pod that it cannot replace. Under a policy, such a pod stays.
	if sole == nil || n.Wants(sole) || !n.Goal.KeepsPod || (!eligible && ds.Rules.HasPolicy) {
		return sets, due
	}
	switch {
	case !available:
		action := n.DeleteOutdated(sole)
		if eligible {
			action = n.Replace(sole)
		}
		due.Actions = append(due.Actions, action.UnlessReadyByNow())
	case !writes.MayDelete(ds.Now):
	case ds.Strategy.Surge && !eligible:
		sets |= unreplaceable
	case uncertain:
		sets |= repeatable
	default:
		sets |= replaceable
	}
	return sets, due
}

// RollingUpdate returns the batch with as many more replacements as maxUnavailable or maxSurge has room for, in the
// order of the nodes' names.
func (m *Manager) RollingUpdate(ds *view.DaemonSet, batch queue.Batch) queue.Batch {
	desired := ds.Fleet.Counts().Desired
	room := cluster.Scale(ds.Strategy.Budget, desired) - m.nodes.Size(usingBudget)
	// Surge creations for unavailable pods wait for no budget, but they do use it.
	for _, action := range batch.Work.Actions {
		if action.Op == work.Create && action.Cause == work.CauseRollout {
			room--
		}
	}
	// An unanswered write is repeated in the room that it has, unless the budget has shrunk since.
	for _, n := range m.nodes.All(repeatable) {
		if room < 0 || !batch.Offer(n.Replace(n.Pod()), n.Writes.CreateRefusals > 0) {
			break
		}
	}
	skipped := 0
	for _, n := range m.nodes.All(replaceable) {
		if room <= 0 || skipped > work.MaxBatch {
			break
		}
		action, refused := n.Replace(n.Pod()), n.Writes.CreateRefusals > 0
		if batch.Offer(action, refused) {
			room--
		} else if skipped++; !refused {
			// Only past a few nodes whose pod was refused may there be one that can go on.
			break
		}
	}

	spare := m.nodes.Size(serving) - desired
	for _, n := range m.nodes.All(unreplaceable) {
		if spare--; spare < 0 || !batch.Offer(n.DeleteOutdated(n.Pod()), false) {
			break
		}
	}
	return batch
}

// UpdateWait returns why the DaemonSet's own strategy has not updated a node; nil if it waits for nothing.
func (m *Manager) UpdateWait(n *view.Node) *work.Wait {
	outdated := n.Pod() != nil && !n.Updated
	switch _, sets := m.nodes.Get(n.Name); {
	case sets&repeatable != 0:
		return &work.Wait{Code: work.WaitForSlot, Message: "a write for this node went unanswered, and is repeated once the budget has room"}
	case sets&replaceable != 0:
		return work.ForSlot(m.nodes.Describe(usingBudget))
	case outdated && n.DaemonSet.Strategy.OnDelete:
		return &work.Wait{Code: work.WaitOnDelete, Message: "under OnDelete, the pod is updated only when someone deletes it"}
	case outdated && !n.CanCreate() && n.DaemonSet.Rules.HasPolicy:
		return work.NoReplacement
	case sets&unreplaceable != 0:
		return &work.Wait{Code: work.WaitNoReplacement, Message: "the pod will be deleted and not replaced, once enough other nodes are available"}
	default:
		return nil
	}
}

package exclusion

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/plan/status"
	"rollcall.dev/rollcall/internal/plan/work"
	"rollcall.dev/rollcall/internal/text"
)

// maxListed bounds status.lockedNodes.
const maxListed = 50

// waiting returns the nodes for which the decision waits, in order.
func (t *Turn) waiting() []string {
	if t == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t.awaited)), func(node string) bool { return t.awaited[node] == nil })
}

// LockedNodes returns status.lockedNodes.
func (t *Turn) LockedNodes() (locked []v1alpha1.LockedNode) {
	nodes := t.waiting()
	for _, node := range nodes[:min(len(nodes), maxListed)] {
		locked = append(locked, v1alpha1.LockedNode{Node: node, HeldBy: t.awaited[node].name.String()})
	}
	return locked
}

// Annotate adds to a report whom the decision waits for. Idle is set if the DaemonSet is updating no node.
func (t *Turn) Annotate(report status.Report, idle bool) status.Report {
	nodes := t.waiting()
	if len(nodes) == 0 {
		return report
	}
	holders := sets.New[string]()
	for _, node := range nodes {
		holders.Insert(t.awaited[node].name.String())
	}
	clause := fmt.Sprintf("waiting for %s, of exclusion group %s, to finish on %s",
		text.FirstFew(slices.Values(sets.List(holders)), len(holders)), t.member.group, text.FirstFew(slices.Values(nodes), len(nodes)))
	if idle && report.Reason == v1alpha1.ReasonUpdating && !report.AwaitsRecovery {
		return status.Progressing(v1alpha1.ReasonAwaitingLock, "%s", clause)
	}
	report.Message += "; " + clause
	return report
}

// Wait returns the wait of a node that a stored status lists as locked; nil for any other. Commands go by the status, as they may
// not see the other members.
func Wait(stored *v1alpha1.DaemonSetPolicyStatus, node string) *work.Wait {
	i := slices.IndexFunc(stored.LockedNodes, func(locked v1alpha1.LockedNode) bool { return locked.Node == node })
	if i < 0 {
		return nil
	}
	return &work.Wait{Code: work.WaitForLock, Message: "waiting for " + stored.LockedNodes[i].HeldBy + ", of the same exclusion group, to finish updating the node"}
}

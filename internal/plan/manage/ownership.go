package manage

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/work"
)

// patchRetry is how long to wait for the watch to show a patch before sending it again.
const patchRetry = 10 * time.Second

type patch struct {
	pod types.UID
	op  work.Op
}

// AddUnclaimed notes a pod that the DaemonSet must adopt or release.
func (m *Manager) AddUnclaimed(pod *cluster.Pod) { m.unclaimed[pod.UID] = pod }

// RemoveUnclaimed forgets such a pod, and reports whether it was one.
func (m *Manager) RemoveUnclaimed(pod *cluster.Pod) bool {
	_, known := m.unclaimed[pod.UID]
	delete(m.unclaimed, pod.UID)
	return known
}

// Patching notes that an adoption, a release or a relabelling is about to be sent.
func (m *Manager) Patching(action work.Action, now time.Time) {
	m.patches[patch{action.Pod.UID, action.Op}] = now
}

// Claim returns the adoptions and releases that are due.
func (m *Manager) Claim(now time.Time) work.List {
	maps.DeleteFunc(m.patches, func(_ patch, sent time.Time) bool { return now.Sub(sent) >= patchRetry })
	var actions []work.Action
	for _, pod := range m.unclaimed {
		action := work.Action{Op: work.Adopt, Node: pod.Node, Pod: pod, Cause: work.CauseOwnership, Detail: "it matches the selector and has no controller"}
		if pod.Owner != "" {
			action.Op, action.Detail = work.Release, "it no longer matches the selector"
		}
		actions = append(actions, action)
	}
	return m.unsent(actions, now)
}

// unsent returns a batch of those patches that are not already under way.
func (m *Manager) unsent(actions []work.Action, now time.Time) (due work.List) {
	for _, action := range actions {
		if retry := m.patches[patch{action.Pod.UID, action.Op}].Add(patchRetry); retry.After(now) {
			due.WakeAt(retry)
		} else {
			due.Actions = append(due.Actions, action)
		}
	}
	slices.SortFunc(due.Actions, func(a, b work.Action) int { return cmp.Compare(a.Pod.Name, b.Pod.Name) })
	due.Actions = due.Actions[:min(len(due.Actions), work.MaxBatch)]
	return due
}

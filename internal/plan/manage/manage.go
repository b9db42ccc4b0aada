// Package manage does what the stock DaemonSet controller does: it keeps one pod on each eligible node, adopts and
// releases pods, carries out a RollingUpdate, and prunes the history. Taking pods off ineligible nodes is for package
// removal.
package manage

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/index"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
	"rollcall.dev/rollcall/internal/text"
)

// Manager manages the pods of one DaemonSet.
type Manager struct {
	nodes index.Index[set, *view.Node]
	// unclaimed are the pods to adopt or release.
	unclaimed map[types.UID]*cluster.Pod
	// patches holds when each patch was sent that the watch may be yet to show.
	patches map[patch]time.Time
	// duplicatesSince is when the current revision was first seen to have duplicates.
	duplicatesSince time.Time
}

// New returns a manager that knows of no node or pod.
func New() *Manager {
	return &Manager{unclaimed: map[types.UID]*cluster.Pod{}, patches: map[patch]time.Time{}}
}

// Assess returns the actions that a node needs and that wait for no budget. Removing is set if a pod is already due to
// be taken off the node.
func (m *Manager) Assess(n *view.Node, removing bool) (due work.List) {
	var sets set
	switch {
	case n.Node == nil:
		due = clearGoneNode(n)
	case n.Goal.KeepsPod:
		due = keepOnePod(n)
		if slices.ContainsFunc(n.Pods, func(pod *cluster.Pod) bool { return backsOff(n, pod) }) {
			sets |= backingOff
		}
	}
	if n.Node != nil && n.DaemonSet.Rollout.State == view.Unpaced && !n.DaemonSet.Strategy.OnDelete {
		updateSets, update := assessUpdate(n, removing || len(due.Actions) > 0)
		sets |= updateSets
		due.Add(update)
	}
	if sets == 0 {
		m.Remove(n.Name)
	} else {
		m.nodes.Put(index.Key{Name: n.Name}, sets, n)
	}
	return due
}

// Remove forgets a node.
func (m *Manager) Remove(node string) { m.nodes.Delete(node) }

// BackoffWait returns the wait of a node whose pods keep failing; nil for any other.
func (m *Manager) BackoffWait(node string) *work.Wait {
	n, sets := m.nodes.Get(node)
	if sets&backingOff == 0 {
		return nil
	}
	_, next := n.Writes.RepeatedDeletion()
	return &work.Wait{Code: work.WaitBackOff, Message: "pods keep failing here; the next try is at " + text.Clock(next)}
}

// keepOnePod leaves a node with one live pod, whatever the update strategy; under surge, with one old and one new.
func keepOnePod(n *view.Node) work.List {
	due, live, surge := clearFinished(n), n.Live(), n.DaemonSet.Strategy.Surge
	// Without surge, even a terminating pod may still hold the node's ports and files.
	vacant := len(n.Pods) == 0 || (surge && len(live) == 0 && !slices.ContainsFunc(n.Pods, (*cluster.Pod).Finished))
	switch {
	case vacant && n.CanCreate():
		due.Actions = append(due.Actions, n.Create(work.CauseCoverage, "the node has no pod"))
	case len(live) > 1 && surge:
		due.Actions = append(due.Actions, resolveSurge(n)...)
	case len(live) > 1:
		due.Actions = append(due.Actions, resolveDuplicates(n)...)
	}
	return due
}

// clearGoneNode deletes pods that wait for a node that is gone. Bound ones are left to Kubernetes' pod garbage
// collector, which first makes sure that the node is not just late in our cache.
func clearGoneNode(n *view.Node) (due work.List) {
	for _, pod := range n.Pods {
		if !pod.Bound && !pod.Terminating {
			due.Actions = append(due.Actions, n.Delete(pod, work.CauseNodeRemoved, "the node is gone"))
		}
	}
	return due
}

// clearFinished deletes failed and succeeded pods.
func clearFinished(n *view.Node) (due work.List) {
	for _, pod := range n.Pods {
		switch {
		case !pod.Finished():
		case backsOff(n, pod):
			_, next := n.Writes.RepeatedDeletion()
			due.WakeAt(next)
		case pod.Phase == corev1.PodFailed:
			action := n.Delete(pod, work.CausePodFailed, pod.Trouble.String())
			action.BacksOff = wouldBeRepeated(n, pod)
			due.Actions = append(due.Actions, action)
		default:
			due.Actions = append(due.Actions, n.Delete(pod, work.CausePodSucceeded, pod.Trouble.String()))
		}
	}
	return due
}

// backsOff reports whether a failed pod stays for now, because the node's pods keep failing. A pod that is to be followed
// by another revision does not wait, as that may well do better.
func backsOff(n *view.Node, pod *cluster.Pod) bool {
	_, next := n.Writes.RepeatedDeletion()
	return pod.Phase == corev1.PodFailed && wouldBeRepeated(n, pod) && next.After(n.DaemonSet.Now)
}

// wouldBeRepeated reports whether the node's next pod is of the same revision as one that has failed.
func wouldBeRepeated(n *view.Node, pod *cluster.Pod) bool {
	return n.Goal.Revision.Runs(pod) || n.StockRepeats(pod)
}

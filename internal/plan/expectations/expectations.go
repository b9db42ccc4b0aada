// Package expectations remembers the planner's own creations and deletions until the watch has shown them, and backs off
// from those that are refused. No node is acted on from a view that lacks a write to it.
package expectations

import (
	"maps"
	"slices"
	"time"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/plan/work"
)

// Tracker holds the writes to one DaemonSet's pods, by node.
type Tracker struct {
	nodes map[string]*Writes
	// removed holds the creations on nodes that went before the watch had shown the pod. A new node of the same name will
	// find that pod on it.
	removed map[string]pendingCreate
}

type pendingCreate struct {
	writes *Writes
	until  time.Time
}

// none stands for the writes to a node that has had none.
var none Writes

// New returns a tracker with no writes.
func New() *Tracker {
	return &Tracker{nodes: map[string]*Writes{}, removed: map[string]pendingCreate{}}
}

// Began notes that a creation or a deletion is about to be sent.
func (t *Tracker) Began(action work.Action, now time.Time) {
	if t.nodes[action.Node] == nil {
		t.nodes[action.Node] = &Writes{}
	}
	t.nodes[action.Node].begin(action, now)
}

// Finished notes what became of a creation or a deletion.
func (t *Tracker) Finished(action work.Action, outcome work.Outcome, message string, e *fleet.Entry, surge bool, now time.Time) {
	w := t.nodes[action.Node]
	if w == nil {
		if pending, ok := t.removed[action.Node]; ok && action.Op == work.Create {
			pending.writes.finishCreation(action, outcome, message, now)
		}
		return
	}
	if action.Op == work.Create {
		w.finishCreation(action, outcome, message, now)
	} else {
		w.finishDeletion(action, outcome, message, now)
	}
	if outcome != work.Uncertain {
		return
	}
	if old := e.Pod(); old != nil && e.Available(old) && w.beginsToReplace(old, action, surge) {
		w.Uncertain = UncertainReplacement{old.UID, now.Add(watchTimeout), action.BudgetGeneration}
	}
}

// beginsToReplace reports whether an action is the first write of a pod's replacement. A creation that the watch has
// shown already is not: the pod may be the one that it created.
func (w *Writes) beginsToReplace(old *cluster.Pod, action work.Action, surge bool) bool {
	if surge {
		return action.Op == work.Create && action.PodName == w.PodName
	}
	return action.Op == work.Delete && action.Pod.UID == old.UID
}

// Observed ends the wait for a pod that the watch has shown, and reports whether its node was waiting.
func (t *Tracker) Observed(pod *cluster.Pod) bool {
	if pending, ok := t.removed[pod.Node]; ok && pending.writes.PodName == pod.Name {
		delete(t.removed, pod.Node)
	}
	w := t.nodes[pod.Node]
	if w == nil || w.PodName != pod.Name {
		return false
	}
	w.PodName, w.Creating, w.CreateRefusals, w.CreateError, w.Uncertain = "", false, 0, "", UncertainReplacement{}
	return true
}

// Update drops a node's expectations that are met or have timed out. It returns the writes that remain, to be read and
// not changed, and when time alone will change them.
func (t *Tracker) Update(e *fleet.Entry, now time.Time) (*Writes, time.Time) {
	if pending, ok := t.removed[e.Name]; ok {
		if delete(t.removed, e.Name); !pending.until.Before(now) {
			t.nodes[e.Name] = pending.writes
		}
	}
	w := t.nodes[e.Name]
	if w == nil {
		return &none, time.Time{}
	}
	expired := func(at time.Time) bool { return !at.IsZero() && !at.After(now) }
	w.Creating = w.Creating && !expired(w.createExpiry)
	w.deleting = slices.DeleteFunc(w.deleting, func(d pendingDelete) bool {
		return expired(d.expiry) || !slices.ContainsFunc(e.Pods, func(pod *cluster.Pod) bool { return pod.UID == d.pod && !pod.Terminating })
	})

	var next work.List
	if w.Creating {
		next.WakeAt(w.createExpiry)
	}
	for _, d := range w.deleting {
		next.WakeAt(d.expiry)
	}
	if !w.MayDelete(now) {
		next.WakeAt(w.refusedDeletes.End(RefusedWrites))
	}
	return w, next.Wake
}

// Remove forgets a node that is gone with all its pods, but for a creation that the watch may still show.
func (t *Tracker) Remove(node string, now time.Time) {
	w := t.nodes[node]
	if delete(t.nodes, node); w == nil || w.PodName == "" {
		return
	}
	maps.DeleteFunc(t.removed, func(_ string, pending pendingCreate) bool { return pending.until.Before(now) })
	t.removed[node] = pendingCreate{&Writes{PodName: w.PodName, Creating: w.Creating, createExpiry: w.createExpiry}, now.Add(2 * watchTimeout)}
}

// ResetBackoff lets every node's failed pod be replaced at once, as after a change to the DaemonSet.
func (t *Tracker) ResetBackoff() {
	for _, w := range t.nodes {
		w.repeatedDeletes = Backoff{}
	}
}

// Package expectations remembers the planner's own creations and deletions until the watch has shown them, and backs off
// from those that are refused. No node is acted on from a view that lacks a write to it.
package expectations

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/plan/work"
)

// Store holds the writes to one DaemonSet's pods, by node.
type Store struct {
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

// New returns a store with no writes.
func New() *Store {
	return &Store{nodes: map[string]*Writes{}, removed: map[string]pendingCreate{}}
}

// Began notes that a write is about to be sent.
func (s *Store) Began(action work.Action, now time.Time) {
	s.of(action.Node).begin(action, now)
}

func (s *Store) of(node string) *Writes {
	if s.nodes[node] == nil {
		s.nodes[node] = &Writes{}
	}
	return s.nodes[node]
}

// Finished notes what became of a write.
func (s *Store) Finished(action work.Action, outcome work.Outcome, message string, e *fleet.Entry, surge bool, now time.Time) {
	w := s.nodes[action.Node]
	if w == nil {
		if pending, ok := s.removed[action.Node]; ok && action.Op == work.Create {
			pending.writes.finishCreation(action, outcome, message, now)
		}
		return
	}
	switch action.Op {
	case work.PatchNode:
		w.Patches.finish(action.Patch, outcome, message, now)
		return
	case work.Evict:
		w.Evictions.finish(action.Pod.UID, outcome, message, now)
		return
	case work.Create:
		w.finishCreation(action, outcome, message, now)
	default:
		w.finishDeletion(action, outcome, message, now)
	}
	if outcome != work.Uncertain {
		return
	}
	if old := e.Pod(); old != nil && w.beginsToReplace(old, action, surge) {
		wasAvailable := e.Available(old) || (w.Uncertain.Concerns(old, now) && w.Uncertain.WasAvailable)
		w.Uncertain = UncertainReplacement{Pod: old.UID, Until: now.Add(watchTimeout), WasAvailable: wasAvailable}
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
func (s *Store) Observed(pod *cluster.Pod) bool {
	if pending, ok := s.removed[pod.Node]; ok && pending.writes.PodName == pod.Name {
		delete(s.removed, pod.Node)
	}
	w := s.nodes[pod.Node]
	if w == nil || w.PodName != pod.Name {
		return false
	}
	w.PodName, w.Creating, w.CreateRefusals, w.CreateError, w.Uncertain = "", false, 0, "", UncertainReplacement{}
	return true
}

// Update drops a node's expectations that are met or have timed out. It returns the writes that remain, to be read and
// not changed, and when time alone will change them.
func (s *Store) Update(e *fleet.Entry, now time.Time) (*Writes, time.Time) {
	if pending, ok := s.removed[e.Name]; ok {
		if delete(s.removed, e.Name); !pending.until.Before(now) {
			s.nodes[e.Name] = pending.writes
		}
	}
	w := s.nodes[e.Name]
	if w == nil {
		return &none, time.Time{}
	}
	expired := func(at time.Time) bool { return !at.IsZero() && !at.After(now) }
	w.Creating = w.Creating && !expired(w.createExpiry)
	deleted := func(uid types.UID) bool {
		return !slices.ContainsFunc(e.Pods, func(pod *cluster.Pod) bool { return pod.UID == uid && !pod.Terminating })
	}
	w.deleting = slices.DeleteFunc(w.deleting, func(d pendingDelete) bool { return expired(d.expiry) || deleted(d.pod) })
	if w.refusedPod != "" && deleted(w.refusedPod) {
		w.forgetRefusedDeletes()
	}
	if expired(w.Uncertain.Until) {
		w.Uncertain = UncertainReplacement{}
	}

	next := work.List{Wake: w.Patches.update(e.Node, now)}
	if w.isSettled() {
		delete(s.nodes, e.Name)
		return &none, next.Wake
	}
	if w.Creating {
		next.WakeAt(w.createExpiry)
	}
	for _, d := range w.deleting {
		next.WakeAt(d.expiry)
	}
	next.WakeAt(w.Uncertain.Until)
	if !w.MayDelete(now) {
		next.WakeAt(w.refusedDeletes.End(RefusedWrites))
	}
	return w, next.Wake
}

// Remove forgets a node that is gone with all its pods, but for a creation that the watch may still show.
func (s *Store) Remove(node string, now time.Time) {
	w := s.nodes[node]
	if delete(s.nodes, node); w == nil || w.PodName == "" {
		return
	}
	maps.DeleteFunc(s.removed, func(_ string, pending pendingCreate) bool { return pending.until.Before(now) })
	s.removed[node] = pendingCreate{&Writes{PodName: w.PodName, Creating: w.Creating, createExpiry: w.createExpiry}, now.Add(2 * watchTimeout)}
}

// ResetBackoff lets every node's failed pod be replaced at once, as after a change to the DaemonSet.
func (s *Store) ResetBackoff() {
	for _, w := range s.nodes {
		w.repeatedDeletes = Backoff{}
	}
}

package plan

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/history"
	"rollcall.dev/rollcall/internal/model/revision"
)

// pastRollouts is what the planner knows of the history of rollouts. No decision about pods reads it.
type pastRollouts struct {
	archives map[types.UID]*revision.Stored
	// departed is the history of a policy that has gone, until the archive has it.
	departed *v1alpha1.History

	// store is nil after a change to the archives, and known after one to those or the policy.
	store *history.Store
	known *history.Archive
	// recent is what the policy's status must still hold, and write what the archive lacks.
	recent v1alpha1.History
	write  *history.Write
}

// setArchive takes a ControllerRevision that holds a history, or notes that it is gone.
func (p *Planner) setArchive(stored *revision.Stored, exists bool) {
	past := &p.past
	if stored.ArchiveFor != p.view.Name || !p.options.KeepsHistory {
		return
	}
	if past.archives == nil {
		past.archives = map[types.UID]*revision.Stored{}
	}
	if past.archives[stored.UID] = stored; !exists {
		delete(past.archives, stored.UID)
	}
	past.store, past.known = nil, nil
}

// policyChanged keeps the history of the old policy if another, or none, takes its place. Either may be nil.
func (past *pastRollouts) policyChanged(old, next *v1alpha1.DaemonSetPolicy) {
	if past.known = nil; old != nil && (next == nil || next.UID != old.UID) && len(old.Status.History.Rollouts)+len(old.Status.History.Actions) > 0 {
		past.departed = &old.Status.History
	}
}

// readPast merges what is stored of the history. The archive is given only what a status has stored.
func (p *Planner) readPast() *pastRollouts {
	past := &p.past
	if past.store == nil {
		past.store = history.Open(types.NamespacedName{Namespace: p.view.Namespace, Name: p.view.Name}, slices.Collect(maps.Values(past.archives)))
	}
	if past.known != nil {
		return past
	}
	var stored v1alpha1.History
	if p.policy != nil {
		stored = p.policy.Status.History
	}
	archive := past.store.Archive
	if past.departed != nil {
		archive = archive.With(*past.departed)
	}
	past.known = archive.With(stored)
	past.known.MissingSince = metav1.Time{}
	if past.write = past.store.Update(past.known); past.write == nil {
		past.departed = nil
	}
	if past.recent = past.store.Archive.Remainder(stored); past.departed != nil {
		// The departed policy may know an earlier state of a rollout, so the present one stays until that is forgotten. Its actions
		// go straight to the archive: the API server lets nobody write another's name into a status.
		past.recent.Rollouts = archive.Remainder(stored).Rollouts
	}
	return past
}

// Verified reports whether `rollcall history` shows the user of an action as verified.
func (p *Planner) Verified(actionID string) bool {
	var recent v1alpha1.History
	if p.policy != nil {
		recent = p.policy.Status.History
	}
	return p.readPast().store.Verified(recent, actionID)
}

// recordHistory gives the policy's next status its history. Decided is false while the planner stands by.
func (p *Planner) recordHistory(d *Decision, next *v1alpha1.DaemonSetPolicyStatus, decided bool) {
	stored := &p.policy.Status
	if !p.options.KeepsHistory {
		next.History = stored.History
		return
	}
	past := p.readPast()
	d.Archive, d.Cleanup = past.write, append(d.Cleanup, past.store.Leftovers()...)
	recent := history.NoteEdits(past.recent, stored, p.policy.Generation, p.view.Now)
	if !decided {
		next.History = history.Mirror(recent, &next.Memory)
		return
	}
	next.History = history.Record(recent, past.known, history.Decision{
		Before: &p.memory, After: next, UpdatedBefore: stored.Nodes.Updated, Rules: p.view.Rules, Revisions: p.view.History, Now: p.view.Now,
	})
}

// recordWithoutPolicy ends the rollout that a policy has left in progress. There is no status, so that goes straight to the archive.
func (p *Planner) recordWithoutPolicy(d *Decision, memory v1alpha1.Memory) {
	if !p.options.KeepsHistory || (len(p.past.archives) == 0 && p.past.departed == nil) {
		return
	}
	past := p.readPast()
	d.Archive, d.Cleanup = past.write, append(d.Cleanup, past.store.Leftovers()...)
	if latest := past.known.Latest(); latest != nil && latest.Outcome == v1alpha1.OutcomeInProgress {
		after := &v1alpha1.DaemonSetPolicyStatus{Memory: memory, Nodes: v1alpha1.NodeCounts{Updated: cluster.Count(p.fleet.Counts().Updated)}}
		ended := history.Record(v1alpha1.History{}, past.known, history.Decision{Before: &memory, After: after, Rules: p.view.Rules, Now: p.view.Now})
		d.Archive = past.store.Update(past.known.With(ended))
	}
}

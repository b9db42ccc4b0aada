// Package queue holds the actions that each node's assessment found due, and hands them out in batches of a size that
// the API server's answers allow.
package queue

import (
	"slices"
	"time"

	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/expectations"
	"rollcall.dev/rollcall/internal/plan/index"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
)

type set uint64

const (
	toDelete set = 1 << iota
	// A node with a creation is in one of these two. Nodes whose pod was refused come last, so that they keep no other waiting.
	toCreate
	toCreateAgain
	// toPatch nodes are to be patched, or to have pods evicted.
	toPatch
	// busy nodes have a write that the watch has not shown, and are in no other set but toPatch.
	busy
)

// Queue is the actions that are due for one DaemonSet. Its zero value is empty and ready for use.
//
// Creations go out in batches of 1, 2, 4 and so on, so that a template that the API server refuses costs one request at
// a time and not one for each node.
type Queue struct {
	nodes index.Index[set, []work.Action]
	// created counts the creations that have landed since the last failure or lull, and failures those in a row that have not.
	created  int
	failures expectations.Backoff
	// deletionsPaidUntil is when the deletions so far will have been spread out by the interval that Next was given.
	deletionsPaidUntil time.Time
}

// Put replaces a node's actions, less those that its earlier writes do not allow yet.
func (q *Queue) Put(n *view.Node, wave policy.WaveID, actions []work.Action) {
	var sets set
	if n.Busy() {
		sets = busy
	}
	actions = slices.DeleteFunc(actions, func(action work.Action) bool { return !n.Allows(action) })
	for _, action := range actions {
		switch {
		case action.Op == work.Delete:
			sets |= toDelete
		case action.Op.ActsOnNode():
			sets |= toPatch
		case n.Writes.CreateRefusals > 0:
			sets |= toCreateAgain
		default:
			sets |= toCreate
		}
	}
	if sets == 0 {
		q.Remove(n.Name)
		return
	}
	q.nodes.Put(index.Key{Wave: wave, Name: n.Name}, sets, actions)
}

// Remove forgets a node.
func (q *Queue) Remove(node string) { q.nodes.Delete(node) }

// Due returns a node's actions.
func (q *Queue) Due(node string) []work.Action {
	actions, _ := q.nodes.Get(node)
	return actions
}

// Busy reports whether the watch is yet to show a write.
func (q *Queue) Busy() bool { return q.nodes.Size(busy) > 0 }

// deletionBurst is how many deletions may go at once where they are spread out.
const deletionBurst = 8

// Next returns the next batch. An action that needs a slot is in it only if proceed allows its node. Interval is the
// average time between two deletions; 0 lets them go as fast as they can.
func (q *Queue) Next(now time.Time, proceed func(node string) bool, interval time.Duration) Batch {
	// One bad node says little about the rest, so the others wait only as long as the number of refused nodes warrants.
	others := q.failures
	others.Count = min(others.Count, max(q.nodes.Size(toCreateAgain), 1))
	b := Batch{
		now: now, creations: min(q.created+1, work.MaxBatch), deletions: work.MaxBatch, patches: work.MaxBatch,
		firstTry: others.End(expectations.RefusedWrites), retry: q.failures.End(expectations.RefusedWrites),
	}
	if interval > 0 {
		owed := int((max(0, q.deletionsPaidUntil.Sub(now)) + interval - 1) / interval)
		b.deletions, b.nextDeletion = max(0, deletionBurst-owed), now.Add(interval)
	}
	fill := func(from set, op work.Op) {
		for node, actions := range q.nodes.All(from) {
			for _, action := range actions {
				if action.Op == op && (!action.NeedsSlot || proceed(node)) && !b.Offer(action, from == toCreateAgain) {
					return
				}
			}
		}
	}
	fill(toPatch, work.PatchNode)
	fill(toPatch, work.Evict)
	fill(toDelete, work.Delete)
	fill(toCreate, work.Create)
	fill(toCreateAgain, work.Create)
	return b
}

// Decided notes a decision's actions. After one with no creation, the batches start small again.
func (q *Queue) Decided(actions []work.Action, now time.Time, interval time.Duration) {
	for _, action := range actions {
		if action.Op == work.Delete && interval > 0 {
			q.deletionsPaidUntil = slices.MaxFunc([]time.Time{q.deletionsPaidUntil, now}, time.Time.Compare).Add(interval)
		}
	}
	if !slices.ContainsFunc(actions, func(action work.Action) bool { return action.Op == work.Create }) {
		q.created = 0
	}
}

// Created notes what became of a creation.
func (q *Queue) Created(outcome work.Outcome, now time.Time) {
	if outcome == work.Landed {
		q.created, q.failures = q.created+1, expectations.Backoff{}
		return
	}
	q.created = 0
	q.failures.Fail(now, expectations.RefusedWrites)
}

// ResetBackoff lets the next creation go at once, as after a change to the DaemonSet.
func (q *Queue) ResetBackoff() { q.created, q.failures = 0, expectations.Backoff{} }

// Batch is one decision's writes, and the room that is left for more.
type Batch struct {
	Work work.List

	now                           time.Time
	creations, deletions, patches int
	// firstTry is when a pod may next be created, and retry when one may on a node where the last was refused.
	firstTry, retry time.Time
	// nextDeletion is when there is room for another; zero if the next batch has.
	nextDeletion time.Time
}

// Offer adds an action if the batch can take it now, and reports whether it did. Refused is set if the node's last
// creation was refused.
func (b *Batch) Offer(action work.Action, refused bool) bool {
	room, at := &b.deletions, b.now
	if action.Op == work.Create {
		if room, at = &b.creations, b.firstTry; refused {
			at = b.retry
		}
	} else if action.Op.ActsOnNode() {
		room = &b.patches
	}
	if *room == 0 {
		if action.Op == work.Delete {
			b.Work.WakeAt(b.nextDeletion)
		}
		return false
	}
	if at.After(b.now) {
		b.Work.WakeAt(at)
		return false
	}
	*room--
	b.Work.Actions = append(b.Work.Actions, action)
	return true
}

package rollout

import (
	"slices"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/eviction"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/slot"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
	"rollcall.dev/rollcall/internal/text"
)

// A node whose drain has not finished is deferred until dry runs show that nothing stands in the way. So its workloads are not
// evicted again for nothing, and it takes no slot from the others.

const (
	// maxUndrained bounds the status. A node that drops off the list is simply drained again.
	maxUndrained = 500
	// dryRunSpacing is the average time between two nodes' dry runs, however many are undrained.
	dryRunSpacing = 5 * time.Second
)

// loadUndrained takes the stored list, and returns the nodes whose entry has changed.
func (m *Memory) loadUndrained() (changed []string) {
	before := m.undrained
	if m.undrained = nil; len(m.Undrained) > 0 {
		m.undrained = make(map[string]v1alpha1.UndrainedNode, len(m.Undrained))
	}
	for _, u := range m.Undrained {
		if m.undrained[u.Node] = u; before[u.Node] != u {
			changed = append(changed, u.Node)
		}
	}
	for name := range before {
		if _, stays := m.undrained[name]; !stays {
			changed = append(changed, name)
		}
	}
	return changed
}

// obstacle returns what keeps a node that was passed over from being drained; zero if nothing is known to.
func (t *Tracker) obstacle(n *view.Node) v1alpha1.StepWait {
	u, listed := t.stored.undrained[n.Name]
	if !listed || u.NodeUID != n.Node.UID || !slot.NeedsDrain(n) || (slot.DaemonIsDown(n) && u.WaitingFor.Reason != v1alpha1.WaitUncordoned) {
		return v1alpha1.StepWait{}
	}
	if known := &n.Writes.Evictions; known.Listing != nil && known.Query.DryRun && !known.ListedAt.Before(u.RetryAfter.Time) {
		return known.Listing.Obstacle(t.ds.Namespace)
	}
	return u.WaitingFor
}

// Drains brings the next memory's list of undrained nodes up to date, and returns the listings that those and the slots need.
func (t *Tracker) Drains(next *v1alpha1.Memory) (due work.List) {
	if !t.ds.Rules.Paced() || t.ds.Rules.Rollout.Drain == nil {
		next.Undrained = nil
		return due
	}
	holds := map[string]bool{}
	for _, s := range next.Slots {
		if holds[s.Node] = !s.Releasing; s.Step == v1alpha1.StepDrain && !s.Releasing && t.slots.Holder(s.Node) != nil {
			due.Needs = append(due.Needs, t.slots.Holder(s.Node).Work.Needs...)
		}
	}
	var undrained []v1alpha1.UndrainedNode
	for _, u := range next.Undrained {
		n, _ := t.nodes.Get(u.Node)
		if n == nil || n.uid != u.NodeUID || holds[u.Node] || t.needsNoUpdate(n) {
			continue
		}
		if wait := t.obstacle(n.Node); wait.Reason != "" {
			u.WaitingFor = wait
		}
		undrained = append(undrained, u)
	}
	for _, s := range t.slots.Stored() {
		if h := t.slots.Holder(s.Node); h != nil && h.Undrained != nil && !holds[s.Node] {
			undrained = append(slices.DeleteFunc(undrained, func(u v1alpha1.UndrainedNode) bool { return u.Node == s.Node }), *h.Undrained)
		}
	}
	next.Undrained = undrained[max(0, len(undrained)-maxUndrained):]

	rules := t.ds.Rules.Rollout.Drain
	every := max(min(rules.Timeout, slot.RetryPause), time.Duration(len(next.Undrained))*dryRunSpacing)
	for _, u := range next.Undrained {
		if u.RetryAfter.After(t.ds.Now) {
			due.WakeAt(u.RetryAfter.Time)
			continue
		}
		due.Needs = append(due.Needs, check.Need{NotBefore: u.RetryAfter.Time, Every: every, Request: check.Request{
			Kind: check.Drain, Gate: "DryRun", Revision: t.ds.Rollout.Target, Scope: u.Node, Node: u.Node, Drain: eviction.Query{Rules: rules, DryRun: true},
		}})
	}
	return due
}

// needsNoUpdate reports whether no rollout or rollback has anything left to do on a node.
func (t *Tracker) needsNoUpdate(n *Node) bool {
	if !n.Goal.KeepsPod {
		return true
	}
	return n.WantedPod() != nil && (n.TriesTarget() || (t.ds.Rollout.State != view.Advancing && t.ds.Rollout.State != view.Starting))
}

// UndrainedNote returns a clause for the policy's reason, on the nodes that could not be drained; empty if there are none.
func UndrainedNote(memory *v1alpha1.Memory) string {
	if len(memory.Undrained) == 0 {
		return ""
	}
	first := memory.Undrained[0]
	note := "; " + first.Node + " could not be drained, and is waiting for " + first.WaitingFor.Message
	if others := len(memory.Undrained) - 1; others > 0 {
		note += " (status.undrained has " + text.Count(others, "more node") + ")"
	}
	return note
}

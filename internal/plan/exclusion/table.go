// Package exclusion keeps the DaemonSets of one spec.rollout.exclusionGroup from updating the same node at once.
//
// A lock is nothing but a stored slot, so it costs no write, and goes with the slot, the policy or the DaemonSet. The planners of one
// process share a Table of those slots, and take turns to decide. No member waits for a node while that keeps it from finishing
// another, so they cannot deadlock.
package exclusion

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// Table has the locks of every group. It is not safe for concurrent use. A nil one has no members.
type Table struct {
	wake    func(types.NamespacedName)
	members map[types.UID]*member
	groups  map[v1alpha1.ExclusionGroup][]*member
	// tickets counts the decisions that have waited for a node, and so tells which came first.
	tickets int
}

// member is one DaemonSet of a group.
type member struct {
	name  types.NamespacedName
	group v1alpha1.ExclusionGroup
	// held are the nodes of the slots that are stored or about to be. Spared ones have a slot too, but are not being updated.
	held, spared sets.Set[string]
	// awaited are the nodes that it would have taken in its last decision, each with the ticket under which it began to wait for a
	// holder. That is 0 while it has only stood back for another that waits.
	awaited map[string]int
	// needs reports whether it has yet to update a node. It is nil until its first decision.
	needs func(node string) bool
}

// NewTable returns an empty table. It calls wake when a DaemonSet is to decide again, because a node that it waits for may be free.
func NewTable(wake func(types.NamespacedName)) *Table {
	return &Table{wake: wake, members: map[types.UID]*member{}, groups: map[v1alpha1.ExclusionGroup][]*member{}}
}

// Load takes the slots that a DaemonSet's policy has stored. Call it for every policy before any decision, so that a new leader
// knows of all locks. It frees none: that is for the DaemonSet's next decision.
func (t *Table) Load(ds *cluster.DaemonSet, group v1alpha1.ExclusionGroup, slots []v1alpha1.Slot) {
	if t == nil || group == "" {
		return
	}
	m := t.join(ds, group)
	for _, s := range slots {
		if !m.spared.Has(s.Node) {
			m.held.Insert(s.Node)
		}
	}
}

func (t *Table) join(ds *cluster.DaemonSet, group v1alpha1.ExclusionGroup) *member {
	if m := t.members[ds.UID]; m != nil && m.group == group {
		return m
	}
	t.Leave(ds.UID)
	m := &member{name: types.NamespacedName{Namespace: ds.Namespace, Name: ds.Name}, group: group, held: sets.New[string]()}
	t.members[ds.UID], t.groups[group] = m, append(t.groups[group], m)
	return m
}

// Leave frees all that a DaemonSet holds or waits for.
func (t *Table) Leave(uid types.UID) {
	if t == nil || t.members[uid] == nil {
		return
	}
	m := t.members[uid]
	t.update(m, nil, nil)
	delete(t.members, uid)
	if t.groups[m.group] = slices.DeleteFunc(t.groups[m.group], func(other *member) bool { return other == m }); len(t.groups[m.group]) == 0 {
		delete(t.groups, m.group)
	}
}

// Held returns the nodes that a DaemonSet has locked, in order.
func (t *Table) Held(uid types.UID) []string {
	if t == nil || t.members[uid] == nil {
		return nil
	}
	return sets.List(t.members[uid].held)
}

// update changes what a member holds and waits for, and wakes those who wait for a node that it lets go of.
func (t *Table) update(m *member, held sets.Set[string], awaited map[string]int) {
	for _, other := range t.groups[m.group] {
		if other == m {
			continue
		}
		for node := range other.awaited {
			if (m.held.Has(node) && !held.Has(node)) || (m.awaited[node] != 0 && awaited[node] == 0) {
				t.wake(other.name)
				break
			}
		}
	}
	m.held, m.awaited = held, awaited
}

// holder returns the other member that has locked a node, or nil.
func (t *Table) holder(m *member, node string) *member {
	for _, other := range t.groups[m.group] {
		if other != m && other.held.Has(node) {
			return other
		}
	}
	return nil
}

// ahead returns the member that has locked a node or, so that none starves, has waited for it longer; nil if the node can be taken.
func (t *Table) ahead(m *member, node string) *member {
	if holder := t.holder(m, node); holder != nil {
		return holder
	}
	for _, other := range t.groups[m.group] {
		if theirs, own := other.awaited[node], m.awaited[node]; other != m && theirs != 0 && (own == 0 || theirs < own) {
			return other
		}
	}
	return nil
}

// demand counts the other members that have yet to update a node.
func (t *Table) demand(m *member, node string) (members int) {
	for _, other := range t.groups[m.group] {
		if other != m && other.needs != nil && other.needs(node) {
			members++
		}
	}
	return members
}

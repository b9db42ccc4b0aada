package exclusion

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/index"
	"rollcall.dev/rollcall/internal/plan/rollout"
	"rollcall.dev/rollcall/internal/plan/slot"
	"rollcall.dev/rollcall/internal/plan/view"
)

// Turn is one member's part in one decision. A nil one is that of a DaemonSet in no group, to which every node is open.
type Turn struct {
	table  *Table
	member *member
	ds     *view.DaemonSet
	nodes  index.Reader[rollout.Set, *rollout.Node]
	// awaited are the nodes that the decision had room for, each with the member that was ahead; nil if that is the decision's own.
	awaited map[string]*member
}

// Begin starts a DaemonSet's decision, which must be ended before another's begins.
func (t *Table) Begin(ds *view.DaemonSet, nodes index.Reader[rollout.Set, *rollout.Node]) *Turn {
	if t == nil || !ds.Rules.MayActOnNodes || !ds.Rules.FollowsRollout() || ds.Rules.Rollout.ExclusionGroup == "" || ds.Terminating {
		t.Leave(ds.UID)
		return nil
	}
	m := t.join(ds.DaemonSet, ds.Rules.Rollout.ExclusionGroup)
	m.needs = func(node string) bool {
		_, in := nodes.Get(node)
		return in&rollout.InLine != 0
	}
	return &Turn{table: t, member: m, ds: ds, nodes: nodes, awaited: map[string]*member{}}
}

// mustWait reports whether a node's update to a revision waits for its lock. A rollback does not. Nor does a node whose daemon is
// failing: it has nothing to lose, and the holder's new pod may not start until this one is mended.
func (t *Turn) mustWait(n *rollout.Node, r *revision.Revision) bool {
	state := &t.ds.Rollout
	for _, pod := range n.Live() {
		givenUp := state.GivenUp(pod) || (state.IsTarget(pod) && r != state.Target)
		if (givenUp && r == state.Stable) || ((givenUp || pod.CrashLooping(t.ds.Now)) && !slices.ContainsFunc(n.Live(), n.Works)) {
			return false
		}
	}
	return !n.In(rollout.Broken)
}

// Head returns how many nodes at the head of the line a budget's slots are chosen from.
func (t *Turn) Head(budget int) int {
	// With a budget of one, the status may have named the node that is next.
	if t == nil || budget <= 1 {
		return budget
	}
	return budget * len(t.table.groups[t.member.group])
}

// Locked reports whether another member is updating a node.
func (t *Turn) Locked(node string) bool { return t != nil && t.table.holder(t.member, node) != nil }

// Open yields those of some nodes in line that may be given a slot for a revision, by a caller with room for so many more. If
// that takes them all, the decision waits for the others.
func (t *Turn) Open(line index.Nodes[*rollout.Node], r *revision.Revision, slots *slot.Draft, room int) index.Nodes[*rollout.Node] {
	if t == nil {
		return line
	}
	return func(yield func(string, *rollout.Node) bool) {
		// The caller may pass over the whole head of the line, as when its nodes cannot pull the images.
		for offered := sets.New[string](); ; {
			open, closed := t.choose(line.Where(func(n *rollout.Node) bool { return !offered.Has(n.Name) }), r, slots, room)
			if len(open) == 0 {
				maps.Copy(t.awaited, closed)
				return
			}
			for _, n := range open {
				if offered.Insert(n.Name); !yield(n.Name, n) {
					return
				}
			}
		}
	}
}

// choose sorts the head of a line into the nodes that are open and those that are not. Among equals, those come first that more
// members have yet to update. In plain order all would be left with the same last nodes, and queue for them with budgets to spare.
func (t *Turn) choose(line index.Nodes[*rollout.Node], r *revision.Revision, slots *slot.Draft, room int) (open []*rollout.Node, closed map[string]*member) {
	head := t.Head(room + slots.Len())
	type class struct {
		wave             policy.WaveID
		givenUp, unready bool
	}
	type choice struct {
		node           *rollout.Node
		class, urgency int
	}
	var choices []choice
	var last class
	closed, classes := map[string]*member{}, 0
	for name, n := range line {
		if slots.Has(name) {
			continue
		}
		if ahead := t.table.ahead(t.member, name); ahead != nil && t.mustWait(n, r) {
			closed[name] = ahead
			continue
		}
		if own := (class{n.Wave, n.In(rollout.GivenUp), n.In(rollout.GivenUpUnready | rollout.OutdatedUnready)}); own != last {
			last, classes = own, classes+1
		}
		if choices = append(choices, choice{n, classes, t.table.demand(t.member, name)}); len(choices) == head {
			break
		}
	}
	slices.SortStableFunc(choices, func(a, b choice) int { return cmp.Or(cmp.Compare(a.class, b.class), cmp.Compare(b.urgency, a.urgency)) })
	for _, c := range choices {
		open = append(open, c.node)
	}
	return open, closed
}

// KeepPlace keeps a node for the DaemonSet that has waited for it, and now only awaits the answer to a check.
func (t *Turn) KeepPlace(node string) {
	if t != nil && t.member.awaited[node] != 0 {
		t.awaited[node] = nil
	}
}

// GiveWay releases the slots that have cost nothing yet, on nodes that another member holds too. That comes of a rollback, of a
// DaemonSet that has just joined the group, or of a write to a status that has landed late.
func (t *Turn) GiveWay(slots *slot.Draft) {
	if t == nil {
		return
	}
	for _, holder := range slots.In(slot.Unused) {
		if n, _ := t.nodes.Get(holder.Name); t.Locked(holder.Name) && t.mustWait(n, holder.Goal.Revision) {
			slots.Release(holder.Name)
		}
	}
}

// End tells the other members what the DaemonSet holds and waits for. The slots that are stored count beside those of the
// status that it is to have, since that write may fail.
func (t *Turn) End(stored []v1alpha1.Slot, next *v1alpha1.DaemonSetPolicyStatus) {
	held, spared := sets.New[string](), sets.New[string]()
	for _, s := range slices.Concat(stored, next.Slots) {
		if t.updates(s, next.Phase == v1alpha1.PhaseHalted) {
			held.Insert(s.Node)
		} else {
			spared.Insert(s.Node)
		}
	}
	awaited := map[string]int{}
	if len(t.awaited) > 0 {
		t.table.tickets++
	}
	for node := range t.awaited {
		// Tickets for a node that nobody holds could pass from member to member for ever, if none is able to take it.
		if awaited[node] = t.member.awaited[node]; awaited[node] == 0 && t.Locked(node) {
			awaited[node] = t.table.tickets
		}
	}
	t.member.spared = spared.Difference(held)
	t.table.update(t.member, held, awaited)
}

// updates reports whether a slot's node is still being updated. A halted rollout keeps its slots for as long as the halt lasts, and a
// first pod has no deadline, so those lock a node only while its pod is on its way.
func (t *Turn) updates(s v1alpha1.Slot, halted bool) bool {
	switch n, _ := t.nodes.Get(s.Node); {
	case n == nil || n.Entry.Node.UID != s.NodeUID:
		return false
	case halted && n.HasHealthyPod() && t.ds.Rollout.Target.Is(s.Revision):
		return false
	case halted || n.Goal.Staged:
		return !n.In(rollout.Broken) && !n.Entry.Node.Down() && n.CanCreate()
	default:
		return true
	}
}

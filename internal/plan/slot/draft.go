package slot

import (
	"cmp"
	"iter"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/view"
)

// Draft is the slots that one decision will store. Nothing is done under a change to them until it has been stored.
type Draft struct {
	table *Table
	slots []v1alpha1.Slot
}

// Draft returns the stored slots, each at the step that is to act next, and without those whose undoing is over.
func (t *Table) Draft() *Draft {
	d := &Draft{table: t, slots: make([]v1alpha1.Slot, 0, len(t.stored))}
	for _, s := range t.stored {
		h := t.holders[s.Node]
		if h != nil {
			s.Step, s.WaitingFor = cmp.Or(h.step, s.Step), h.wait
			if h.step == v1alpha1.StepDrain {
				s.DrainStart = metav1.NewMicroTime(h.DaemonSet.Now)
			}
		}
		if !s.Releasing || (h != nil && h.needsUndo) {
			d.slots = append(d.slots, s)
		}
	}
	return d
}

// Slots returns the slots, by node. Each counts against the budget, even while it is being released.
func (d *Draft) Slots() []v1alpha1.Slot { return d.slots }

// Len returns how many slots there are.
func (d *Draft) Len() int { return len(d.slots) }

// Has reports whether a node has a slot.
func (d *Draft) Has(node string) bool {
	_, ok := find(d.slots, node)
	return ok
}

// Nodes yields the names of the nodes that have a slot.
func (d *Draft) Nodes() iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range d.slots {
			if !yield(d.slots[i].Node) {
				return
			}
		}
	}
}

// Kept yields the slots that this decision has so far neither given, turned to another revision nor released, each with
// the assessment of its node. That is nil if the node is gone. The loop may grant and release slots.
func (d *Draft) Kept() iter.Seq2[v1alpha1.Slot, *Holder] {
	return func(yield func(v1alpha1.Slot, *Holder) bool) {
		next := 0
		for _, s := range d.table.stored {
			// Both lists are in order, so a slot mostly follows the last one.
			i, ok := next, next < len(d.slots) && d.slots[next].Node == s.Node
			if !ok {
				i, ok = find(d.slots, s.Node)
			}
			if next = i + 1; ok && d.slots[i].Revision == s.Revision && d.slots[i].Releasing == s.Releasing && !yield(s, d.table.holders[s.Node]) {
				return
			}
		}
	}
}

// In returns the holders of those Kept slots that are in a state.
func (d *Draft) In(state State) (holders []*Holder) {
	for _, h := range d.Kept() {
		if h != nil && h.State == state {
			holders = append(holders, h)
		}
	}
	return holders
}

// Grant gives a node a slot for a revision, at the first step that applies. A slot that the node holds is turned to that revision.
func (d *Draft) Grant(n *view.Node, r *revision.Revision, now time.Time) {
	first := slices.IndexFunc(d.table.steps, func(step Step) bool {
		optional, ok := step.(Optional)
		return !ok || optional.Applies(n, r)
	})
	s := v1alpha1.Slot{Node: n.Name, NodeUID: n.Node.UID, Revision: r.Hash, Since: metav1.NewMicroTime(now), Step: d.table.steps[first].Name()}
	if i, held := find(d.slots, s.Node); held {
		d.slots[i] = s
	} else {
		d.slots = slices.Insert(d.slots, i, s)
	}
}

// Release is the one way in which a slot ends, for whatever reason. If a step has something to undo, the slot stays, as
// Releasing, until that is done.
func (d *Draft) Release(node string) {
	i, ok := find(d.slots, node)
	switch h := d.table.holders[node]; {
	case !ok:
	case h != nil && h.needsUndo:
		d.slots[i].Releasing = true
		if h.State != Releasing {
			d.slots[i].WaitingFor = v1alpha1.StepWait{}
		}
	default:
		d.slots = slices.Delete(d.slots, i, i+1)
	}
}

// RestartDeadlines dates every slot from now, for a new attempt at the target.
func (d *Draft) RestartDeadlines(now time.Time) {
	for i := range d.slots {
		d.slots[i].Since = metav1.NewMicroTime(now)
	}
}

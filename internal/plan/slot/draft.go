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
	// slots are the table's own until edited is set. Most decisions change none.
	slots  []v1alpha1.Slot
	edited bool
}

// Draft returns the stored slots, each at the step that is to act next, and without those whose undoing is over.
func (t *Table) Draft() *Draft {
	d := &Draft{table: t, slots: t.stored}
	for node, h := range t.classes.All(outdated) {
		i, _ := find(d.slots, node)
		s := &d.edit()[i]
		if s.Releasing && (h == nil || !h.needsUndo) {
			d.slots = slices.Delete(d.slots, i, i+1)
			continue
		}
		s.Step, s.WaitingFor = cmp.Or(h.step, s.Step), h.wait
		if h.step == v1alpha1.StepDrain {
			s.DrainStart = metav1.NewMicroTime(h.DaemonSet.Now)
		}
	}
	return d
}

// edit returns the slots, in a form that may be changed.
func (d *Draft) edit() []v1alpha1.Slot {
	if !d.edited {
		d.slots, d.edited = slices.Clone(d.slots), true
	}
	return d.slots
}

// Slots returns the slots, by node, which the caller must not change. Each counts against the budget, even while it is being released.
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

// Holder returns the assessment of a node whose slot is Kept; nil for any other node, and for one that is gone.
func (d *Draft) Holder(node string) *Holder {
	i, stored := find(d.table.stored, node)
	if !stored || !d.keeps(&d.table.stored[i]) {
		return nil
	}
	return d.table.holders[node]
}

func (d *Draft) keeps(stored *v1alpha1.Slot) bool {
	if !d.edited {
		return true
	}
	i, ok := find(d.slots, stored.Node)
	return ok && d.slots[i].Revision == stored.Revision && d.slots[i].Releasing == stored.Releasing
}

// Kept yields the stored slots that this decision has so far neither turned to another revision nor released, each with
// the assessment of its node. That is nil if the node is gone. The loop may grant and release slots.
func (d *Draft) Kept() iter.Seq2[v1alpha1.Slot, *Holder] {
	return func(yield func(v1alpha1.Slot, *Holder) bool) {
		for _, s := range d.table.stored {
			if d.keeps(&s) && !yield(s, d.table.holders[s.Node]) {
				return
			}
		}
	}
}

// Among yields those Kept slots that are in a class.
func (d *Draft) Among(class Class) iter.Seq2[v1alpha1.Slot, *Holder] {
	return func(yield func(v1alpha1.Slot, *Holder) bool) {
		for node, h := range d.table.classes.All(class) {
			if i, _ := find(d.table.stored, node); d.keeps(&d.table.stored[i]) && !yield(d.table.stored[i], h) {
				return
			}
		}
	}
}

// Any reports whether a Kept slot is in one of some classes.
func (d *Draft) Any(classes Class) bool {
	for range d.Among(classes) {
		return true
	}
	return false
}

// In returns the holders of those Kept slots that are in a state.
func (d *Draft) In(state State) (holders []*Holder) {
	for _, h := range d.Among(state.Class()) {
		holders = append(holders, h)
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
		d.edit()[i] = s
	} else {
		d.slots = slices.Insert(d.edit(), i, s)
	}
}

// Release is the one way in which a slot ends, for whatever reason. If a step has something to undo, the slot stays, as
// Releasing, until that is done.
func (d *Draft) Release(node string) {
	i, ok := find(d.slots, node)
	switch h := d.table.holders[node]; {
	case !ok:
	case h != nil && h.needsUndo:
		d.edit()[i].Releasing = true
		if h.State != Releasing {
			d.slots[i].WaitingFor = v1alpha1.StepWait{}
		}
	default:
		d.slots = slices.Delete(d.edit(), i, i+1)
	}
}

// RestartDeadlines dates every slot from now, for a new attempt at the target.
func (d *Draft) RestartDeadlines(now time.Time) {
	for i := range d.edit() {
		d.slots[i].Since = metav1.NewMicroTime(now)
	}
}

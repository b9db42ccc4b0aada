package plan

import (
	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
)

// recollection is the stored memory, laid out for look-ups by node.
type recollection struct {
	v1alpha1.Memory

	slots   map[string]v1alpha1.Slot
	excused map[string]bool
	cleared map[string]bool
	// chosen maps the members of counted waves to their wave.
	chosen    map[string]string
	spentPods map[string]bool
	reached   map[string]bool
}

// recall reads the policy's memory, and has the nodes about which it has changed assessed again.
func (p *Planner) recall() {
	var r recollection
	if p.policy != nil {
		switch stored := p.policy.Status.Memory; stored.DaemonSetUID {
		case p.ds.UID:
			r.Memory = stored
		case "":
			r.Paused = stored.Paused
		}
	}
	r.excused, r.cleared = unpack(r.Excused), unpack(r.Removals.Cleared)
	r.slots, r.chosen = map[string]v1alpha1.Slot{}, policy.Chosen(r.Progress)
	for _, slot := range r.Slots {
		slot.Since.Time = slot.Since.UTC()
		r.slots[slot.Node] = slot
	}
	if r.Progress != nil {
		r.spentPods, r.reached = unpack(r.Progress.SpentPods), unpack(r.Progress.Reached)
	}
	touchChanged(p, p.memory.slots, r.slots)
	touchChanged(p, p.memory.excused, r.excused)
	touchChanged(p, p.memory.cleared, r.cleared)
	touchChanged(p, p.memory.chosen, r.chosen)
	touchChanged(p, p.memory.reached, r.reached)
	p.memory = r
}

// unpack reads a damaged set as empty. Every set grants or excuses something, so that errs on the side of caution.
func unpack(stored v1alpha1.NameSet) map[string]bool {
	names, _ := stored.List()
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

func touchChanged[V comparable](p *Planner, before, after map[string]V) {
	for _, side := range []map[string]V{before, after} {
		for name := range side {
			if before[name] != after[name] {
				p.fleet.Touch(name)
			}
		}
	}
}

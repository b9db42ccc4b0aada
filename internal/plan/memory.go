package plan

import (
	"slices"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/configmap"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/view"
)

// departed is the memory of a policy that has gone, until something else has stored it.
type departed struct {
	memory v1alpha1.Memory
	// whole is set until there has been a decision with no policy. One that takes its place before that goes on where it stopped.
	whole bool
}

// noteDeparture keeps the memory of the old policy, unless the new one has its own. Either may be nil.
func (p *Planner) noteDeparture(old, next *v1alpha1.DaemonSetPolicy) {
	switch {
	case next != nil && next.Status.DaemonSetUID != "":
		p.departed = nil
	case old != nil && old.Status.DaemonSetUID == p.view.UID:
		p.departed = &departed{memory: old.Status.Memory, whole: true}
	}
}

// recall returns what is remembered of the DaemonSet.
func (p *Planner) recall() v1alpha1.Memory {
	switch {
	case p.departed == nil:
		return policy.MemoryOf(p.policy, p.view.UID, p.view.History.Kept)
	case p.departed.whole && p.policy != nil:
		memory := p.departed.memory
		memory.Paused = memory.Paused || p.policy.Status.Paused
		return memory
	default:
		return policy.MemoryOf(p.policy, p.view.UID, policy.ToKeep(&p.departed.memory))
	}
}

// keep returns the writes that let a memory outlive the policy and the DaemonSet.
func (p *Planner) keep(memory v1alpha1.Memory, config configmap.Record) []revision.Change {
	if !p.options.Mode.Stored() {
		if p.policy == nil && p.departed != nil {
			p.departed, p.stale.memory = nil, true
		}
		return nil
	}
	kept := policy.ToKeep(&memory)
	kept.BesideStock, kept.Config = p.options.Mode.BesideStock(), config
	changes := p.view.History.Keep(kept)
	if p.policy == nil && p.departed != nil {
		if p.departed.whole = false; !slices.ContainsFunc(changes, func(c revision.Change) bool { return c.Op == revision.Copy }) {
			p.departed, p.stale.memory = nil, true
		}
	}
	return changes
}

// memoryWithoutPolicy returns what is still to be remembered of a DaemonSet that has no policy.
func (p *Planner) memoryWithoutPolicy() v1alpha1.Memory {
	ds, memory := &p.view, p.memory
	switch {
	case ds.Rules.HeldBack == policy.NothingHeld:
		return policy.Unpaced(ds.DaemonSet, &memory, ds.History.Current)
	case ds.Rollout.State == view.Settled && !p.remover.Pending():
		memory.Removals.Held = 0
	}
	return memory
}

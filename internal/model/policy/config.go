package policy

import (
	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// yieldConfig takes spec.rollout.config back to what can be done where only the stock controller creates pods.
func (e *Effective) yieldConfig() {
	switch {
	case !e.Paced():
	case e.Mode != Companion:
		e.Rollout.Config = v1alpha1.ConfigIgnore
	case e.Rollout.Config == v1alpha1.ConfigRollout:
		e.Rollout.Config = v1alpha1.ConfigRestore
		e.Limits = append(e.Limits, "without the guard, spec.rollout.config: Rollout acts as Restore")
	}
}

// MayBePinned reports whether the pod may have to be given copies of ConfigMaps even if it is of the right template. It needs only
// Pod, Policy and Kept.
func (c *Creation) MayBePinned() bool {
	if c.Policy != nil && c.Policy.Spec.Rollout != nil && c.Policy.Spec.Rollout.Config == v1alpha1.ConfigRollout {
		return true
	}
	memory := MemoryOf(c.Policy, c.Pod.Owner, c.Kept)
	return memory.StableRevision != cluster.TemplateHash(memory.StableRevision) || len(c.Kept.Config.Pinned) > 0
}

package policy

import (
	"slices"

	"rollcall.dev/rollcall/api/v1alpha1"
)

// PinTo decides, in companion mode, whether a pod that the stock controller makes from the revision with the given hash
// is to be of the stable revision instead. It is, unless the policy's status grants the node that very revision.
func PinTo(policy *v1alpha1.DaemonSetPolicy, node, hash string) (stable string, pin bool) {
	memory := &policy.Status.Memory
	stable = memory.StableRevision
	if policy.Spec.Rollout == nil || policy.Status.Mode != v1alpha1.ModeCompanion || stable == "" || hash == stable {
		return "", false
	}
	if hash != memory.TargetRevision || memory.Progress == nil || FailureOf(memory, hash) != nil {
		return stable, true
	}
	if i := slices.IndexFunc(memory.Slots, func(slot v1alpha1.Slot) bool { return slot.Node == node }); i >= 0 {
		return stable, memory.Slots[i].Revision != hash
	}
	// A set that cannot be read grants nothing.
	reached, _ := memory.Progress.Reached.List()
	return stable, !slices.Contains(reached, node)
}

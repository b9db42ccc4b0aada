package policy

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
)

// This file has what outlives a policy, its spec.rollout and the DaemonSet itself.

// ReleaseAnnotation on a DaemonSet, with the value true, lets go of what a policy that is gone had held back.
const ReleaseAnnotation = "rollcall.dev/release"

// ToKeep returns the part of a memory that outlives the policy and the DaemonSet.
func ToKeep(memory *v1alpha1.Memory) revision.Kept {
	kept := revision.Kept{Former: memory.FormerRevisions, Failed: memory.FailedRevisions, Guarded: memory.Guarded}
	if !memory.StableNeverAvailable {
		kept.Stable = memory.StableRevision
	}
	if memory.Removals.Held > 0 {
		kept.RemovalsHeldUnder = memory.TargetRevision
	}
	return kept
}

func recall(kept revision.Kept) v1alpha1.Memory {
	memory := v1alpha1.Memory{StableRevision: kept.Stable, FormerRevisions: kept.Former, FailedRevisions: kept.Failed, Guarded: kept.Guarded}
	if kept.RemovalsHeldUnder != "" {
		memory.TargetRevision, memory.Removals.Held = kept.RemovalsHeldUnder, 1
	}
	return memory
}

// Held says what stays held of a DaemonSet that no policy paces any more.
type Held uint8

// The values of Held.
const (
	NothingHeld Held = iota
	// FailedTemplate goes to no node. New pods are of the stable revision.
	FailedTemplate
	// HeldRemovals are not made. If the template is what asks for them, it goes to no node either.
	HeldRemovals
)

// HeldOf returns what stays held of a DaemonSet under the rules that Resolve gave. Deleting a policy, or its spec.rollout,
// must not be what sends a failed template to the fleet.
func HeldOf(ds *cluster.DaemonSet, rules *Effective, memory *v1alpha1.Memory, history *revision.History) Held {
	target := history.Current
	switch {
	case rules.Paced() || ds.Annotations[ReleaseAnnotation] == "true":
		return NothingHeld
	case !rules.Mode.Stored() || (!rules.Mode.CreatesPods() && !ds.Strategy.OnDelete):
		return NothingHeld
	case !rules.HasPolicy && memory.Removals.Held > 0 && target.Is(memory.TargetRevision):
		return HeldRemovals
	case rules.Mode.CreatesPods() && InstallFailed(memory, target.Hash):
		return FailedTemplate
	case memory.StableRevision == "" || target.Is(memory.StableRevision) || !history.Has(memory.StableRevision):
		return NothingHeld
	case HasFailed(memory, target):
		return FailedTemplate
	case memory.Removals.Held > 0 && target.Is(memory.TargetRevision) && rules.RemovalLimit == nil:
		return HeldRemovals
	default:
		return NothingHeld
	}
}

// HasFailed reports whether a revision has failed, under any of its hashes.
func HasFailed(memory *v1alpha1.Memory, r *revision.Revision) bool {
	return slices.ContainsFunc(memory.FailedRevisions, func(f v1alpha1.Failure) bool { return r.Is(f.Revision) })
}

// Hold changes the rules so that they keep what is held as it is.
func (e *Effective) Hold(held Held) {
	if e.HeldBack = held; held == NothingHeld {
		return
	}
	e.Rollout = e.compileRollout(&v1alpha1.Rollout{}, "")
	e.Strategy.OnDelete, e.NeedsGuard, e.Rollout.Staged = false, true, e.Mode.CreatesPods()
	if held == HeldRemovals && e.Mode.CreatesPods() {
		e.RemovalLimit = &Limit{amount: intstr.FromInt32(0)}
	}
}

// Advice says what is held, and how to end that.
func (h Held) Advice() string {
	what, fix := h.Explain()
	return what + "; " + fix
}

// Phase returns that of a DaemonSet which is held back.
func (h Held) Phase() v1alpha1.Phase {
	if h == HeldRemovals {
		return v1alpha1.PhaseWaiting
	}
	return v1alpha1.PhaseHalted
}

// Explain returns the two parts of Advice.
func (h Held) Explain() (what, fix string) {
	what = "its template failed under a policy that no longer paces it, and goes to no further node"
	if h == HeldRemovals {
		what = "removals were held under a policy that no longer paces it, and still are"
	}
	return what, "change the template, apply the policy again, or annotate the DaemonSet with " + ReleaseAnnotation + "=true"
}

// Unpaced returns what is to be remembered of a DaemonSet that follows its own strategy. The stable revision stays for as
// long as the template is that or has failed; after that, the fleet has moved on from it.
func Unpaced(ds *cluster.DaemonSet, memory *v1alpha1.Memory, target *revision.Revision) v1alpha1.Memory {
	next := v1alpha1.Memory{DaemonSetUID: ds.UID, TargetRevision: target.Hash, FailedRevisions: slices.Clone(memory.FailedRevisions)}
	if ds.Annotations[ReleaseAnnotation] == "true" {
		next.FailedRevisions = slices.DeleteFunc(next.FailedRevisions, func(f v1alpha1.Failure) bool { return target.Is(f.Revision) })
	}
	if !memory.StableNeverAvailable && (target.Is(memory.StableRevision) || HasFailed(&next, target)) {
		next.StableRevision, next.FormerRevisions = memory.StableRevision, memory.FormerRevisions
	}
	return next
}

package policy

import (
	"slices"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/revision"
)

// HeldAtStable reports whether what is remembered may keep the pod's node at the stable revision. A policy's status does
// unless it grants the node the pod's very revision. This is the part of Pin that needs only the policy, which may be nil,
// and the record that is kept; it spares most pods.
func HeldAtStable(policy *v1alpha1.DaemonSetPolicy, kept revision.Kept, pod *cluster.Pod) bool {
	memory := MemoryOf(policy, pod.Owner, kept)
	failed := FailureOf(&memory, pod.Hash()) != nil
	switch {
	case memory.StableRevision == "" || pod.Hash() == memory.StableRevision:
		return false
	case policy == nil || policy.Spec.Rollout == nil:
		return len(memory.FailedRevisions) > 0 || memory.Removals.Held > 0
	case pod.Hash() == Previous(&memory) && !failed:
		// The template is the previous stable revision again, which is a rollback.
		return false
	case pod.Hash() != memory.TargetRevision || memory.Progress == nil || failed:
		return true
	case ModeOf(policy) == Replace:
		// Such a status does not list the nodes that were reached.
		return false
	}
	if i := slices.IndexFunc(memory.Slots, func(slot v1alpha1.Slot) bool { return slot.Node == pod.Node }); i >= 0 {
		return memory.Slots[i].Revision != pod.Hash()
	}
	return !Names(memory.Progress.Reached).Has(pod.Node)
}

// NotHeldAtStable is why Pin spares a pod for which HeldAtStable is false.
const NotHeldAtStable = "the policy's status does not hold its node at the stable revision"

// Pin returns the stable revision if the pod webhook gives it to a pod that the stock controller is about to create, and
// otherwise says why not. The policy is nil if there is none, and the node if it is gone.
func Pin(policy *v1alpha1.DaemonSetPolicy, ds *cluster.DaemonSet, history *revision.History, node *cluster.Node, pod *cluster.Pod) (stable *revision.Revision, whyNot string) {
	if !HeldAtStable(policy, history.Kept, pod) {
		return nil, NotHeldAtStable
	}
	rules, memory := Resolve(ds, policy, Companion), MemoryOf(policy, ds.UID, history.Kept)
	switch stable = history.Find(memory.StableRevision); {
	case !ds.Strategy.OnDelete:
		return nil, "the DaemonSet's updateStrategy is not OnDelete"
	case !rules.Paced() && HeldOf(ds, rules, &memory, history) == NothingHeld:
		return nil, "no policy paces its DaemonSet, and nothing is held back"
	case joinsWithTarget(rules, &memory, ds, node, pod):
		return nil, "its node has just joined, and the policy has newNodes: Target"
	case stable == nil:
		return nil, NoStableRevision
	case stable.Template == ds.Template && stable.Runs(pod):
		return nil, "its template is the stable one"
	}
	// The stock controller may be behind. Its pod for a node that has gone, or that neither revision admits, can still start.
	if verdict, only := placement.NewlyAdmitted(node, &stable.Template.Typed.Spec, &ds.Template.Typed.Spec); only {
		return nil, "the stable revision does not admit its node: " + verdict.String()
	}
	return stable, ""
}

// NoStableRevision is why Pin spares a pod that it would otherwise rewrite.
const NoStableRevision = "the stable revision is no longer stored"

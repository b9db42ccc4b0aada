package policy

import (
	"slices"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/revision"
)

// HeldAtStable reports whether a policy's status keeps the pod's node at the stable revision. It does unless it grants
// the node the pod's very revision. This is the part of Pin that needs only the policy, and that spares most pods.
func HeldAtStable(policy *v1alpha1.DaemonSetPolicy, pod *cluster.Pod) bool {
	memory := &policy.Status.Memory
	if policy.Spec.Rollout == nil || ModeOf(policy) == Replace || memory.StableRevision == "" || pod.Hash() == memory.StableRevision {
		return false
	}
	if pod.Hash() == Previous(memory) {
		// The template is the previous stable revision again, which is a rollback.
		return false
	}
	if pod.Hash() != memory.TargetRevision || memory.Progress == nil || FailureOf(memory, pod.Hash()) != nil {
		return true
	}
	if i := slices.IndexFunc(memory.Slots, func(slot v1alpha1.Slot) bool { return slot.Node == pod.Node }); i >= 0 {
		return memory.Slots[i].Revision != pod.Hash()
	}
	return !Names(memory.Progress.Reached).Has(pod.Node)
}

// NotHeldAtStable is why Pin spares a pod for which HeldAtStable is false.
const NotHeldAtStable = "the policy's status does not hold its node at the stable revision"

// Pin decides whether the pod webhook turns a pod that the stock controller is about to create into one of the stable
// revision, and otherwise says why not. Stable is nil if it is no longer stored, and node if it is gone.
func Pin(policy *v1alpha1.DaemonSetPolicy, ds *cluster.DaemonSet, stable *revision.Revision, node *cluster.Node, pod *cluster.Pod) (pin bool, whyNot string) {
	switch {
	case !HeldAtStable(policy, pod) || policy.Status.DaemonSetUID != ds.UID:
		return false, NotHeldAtStable
	case Resolve(ds, policy, Companion).Unguarded:
		return false, "the DaemonSet's updateStrategy is not OnDelete"
	case stable == nil:
		return false, "the stable revision is no longer stored"
	case stable.Template == ds.Template && stable.Runs(pod):
		return false, "its template is the stable one"
	}
	// The stock controller may be behind. Its pod for a node that has gone, or that neither revision admits, can still start.
	if verdict, only := placement.NewlyAdmitted(node, &stable.Template.Typed.Spec, &ds.Template.Typed.Spec); only {
		return false, "the stable revision does not admit its node: " + verdict.String()
	}
	return true, ""
}

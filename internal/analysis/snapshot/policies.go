package snapshot

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/policy"
)

// PolicyOf returns a DaemonSet's own policy or, failing that, its inherited one, or nil.
func PolicyOf(policies []*unstructured.Unstructured, daemonSet types.NamespacedName) *unstructured.Unstructured {
	if own := policyNamed(policies, daemonSet, daemonSet.Name); own != nil {
		return own
	}
	return inheritedPolicyOf(policies, daemonSet)
}

func inheritedPolicyOf(policies []*unstructured.Unstructured, daemonSet types.NamespacedName) *unstructured.Unstructured {
	return policyNamed(policies, daemonSet, policy.InheritedName(daemonSet.Name))
}

// policyNamed returns the policy of a name, if it is for the given DaemonSet.
func policyNamed(policies []*unstructured.Unstructured, daemonSet types.NamespacedName, name string) *unstructured.Unstructured {
	found := Find(policies, types.NamespacedName{Namespace: daemonSet.Namespace, Name: name})
	if found == nil || policy.DaemonSetName(found) != daemonSet.Name {
		return nil
	}
	return found
}

// ControllerMode returns the mode in which a policy that no controller has seen would be followed. A cluster has one
// controller and one guard, so the other policies tell: one that is guarded shows that the guard works. With no status to go
// by, it returns policy.Replace.
func ControllerMode(policies []*unstructured.Unstructured) policy.Mode {
	mode := policy.Replace
	for _, object := range policies {
		switch p, _ := policy.Decode(object); {
		case policy.ModeOf(p) == policy.Guarded:
			return policy.Guarded
		case p.Status.Mode != "":
			mode = policy.ModeOf(p)
		}
	}
	return mode
}

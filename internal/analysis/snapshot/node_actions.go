package snapshot

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/policy"
)

// Permission is what a snapshot tells of something that the controller may or may not do.
type Permission uint8

// The values of Permission.
const (
	Untold Permission = iota
	Granted
	Refused
)

// nodeActionsOf goes by the controller's Lease, by the status of a DaemonSet's policy or, failing those, of any other in its namespace.
func (r *Reduced) nodeActionsOf(daemonSet types.NamespacedName) Permission {
	switch {
	case r.nodeActions == nil:
	case r.nodeActions.Allows(daemonSet.Namespace):
		return Granted
	default:
		return Refused
	}
	told := toldBy(PolicyOf(r.policies, daemonSet))
	for _, other := range r.policies {
		if told == Untold && other.GetNamespace() == daemonSet.Namespace {
			told = toldBy(other)
		}
	}
	return told
}

func toldBy(object *unstructured.Unstructured) Permission {
	if object == nil {
		return Untold
	}
	mode, _, _ := unstructured.NestedString(object.Object, "status", "mode")
	switch allowed, _, _ := unstructured.NestedBool(object.Object, "status", "nodeActions"); {
	case mode == "":
		return Untold
	case allowed:
		return Granted
	default:
		return Refused
	}
}

// AllowedNodeActions returns the list under which to plan. What nothing tells is taken as allowed, and `rollcall roll` has its
// user's rights.
func (in *Inputs) AllowedNodeActions() policy.NodeActions {
	if in.NodeActions == Refused && in.Mode().Stored() {
		return nil
	}
	return policy.NodeActions{in.DaemonSet.Namespace}
}

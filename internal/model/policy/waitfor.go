package policy

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
)

// Waits has, by the name of a DaemonSet, the waitFor that its rollout has yet to get past. It is about one namespace.
// It leaves out a DaemonSet with no node left to update, since that can satisfy others without starting.
type Waits map[string][]v1alpha1.Dependency

// WaitsIn returns the waits that the policies of a namespace report.
func WaitsIn(namespace string, policies []*unstructured.Unstructured) Waits {
	waits := Waits{}
	for _, object := range policies {
		if object.GetNamespace() != namespace {
			continue
		}
		p, _ := Decode(object) // What stands in for a policy that does not decode has no waitFor.
		reason, nodes := ReasonOf(&p.Status), p.Status.Nodes
		waiting := reason == v1alpha1.ReasonAwaitingWorkload || reason == v1alpha1.ReasonDependencyCycle
		if waiting && p.Spec.Rollout != nil && nodes.Updated < nodes.Desired {
			waits[DaemonSetName(p)] = p.Spec.Rollout.WaitFor
		}
	}
	return waits
}

// Cycle names DaemonSets of which each waits for the next, and the last for the first.
type Cycle []string

// Cycle returns a shortest cycle that begins with a DaemonSet; nil if it is in none, even if it waits for one that is.
func (w Waits) Cycle(name string) Cycle {
	seen := sets.New[string]()
	for paths := []Cycle{{name}}; len(paths) > 0; paths = paths[1:] {
		path := paths[0]
		for _, next := range w[path[len(path)-1]] {
			switch {
			case next.Kind != v1alpha1.KindDaemonSet || seen.Has(next.Name):
			case next.Name == name:
				return path
			default:
				seen.Insert(next.Name)
				paths = append(paths, append(slices.Clip(path), next.Name))
			}
		}
	}
	return nil
}

// CycleFix says how to get out of a Cycle.
const CycleFix = "take one of them out of the waitFor that names it"

// String says what is wrong.
func (c Cycle) String() string {
	return "DaemonSets wait for each other in a cycle, so none can start: " + strings.Join(c, " -> ") + " -> " + c[0]
}

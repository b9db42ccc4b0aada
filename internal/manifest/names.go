package manifest

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// All returns the DaemonSets, and then the policies.
func (m *Manifests) All() []Document { return slices.Concat(m.DaemonSets, m.Policies) }

// Name returns the object's namespace and name, which a DaemonSet and its policy share.
func (d Document) Name() types.NamespacedName {
	return types.NamespacedName{Namespace: d.Object.GetNamespace(), Name: d.Object.GetName()}
}

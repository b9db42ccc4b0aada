package cluster

import "k8s.io/apimachinery/pkg/util/resourceversion"

// Precedes reports whether one resource version is known to come before another. Across resources, the answer holds
// only if they are stored in one etcd.
func Precedes(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}

// VersionRange bounds the resource version of a change. A watch event gives the version itself, as both From and To. A
// list shows only that the change came after From, and no later than To; From is empty for the first list.
type VersionRange struct{ From, To string }

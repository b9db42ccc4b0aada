package controller

import (
	"hash/maphash"
	"maps"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"

	"rollcall.dev/rollcall/internal/model/cluster"
)

// Decoding gives each object its own copy of every string and map, though a fleet's are nearly all alike. What the
// mirrors keep is shared first, which halves their memory.

func shared[S ~string](text S) S { return unique.Make(text).Value() }

func reduceNode(object *corev1.Node) *cluster.Node {
	node := cluster.NewNode(object)
	node.Labels = make(map[string]string, len(object.Labels))
	for key, value := range object.Labels {
		node.Labels[shared(key)] = shared(value)
	}
	return node
}

// recentLabelSets is small, since the cache keeps a map alive after its pods have gone.
const recentLabelSets = 128

// labelSets lets pods with equal labels hold one map.
type labelSets struct {
	seed maphash.Seed
	// recent holds maps by their hash.
	recent *lru.Cache
}

func newLabelSets() labelSets {
	return labelSets{seed: maphash.MakeSeed(), recent: lru.New(recentLabelSets)}
}

// sharePod edits a pod that nothing else holds yet.
func (l labelSets) sharePod(pod *cluster.Pod) *cluster.Pod {
	pod.Namespace, pod.Owner, pod.Phase = shared(pod.Namespace), shared(pod.Owner), shared(pod.Phase)
	pod.Labels = l.share(pod.Labels)
	return pod
}

// share returns an equal map that other pods may hold too.
func (l labelSets) share(labels map[string]string) map[string]string {
	var sum uint64
	for key, value := range labels {
		sum += maphash.Comparable(l.seed, [2]string{key, value})
	}
	cached, _ := l.recent.Get(sum)
	if recent, ok := cached.(map[string]string); ok && maps.Equal(recent, labels) {
		return recent
	}
	l.recent.Add(sum, labels)
	return labels
}

package controller

import (
	"hash/maphash"
	"maps"
	"unique"

	"k8s.io/utils/lru"

	"rollcall.dev/rollcall/internal/model/cluster"
)

// Decoding gives each object its own copy of every string and map, although most are equal across pods.
// Interning them before they are stored halves the cache's memory.

func intern[S ~string](text S) S { return unique.Make(text).Value() }

// recentLabelSets is small, since the cache keeps a map alive after its pods have gone.
const recentLabelSets = 128

// labelInterner lets pods with equal labels share one map.
type labelInterner struct {
	seed maphash.Seed
	// recent holds maps by their hash.
	recent *lru.Cache
}

func newLabelInterner() labelInterner {
	return labelInterner{seed: maphash.MakeSeed(), recent: lru.New(recentLabelSets)}
}

// internPod changes the pod in place, so nothing else may hold it yet.
func (l labelInterner) internPod(pod *cluster.Pod) *cluster.Pod {
	pod.Namespace, pod.Owner, pod.Phase = intern(pod.Namespace), intern(pod.Owner), intern(pod.Phase)
	pod.Labels = l.internLabels(pod.Labels)
	return pod
}

// internLabels returns an equal map that other pods may hold too.
func (l labelInterner) internLabels(labels map[string]string) map[string]string {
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

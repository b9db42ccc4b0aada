package preview

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/internal/analysis/capacity"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// builtInPriorities are the priority classes that every cluster has.
var builtInPriorities = map[string]int32{"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}

// fitCache tells, as the scheduler would, whether a DaemonSet's new pod fits its node. It keeps the answers, because
// every simulation of a preview needs the same ones.
type fitCache struct {
	cluster *Cluster
	// own are the DaemonSet's pods in the snapshot.
	own map[types.UID]bool

	// mutex guards the maps, and the cluster's capacity index, for simulations that run in parallel.
	mutex   sync.Mutex
	needs   map[*cluster.Template]need
	answers map[fitKey]fit
}

type need struct {
	capacity.Demand

	priority int32
}

type fitKey struct {
	template *cluster.Template
	node     string
	// beside is set when the DaemonSet's old pod is still there.
	beside bool
}

type fit struct {
	// shortages are what the node lacks, even after preemption.
	shortages []capacity.Shortage
	// preempts is set when the pod fits only once others have been evicted.
	preempts bool
}

func newFitCache(c *Cluster, in *snapshot.Inputs) *fitCache {
	f := &fitCache{cluster: c, own: map[types.UID]bool{}, needs: map[*cluster.Template]need{}, answers: map[fitKey]fit{}}
	for _, pod := range in.Pods {
		f.own[pod.UID] = true
	}
	return f
}

func (f *fitCache) get(key fitKey) fit {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	answer, known := f.answers[key]
	if known {
		return answer
	}
	needed, known := f.needs[key.template]
	if spec := &key.template.Typed.Spec; !known {
		needed = need{capacity.NewDemand(spec), f.cluster.priority(spec.PriorityClassName)}
		f.needs[key.template] = needed
	}
	leaves := func(pod *corev1.Pod) bool {
		if f.own[pod.UID] {
			return !key.beside
		}
		return pod.DeletionTimestamp != nil
	}
	if answer.shortages = f.cluster.capacity.Shortages(needed.Demand, key.node, leaves); len(answer.shortages) > 0 {
		answer.shortages = f.cluster.capacity.Shortages(needed.Demand, key.node, func(pod *corev1.Pod) bool {
			return leaves(pod) || (!f.own[pod.UID] && ptr.Deref(pod.Spec.Priority, 0) < needed.priority)
		})
		answer.preempts = len(answer.shortages) == 0
	}
	f.answers[key] = answer
	return answer
}

// priority learns a class's value from the pods that have it, since snapshots hold no PriorityClass.
func (c *Cluster) priority(class string) int32 {
	if value, ok := builtInPriorities[class]; ok {
		return value
	}
	for _, pod := range c.snapshot.Pods {
		if class != "" && pod.Spec.PriorityClassName == class && pod.Spec.Priority != nil {
			return *pod.Spec.Priority
		}
	}
	return 0
}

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

// room is the scheduler's part: whether a DaemonSet's new pod fits its node. It remembers its answers, as every run
// of a preview asks the same.
type room struct {
	*Cluster

	// mutex guards the maps, and the capacity's own, for runs that go in parallel.
	mutex   sync.Mutex
	own     map[types.UID]bool
	needs   map[*cluster.Template]need
	answers map[fitQuestion]fit
}

type need struct {
	capacity.Demand

	priority int32
}

type fitQuestion struct {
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

func newRoom(c *Cluster, d *snapshot.Daemon) *room {
	r := &room{Cluster: c, own: map[types.UID]bool{}, needs: map[*cluster.Template]need{}, answers: map[fitQuestion]fit{}}
	for _, pod := range d.Pods {
		r.own[pod.UID] = true
	}
	return r
}

func (r *room) fit(q fitQuestion) fit {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	answer, known := r.answers[q]
	if known {
		return answer
	}
	need := r.need(q.template)
	leaves := func(pod *corev1.Pod) bool {
		if r.own[pod.UID] {
			return !q.beside
		}
		return pod.DeletionTimestamp != nil
	}
	if answer.shortages = r.capacity.Shortages(need.Demand, q.node, leaves); len(answer.shortages) > 0 {
		answer.shortages = r.capacity.Shortages(need.Demand, q.node, func(pod *corev1.Pod) bool {
			return leaves(pod) || (!r.own[pod.UID] && ptr.Deref(pod.Spec.Priority, 0) < need.priority)
		})
		answer.preempts = len(answer.shortages) == 0
	}
	r.answers[q] = answer
	return answer
}

func (r *room) need(template *cluster.Template) need {
	n, known := r.needs[template]
	if !known {
		n = need{capacity.NewDemand(&template.Typed.Spec), r.priority(template.Typed.Spec.PriorityClassName)}
		r.needs[template] = n
	}
	return n
}

// priority learns a class's value from the pods that have it, since snapshots hold no PriorityClass.
func (r *room) priority(class string) int32 {
	if value, ok := builtInPriorities[class]; ok {
		return value
	}
	for _, pod := range r.snapshot.Pods {
		if class != "" && pod.Spec.PriorityClassName == class && pod.Spec.Priority != nil {
			return *pod.Spec.Priority
		}
	}
	return 0
}

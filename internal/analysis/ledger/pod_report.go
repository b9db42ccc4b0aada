package ledger

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// PodReport describes one daemon pod, and the DaemonSet's pods that came before and after it on its node.
type PodReport struct {
	// Entry has no time and no cause for a pod that has not been deleted.
	Entry

	// Expected is set if the cause follows from a deliberate change.
	Expected bool `json:"expected"`
	// State is what the pod is doing, if it still exists.
	State string `json:"state,omitempty"`
	// Replaced is the pod before this one, and ReplacedBy the one after it.
	Replaced   *Neighbour `json:"replaced,omitempty"`
	ReplacedBy *Neighbour `json:"replacedBy,omitempty"`
	// Current is the node's pod now, if that came later still.
	Current *Neighbour `json:"current,omitempty"`
}

// Neighbour is another pod of the same DaemonSet on the same node.
type Neighbour struct {
	Pod      string      `json:"pod"`
	Revision string      `json:"revision,omitempty"`
	Created  metav1.Time `json:"created,omitzero"`
	// Deleted and Cause are set if the pod was deleted, and State if it still exists.
	Deleted metav1.Time `json:"deleted,omitzero"`
	Cause   string      `json:"cause,omitempty"`
	State   string      `json:"state,omitempty"`
}

// Pods returns the deleted pods of the log, oldest deletion first, and then the daemon pods of a namespace (of all if
// it is empty) that have not been deleted. FindPod fills in their neighbours.
func (l *Log) Pods(s *snapshot.Snapshot, namespace string) []PodReport {
	pods := make([]PodReport, len(l.Deletions))
	index := map[types.NamespacedName]int{}
	for i, entry := range l.Deletions {
		pods[i], index[entry.key()] = PodReport{Entry: entry, Expected: Expected(entry.Cause)}, i
	}
	for _, object := range s.Pods {
		if !cluster.IsDaemon(object) || (namespace != "" && object.Namespace != namespace) {
			continue
		}
		pod := NewPod(object, cluster.NewPod(object))
		if i, ok := index[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}]; ok && pods[i].PodUID == pod.UID {
			pods[i].State = stateOf(pod.Pod)
			continue
		}
		pods = append(pods, PodReport{Entry: Entry{Namespace: pod.Namespace, Deletion: pod.blankRecord()}, State: stateOf(pod.Pod)})
	}
	return pods
}

const stateTerminating = "terminating"

// Terminating reports whether the pod has been deleted and still exists.
func (r *PodReport) Terminating() bool { return r.State == stateTerminating }

func stateOf(pod *cluster.Pod) string {
	switch {
	case pod.Terminating:
		return stateTerminating
	case pod.Ready:
		return "ready"
	case pod.Trouble != nil && pod.Trouble.From.IsZero():
		return pod.Trouble.String()
	case pod.Phase == corev1.PodRunning:
		return "not ready"
	default:
		return "starting"
	}
}

// FindPod returns the reports of the pods with a name, with their neighbours. Namespaces can share a pod name.
func FindPod(pods []PodReport, name string) (found []PodReport) {
	for _, report := range pods {
		if report.Pod != name {
			continue
		}
		onNode := slices.DeleteFunc(slices.Clone(pods), func(o PodReport) bool {
			return o.Namespace != report.Namespace || o.DaemonSet != report.DaemonSet || o.Node != report.Node || o.Node == ""
		})
		// Times have whole seconds. Within one, the order of the deletions decides.
		slices.SortStableFunc(onNode, func(a, b PodReport) int { return a.created().Compare(b.created().Time) })
		at := slices.IndexFunc(onNode, func(o PodReport) bool { return o.Entry == report.Entry })
		if at > 0 && onNode[at-1].Cause != "" {
			report.Replaced = onNode[at-1].neighbour()
		}
		if last := len(onNode) - 1; at >= 0 && at < last && report.Cause != "" {
			if report.ReplacedBy = onNode[at+1].neighbour(); at+1 < last && onNode[last].State != "" {
				report.Current = onNode[last].neighbour()
			}
		}
		found = append(found, report)
	}
	return found
}

func (r *PodReport) created() metav1.Time {
	if r.PodCreated.IsZero() {
		return r.Time
	}
	return r.PodCreated
}

func (r *PodReport) neighbour() *Neighbour {
	return &Neighbour{Pod: r.Pod, Revision: r.Revision, Created: r.PodCreated, Deleted: r.Time, Cause: r.Cause, State: r.State}
}

package ledger

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// Story is one pod's life, and its neighbours in the line of its DaemonSet's pods on its node.
type Story struct {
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

// Lives returns the deleted pods of the record, oldest deletion first, and then the daemon pods of a namespace (of all
// if it is empty) that have not been deleted. Their neighbours are left to Tell.
func (r *Record) Lives(s *snapshot.Snapshot, namespace string) []Story {
	lives := make([]Story, len(r.Deletions))
	index := map[types.NamespacedName]int{}
	for i, entry := range r.Deletions {
		lives[i], index[entry.key()] = Story{Entry: entry, Expected: Expected(entry.Cause)}, i
	}
	for _, object := range s.Pods {
		if !cluster.IsDaemon(object) || (namespace != "" && object.Namespace != namespace) {
			continue
		}
		pod := NewPod(object, cluster.NewPod(object))
		if i, ok := index[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}]; ok && lives[i].PodUID == pod.UID {
			lives[i].State = stateOf(pod.Pod)
			continue
		}
		lives = append(lives, Story{Entry: Entry{Namespace: pod.Namespace, Deletion: pod.blankRecord()}, State: stateOf(pod.Pod)})
	}
	return lives
}

const stateTerminating = "terminating"

// Terminating reports whether the pod is on its way out, and still exists.
func (s *Story) Terminating() bool { return s.State == stateTerminating }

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

// Tell returns the story of each of the lives that has a pod's name: namespaces can share one.
func Tell(lives []Story, pod string) (stories []Story) {
	for _, story := range lives {
		if story.Pod != pod {
			continue
		}
		line := slices.DeleteFunc(slices.Clone(lives), func(o Story) bool {
			return o.Namespace != story.Namespace || o.DaemonSet != story.DaemonSet || o.Node != story.Node || o.Node == ""
		})
		// Times have whole seconds. Within one, the order of the deletions decides.
		slices.SortStableFunc(line, func(a, b Story) int { return a.born().Compare(b.born().Time) })
		at := slices.IndexFunc(line, func(o Story) bool { return o.Entry == story.Entry })
		if at > 0 && line[at-1].Cause != "" {
			story.Replaced = line[at-1].neighbour()
		}
		if last := len(line) - 1; at >= 0 && at < last && story.Cause != "" {
			if story.ReplacedBy = line[at+1].neighbour(); at+1 < last && line[last].State != "" {
				story.Current = line[last].neighbour()
			}
		}
		stories = append(stories, story)
	}
	return stories
}

func (s *Story) born() metav1.Time {
	if s.PodCreated.IsZero() {
		return s.Time
	}
	return s.PodCreated
}

func (s *Story) neighbour() *Neighbour {
	return &Neighbour{Pod: s.Pod, Revision: s.Revision, Created: s.PodCreated, Deleted: s.Time, Cause: s.Cause, State: s.State}
}

package ledger

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/internal/model/cluster"
)

// History gathers what the API server still knows of pods from before this process was watching. The zero value is
// empty.
type History struct {
	// Stopped is set if the last controller stopped cleanly, and so made none of these deletions.
	Stopped bool

	lives map[types.UID]*life
	// deleted is in the order of the deletions.
	deleted []*life
	events  int
	owners  map[types.UID]owner
}

// owner is how long a DaemonSet is known to have been there, and not yet terminating.
type owner struct {
	version string
	time    time.Time
}

type life struct {
	pod *Pod
	// born and died number the events of the creation and the deletion; zero if that is not in the history.
	born, died int
	// listed is set for a pod that is known only from a list at the start of the history.
	listed bool
}

// Replay takes the next event of a replayed watch.
func (h *History) Replay(pod *Pod, added, gone bool) {
	h.events++
	l := h.life(pod)
	if added {
		l.born = h.events
	}
	if l.died > 0 {
		return
	}
	// The event that shows the deletion still has the status from before it.
	l.pod = pod
	if pod.Terminating || gone {
		l.died, h.deleted = h.events, append(h.deleted, l)
	}
}

// Listed takes a pod that existed at the start of the history, when the events since cannot all be had.
func (h *History) Listed(pod *Pod) {
	if l := h.life(pod); l.died == 0 && !pod.Terminating {
		l.listed = true
	}
}

// Owners returns the DaemonSets of the pods whose deletions were replayed.
func (h *History) Owners() sets.Set[types.UID] {
	owners := sets.New[types.UID]()
	for _, l := range h.deleted {
		owners.Insert(l.pod.Owner)
	}
	return owners
}

// ReplayOwner takes a DaemonSet's next event in a replayed watch, up to the first that shows it terminating or gone.
// That of a deletion shows the last state before.
func (h *History) ReplayOwner(ds metav1.Object) {
	if h.owners == nil {
		h.owners = map[types.UID]owner{}
	}
	// A first event that shows it terminating may be long after that began.
	if began := ds.GetDeletionTimestamp(); began != nil && h.owners[ds.GetUID()].version == "" {
		h.owners[ds.GetUID()] = owner{time: began.Time}
	} else {
		h.owners[ds.GetUID()] = owner{version: ds.GetResourceVersion()}
	}
}

func (o owner) outlived(pod *Pod) bool {
	return pod.dated() && (cluster.Precedes(pod.end.version, o.version) || pod.end.requested.Before(o.time))
}

func (h *History) life(pod *Pod) *life {
	if h.lives == nil {
		h.lives = map[types.UID]*life{}
	}
	if h.lives[pod.UID] == nil {
		h.lives[pod.UID] = &life{pod: pod}
	}
	return h.lives[pod.UID]
}

// Recover queues the deletions of a history that ends at a time, and those that were under way then. Some may be
// stored already, or have been seen since: of two records of one pod, keep the earlier. Exists reports whether a pod
// is still in the cluster.
func (w *Observer) Recover(h *History, exists func(types.UID) bool, end, now time.Time) {
	company := map[spot][]*life{}
	var vanished []*life
	for _, l := range h.lives {
		company[spotOf(l.pod.Pod)] = append(company[spotOf(l.pod.Pod)], l)
		if l.listed && !exists(l.pod.UID) {
			vanished = append(vanished, l)
		}
	}
	slices.SortFunc(vanished, func(a, b *life) int { return cluster.ComparePods(a.pod.Pod, b.pod.Pod) })
	queue := func(l *life, missed bool) {
		others := slices.Clone(company[spotOf(l.pod.Pod)])
		for _, pod := range w.pods[spotOf(l.pod.Pod)] {
			if h.lives[pod.UID] == nil {
				others = append(others, &life{pod: pod})
			}
		}
		scene := w.scene(l.pod, now)
		scene.Unavailable, scene.Desired = 0, 0
		sighting := l.sighting(others, missed, end)
		sighting.Unattended = h.Stopped && !scene.Stock
		sighting.Outlived = h.owners[l.pod.Owner].outlived(l.pod)
		w.waiting = append(w.waiting, &waiting{Sighting: sighting, scene: scene, changes: w.changes})
	}
	for _, l := range h.deleted {
		queue(l, false)
	}
	for _, pod := range w.found {
		queue(&life{pod: pod}, true)
	}
	for _, l := range vanished {
		queue(l, true)
	}
	// Deletions that were seen live are first in line and wait no longer than these, so that theirs are the records kept.
	for i := range w.waiting {
		w.waiting[i].seen, w.waiting[i].mayRepeat = now.Add(-settleTime), true
	}
	w.found, w.recovered = nil, true
}

// sighting places a pod's deletion among the other pods of its node.
func (l *life) sighting(others []*life, missed bool, end time.Time) Sighting {
	s := Sighting{Pod: l.pod, Time: l.pod.end.requested, Unwatched: true, Missed: missed}
	known := !s.Time.IsZero()
	slices.SortFunc(others, func(a, b *life) int {
		return cmp.Or(a.pod.Created.Compare(b.pod.Created), cmp.Compare(a.born, b.born), cmp.Compare(a.pod.Name, b.pod.Name))
	})
	for _, other := range others {
		var later bool
		switch {
		case other.pod.UID == l.pod.UID || (other.died > 0 && other.died < l.died):
			continue
		case other.born > 0 && l.died > 0:
			later = other.born > l.died
		case known:
			later = other.pod.Created.After(s.Time)
		default:
			later = !other.listed
		}
		if !later {
			// Whatever became of it since, it was not terminating then.
			peer := *other.pod.Pod
			peer.Terminating = peer.Terminating && other.died == 0
			s.Peers = append(s.Peers, &peer)
		} else if s.Successor == nil {
			s.Successor = other.pod.Pod
		}
	}
	if !known {
		if s.Time = end; s.Successor != nil && s.Successor.Created.Before(end) {
			s.Time = s.Successor.Created
		}
	}
	return s
}

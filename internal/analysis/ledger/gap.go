package ledger

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"

	"rollcall.dev/rollcall/internal/model/cluster"
)

// GapHistory gathers what the API server still knows of the time between the last checkpoint and the start of this
// process's watches.
type GapHistory struct {
	// Stopped is set if the last controller stopped cleanly, and so made none of these deletions.
	Stopped bool

	// replayed holds the pods of the replayed watch, in the order of their first events. Deletions is in their own order.
	replayed  map[podKey][]*replayedPod
	deletions []*replayedPod
	// listed are the pods that existed at the checkpoint.
	listed []*Pod
	// daemonSetDeletions holds, by UID, a resource version by which a DaemonSet had been deleted.
	daemonSetDeletions map[types.UID]string
}

type replayedPod struct {
	pod *Pod
	// created and deleted are resource versions; each is empty if that event is not in the gap.
	created, deleted string
}

// NewGapHistory returns an empty history.
func NewGapHistory() *GapHistory {
	return &GapHistory{replayed: map[podKey][]*replayedPod{}, daemonSetDeletions: map[types.UID]string{}}
}

// AddPodEvent takes the next event of a replayed pod watch.
func (h *GapHistory) AddPodEvent(kind watch.EventType, object *corev1.Pod) {
	if !cluster.IsDaemon(object) {
		return
	}
	pod := NewPod(object, cluster.NewPod(object))
	p := h.find(pod)
	if p == nil {
		p = &replayedPod{}
		h.replayed[keyOf(pod.Pod)] = append(h.replayed[keyOf(pod.Pod)], p)
	}
	if kind == watch.Added {
		p.created = object.ResourceVersion
	}
	if p.deleted != "" {
		return
	}
	// The event that shows the deletion still has the status from before it.
	if p.pod = pod; pod.Terminating || kind == watch.Deleted {
		p.deleted, h.deletions = object.ResourceVersion, append(h.deletions, p)
	}
}

func (h *GapHistory) find(pod *Pod) *replayedPod {
	for _, p := range h.replayed[keyOf(pod.Pod)] {
		if p.pod.UID == pod.UID {
			return p
		}
	}
	return nil
}

// AddListedPod takes a pod that existed at the checkpoint, for when the watch can no longer be replayed.
func (h *GapHistory) AddListedPod(object *corev1.Pod) {
	if cluster.IsDaemon(object) && object.DeletionTimestamp == nil {
		h.listed = append(h.listed, NewPod(object, cluster.NewPod(object)))
	}
}

// Owners returns the DaemonSets of the pods whose deletions were replayed.
func (h *GapHistory) Owners() sets.Set[types.UID] {
	owners := sets.New[types.UID]()
	for _, p := range h.deletions {
		owners.Insert(p.pod.Owner)
	}
	return owners
}

// AddDaemonSetDeletion notes that a DaemonSet was terminating or gone by a resource version.
func (h *GapHistory) AddDaemonSetDeletion(uid types.UID, version string) {
	h.daemonSetDeletions[uid] = version
}

// Recover queues the deletions of a gap that ended at a time, and those that were under way then. Some may have a record
// already: of two records of one pod, keep the earlier. Exists reports whether a pod is still in the cluster.
func (o *Observer) Recover(h *GapHistory, exists func(types.UID) bool, end time.Time) {
	queued := sets.New[types.UID]()
	for _, d := range o.pending {
		queued.Insert(d.pod.UID)
		d.mayRepeat = true
	}
	queue := func(d *observedDeletion) {
		if !queued.Has(d.pod.UID) {
			queued.Insert(d.pod.UID)
			d.time, d.gap, d.mayRepeat = cmp.Or(d.pod.deleted, end), h, true
			o.pending = append(o.pending, d)
		}
	}
	for _, p := range h.deletions {
		queue(h.deletionOf(p, o.pods[keyOf(p.pod.Pod)]))
	}
	vanished := slices.DeleteFunc(h.listed, func(pod *Pod) bool { return exists(pod.UID) })
	for _, pod := range slices.Concat(o.terminatingAtStart, vanished) {
		queue(&observedDeletion{pod: pod})
	}
	o.terminatingAtStart = nil
}

// deletionOf returns a replayed deletion with its peers and its replacement. Present are the node's pods now.
func (h *GapHistory) deletionOf(p *replayedPod, present []*Pod) *observedDeletion {
	others := slices.Clone(h.replayed[keyOf(p.pod.Pod)])
	for _, pod := range present {
		// A pod with no event in the gap last changed before it, or was created after it.
		if h.find(pod) == nil {
			others = append(others, &replayedPod{pod: pod, created: pod.firstSeen})
		}
	}
	d := &observedDeletion{pod: p.pod, version: p.deleted}
	for _, other := range others {
		switch {
		case other == p || cluster.Precedes(other.deleted, p.deleted):
		case cluster.Precedes(p.deleted, other.created):
			d.replacement = cmp.Or(d.replacement, other.pod.Pod)
		default:
			// A peer that was deleted later in the gap was not terminating yet.
			peer := *other.pod.Pod
			peer.Terminating = peer.Terminating && other.deleted == ""
			d.peers = append(d.peers, &peer)
		}
	}
	return d
}

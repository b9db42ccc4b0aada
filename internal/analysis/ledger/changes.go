package ledger

import (
	"slices"
	"time"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
)

// changeRetention is how long a change is remembered. A broken pod watch waits up to a minute before it tries again.
const changeRetention = 90 * time.Second

// unordered stands for a resource version that neither precedes nor follows any other.
const unordered = "unordered"

// changeLog holds the recent changes to objects of one kind, oldest first. Each kind has its own watch, which may be
// ahead of the pod watch or behind it, so only resource versions tell what an object was when a pod was deleted.
type changeLog[K comparable, T any] map[K][]change[T]

type change[T any] struct {
	// was is the object before the change.
	was  T
	at   cluster.VersionRange
	seen time.Time
}

func (l changeLog[K, T]) add(key K, was T, at cluster.VersionRange, now time.Time) {
	l[key] = append(l[key], change[T]{was, at, now})
}

func (l changeLog[K, T]) expire(now time.Time) {
	for key, changes := range l {
		if l[key] = slices.DeleteFunc(changes, func(c change[T]) bool { return now.Sub(c.seen) >= changeRetention }); len(l[key]) == 0 {
			delete(l, key)
		}
	}
}

// objectState is one state of an object.
type objectState[T any] struct {
	object T
	// ended is the resource version by which the state had ended, if that was before the deletion. Otherwise it is empty.
	ended string
}

// statesNear returns, latest first, the states that an object may have been in at a deletion, and then those that it
// had left within lagTime before. There is at least one of the first kind, and several if only a list showed a change.
func (l changeLog[K, T]) statesNear(key K, present T, d *observedDeletion) []objectState[T] {
	states := []objectState[T]{{object: present}}
	for _, c := range slices.Backward(l[key]) {
		switch {
		case d.version == unordered:
			if d.seen.Sub(c.seen) < lagTime {
				states = append(states, objectState[T]{object: c.was})
			}
		case cluster.Precedes(d.version, c.at.From):
			states = []objectState[T]{{object: c.was}}
		case !cluster.Precedes(c.at.To, d.version):
			states = append(states, objectState[T]{object: c.was})
		case d.seen.Sub(c.seen) < lagTime:
			states = append(states, objectState[T]{c.was, c.at.To})
		}
	}
	return states
}

// NodeChanged notes the state that a node has left, which is nil if the node is new.
func (o *Observer) NodeChanged(name string, was *cluster.Node, at cluster.VersionRange, now time.Time) {
	o.expireChanges(now)
	o.nodeChanges.add(name, was, at, now)
}

// DaemonSetChanged notes the state that a DaemonSet has left, when its spec changes or it is deleted.
func (o *Observer) DaemonSetChanged(was *cluster.DaemonSet, at cluster.VersionRange, now time.Time) {
	o.expireChanges(now)
	o.daemonSetChanges.add(was.UID, was, at, now)
}

// NamespaceChanged notes that a namespace has begun to terminate or, if it was terminating, that it is gone.
func (o *Observer) NamespaceChanged(name string, wasTerminating bool, at cluster.VersionRange, now time.Time) {
	o.expireChanges(now)
	o.namespaceChanges.add(name, wasTerminating, at, now)
}

// RevisionChanged notes a change to a ControllerRevision. Was is nil if the revision is new, and is is nil if it is gone.
// One with no owner explains no pod. Among those is the archive of past rollouts, which is large and often rewritten.
func (o *Observer) RevisionChanged(was, is *revision.Stored, now time.Time) {
	if was != nil && was.Owner != "" {
		o.expireChanges(now)
		o.revisionChanges.add(was.Owner, newPodRevision(was), cluster.VersionRange{}, now)
		o.revisions[was.Owner] = slices.DeleteFunc(o.revisions[was.Owner], func(r *podRevision) bool { return r.version == was.ResourceVersion })
		if len(o.revisions[was.Owner]) == 0 {
			delete(o.revisions, was.Owner)
		}
	}
	if is != nil && is.Owner != "" {
		o.revisions[is.Owner] = append(o.revisions[is.Owner], newPodRevision(is))
	}
}

func (o *Observer) expireChanges(now time.Time) {
	if now.Sub(o.lastExpiry) >= changeRetention {
		o.lastExpiry = now
		o.nodeChanges.expire(now)
		o.daemonSetChanges.expire(now)
		o.revisionChanges.expire(now)
		o.namespaceChanges.expire(now)
		o.endedPeers.expire(now)
	}
}

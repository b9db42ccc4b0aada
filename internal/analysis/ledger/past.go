package ledger

import (
	"maps"
	"slices"
	"sort"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
)

const (
	// hindsight is how long a controller may still act on a state that a node has left.
	hindsight = 5 * time.Second
	// recall is how long a change is remembered. A broken watch of pods waits up to a minute before it tries again.
	recall = 90 * time.Second
)

// past holds what nodes, DaemonSets and revisions have lately left behind. Their watches run ahead of that of pods, or
// behind it; resource versions tell what had happened when a pod was deleted.
type past struct {
	// changes counts all that were ever noted.
	changes    int
	nodes      map[string][]change[*cluster.Node]
	departures map[types.UID]change[*cluster.DaemonSet]
	revisions  map[types.UID][]change[*Revision]
	current    map[types.UID][]*Revision
	// dated are the changes of all nodes that the watch brought, which are in the order of their versions.
	dated  []change[*cluster.Node]
	pruned time.Time
}

type change[T any] struct {
	was T
	// version is empty if a list showed the change, which may then have come before any deletion.
	version string
	seen    time.Time
	number  int
}

func newPast() past {
	return past{
		nodes: map[string][]change[*cluster.Node]{}, departures: map[types.UID]change[*cluster.DaemonSet]{},
		revisions: map[types.UID][]change[*Revision]{}, current: map[types.UID][]*Revision{},
	}
}

func note[T any](p *past, was T, version string, now time.Time) change[T] {
	if p.changes++; now.Sub(p.pruned) >= recall {
		p.forget(now)
	}
	return change[T]{was, version, now, p.changes}
}

func (c change[T]) follows(pod *Pod) bool { return cluster.Precedes(pod.end.version, c.version) }

// late reports whether the change came before a deletion, and was seen after it.
func (c change[T]) late(s *waiting) bool {
	return c.number > s.changes && cluster.Precedes(c.version, s.Pod.end.version)
}

// NodeChanged notes the state that a node has left, which is nil if the node is new. Version is that of the change, or
// empty if it is not known.
func (p *past) NodeChanged(name string, was *cluster.Node, version string, now time.Time) {
	c := note(p, was, version, now)
	if p.nodes[name] = append(p.nodes[name], c); version != "" {
		p.dated = append(p.dated, c)
	}
}

// DaemonSetDeleted notes how a DaemonSet was before it went or began to terminate. Version is as for NodeChanged.
func (p *past) DaemonSetDeleted(was *cluster.DaemonSet, version string, now time.Time) {
	p.departures[was.UID] = note(p, was, version, now)
}

// RevisionChanged notes a change to a ControllerRevision. Was is nil if it is new, and is if it is gone.
func (p *past) RevisionChanged(was, is *revision.Stored, now time.Time) {
	if was != nil {
		current := p.current[was.Owner]
		if i := slices.IndexFunc(current, func(r *Revision) bool { return r.Version == was.ResourceVersion }); i >= 0 {
			if is == nil {
				p.revisionDeleted(was.Owner, current[i], now)
			}
			if p.current[was.Owner] = slices.Delete(current, i, i+1); len(current) == 1 {
				delete(p.current, was.Owner)
			}
		}
	}
	if is != nil {
		p.current[is.Owner] = append(p.current[is.Owner], NewRevision(is))
	}
}

func (p *past) revisionDeleted(owner types.UID, was *Revision, now time.Time) {
	c := note(p, was, "", now)
	p.revisions[owner] = append(p.revisions[owner], c)
}

func (p *past) forget(now time.Time) {
	p.dated, p.pruned = remembered(p.dated, now), now
	forgetOld(p.nodes, now)
	forgetOld(p.revisions, now)
	maps.DeleteFunc(p.departures, func(_ types.UID, c change[*cluster.DaemonSet]) bool { return now.Sub(c.seen) >= recall })
}

func forgetOld[K comparable, T any](all map[K][]change[T], now time.Time) {
	for key, changes := range all {
		if all[key] = remembered(changes, now); len(all[key]) == 0 {
			delete(all, key)
		}
	}
}

func remembered[T any](changes []change[T], now time.Time) []change[T] {
	return slices.DeleteFunc(changes, func(c change[T]) bool { return now.Sub(c.seen) >= recall })
}

// rewind turns the present scene into that of a pod's deletion, which was seen at a time.
func (p *past) rewind(scene ClusterState, pod *Pod, seen time.Time) ClusterState {
	if scene.Unlisted {
		return scene
	}
	changes := p.nodes[pod.Node]
	if i := slices.IndexFunc(changes, func(c change[*cluster.Node]) bool { return c.follows(pod) }); i >= 0 {
		scene.Node, changes = changes[i].was, changes[:i]
	}
	recent := func(i int) bool { return i >= 0 && changes[i].version != "" && seen.Sub(changes[i].seen) < hindsight }
	for i, c := range slices.Backward(changes) {
		// A state that a list has replaced may have ended long ago, unless it had only just begun or was the node's last.
		lately := recent(i) || recent(i-1) || (scene.Node == nil && seen.Sub(c.seen) < hindsight)
		if c.was != nil && (lately || !pod.dated()) {
			scene.Former = append(scene.Former, FormerNode{c.was, c.version})
		}
	}
	if c, ok := p.departures[pod.Owner]; ok {
		ds := *c.was
		ds.Terminating = !c.follows(pod)
		scene.DaemonSet = &ds
	}
	scene.Revisions = slices.Concat(scene.Revisions, p.current[pod.Owner])
	for _, c := range p.revisions[pod.Owner] {
		scene.Revisions = append(slices.Clip(scene.Revisions), c.was)
	}
	return scene
}

// correct returns the scene in which a deletion was seen, with what has since proved to have come before it. Rewound
// is the scene as it is known now.
func (p *past) correct(s *waiting, rewound ClusterState) ClusterState {
	scene := s.scene
	if slices.ContainsFunc(p.nodes[s.Pod.Node], func(c change[*cluster.Node]) bool { return c.late(s) }) {
		scene.Node, scene.Former = rewound.Node, rewound.Former
	} else if scene.Node == nil {
		scene.Former = rewound.Former
	}
	if p.departures[s.Pod.Owner].late(s) {
		scene.DaemonSet = rewound.DaemonSet
	}
	return scene
}

// nodeMovedOn reports whether a pod's node is known to have changed after the pod's deletion.
func (p *past) nodeMovedOn(pod *Pod) bool {
	return slices.ContainsFunc(p.nodes[pod.Node], func(c change[*cluster.Node]) bool { return c.follows(pod) })
}

// miscounted returns by how many changes the nodes that were known when a deletion was seen differ from those of its
// moment.
func (p *past) miscounted(s *waiting) int {
	known := sort.Search(len(p.dated), func(i int) bool { return p.dated[i].number > s.changes })
	earlier := sort.Search(len(p.dated), func(i int) bool { return p.dated[i].follows(s.Pod) })
	return max(known-earlier, earlier-known)
}

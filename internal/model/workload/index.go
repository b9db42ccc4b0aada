package workload

import (
	"iter"
	"maps"
	"slices"
	"time"
	"unique"
)

// Index has a cluster's pods by node and by revision. A change costs the same however many there are. It is not safe for
// concurrent use.
type Index struct {
	groups map[unique.Handle[Revision]]*Group
	// revisions counts the groups of each workload.
	revisions map[Workload]int
	nodes     map[string][]Share
	// suffering counts equal pods.
	suffering map[Pod]int
}

// Group is the pods of one revision.
type Group struct {
	Revision

	// Ready counts those that are.
	Ready int
	nodes map[unique.Handle[string]]struct{}
}

// Share is a group's pods on one node.
type Share struct {
	*Group

	Pods, ReadyPods int32
	// newest is when the latest of them was bound that has got a container.
	newest uint32
}

// StartedOneSince reports whether a pod that was bound at some time or later has got a container.
func (s Share) StartedOneSince(t time.Time) bool { return s.newest >= seconds(t) }

// NewIndex returns an index with no pod.
func NewIndex() *Index {
	return &Index{groups: map[unique.Handle[Revision]]*Group{}, revisions: map[Workload]int{}, nodes: map[string][]Share{}, suffering: map[Pod]int{}}
}

// Add adds a pod whose earlier states are not known.
func (x *Index) Add(pod Pod) { x.count(pod, 1) }

// Replace puts a pod's new state in the place of the one that Add or Replace was last given; either may be the zero Pod. It
// completes the new one from the old, so the caller must keep that as it is left. It reports whether the pod suffers or did.
func (x *Index) Replace(before Pod, after *Pod, now time.Time) (matters bool) {
	if before != (Pod{}) && *after != (Pod{}) {
		after.follow(before, now)
	}
	if before == *after {
		return false
	}
	x.count(*after, 1)
	x.count(before, -1)
	return before.suffers() || after.suffers()
}

func (x *Index) count(pod Pod, delta int) {
	if pod == (Pod{}) {
		return
	}
	group, node := x.groups[pod.revision], pod.Node()
	if group == nil {
		group = &Group{Revision: pod.Revision(), nodes: map[unique.Handle[string]]struct{}{}}
		x.groups[pod.revision] = group
		x.revisions[group.Workload]++
	}
	shares := x.nodes[node]
	i := slices.IndexFunc(shares, func(s Share) bool { return s.Group == group })
	if i < 0 {
		i, shares, group.nodes[pod.node] = len(shares), append(shares, Share{Group: group}), struct{}{}
	}
	if shares[i].Pods += int32(delta); pod.State == Ready {
		shares[i].ReadyPods += int32(delta)
		group.Ready += delta
	}
	if pod.State != Uncreated {
		shares[i].newest = max(shares[i].newest, pod.bound)
	}
	if shares[i].Pods == 0 {
		shares = slices.Delete(shares, i, i+1)
		delete(group.nodes, pod.node)
	}
	if x.nodes[node] = shares; len(shares) == 0 {
		delete(x.nodes, node)
	}
	if len(group.nodes) == 0 {
		delete(x.groups, pod.revision)
		addTo(x.revisions, group.Workload, -1)
	}
	if pod.suffers() {
		addTo(x.suffering, pod, delta)
	}
}

func addTo[K comparable](counts map[K]int, key K, delta int) {
	if counts[key] += delta; counts[key] == 0 {
		delete(counts, key)
	}
}

// Suffering yields the pods that are not Ready or keep relapsing, each with the number of those that equal it.
func (x *Index) Suffering() iter.Seq2[Pod, int] { return maps.All(x.suffering) }

// GroupOf returns the group of a pod that is in the index.
func (x *Index) GroupOf(pod Pod) *Group { return x.groups[pod.revision] }

// Rolling reports whether a workload has pods of several revisions.
func (x *Index) Rolling(w Workload) bool { return x.revisions[w] > 1 }

// On returns the pods of a node, in no order. The caller must not change or keep them.
func (x *Index) On(node string) []Share { return x.nodes[node] }

// Nodes yields each node that has a pod, with its pods.
func (x *Index) Nodes() iter.Seq2[string, []Share] { return maps.All(x.nodes) }

// Spread returns on how many nodes the group has a pod.
func (g *Group) Spread() int { return len(g.nodes) }

// Of yields each node on which a group has pods, with those.
func (x *Index) Of(g *Group) iter.Seq2[string, Share] {
	return func(yield func(string, Share) bool) {
		for node := range g.nodes {
			shares := x.nodes[node.Value()]
			if !yield(node.Value(), shares[slices.IndexFunc(shares, func(s Share) bool { return s.Group == g })]) {
				return
			}
		}
	}
}

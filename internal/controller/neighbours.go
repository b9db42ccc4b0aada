package controller

import (
	"cmp"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/workload"
)

// neighbourChanged keeps the index that the gate workloads reads, and queues the DaemonSets whose release a pod may tell of. After
// must be what the store keeps, since the index adds to it.
func (c *clusterCache) neighbourChanged(before workload.Pod, after *cachedPod) {
	is := &workload.Pod{}
	if after != nil {
		is = &after.asNeighbour
	}
	if !c.options.Neighbours.Pods.Replace(before, is, c.clock.Now()) {
		return
	}
	node := cmp.Or(*is, before).Node()
	for _, d := range c.byUID {
		if d.planner.WatchesPodsOn(node) {
			c.enqueue(d.name)
		}
	}
}

// canaries is called by a planner, and so under the lock. DaemonSets that change at once choose one after another.
func (c *clusterCache) canaries(except *cluster.DaemonSet) (nodes []string) {
	for uid, d := range c.byUID {
		if uid != except.UID {
			nodes = append(nodes, d.canaries...)
		}
	}
	return nodes
}

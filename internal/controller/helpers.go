package controller

import (
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan"
)

// helperChanged passes a helper pod's event to the planner of its DaemonSet. Either state may be nil.
func (c *clusterCache) helperChanged(before, after *cluster.Helper) {
	route := func(pod *cluster.Helper, apply func(*plan.Planner, *cluster.Helper)) {
		if d := c.byNamespace[pod.Namespace][pod.DaemonSet]; d != nil {
			apply(d.planner, pod)
			c.enqueue(d.name)
		}
	}
	if before != nil && (after == nil || after.DaemonSet != before.DaemonSet) {
		route(before, (*plan.Planner).RemoveHelper)
	}
	if after != nil {
		route(after, (*plan.Planner).SetHelper)
	}
}

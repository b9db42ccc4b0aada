package controller

import (
	"iter"
	"maps"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/plan/work"
)

// recorderCache implements recorder.Cache.
type recorderCache struct{ *clusterCache }

func (c recorderCache) WatchVersions() (pods, daemonSets string) {
	return c.pods.version, c.daemonSets.version
}

func (c recorderCache) Namespaces() iter.Seq[string] { return maps.Keys(c.byNamespace) }

func (c recorderCache) HasDaemonSet(uid types.UID) bool {
	return c.byUID[uid] != nil && !c.byUID[uid].planner.DaemonSet().Terminating
}

func (c recorderCache) HasPod(uid types.UID) bool { return c.pods.items[string(uid)] != nil }

func (c recorderCache) CountDeletion(entry *ledger.Entry) {
	counters, cause := c.ownerDeleted, work.Cause(entry.Cause)
	if d := c.byNamespace[entry.Namespace][entry.DaemonSet]; d != nil && cause != ledger.CauseDaemonSetDeleted {
		counters = d.counters
	}
	counters.Deleted(cause)
}

// stateAround returns the present state of a pod's node, DaemonSet, policy and namespace. The caller holds the lock.
func (c *clusterCache) stateAround(pod *ledger.Pod) ledger.ClusterState {
	if !c.hasSynced() {
		return ledger.ClusterState{}
	}
	state := ledger.ClusterState{Node: c.nodes.items[pod.Node], Stock: c.options.Mode.BesideStock() || c.stock.running()}
	state.Policy = c.policyOf(cache.NewObjectName(pod.Namespace, pod.DaemonSet))
	state.NamespaceTerminating = ptr.Deref(c.namespaces.items[pod.Namespace], cachedNamespace{}).terminating
	d := c.byUID[pod.Owner]
	if d == nil {
		return state
	}
	if state.DaemonSet = d.planner.DaemonSet(); !state.Stock {
		return state
	}
	// The stock controller deletes a pod the moment that the last is available, which is sooner than a sync runs.
	d.planner.Refresh(c.clock.Now())
	if state.Guarded = d.planner.Guards(); !state.DaemonSet.Strategy.OnDelete {
		counts := d.planner.Counts()
		state.Desired, state.Unavailable = counts.Desired, counts.Desired-counts.Available
	}
	return state
}

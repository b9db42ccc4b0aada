package controller

import (
	"iter"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/plan"
)

// recorderCache implements recorder.Cache.
type recorderCache struct{ *world }

func (c recorderCache) WatchVersions() (pods, daemonSets string) {
	return c.pods.version, c.daemonSets.version
}

func (c recorderCache) Namespaces() iter.Seq[string] { return maps.Keys(c.daemons) }

func (c recorderCache) HasDaemonSet(uid types.UID) bool {
	return c.byOwner[uid] != nil && !c.byOwner[uid].planner.DaemonSet().Terminating
}

func (c recorderCache) HasPod(uid types.UID) bool { return c.pods.items[string(uid)] != nil }

func (c recorderCache) CountDeletion(entry *ledger.Entry) {
	tally, cause := &c.bygone, plan.Cause(entry.Cause)
	if d := c.daemons[entry.Namespace][entry.DaemonSet]; d != nil && cause != ledger.CauseDaemonSetDeleted {
		tally = &d.tally
	}
	tally.Deleted(cause)
}

// stateAround returns the present state of a pod's node, DaemonSet and policy. The caller holds the lock.
func (w *world) stateAround(pod *ledger.Pod) ledger.ClusterState {
	if slices.ContainsFunc(w.filled(), stillOpen) {
		return ledger.ClusterState{Unlisted: true}
	}
	state := ledger.ClusterState{Node: w.nodes.items[pod.Node], Stock: w.options.Companion || w.rival.active != nil, Version: w.daemonSets.version}
	if record := w.policies.items[cache.NewObjectName(pod.Namespace, pod.DaemonSet).String()]; record != nil {
		state.Policy = record.policy
	}
	d := w.byOwner[pod.Owner]
	if d == nil {
		return state
	}
	if state.DaemonSet = d.planner.DaemonSet(); state.Stock && !state.DaemonSet.Strategy.OnDelete {
		counts := d.planner.Counts(time.Now())
		state.Desired, state.Unavailable = counts.Desired, counts.Desired-counts.Available
	}
	return state
}

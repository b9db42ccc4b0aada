package controller

import (
	"cmp"
	"sync"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/controller/metrics"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/model/workload"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/exclusion"
	"rollcall.dev/rollcall/internal/plan/guard"
	"rollcall.dev/rollcall/internal/plan/harm"
)

// clusterCache is the cluster as the watches show it. It passes each change to the planners that it affects, and queues
// their DaemonSets. The mutex guards all of it, including the planners. No I/O happens under the mutex.
type clusterCache struct {
	sync.Mutex

	nodes           *store[*corev1.Node, cluster.Node]
	pods            *store[*corev1.Pod, cachedPod]
	revisions       *store[*appsv1.ControllerRevision, revision.Stored]
	daemonSets      *store[*unstructured.Unstructured, cachedDaemonSet]
	policies        *store[*unstructured.Unstructured, cachedPolicy]
	clusterPolicies *store[*unstructured.Unstructured, v1alpha1.ClusterDaemonSetPolicy]
	// namespaces is for the deletion record, and for cluster policies that select by namespace. Nothing else waits for it.
	namespaces *store[*corev1.Namespace, cachedNamespace]

	// configMaps tells when to read one again, and configs has what was read. Nothing waits for it either.
	configMaps *store[*metav1.PartialObjectMetadata, cachedConfigMap]
	configs    map[cache.ObjectName]*configState

	// Each DaemonSet's state is in both of these. The inner key of byNamespace is the DaemonSet's name.
	byNamespace map[string]map[string]*daemonSetState
	byUID       map[types.UID]*daemonSetState
	workloads   cluster.Workloads
	stock       stockDetector
	observer    *ledger.Observer
	taints      startupTaints
	// marked names the nodes that have the mark of a cordon, and markSeen signals a change to one.
	marked   sets.Set[string]
	markSeen chan struct{}
	// ownerDeleted counts the deletions of pods whose DaemonSet is gone.
	ownerDeleted metrics.Counters

	labels  labelInterner
	options plan.Options
	enqueue func(cache.ObjectName)
	clock   clock.PassiveClock
	log     logr.Logger
}

func newClusterCache(options plan.Options, enqueue func(cache.ObjectName), clock clock.PassiveClock, log logr.Logger) *clusterCache {
	c := &clusterCache{
		byNamespace: map[string]map[string]*daemonSetState{}, byUID: map[types.UID]*daemonSetState{}, workloads: cluster.Workloads{},
		stock: stockDetector{log: log}, ownerDeleted: metrics.NewCounters("", ""), labels: newLabelInterner(),
		options: options, enqueue: enqueue, clock: clock, log: log,
	}
	c.options.Neighbours = harm.Neighbours{Pods: workload.NewIndex(), Canaries: c.canaries}
	c.options.GuardSchedule = guard.NewSchedule(c)
	c.marked, c.markSeen = sets.New[string](), make(chan struct{}, 1)
	if len(options.NodeActions) > 0 {
		c.options.Locks = exclusion.NewTable(func(name types.NamespacedName) { enqueue(cache.NamespacedNameAsObjectName(name)) })
		c.options.Assessed, c.taints.waiting = c.taints.queueIfTainted, map[string][]types.NamespacedName{}
		c.taints.queue = workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](minRetryDelay, maxRetryDelay))
	}
	c.observer = ledger.NewObserver(c.stateAround)
	c.nodes = newStore(&c.Mutex, nameKey, cluster.NewNode, c.nodeChanged)
	c.pods = newStore(&c.Mutex, uidKey, c.reducePod, c.podChanged)
	c.revisions = newStore(&c.Mutex, uidKey, reduceRevision, c.revisionChanged)
	c.daemonSets = newStore(&c.Mutex, nameKey, c.reduceDaemonSet, c.daemonSetChanged)
	c.policies = newStore(&c.Mutex, nameKey, c.reducePolicy, c.policyChanged)
	c.clusterPolicies = newStore(&c.Mutex, nameKey, c.reduceClusterPolicy, c.clusterPolicyChanged)
	c.namespaces = newStore(&c.Mutex, nameKey, reduceNamespace, c.namespaceChanged)
	c.configMaps, c.configs = newStore(&c.Mutex, nameKey, reduceConfigMap, c.configMapChanged), map[cache.ObjectName]*configState{}
	return c
}

// hasSynced reports whether every store that planning reads has its first list. It needs no lock.
func (c *clusterCache) hasSynced() bool {
	return c.nodes.hasSynced() && c.pods.hasSynced() && c.revisions.hasSynced() && c.daemonSets.hasSynced() &&
		c.policies.hasSynced() && c.clusterPolicies.hasSynced()
}

// latestVersion returns the later resourceVersion of the node and DaemonSet watches, whose changes cause deletions.
func (c *clusterCache) latestVersion() string {
	if cluster.Precedes(c.nodes.version, c.daemonSets.version) {
		return c.daemonSets.version
	}
	return c.nodes.version
}

func (c *clusterCache) nodeChanged(before, after *cluster.Node) {
	c.noteMarks(before, after)
	switch {
	case after == nil:
		c.observer.NodeChanged(before.Name, before, c.nodes.changedAt, c.clock.Now())
		c.updateAll(func(d *daemonSetState) { d.planner.RemoveNode(before.Name) })
	case before == nil || !before.Equal(after):
		if c.nodes.hasSynced() {
			c.observer.NodeChanged(after.Name, before, c.nodes.changedAt, c.clock.Now())
		}
		c.setNode(after)
	default:
		// Nothing relevant changed. Keep the copy that the planners hold, so that there is only one of each node.
		c.nodes.items[after.Name] = before
	}
}

func (c *clusterCache) setNode(node *cluster.Node) {
	node = node.WithWorkloads(c.workloads)
	c.updateAll(func(d *daemonSetState) { d.planner.SetNode(node) })
}

// updateAll applies a change to every DaemonSet's state, and queues them all.
func (c *clusterCache) updateAll(change func(*daemonSetState)) {
	for _, d := range c.byUID {
		change(d)
		c.enqueue(d.name)
	}
}

// QueueDaemonSets has every DaemonSet synced.
func (c *clusterCache) QueueDaemonSets() { c.updateAll(func(*daemonSetState) {}) }

// CountDaemonSets returns how many there are.
func (c *clusterCache) CountDaemonSets() int { return len(c.byUID) }

func (c *clusterCache) podChanged(before, after *cachedPod) {
	was, is := ptr.Deref(before, cachedPod{}), ptr.Deref(after, cachedPod{})
	c.observer.PodChanged(was.forLedger, is.forLedger, after == nil, c.pods.changedAt, c.clock.Now())
	c.neighbourChanged(was.asNeighbour, after)
	c.helperChanged(was.helper, is.helper)
	if was.workloadNode != is.workloadNode {
		c.countWorkload(was.workloadNode, -1)
		c.countWorkload(is.workloadNode, 1)
	}
	if was.pod != nil && (is.pod == nil || is.pod.Owner != was.pod.Owner) {
		c.routePod(was.pod, (*plan.Planner).RemovePod)
	}
	if is.pod != nil {
		c.routePod(is.pod, (*plan.Planner).SetPod)
	}
	if before == nil && is.createdByStock && c.pods.hasSynced() && !c.options.Mode.BesideStock() {
		c.stock.sawWrite("it created pod " + is.pod.Namespace + "/" + is.pod.Name)
	}
}

// routePod passes a pod event to its owner's planner or, for an orphan, to every planner of its namespace.
func (c *clusterCache) routePod(pod *cluster.Pod, apply func(*plan.Planner, *cluster.Pod) bool) {
	if d, ok := c.byUID[pod.Owner]; ok && apply(d.planner, pod) {
		c.enqueue(d.name)
	}
	if pod.Owner != "" {
		return
	}
	for _, d := range c.byNamespace[pod.Namespace] {
		if apply(d.planner, pod) {
			c.enqueue(d.name)
		}
	}
}

func (c *clusterCache) countWorkload(name string, delta int) {
	changed := c.workloads.Add(name, delta)
	if node := c.nodes.items[name]; changed && node != nil && node.Cordoned {
		c.setNode(node)
	}
}

func (c *clusterCache) revisionChanged(before, after *revision.Stored) {
	c.observer.RevisionChanged(before, after, c.clock.Now())
	if stored := cmp.Or(after, before); stored.KeptFor != "" || stored.ArchiveFor != "" {
		// The DaemonSet may be gone, and then what is kept of it expires.
		c.enqueue(cache.NewObjectName(stored.Namespace, cmp.Or(stored.KeptFor, stored.ArchiveFor)))
	}
	for _, d := range c.byNamespace[cmp.Or(after, before).Namespace] {
		if after == nil {
			d.planner.RemoveRevision(before)
		} else {
			d.planner.SetRevision(after)
		}
		c.enqueue(d.name)
	}
}

func (c *clusterCache) daemonSetChanged(before, after *cachedDaemonSet) {
	var stockStatusWrite time.Time
	gone := before != nil && (after == nil || after.ds.UID != before.ds.UID)
	if gone || (before != nil && (after.ds.Generation != before.ds.Generation || after.ds.Terminating != before.ds.Terminating)) {
		c.observer.DaemonSetChanged(before.ds, c.daemonSets.changedAt, c.clock.Now())
	}
	if gone {
		c.removeDaemonSet(before.ds)
	} else if before != nil {
		stockStatusWrite = before.stockStatusWrite
	}
	if after == nil {
		return
	}
	d, ok := c.byUID[after.ds.UID]
	if !ok {
		d = c.addDaemonSet(after.ds)
	}
	d.planner.SetDaemonSet(after.ds)
	c.enqueue(d.name)
	if after.stockStatusWrite.After(stockStatusWrite) && c.daemonSets.hasSynced() && !c.options.Mode.BesideStock() {
		c.stock.sawWrite("it wrote the status of DaemonSet " + d.name.String())
	}
}

// addDaemonSet creates a DaemonSet's planner, and loads the cached nodes, pods, revisions and policy into it.
func (c *clusterCache) addDaemonSet(ds *cluster.DaemonSet) *daemonSetState {
	d := &daemonSetState{
		name: cache.NewObjectName(ds.Namespace, ds.Name), planner: plan.New(ds, c.options),
		counters: metrics.NewCounters(ds.Namespace, ds.Name), podEvents: newPodEventLimiter(c.clock),
	}
	if !c.daemonSets.hasSynced() {
		// The policy needs no extra GET, because nothing is planned before the policies have been listed too.
		d.confirmed.daemonSet = specVersion{ds.UID, ds.Generation}
	}
	for _, node := range c.nodes.items {
		d.planner.SetNode(node.WithWorkloads(c.workloads))
	}
	for _, cached := range c.pods.items {
		if cached.pod != nil && cached.pod.Namespace == ds.Namespace {
			d.planner.SetPod(cached.pod)
		}
		if h := cached.helper; h != nil && h.Namespace == ds.Namespace && h.DaemonSet == ds.Name {
			d.planner.SetHelper(h)
		}
	}
	for _, stored := range c.revisions.items {
		if stored.Namespace == ds.Namespace {
			d.planner.SetRevision(stored)
		}
	}
	c.setPolicy(d)
	if c.byNamespace[ds.Namespace] == nil {
		c.byNamespace[ds.Namespace] = map[string]*daemonSetState{}
	}
	c.byNamespace[ds.Namespace][ds.Name], c.byUID[ds.UID] = d, d
	return d
}

func (c *clusterCache) removeDaemonSet(ds *cluster.DaemonSet) {
	delete(c.byUID, ds.UID)
	c.options.Locks.Leave(ds.UID)
	c.queueTaintedNodes()
	if delete(c.byNamespace[ds.Namespace], ds.Name); len(c.byNamespace[ds.Namespace]) == 0 {
		delete(c.byNamespace, ds.Namespace)
	}
	c.enqueue(cache.NewObjectName(ds.Namespace, ds.Name))
}

func (c *clusterCache) namespaceChanged(before, after *cachedNamespace) {
	was, is, name := ptr.Deref(before, cachedNamespace{}), ptr.Deref(after, cachedNamespace{}), cmp.Or(before, after).name
	if was.terminating != is.terminating && c.namespaces.hasSynced() {
		c.observer.NamespaceChanged(name, was.terminating, c.namespaces.changedAt, c.clock.Now())
	}
	for _, d := range c.byNamespace[name] {
		c.enqueue(d.name)
	}
}

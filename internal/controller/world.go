package controller

import (
	"sync"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/controller/metrics"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan"
)

// world is the cluster as the watches show it. It passes each change on to the planners that it concerns, and queues
// their DaemonSets. The lock guards all of it, planners included; no I/O happens under it.
type world struct {
	sync.Mutex

	nodes      *mirror[*corev1.Node, cluster.Node]
	pods       *mirror[*corev1.Pod, podRecord]
	revisions  *mirror[*appsv1.ControllerRevision, revision.Stored]
	daemonSets *mirror[*unstructured.Unstructured, daemonSetRecord]
	policies   *mirror[*unstructured.Unstructured, policyRecord]

	// daemons holds a daemon for each DaemonSet, by namespace and then by name.
	daemons   map[string]map[string]*daemon
	byOwner   map[types.UID]*daemon
	workloads cluster.Workloads
	rival     rival
	observer  *ledger.Observer
	// bygone counts the deletions of pods whose DaemonSet is gone.
	bygone metrics.Counters

	labels  labelSets
	options plan.Options
	enqueue func(cache.ObjectName)
	log     logr.Logger
}

func newWorld(options plan.Options, enqueue func(cache.ObjectName), log logr.Logger) *world {
	w := &world{
		daemons: map[string]map[string]*daemon{}, byOwner: map[types.UID]*daemon{}, workloads: cluster.Workloads{},
		labels: newLabelSets(), options: options, enqueue: enqueue, log: log,
	}
	w.observer = ledger.NewObserver(w.stateAround)
	w.nodes = newMirror(&w.Mutex, byName, reduceNode, w.nodeChanged)
	w.pods = newMirror(&w.Mutex, byUID, w.reducePod, w.podChanged)
	w.revisions = newMirror(&w.Mutex, byUID, reduceRevision, w.revisionChanged)
	w.daemonSets = newMirror(&w.Mutex, byName, w.reduceDaemonSet, w.daemonSetChanged)
	w.policies = newMirror(&w.Mutex, byName, w.reducePolicy, w.policyChanged)
	return w
}

// filled returns a channel for each mirror, closed once its first list is in.
func (w *world) filled() []chan struct{} {
	return []chan struct{}{w.nodes.filled, w.pods.filled, w.revisions.filled, w.daemonSets.filled, w.policies.filled}
}

// latestVersion is how far the cluster has come by the watches from which a deletion's reasons arise.
func (w *world) latestVersion() string {
	if cluster.Precedes(w.nodes.version, w.daemonSets.version) {
		return w.daemonSets.version
	}
	return w.nodes.version
}

func (w *world) nodeChanged(before, after *cluster.Node) {
	switch {
	case after == nil:
		w.observer.NodeChanged(before.Name, before, w.nodes.changedAt, time.Now())
		w.eachDaemon(func(d *daemon) { d.planner.RemoveNode(before.Name) })
	case before == nil || !before.Equal(after):
		if w.nodes.isFilled() {
			w.observer.NodeChanged(after.Name, before, w.nodes.changedAt, time.Now())
		}
		w.announce(after)
	default:
		// The planners hold before. Keeping it here too spares a second copy of each node.
		w.nodes.items[after.Name] = before
	}
}

func (w *world) announce(node *cluster.Node) {
	node = node.WithWorkloads(w.workloads)
	w.eachDaemon(func(d *daemon) { d.planner.SetNode(node) })
}

func (w *world) eachDaemon(change func(*daemon)) {
	for _, d := range w.byOwner {
		change(d)
		w.enqueue(d.name)
	}
}

func (w *world) podChanged(before, after *podRecord) {
	var was, is podRecord
	if before != nil {
		was = *before
	}
	if after != nil {
		is = *after
	}
	w.observer.PodChanged(was.daemon, is.daemon, after == nil, time.Now())
	if was.workloadOn != is.workloadOn {
		w.countWorkload(was.workloadOn, -1)
		w.countWorkload(is.workloadOn, 1)
	}
	if was.pod != nil && (is.pod == nil || is.pod.Owner != was.pod.Owner) {
		w.route(was.pod, (*plan.Planner).RemovePod)
	}
	if is.pod != nil {
		w.route(is.pod, (*plan.Planner).SetPod)
	}
	if before == nil && is.madeByStock && w.pods.isFilled() {
		w.sawStock("it created pod " + is.pod.Namespace + "/" + is.pod.Name)
	}
}

// route tells a pod's owner of it, or, for an orphan, every DaemonSet of its namespace.
func (w *world) route(pod *cluster.Pod, tell func(*plan.Planner, *cluster.Pod) bool) {
	if d, ok := w.byOwner[pod.Owner]; ok && tell(d.planner, pod) {
		w.enqueue(d.name)
	}
	if pod.Owner != "" {
		return
	}
	for _, d := range w.daemons[pod.Namespace] {
		if tell(d.planner, pod) {
			w.enqueue(d.name)
		}
	}
}

func (w *world) countWorkload(name string, delta int) {
	changed := w.workloads.Add(name, delta)
	if node := w.nodes.items[name]; changed && node != nil && node.Cordoned {
		w.announce(node)
	}
}

func (w *world) revisionChanged(before, after *revision.Stored) {
	w.observer.RevisionChanged(before, after, time.Now())
	if after == nil {
		for _, d := range w.daemons[before.Namespace] {
			d.planner.RemoveRevision(before)
			w.enqueue(d.name)
		}
		return
	}
	for _, d := range w.daemons[after.Namespace] {
		d.planner.SetRevision(after)
		w.enqueue(d.name)
	}
}

func (w *world) daemonSetChanged(before, after *daemonSetRecord) {
	var stockWrote time.Time
	gone := before != nil && (after == nil || after.ds.UID != before.ds.UID)
	if before != nil && !before.ds.Terminating && (gone || after.ds.Terminating) {
		w.observer.DaemonSetDeleted(before.ds, w.daemonSets.changedAt, time.Now())
	}
	if gone {
		w.dismiss(before.ds)
	} else if before != nil {
		stockWrote = before.stockWrote
	}
	if after == nil {
		return
	}
	d, ok := w.byOwner[after.ds.UID]
	if !ok {
		d = w.summon(after.ds)
	}
	d.planner.SetDaemonSet(after.ds)
	w.enqueue(d.name)
	if after.stockWrote.After(stockWrote) && w.daemonSets.isFilled() {
		w.sawStock("it wrote the status of DaemonSet " + d.name.String())
	}
}

// summon starts a daemon for a new DaemonSet, and tells it all that is known.
func (w *world) summon(ds *cluster.DaemonSet) *daemon {
	d := &daemon{name: cache.NewObjectName(ds.Namespace, ds.Name), planner: plan.New(ds, w.options), routine: newRoutineEvents()}
	if !w.daemonSets.isFilled() {
		// Nothing is planned before the policies are listed too.
		d.policyConfirmed = ds.Generation
	}
	for _, node := range w.nodes.items {
		d.planner.SetNode(node.WithWorkloads(w.workloads))
	}
	for _, record := range w.pods.items {
		if record.pod != nil && record.pod.Namespace == ds.Namespace {
			d.planner.SetPod(record.pod)
		}
	}
	for _, stored := range w.revisions.items {
		if stored.Namespace == ds.Namespace {
			d.planner.SetRevision(stored)
		}
	}
	if record := w.policies.items[d.name.String()]; record != nil {
		d.planner.SetPolicy(record.policy)
	}
	if w.daemons[ds.Namespace] == nil {
		w.daemons[ds.Namespace] = map[string]*daemon{}
	}
	w.daemons[ds.Namespace][ds.Name], w.byOwner[ds.UID] = d, d
	return d
}

func (w *world) dismiss(ds *cluster.DaemonSet) {
	delete(w.byOwner, ds.UID)
	if delete(w.daemons[ds.Namespace], ds.Name); len(w.daemons[ds.Namespace]) == 0 {
		delete(w.daemons, ds.Namespace)
	}
	w.enqueue(cache.NewObjectName(ds.Namespace, ds.Name))
}

func (w *world) policyChanged(before, after *policyRecord) {
	var name cache.ObjectName
	var current *v1alpha1.DaemonSetPolicy
	if after != nil {
		name, current = cache.MetaObjectToName(after.object), after.policy
	} else {
		name = cache.MetaObjectToName(before.object)
	}
	if d, ok := w.daemons[name.Namespace][name.Name]; ok {
		d.planner.SetPolicy(current)
	}
	w.enqueue(name)
}

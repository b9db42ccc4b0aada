package roll

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/live"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan"
)

const (
	requestTimeout = 15 * time.Second
	// probeInterval is the time between the requests that detect a connection which has gone silent.
	probeInterval = 5 * time.Second
	// catchUpTimeout is how long the watch may take to show a write of ours.
	catchUpTimeout = 10 * time.Second
	// outageLimit is how long the view tries to reconnect, with reconnectPause between the attempts.
	outageLimit    = 5 * time.Minute
	reconnectPause = 2 * time.Second
	changesBuffer  = 1024
)

// view keeps a planner up to date with the cluster. All its methods belong to one goroutine.
type view struct {
	client  *kube.Client
	clock   clock.Clock
	planner *plan.Planner
	// ds is the latest state of the DaemonSet; nil once it is gone.
	ds *cluster.DaemonSet
	// probe is a request that must succeed now and then for the view to stay connected.
	probe func(context.Context) error

	resources []resource
	pods      *live.Cache[*cluster.Pod]
	revisions *live.Cache[*revision.Stored]
	podsOn    map[string][]*cluster.Pod
	nodes     map[string]*cluster.Node
	workloads cluster.Workloads

	// changes carries the events of all watches. The view's goroutine applies one by calling it.
	changes chan func()
	// connected ends when the view stops following the cluster, and its cause says why.
	connected  context.Context
	disconnect context.CancelCauseFunc
	watching   sync.WaitGroup
}

// newView follows a DaemonSet on one node, or on all if node is empty.
func newView(client *kube.Client, clock clock.Clock, ds *cluster.DaemonSet, options plan.Options, node string) *view {
	v := &view{
		client: client, clock: clock, planner: plan.New(ds, options), ds: ds,
		podsOn: map[string][]*cluster.Pod{}, nodes: map[string]*cluster.Node{}, workloads: cluster.Workloads{},
	}
	core, selected := client.Typed.CoreV1(), metav1.ListOptions{LabelSelector: ds.Selector.String()}
	sameDaemonSet := func(object *unstructured.Unstructured) *cluster.DaemonSet {
		if latest, err := cluster.NewDaemonSet(object); err == nil && latest.UID == ds.UID {
			return latest
		}
		return nil
	}
	ownPod := func(object *corev1.Pod) *cluster.Pod {
		if pod := cluster.NewPod(object); ds.Claim(&pod.Meta) != cluster.Foreign && (node == "" || pod.Node == node) {
			return pod
		}
		return nil
	}
	daemonSets, revisions := client.Dynamic.Resource(cluster.Resource).Namespace(ds.Namespace), client.Typed.AppsV1().ControllerRevisions(ds.Namespace)
	// The cache starts with the DaemonSet, so that a first list without it is reported as its deletion.
	addResource(v, live.NewSource("daemonsets", daemonSets, named(ds.Name), sameDaemonSet), v.daemonSetChanged).Items = map[types.UID]*cluster.DaemonSet{ds.UID: ds}
	v.revisions = addResource(v, live.NewSource("controllerrevisions", revisions, selected, revision.NewStored), v.revisionChanged)
	addResource(v, live.NewSource("nodes", core.Nodes(), named(node), cluster.NewNode), v.nodeChanged)
	v.pods = addResource(v, live.NewSource("pods", core.Pods(ds.Namespace), selected, ownPod), v.podChanged)
	v.probe = func(ctx context.Context) error {
		_, err := readDaemonSet(ctx, client, ds)
		return err
	}
	return v
}

func named(name string) metav1.ListOptions {
	if name == "" {
		return metav1.ListOptions{}
	}
	return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()}
}

// resource is one list-and-watch of a view. list runs on the view's goroutine, and watch on its own.
type resource struct{ list, watch func(context.Context) error }

// addResource makes the view follow a source, and returns the cache of its objects. Call it before open.
func addResource[T comparable](v *view, source *live.Source[T], changed func(before, after T)) *live.Cache[T] {
	cache := &live.Cache[T]{Changed: changed}
	v.resources = append(v.resources, resource{
		list: func(ctx context.Context) error {
			list, err := source.List(ctx)
			if err != nil {
				return fmt.Errorf("list %s: %w", source.Name, err)
			}
			cache.Replace(list)
			return nil
		},
		watch: func(ctx context.Context) error {
			return source.Watch(ctx, cache.Version, func(event live.Event[T]) {
				select {
				case v.changes <- func() { cache.Apply(event) }:
				case <-ctx.Done():
				}
			})
		},
	})
	return cache
}

// followWorkloads adds the pods of every namespace, which tell when a node is drained. Call it before open.
func (v *view) followWorkloads() {
	pods := v.client.Typed.CoreV1().Pods(metav1.NamespaceAll)
	count := func(name string, delta int) {
		if v.workloads.Add(name, delta) && v.nodes[name] != nil {
			v.nodeChanged(nil, v.nodes[name])
		}
	}
	addResource(v, live.NewSource("pods of all namespaces", pods, metav1.ListOptions{}, cluster.WorkloadNode), func(before, after string) {
		count(after, 1)
		count(before, -1)
	})
}

func (v *view) daemonSetChanged(_, after *cluster.DaemonSet) {
	if v.ds = after; after != nil {
		v.planner.SetDaemonSet(after)
	}
}

func (v *view) revisionChanged(before, after *revision.Stored) {
	if after == nil {
		v.planner.RemoveRevision(before)
		return
	}
	v.planner.SetRevision(after)
}

func (v *view) nodeChanged(before, after *cluster.Node) {
	if after == nil {
		delete(v.nodes, before.Name)
		v.planner.RemoveNode(before.Name)
		return
	}
	v.nodes[after.Name] = after
	v.planner.SetNode(after.WithWorkloads(v.workloads))
}

func (v *view) podChanged(before, after *cluster.Pod) {
	if before != nil {
		v.podsOn[before.Node] = slices.DeleteFunc(v.podsOn[before.Node], func(pod *cluster.Pod) bool { return pod == before })
	}
	if after == nil {
		v.planner.RemovePod(before)
		return
	}
	v.podsOn[after.Node] = append(v.podsOn[after.Node], after)
	v.planner.SetPod(after)
}

// newest returns the DaemonSet's pod on a node: the live one that the controller would keep, or else the last to be
// created. It is nil if there is none.
func (v *view) newest(node string) *cluster.Pod {
	pods := slices.SortedFunc(slices.Values(v.podsOn[node]), cluster.ComparePods)
	if i := slices.IndexFunc(pods, (*cluster.Pod).Live); i >= 0 {
		return pods[i]
	}
	if len(pods) == 0 {
		return nil
	}
	return pods[len(pods)-1]
}

// open lists every resource and then watches it, until ctx ends, close is called or anything fails.
func (v *view) open(ctx context.Context) error {
	v.close()
	for _, r := range v.resources {
		if err := r.list(ctx); err != nil {
			return err
		}
	}
	ctx, disconnect := context.WithCancelCause(ctx)
	v.connected, v.disconnect, v.changes = ctx, disconnect, make(chan func(), changesBuffer)
	for _, r := range v.resources {
		v.watching.Go(func() { disconnect(r.watch(ctx)) })
	}
	v.watching.Go(func() {
		for sleep(ctx, v.clock, probeInterval) == nil {
			if err := v.probe(ctx); err != nil {
				disconnect(err)
			}
		}
	})
	return nil
}

func (v *view) close() {
	if v.disconnect != nil {
		v.disconnect(nil)
		v.watching.Wait()
	}
}

func (v *view) survey() plan.Survey {
	v.planner.Refresh(v.clock.Now())
	return v.planner.Survey()
}

// begin opens the view, and returns a survey once a controller has seen the agreed template. Until then a deleted pod
// would come back as it was.
func (v *view) begin(ctx context.Context, agreed *cluster.DaemonSet, screen Screen) (plan.Survey, error) {
	if err := v.open(ctx); err != nil {
		return plan.Survey{}, err
	}
	logged := false
	for since := v.clock.Now(); ; v.await(v.clock.Now().Add(tick)) {
		if err := cmp.Or(v.reconnect(ctx, screen), changed(agreed, v.ds)); err != nil {
			return plan.Survey{}, err
		}
		if v.ds.Status.ObservedGeneration >= v.ds.Generation {
			if survey := v.survey(); len(survey.History.Required) == 0 {
				return survey, nil
			}
		}
		switch waited := v.clock.Since(since); {
		case waited > observeLimit:
			return plan.Survey{}, fmt.Errorf("no controller has acted on generation %d of ds/%s in %s, so no pod would be replaced; check that one is running",
				v.ds.Generation, v.ds.Name, observeLimit)
		case waited > tick && !logged:
			screen.Log(Note, fmt.Sprintf("waiting for the DaemonSet controller to see generation %d", v.ds.Generation))
			logged = true
		}
	}
}

// reconnect returns once the view is connected. It logs an outage to the screen, and gives up after outageLimit.
func (v *view) reconnect(ctx context.Context, screen Screen) error {
	cause := context.Cause(v.connected)
	if cause == nil || isStop(cause) || ctx.Err() != nil {
		return cause
	}
	screen.Log(Warning, fmt.Sprintf("lost the cluster (%v); no pod is deleted until it is back", cause))
	for since := v.clock.Now(); ; {
		if err := sleep(ctx, v.clock, reconnectPause); err != nil {
			return err
		}
		err := v.open(ctx)
		if err == nil {
			screen.Log(Note, "the cluster is back")
			return nil
		}
		if v.clock.Since(since) > outageLimit {
			return fmt.Errorf("the cluster has been out of reach for %s: %w", outageLimit, err)
		}
	}
}

// drain applies the changes that have arrived.
func (v *view) drain() {
	for range len(v.changes) {
		(<-v.changes)()
	}
}

// await applies the next changes. It returns without any at the given time, or when the view is disconnected.
func (v *view) await(until time.Time) {
	select {
	case change := <-v.changes:
		change()
		v.drain()
	case <-v.clock.After(until.Sub(v.clock.Now())):
	case <-v.connected.Done():
	}
}

// catchUp applies changes until the watch of pods has reached a resourceVersion, and reports whether the view is
// still connected.
func (v *view) catchUp(version string) bool {
	for deadline := v.clock.Now().Add(catchUpTimeout); v.connected.Err() == nil; v.await(deadline) {
		if !cluster.Precedes(v.pods.Version, version) {
			v.drain()
			break
		}
		if !v.clock.Now().Before(deadline) {
			v.disconnect(fmt.Errorf("the watch of pods is more than %s behind", catchUpTimeout))
		}
	}
	return v.connected.Err() == nil
}

func sleep(ctx context.Context, clock clock.Clock, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-clock.After(d):
		return nil
	}
}

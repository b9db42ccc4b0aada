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
	"rollcall.dev/rollcall/internal/model/workload"
	"rollcall.dev/rollcall/internal/plan"
)

const (
	requestTimeout = 15 * time.Second
	// probeInterval is the time between the requests that detect a connection which has gone silent.
	probeInterval = 5 * time.Second
	// catchUpTimeout is how long the watch may take to show a write of ours.
	catchUpTimeout = 10 * time.Second
	// outageLimit is how long the mirror tries to reconnect, with reconnectPause between the attempts.
	outageLimit    = 5 * time.Minute
	reconnectPause = 2 * time.Second
	changesBuffer  = 1024
)

// mirror keeps a planner up to date with the cluster. All its methods belong to one goroutine.
type mirror struct {
	client  *kube.Client
	clock   clock.Clock
	planner *plan.Planner
	// ds is the latest state of the DaemonSet; nil once it is gone.
	ds *cluster.DaemonSet
	// probe is a request that must succeed now and then for the mirror to stay connected.
	probe func(context.Context) error

	resources []resource
	pods      *live.Cache[*cluster.Pod]
	podsOn    map[string][]*cluster.Pod
	nodes     map[string]*cluster.Node
	workloads cluster.Workloads

	// changes carries the events of all watches. The mirror's goroutine applies one by calling it.
	changes chan func()
	// connected ends when the mirror stops following the cluster, and its cause says why.
	connected  context.Context
	disconnect context.CancelCauseFunc
	watching   sync.WaitGroup
}

// newMirror follows a DaemonSet on one node, or on all if node is empty.
func newMirror(client *kube.Client, clock clock.Clock, ds *cluster.DaemonSet, options plan.Options, node string) *mirror {
	m := &mirror{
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
	addResource(m, live.NewSource("daemonsets", daemonSets, named(ds.Name), sameDaemonSet), m.daemonSetChanged).Items = map[types.UID]*cluster.DaemonSet{ds.UID: ds}
	addResource(m, live.NewSource("controllerrevisions", revisions, selected, revision.NewStored), m.revisionChanged)
	addResource(m, live.NewSource("nodes", core.Nodes(), named(node), cluster.NewNode), m.nodeChanged)
	m.pods = addResource(m, live.NewSource("pods", core.Pods(ds.Namespace), selected, ownPod), m.podChanged)
	m.probe = func(ctx context.Context) error {
		_, err := readDaemonSet(ctx, client, ds)
		return err
	}
	return m
}

func named(name string) metav1.ListOptions {
	if name == "" {
		return metav1.ListOptions{}
	}
	return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()}
}

// resource is one list-and-watch of a mirror. list runs on the mirror's goroutine, and watch on its own.
type resource struct{ list, watch func(context.Context) error }

// addResource makes the mirror follow a source, and returns the cache of its objects. Call it before open.
func addResource[T comparable](m *mirror, source *live.Source[T], changed func(before, after T)) *live.Cache[T] {
	cache := &live.Cache[T]{Changed: changed}
	m.resources = append(m.resources, resource{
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
				case m.changes <- func() { cache.Apply(event) }:
				case <-ctx.Done():
				}
			})
		},
	})
	return cache
}

// otherPod is what a mirror keeps of any pod.
type otherPod struct {
	// drainedFrom is the pod's node, if a drain would evict the pod.
	drainedFrom string
	asNeighbour workload.Pod
}

// followWorkloads adds the pods of one namespace or of all, which tell when a node is drained and whether a release does harm. Call
// it before open.
func (m *mirror) followWorkloads(namespace string, index *workload.Index) {
	name := "pods of all namespaces"
	if namespace != metav1.NamespaceAll {
		name = "other pods"
	}
	reduce := func(pod *corev1.Pod) *otherPod { return &otherPod{cluster.WorkloadNode(pod), workload.NewPod(pod)} }
	count := func(name string, delta int) {
		if m.workloads.Add(name, delta) && m.nodes[name] != nil {
			m.nodeChanged(nil, m.nodes[name])
		}
	}
	addResource(m, live.NewSource(name, m.client.Typed.CoreV1().Pods(namespace), metav1.ListOptions{}, reduce), func(before, after *otherPod) {
		before, after = cmp.Or(before, &otherPod{}), cmp.Or(after, &otherPod{})
		count(after.drainedFrom, 1)
		count(before.drainedFrom, -1)
		index.Replace(before.asNeighbour, &after.asNeighbour, m.clock.Now())
	})
}

func (m *mirror) daemonSetChanged(_, after *cluster.DaemonSet) {
	if m.ds = after; after != nil {
		m.planner.SetDaemonSet(after)
	}
}

func (m *mirror) revisionChanged(before, after *revision.Stored) {
	if after == nil {
		m.planner.RemoveRevision(before)
		return
	}
	m.planner.SetRevision(after)
}

func (m *mirror) nodeChanged(before, after *cluster.Node) {
	if after == nil {
		delete(m.nodes, before.Name)
		m.planner.RemoveNode(before.Name)
		return
	}
	m.nodes[after.Name] = after
	m.planner.SetNode(after.WithWorkloads(m.workloads))
}

func (m *mirror) podChanged(before, after *cluster.Pod) {
	if before != nil {
		m.podsOn[before.Node] = slices.DeleteFunc(m.podsOn[before.Node], func(pod *cluster.Pod) bool { return pod == before })
	}
	if after == nil {
		m.planner.RemovePod(before)
		return
	}
	m.podsOn[after.Node] = append(m.podsOn[after.Node], after)
	m.planner.SetPod(after)
}

// newest returns the DaemonSet's pod on a node: the live one that the controller would keep, or else the last to be
// created. It is nil if there is none.
func (m *mirror) newest(node string) *cluster.Pod {
	pods := slices.SortedFunc(slices.Values(m.podsOn[node]), cluster.ComparePods)
	if i := slices.IndexFunc(pods, (*cluster.Pod).Live); i >= 0 {
		return pods[i]
	}
	if len(pods) == 0 {
		return nil
	}
	return pods[len(pods)-1]
}

// open lists every resource and then watches it, until ctx ends, close is called or anything fails.
func (m *mirror) open(ctx context.Context) error {
	m.close()
	for _, r := range m.resources {
		if err := r.list(ctx); err != nil {
			return err
		}
	}
	ctx, disconnect := context.WithCancelCause(ctx)
	m.connected, m.disconnect, m.changes = ctx, disconnect, make(chan func(), changesBuffer)
	for _, r := range m.resources {
		m.watching.Go(func() { disconnect(r.watch(ctx)) })
	}
	m.watching.Go(func() {
		for sleep(ctx, m.clock, probeInterval) == nil {
			if err := m.probe(ctx); err != nil {
				disconnect(err)
			}
		}
	})
	return nil
}

func (m *mirror) close() {
	if m.disconnect != nil {
		m.disconnect(nil)
		m.watching.Wait()
	}
}

func (m *mirror) survey() plan.Survey {
	m.planner.Refresh(m.clock.Now())
	return m.planner.Survey()
}

// begin opens the mirror, and returns a survey once a controller has seen the confirmed template. Until then a deleted pod
// would come back as it was.
func (m *mirror) begin(ctx context.Context, confirmed *cluster.DaemonSet, screen Screen) (plan.Survey, error) {
	if err := m.open(ctx); err != nil {
		return plan.Survey{}, err
	}
	logged := false
	for since := m.clock.Now(); ; m.await(m.clock.Now().Add(tick)) {
		if err := cmp.Or(m.reconnect(ctx, screen), checkSameTemplate(confirmed, m.ds)); err != nil {
			return plan.Survey{}, err
		}
		if m.ds.Status.ObservedGeneration >= m.ds.Generation {
			if survey := m.survey(); len(survey.History.Required) == 0 {
				return survey, nil
			}
		}
		switch waited := m.clock.Since(since); {
		case waited > observeLimit:
			return plan.Survey{}, fmt.Errorf("no controller has acted on generation %d of ds/%s in %s, so no pod would be replaced; check that one is running",
				m.ds.Generation, m.ds.Name, observeLimit)
		case waited > tick && !logged:
			screen.Log(Note, fmt.Sprintf("waiting for the DaemonSet controller to see generation %d", m.ds.Generation))
			logged = true
		}
	}
}

// reconnect returns once the mirror is connected. It logs an outage to the screen, and gives up after outageLimit.
func (m *mirror) reconnect(ctx context.Context, screen Screen) error {
	cause := context.Cause(m.connected)
	if cause == nil || isStop(cause) || ctx.Err() != nil {
		return cause
	}
	screen.Log(Warning, fmt.Sprintf("lost the cluster (%v); no pod is deleted until it is back", cause))
	for since := m.clock.Now(); ; {
		if err := sleep(ctx, m.clock, reconnectPause); err != nil {
			return err
		}
		err := m.open(ctx)
		if err == nil {
			screen.Log(Note, "the cluster is back")
			return nil
		}
		if m.clock.Since(since) > outageLimit {
			return fmt.Errorf("the cluster has been out of reach for %s: %w", outageLimit, err)
		}
	}
}

// drain applies the changes that have arrived.
func (m *mirror) drain() {
	for range len(m.changes) {
		(<-m.changes)()
	}
}

// await applies the next changes. It returns without any at the given time, or when the mirror is disconnected.
func (m *mirror) await(until time.Time) {
	select {
	case change := <-m.changes:
		change()
		m.drain()
	case <-m.clock.After(until.Sub(m.clock.Now())):
	case <-m.connected.Done():
	}
}

// catchUp applies changes until the watch of pods has reached a resourceVersion, and reports whether the mirror is
// still connected.
func (m *mirror) catchUp(version string) bool {
	for deadline := m.clock.Now().Add(catchUpTimeout); m.connected.Err() == nil; m.await(deadline) {
		if !cluster.Precedes(m.pods.Version, version) {
			m.drain()
			break
		}
		if !m.clock.Now().Before(deadline) {
			m.disconnect(fmt.Errorf("the watch of pods is more than %s behind", catchUpTimeout))
		}
	}
	return m.connected.Err() == nil
}

func sleep(ctx context.Context, clock clock.Clock, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-clock.After(d):
		return nil
	}
}

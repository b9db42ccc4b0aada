package roll

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan"
)

const (
	requestTimeout = 15 * time.Second
	pageTimeout    = time.Minute
	// pulseInterval spaces the requests that find out a connection which has gone silent.
	pulseInterval = 5 * time.Second
	// echoTimeout is how long the watch may take to show a write of ours.
	echoTimeout = 10 * time.Second
	// outageLimit is how long a lost cluster is sought, every reconnectPause.
	outageLimit    = 5 * time.Minute
	reconnectPause = 2 * time.Second
	newsBuffer     = 1024
)

// view keeps a planner up to date with the cluster. All its methods belong to one goroutine.
type view struct {
	client  *kube.Client
	planner *plan.Planner
	// ds is the latest state of the DaemonSet; nil once it is gone.
	ds *cluster.DaemonSet
	// pulse is a request that must succeed now and then for the view to count as live.
	pulse func(context.Context) error

	sources   []source
	pods      *feed[*corev1.PodList, *corev1.Pod, cluster.Pod]
	revisions *feed[*appsv1.ControllerRevisionList, *appsv1.ControllerRevision, revision.Stored]
	podsOn    map[string]map[types.UID]*cluster.Pod
	nodes     map[string]*cluster.Node
	workloads cluster.Workloads

	news chan func()
	// live ends when the view stops following the cluster, and its cause says why.
	live      context.Context
	lose      context.CancelCauseFunc
	following sync.WaitGroup
}

// newView follows a DaemonSet on one node, or on all if node is empty.
func newView(client *kube.Client, ds *cluster.DaemonSet, options plan.Options, node string) *view {
	v := &view{
		client: client, planner: plan.New(ds, options), ds: ds,
		podsOn: map[string]map[types.UID]*cluster.Pod{}, nodes: map[string]*cluster.Node{}, workloads: cluster.Workloads{},
	}
	core, selected := client.Typed.CoreV1(), metav1.ListOptions{LabelSelector: ds.Selector.String()}
	v.pods = &feed[*corev1.PodList, *corev1.Pod, cluster.Pod]{
		name: "pods", client: core.Pods(ds.Namespace), options: selected, set: v.setPod, remove: v.removePod,
		reduce: func(object *corev1.Pod) *cluster.Pod {
			if pod := cluster.NewPod(object); ds.Claim(&pod.Meta) != cluster.Foreign && (node == "" || pod.Node == node) {
				return pod
			}
			return nil
		},
	}
	v.revisions = &feed[*appsv1.ControllerRevisionList, *appsv1.ControllerRevision, revision.Stored]{
		name: "controllerrevisions", client: client.Typed.AppsV1().ControllerRevisions(ds.Namespace), options: selected,
		reduce: revision.NewStored, set: v.planner.SetRevision, remove: v.planner.RemoveRevision,
	}
	nodes := &feed[*corev1.NodeList, *corev1.Node, cluster.Node]{
		name: "nodes", client: core.Nodes(), options: named(node), reduce: cluster.NewNode, set: v.setNode,
		remove: func(node *cluster.Node) { delete(v.nodes, node.Name); v.planner.RemoveNode(node.Name) },
	}
	daemonSet := &feed[*unstructured.UnstructuredList, *unstructured.Unstructured, cluster.DaemonSet]{
		name: "daemonsets", client: client.Dynamic.Resource(cluster.Resource).Namespace(ds.Namespace), options: named(ds.Name),
		reduce: func(object *unstructured.Unstructured) *cluster.DaemonSet {
			if latest, err := cluster.NewDaemonSet(object); err == nil && latest.UID == ds.UID {
				return latest
			}
			return nil
		},
		set:    func(latest *cluster.DaemonSet) { v.ds = latest; v.planner.SetDaemonSet(latest) },
		remove: func(*cluster.DaemonSet) { v.ds = nil },
	}
	daemonSet.put(ds.UID, ds)
	v.sources = []source{daemonSet, v.revisions, nodes, v.pods}
	v.pulse = func(ctx context.Context) error {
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

type workload struct {
	node string
	uid  types.UID
}

// followWorkloads adds the pods of every namespace, which tell when a node is drained. Call it before open.
func (v *view) followWorkloads() {
	counted := map[types.UID]bool{}
	note := func(present bool) func(*workload) {
		return func(w *workload) {
			if counted[w.uid] == present {
				return
			}
			delta := 1
			if counted[w.uid] = true; !present {
				delta = -1
				delete(counted, w.uid)
			}
			if v.workloads.Add(w.node, delta) && v.nodes[w.node] != nil {
				v.setNode(v.nodes[w.node])
			}
		}
	}
	v.sources = append(v.sources, &feed[*corev1.PodList, *corev1.Pod, workload]{
		name: "pods of all namespaces", client: v.client.Typed.CoreV1().Pods(metav1.NamespaceAll), set: note(true), remove: note(false),
		reduce: func(pod *corev1.Pod) *workload {
			if cluster.WorkloadNode(pod) == "" {
				return nil
			}
			return &workload{pod.Spec.NodeName, pod.UID}
		},
	})
}

// file puts a value under its node, or takes it out if it is the zero one.
func file[T comparable](byNode map[string]map[types.UID]T, node string, uid types.UID, value T) {
	var none T
	if value == none {
		if delete(byNode[node], uid); len(byNode[node]) == 0 {
			delete(byNode, node)
		}
		return
	}
	if byNode[node] == nil {
		byNode[node] = map[types.UID]T{}
	}
	byNode[node][uid] = value
}

func (v *view) setNode(node *cluster.Node) {
	v.nodes[node.Name] = node
	v.planner.SetNode(node.WithWorkloads(v.workloads))
}

func (v *view) setPod(pod *cluster.Pod) {
	file(v.podsOn, pod.Node, pod.UID, pod)
	v.planner.SetPod(pod)
}

func (v *view) removePod(pod *cluster.Pod) {
	file(v.podsOn, pod.Node, pod.UID, nil)
	v.planner.RemovePod(pod)
}

// newest returns the latest of the DaemonSet's pods on a node, or nil.
func (v *view) newest(node string) *cluster.Pod {
	pods := slices.SortedFunc(maps.Values(v.podsOn[node]), cluster.ComparePods)
	if i := slices.IndexFunc(pods, (*cluster.Pod).Live); i >= 0 {
		return pods[i]
	}
	if len(pods) == 0 {
		return nil
	}
	return pods[len(pods)-1]
}

// open reads the cluster afresh and follows it, until ctx ends, close is called or anything goes wrong.
func (v *view) open(ctx context.Context) error {
	v.close()
	for _, s := range v.sources {
		if err := s.list(ctx); err != nil {
			return err
		}
	}
	live, lose := context.WithCancelCause(ctx)
	v.live, v.lose, v.news = live, lose, make(chan func(), newsBuffer)
	for _, s := range v.sources {
		v.following.Go(func() { lose(s.follow(live, v.news)) })
	}
	v.following.Go(func() {
		for sleep(live, pulseInterval) == nil {
			if err := v.pulse(live); err != nil {
				lose(err)
			}
		}
	})
	return nil
}

func (v *view) close() {
	if v.lose != nil {
		v.lose(nil)
		v.following.Wait()
	}
}

// begin opens the view, and returns a survey once a controller has seen the agreed template. Until then a deleted pod
// would come back as it was.
func (v *view) begin(ctx context.Context, agreed *cluster.DaemonSet, screen Screen) (plan.Survey, error) {
	if err := v.open(ctx); err != nil {
		return plan.Survey{}, err
	}
	told := false
	for since := time.Now(); ; v.await(time.Now().Add(tick)) {
		if err := cmp.Or(v.restore(ctx, screen), changed(agreed, v.ds)); err != nil {
			return plan.Survey{}, err
		}
		if v.ds.Status.ObservedGeneration >= v.ds.Generation {
			if survey := v.planner.Survey(time.Now()); len(survey.History.Required) == 0 {
				return survey, nil
			}
		}
		switch waited := time.Since(since); {
		case waited > observeLimit:
			return plan.Survey{}, fmt.Errorf("no controller has acted on generation %d of ds/%s in %s, so no pod would be replaced; check that one is running",
				v.ds.Generation, v.ds.Name, observeLimit)
		case waited > tick && !told:
			screen.Log(Note, fmt.Sprintf("waiting for the DaemonSet controller to see generation %d", v.ds.Generation))
			told = true
		}
	}
}

// restore returns once the view is live. It tells the screen of an outage, and gives up after outageLimit.
func (v *view) restore(ctx context.Context, screen Screen) error {
	cause := context.Cause(v.live)
	if cause == nil || isStop(cause) || ctx.Err() != nil {
		return cause
	}
	screen.Log(Warning, fmt.Sprintf("lost the cluster (%v); no pod is deleted until it is back", cause))
	for since := time.Now(); ; {
		if err := sleep(ctx, reconnectPause); err != nil {
			return err
		}
		err := v.open(ctx)
		if err == nil {
			screen.Log(Note, "the cluster is back")
			return nil
		}
		if time.Since(since) > outageLimit {
			return fmt.Errorf("the cluster has been out of reach for %s: %w", outageLimit, err)
		}
	}
}

// drain takes in the changes that have arrived.
func (v *view) drain() {
	for range len(v.news) {
		(<-v.news)()
	}
}

// await takes in the next changes, or returns when a time comes or the view is lost.
func (v *view) await(until time.Time) {
	select {
	case change := <-v.news:
		change()
		v.drain()
	case <-time.After(time.Until(until)):
	case <-v.live.Done():
	}
}

// catchUp takes in changes until the pods are as new as a version, and reports whether the view is still live.
func (v *view) catchUp(version string) bool {
	for deadline := time.Now().Add(echoTimeout); v.live.Err() == nil; v.await(deadline) {
		if !cluster.Precedes(v.pods.version, version) {
			v.drain()
			break
		}
		if time.Now().After(deadline) {
			v.lose(fmt.Errorf("the watch of pods is more than %s behind", echoTimeout))
		}
	}
	return v.live.Err() == nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

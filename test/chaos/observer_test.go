package chaos

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

// rewatchPause is short, because what happens between a server's restart and the next list is seen out of order.
const rewatchPause = 200 * time.Millisecond

// guardMark is the annotation that the guard goes by.
const guardMark = "rollcall.dev/guarded"

// observer keeps every change in a scope, by watches that go straight to the API server.
type observer struct {
	// restarting is set while the API server is to be left in peace.
	restarting *atomic.Bool

	mu      sync.Mutex
	world   world
	changes []change
	// ended counts the pods that have begun to go.
	ended int
}

func observe(t *testing.T, sc *harness.Scope, restarting *atomic.Bool) *observer {
	o, client := &observer{restarting: restarting, world: newWorld()}, sc.Sandbox.Client
	follow(t, o, client.CoreV1().Pods(sc.Namespace), harness.HelperLabel, &corev1.Pod{}, func(p *corev1.Pod) change {
		return change{helper: &pod{uid: p.UID, name: p.Name, node: p.Spec.NodeName, image: p.Spec.Containers[0].Image, owner: metav1.GetControllerOf(p).UID}}
	})
	follow(t, o, client.CoreV1().Pods(sc.Namespace), "!"+harness.HelperLabel, &corev1.Pod{}, func(p *corev1.Pod) change {
		return change{pod: &pod{
			uid: p.UID, name: p.Name, node: harness.NodeOf(p), image: p.Spec.Containers[0].Image, hash: p.Labels[appsv1.ControllerRevisionHashLabelKey],
			owner: metav1.GetControllerOf(p).UID, created: p.CreationTimestamp.Time, ready: harness.PodReady(p), terminating: p.DeletionTimestamp != nil,
			started: ptr.Deref(p.Status.StartTime, metav1.Time{}).Time, bound: p.Spec.NodeName != "",
			finished: p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed,
			marked:   cmp.Or(p.Annotations[guardMark], "false") != "false", byStock: harness.Creator(p) != "rollcall",
			configMap: p.Spec.Containers[0].EnvFrom[0].ConfigMapRef.Name,
		}}
	})
	follow(t, o, client.CoreV1().Nodes(), harness.ScopeLabel+"="+sc.Namespace, &corev1.Node{}, func(n *corev1.Node) change {
		return change{node: &node{
			name: n.Name, uid: n.UID, eligible: n.Labels[offLabel] == "", up: simulate.IsUp(n),
			cordoned: n.Spec.Unschedulable, byHand: n.Labels[byHandLabel] != "", marked: n.Annotations["node.rollcall.dev/cordoned-for"] != "",
		}}
	})
	follow(t, o, client.AppsV1().DaemonSets(sc.Namespace), "", &appsv1.DaemonSet{}, func(ds *appsv1.DaemonSet) change {
		return change{daemonSet: &daemonSet{
			uid: ds.UID, generation: ds.Generation, image: ds.Spec.Template.Spec.Containers[0].Image,
			minReady: time.Duration(ds.Spec.MinReadySeconds) * time.Second, status: ds.Status,
		}}
	})
	policies := sc.Sandbox.Dynamic.Resource(v1alpha1.PolicyResource).Namespace(sc.Namespace)
	follow(t, o, policies, "", &unstructured.Unstructured{}, func(object *unstructured.Unstructured) change {
		var policy v1alpha1.DaemonSetPolicy
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &policy); err != nil {
			t.Error(err)
		}
		return change{policy: &policy.Status}
	})
	return o
}

func (o *observer) add(c change) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if c.pod != nil && (c.gone || c.pod.terminating) {
		if before := o.world.pods[c.pod.uid]; before != nil && !before.terminating {
			o.ended++
		}
	}
	c.seen = time.Now()
	o.changes = append(o.changes, c)
	o.world.apply(c)
}

// look calls see with the present world, which it must not keep.
func (o *observer) look(see func(w *world, ended int)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	see(&o.world, o.ended)
}

func (o *observer) history() []change {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.changes)
}

func (o *observer) markCalm(ahead outlook) {
	changes := inOrder(o.history())
	o.add(change{version: changes[len(changes)-1].version, calm: true, outlook: ahead})
}

type source[L runtime.Object] interface {
	List(ctx context.Context, options metav1.ListOptions) (L, error)
	Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error)
}

// follow feeds the observer one resource until the test ends.
func follow[L runtime.Object, O metav1.Object](t *testing.T, o *observer, from source[L], selector string, example O, reduce func(O) change) {
	awaitServer := func(ctx context.Context) {
		for o.restarting.Load() && ctx.Err() == nil {
			time.Sleep(tick)
		}
	}
	lister := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			awaitServer(ctx)
			return from.List(ctx, metav1.ListOptions{LabelSelector: selector})
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			awaitServer(ctx)
			options.LabelSelector = selector
			return from.Watch(ctx, options)
		},
	}
	store := &feed[O]{observer: o, reduce: reduce, known: map[types.UID]change{}}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		wait.UntilWithContext(t.Context(), func(ctx context.Context) {
			options := cache.ReflectorOptions{Backoff: &wait.Backoff{Duration: rewatchPause}}
			_ = cache.NewReflectorWithOptions(lister, example, store, options).ListAndWatchWithContext(ctx) // The next list makes up for it.
		}, rewatchPause)
	})
}

// feed is a reflector's store.
type feed[O metav1.Object] struct {
	observer *observer
	reduce   func(O) change
	known    map[types.UID]change
}

func (f *feed[O]) Add(object any) error    { return f.take(object.(O), false, false) }
func (f *feed[O]) Update(object any) error { return f.take(object.(O), false, false) }
func (f *feed[O]) Delete(object any) error { return f.take(object.(O), true, false) }
func (f *feed[O]) Resync() error           { return nil }

func (f *feed[O]) take(object O, gone, listed bool) (err error) {
	c := f.reduce(object)
	c.gone, c.listed = gone, listed
	if c.version, err = strconv.ParseUint(object.GetResourceVersion(), 10, 64); err != nil || c.version == f.known[object.GetUID()].version {
		return err
	}
	if f.known[object.GetUID()] = c; gone {
		delete(f.known, object.GetUID())
	}
	f.observer.add(c)
	return nil
}

// Replace dates what has vanished to the list, by when any cause that it had is known.
func (f *feed[O]) Replace(objects []any, version string) error {
	listed, err := strconv.ParseUint(version, 10, 64)
	if err != nil {
		return err
	}
	for uid, c := range f.known {
		if !slices.ContainsFunc(objects, func(object any) bool { return object.(O).GetUID() == uid }) {
			c.version, c.gone, c.listed = listed, true, true
			f.observer.add(c)
			delete(f.known, uid)
		}
	}
	for _, object := range objects {
		if err := f.take(object.(O), false, true); err != nil {
			return err
		}
	}
	return nil
}

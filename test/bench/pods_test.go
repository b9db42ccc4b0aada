package bench

import (
	"cmp"
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/process"
)

// tally counts a namespace's pods from a watch, so that no contender's own word is taken for its progress.
type tally struct {
	f         *fleet
	namespace string
	stop      context.CancelFunc
	// worker is the process that the waits depend on, if there is one.
	worker *process.Process

	mu sync.Mutex
	// ready counts pods by image, onNode all pods by node, and live those that are not terminating.
	ready, onNode, live map[string]int
	// firstOn has when each node got its first pod, and vacated when each that has none lost its last.
	firstOn, vacated map[string]time.Time
	// gaps are the times from a pod's disappearance to its replacement. Doubled are the nodes that had two live ones.
	gaps    []time.Duration
	doubled map[string]bool
	changed chan struct{}
}

func watchPods(f *fleet, namespace string) *tally {
	ctx, stop := context.WithCancel(f.tb.Context())
	t := &tally{
		f: f, namespace: namespace, stop: stop, ready: map[string]int{}, onNode: map[string]int{}, live: map[string]int{},
		firstOn: map[string]time.Time{}, vacated: map[string]time.Time{}, doubled: map[string]bool{}, changed: make(chan struct{}, 1),
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewFilteredListWatchFromClient(f.client.CoreV1().RESTClient(), "pods", namespace, func(options *metav1.ListOptions) {
			options.LabelSelector = "!" + harness.HelperLabel
		}),
		ObjectType: &corev1.Pod{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(pod any) { t.change(nil, pod) },
			UpdateFunc: t.change,
			DeleteFunc: func(pod any) { t.change(pod, nil) },
		},
	})
	go informer.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	return t
}

func (t *tally) change(before, after any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.timeNode(cmp.Or(t.count(before, -1), t.count(after, 1)), after == nil)
	select {
	case t.changed <- struct{}{}:
	default:
	}
}

// count returns the node of the object, if that is a pod.
func (t *tally) count(object any, delta int) (node string) {
	if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	if pod, ok := object.(*corev1.Pod); ok {
		node = cluster.TargetNode(pod)
		if t.onNode[node] += delta; pod.DeletionTimestamp == nil {
			t.live[node] += delta
		}
		if harness.PodReady(pod) && pod.DeletionTimestamp == nil {
			t.ready[pod.Spec.Containers[0].Image] += delta
		}
	}
	return node
}

func (t *tally) timeNode(node string, podGone bool) {
	now := time.Now()
	switch since, vacant := t.vacated[node]; {
	case t.onNode[node] == 0:
		t.vacated[node] = now
	case podGone:
		// A pod that has ended can be replaced before it disappears.
		t.gaps = append(t.gaps, 0)
	case vacant:
		t.gaps = append(t.gaps, now.Sub(since))
		delete(t.vacated, node)
	case t.firstOn[node].IsZero():
		t.firstOn[node] = now
	case t.live[node] > 1:
		t.doubled[node] = true
	}
}

// takeGaps returns the gaps since its last call, and how many nodes had two live pods.
func (t *tally) takeGaps() (gaps []time.Duration, doubled int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	gaps, doubled = t.gaps, len(t.doubled)
	t.gaps, t.doubled = nil, map[string]bool{}
	return gaps, doubled
}

// awaitFirstOn returns when a node got its first pod.
func (t *tally) awaitFirstOn(node string) (at time.Time) {
	t.await("a pod on "+node, func() bool { at = t.firstOn[node]; return !at.IsZero() })
	return at
}

// awaitReady waits until at least so many pods of an image are ready, and returns how many are.
func (t *tally) awaitReady(image string, count int) (ready int) {
	t.await("ready pods of "+image, func() bool { ready = t.ready[image]; return ready >= count })
	return ready
}

func (t *tally) awaitOn(node string, count int) {
	t.await("the pods of "+node, func() bool { return t.onNode[node] == count })
}

// stall is how long nothing may happen before a wait says why.
const stall = 45 * time.Second

func (t *tally) await(what string, reached func() bool) {
	var died <-chan struct{}
	if t.worker != nil {
		died = t.worker.Done()
	}
	for timeout := time.After(patience); ; {
		t.mu.Lock()
		ok := reached()
		t.mu.Unlock()
		if ok {
			return
		}
		select {
		case <-t.changed:
		case <-time.After(stall):
			state := t.f.Rollcall(t.f.tb, "explain", "--namespace="+t.namespace, "ds/"+daemonName)
			progress("no pod has changed for %s, in the wait for %s:\n%s%s", stall, what, state.Stdout, state.Stderr)
		case <-died:
			t.f.tb.Fatal(t.worker.Died())
		case <-timeout:
			t.f.tb.Fatalf("waited %s for %s", patience, what)
		}
	}
}

package bench

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/process"
)

// tally counts a namespace's pods from a watch, so that no contender's own word is taken for its progress.
type tally struct {
	f    *fleet
	stop context.CancelFunc
	// worker is the process that the waits depend on, if there is one.
	worker *process.Process

	mu sync.Mutex
	// ready counts pods by image, and onNode all pods by node.
	ready, onNode map[string]int
	changed       chan struct{}
}

func watchPods(f *fleet, namespace string) *tally {
	ctx, stop := context.WithCancel(f.tb.Context())
	t := &tally{f: f, stop: stop, ready: map[string]int{}, onNode: map[string]int{}, changed: make(chan struct{}, 1)}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(f.client.CoreV1().RESTClient(), "pods", namespace, fields.Everything()),
		ObjectType:    &corev1.Pod{},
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
	t.count(before, -1)
	t.count(after, 1)
	select {
	case t.changed <- struct{}{}:
	default:
	}
}

func (t *tally) count(object any, delta int) {
	if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	if pod, ok := object.(*corev1.Pod); ok {
		t.onNode[cluster.TargetNode(pod)] += delta
		if harness.PodReady(pod) && pod.DeletionTimestamp == nil {
			t.ready[pod.Spec.Containers[0].Image] += delta
		}
	}
}

// awaitReady waits until at least so many pods of an image are ready, and returns how many are.
func (t *tally) awaitReady(image string, count int) (ready int) {
	t.await("ready pods of "+image, func() bool { ready = t.ready[image]; return ready >= count })
	return ready
}

func (t *tally) awaitOn(node string, count int) {
	t.await("the pods of "+node, func() bool { return t.onNode[node] == count })
}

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
		case <-died:
			t.f.tb.Fatal(t.worker.Died())
		case <-timeout:
			t.f.tb.Fatalf("waited %s for %s", patience, what)
		}
	}
}

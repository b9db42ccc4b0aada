package harness

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
)

// Observer records every change to some pods, by a watch of its own. Unlike polling, it misses no state, however brief.
type Observer struct {
	t        testing.TB
	pods     typedcorev1.PodInterface
	selector string

	mu      sync.Mutex
	current map[types.UID]*corev1.Pod
	history History
	broken  error
}

// Observe starts recording the pods with the label app=app, or all but helper pods if app is empty, until the test ends.
func (sc *Scope) Observe(app string) *Observer {
	sc.t.Helper()
	return sc.observe(ofApp(app).LabelSelector)
}

func (sc *Scope) observe(selector string) *Observer {
	sc.t.Helper()
	o := &Observer{t: sc.t, pods: sc.Sandbox.Client.CoreV1().Pods(sc.Namespace), selector: selector, current: map[types.UID]*corev1.Pod{}}
	list := o.list()
	for i := range list.Items {
		o.current[list.Items[i].UID] = &list.Items[i]
	}
	o.history = History{{At: time.Now(), Nodes: o.byNode()}}

	watcher, err := watchtools.NewRetryWatcherWithContext(sc.t.Context(), list.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = o.selector
			return o.pods.Watch(ctx, options)
		},
	})
	Must(sc.t, err)
	go func() {
		for event := range watcher.ResultChan() {
			o.record(event)
		}
	}()
	return o
}

func (o *Observer) list() *corev1.PodList {
	o.t.Helper()
	list, err := o.pods.List(o.t.Context(), metav1.ListOptions{LabelSelector: o.selector})
	Must(o.t, err)
	return list
}

func (o *Observer) record(event watch.Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	pod, ok := event.Object.(*corev1.Pod)
	if !ok {
		o.broken = fmt.Errorf("the observer's watch broke: %v", event.Object)
		return
	}
	before, gone := o.current[pod.UID], event.Type == watch.Deleted
	if o.current[pod.UID] = pod; gone {
		delete(o.current, pod.UID)
	}
	o.history = append(o.history, Moment{
		At: time.Now(), Pod: pod, Nodes: o.byNode(),
		Created: before == nil,
		Deleted: before != nil && before.DeletionTimestamp == nil && (gone || pod.DeletionTimestamp != nil),
	})
}

func (o *Observer) byNode() map[string][]*corev1.Pod {
	nodes := map[string][]*corev1.Pod{}
	for _, pod := range o.current {
		nodes[NodeOf(pod)] = append(nodes[NodeOf(pod)], pod)
	}
	return nodes
}

// History returns all that has happened so far. It first waits for the watch to catch up with the server.
func (o *Observer) History() History {
	o.t.Helper()
	list := o.list()
	Eventually(o.t, "the observer to catch up", func() error { return o.lagBehind(list) })
	o.mu.Lock()
	defer o.mu.Unlock()
	Must(o.t, o.broken)
	return slices.Clone(o.history)
}

// HistoryAfter is History after a period in which nothing more should happen, for which there is no condition to wait.
func (o *Observer) HistoryAfter(period time.Duration) History {
	o.t.Helper()
	time.Sleep(period)
	return o.History()
}

func (o *Observer) lagBehind(list *corev1.PodList) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	reached := func(version string) bool {
		last := o.history[len(o.history)-1].Pod
		if last == nil {
			return false
		}
		order, err := resourceversion.CompareResourceVersion(last.ResourceVersion, version)
		return err == nil && order >= 0
	}
	same := len(o.current) == len(list.Items) && !slices.ContainsFunc(list.Items, func(listed corev1.Pod) bool {
		seen := o.current[listed.UID]
		return seen == nil || seen.ResourceVersion != listed.ResourceVersion
	})
	if same || reached(list.ResourceVersion) || o.broken != nil {
		return nil
	}
	return fmt.Errorf("it has not reached version %s", list.ResourceVersion)
}

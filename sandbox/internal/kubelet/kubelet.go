// Package kubelet simulates the kubelets of every node of a cluster, from one watch of nodes and one of pods.
//
// What pods and nodes do is decided without I/O, by runtime.step and nodeStatus.
package kubelet

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"rollcall.dev/rollcall/test/harness/simulate"
)

const (
	workers = 16
	byNode  = "node"
)

// Options configures the kubelets.
type Options struct {
	// Version is what the nodes report as their kubelet's.
	Version string
	// Heartbeats caps the lease renewals a second, over all nodes.
	Heartbeats int
}

type queue = workqueue.TypedRateLimitingInterface[cache.ObjectName]

type kubelets struct {
	Options
	client              kubernetes.Interface
	events              record.EventBroadcaster
	nodes               corelisters.NodeLister
	pods                corelisters.PodLister
	nodeQueue, podQueue queue

	mu                    sync.Mutex
	records               map[cache.ObjectName]*podRecord
	lastNodeIP, lastPodIP netip.Addr
}

// podRecord is touched only by the worker that holds the pod's key.
type podRecord struct {
	runtime
	uid        types.UID
	superseded string // the resourceVersion that our last write replaced
	// skew is the node's when the pod came. A later one would upset the runtime's delays.
	skew time.Duration
	// removing is set after a removal has failed. A server that died in the midst of it leaves a pod with no grace period.
	removing bool
}

// Start serves every node that is not external, and its pods, in the background, until ctx ends.
func Start(ctx context.Context, client kubernetes.Interface, opts Options) error {
	nodes := coreinformers.NewFilteredNodeInformer(client, 0, nil, func(o *metav1.ListOptions) { o.LabelSelector = "!" + simulate.External })
	pods := coreinformers.NewFilteredPodInformer(client, metav1.NamespaceAll, 0,
		cache.Indexers{byNode: func(obj any) ([]string, error) { return []string{obj.(*corev1.Pod).Spec.NodeName}, nil }},
		func(o *metav1.ListOptions) { o.FieldSelector = "spec.nodeName!=" })
	k := &kubelets{
		Options:    opts,
		client:     client,
		events:     record.NewBroadcaster(record.WithContext(ctx)),
		nodes:      corelisters.NewNodeLister(nodes.GetIndexer()),
		pods:       corelisters.NewPodLister(pods.GetIndexer()),
		records:    map[cache.ObjectName]*podRecord{},
		lastNodeIP: netip.MustParseAddr("198.18.0.0"),
		lastPodIP:  netip.MustParseAddr("10.128.0.0"),
	}
	k.events.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: client.CoreV1().Events(metav1.NamespaceAll)})
	k.nodeQueue, k.podQueue = work(ctx, k.syncNode), work(ctx, k.syncPod)

	wakePods := func(node *corev1.Node) {
		onNode, _ := pods.GetIndexer().ByIndex(byNode, node.Name) // The index exists.
		for _, pod := range onNode {
			k.podQueue.Add(cache.MetaObjectToName(pod.(*corev1.Pod)))
		}
	}
	_, err := nodes.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(obj any) { wakePods(obj.(*corev1.Node)) },
		UpdateFunc: func(before, after any) {
			if node := after.(*corev1.Node); affectsPods(before.(*corev1.Node), node) {
				wakePods(node)
			}
		},
	})
	if err := errors.Join(err, watch(ctx, nodes, k.nodeQueue), watch(ctx, pods, k.podQueue)); err != nil {
		return fmt.Errorf("starting the kubelets: %w", err)
	}
	go k.renewLeases(ctx)
	return nil
}

func affectsPods(before, after *corev1.Node) bool {
	return simulate.Readiness(before) != simulate.Readiness(after) || wantsDown(before) != wantsDown(after) ||
		wantsShutdown(before) != wantsShutdown(after) || simulate.Booting(before) != simulate.Booting(after) ||
		before.Status.NodeInfo.BootID != after.Status.NodeInfo.BootID ||
		before.Annotations[simulate.BehaviorKey] != after.Annotations[simulate.BehaviorKey]
}

// watch queues each object that changes.
func watch(ctx context.Context, informer cache.SharedIndexInformer, q queue) error {
	add := func(obj any) {
		if name, err := cache.DeletionHandlingObjectToName(obj); err == nil {
			q.Add(name)
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: add, UpdateFunc: func(_, obj any) { add(obj) }, DeleteFunc: add})
	err = errors.Join(err, informer.SetTransform(func(obj any) (any, error) {
		if object, ok := obj.(metav1.Object); ok {
			object.SetManagedFields(nil)
		}
		return obj, nil
	}))
	go informer.RunWithContext(ctx)
	return err
}

// work returns a queue whose keys are given to handle until ctx ends.
func work(ctx context.Context, handle func(context.Context, cache.ObjectName) error) queue {
	q := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](20*time.Millisecond, 5*time.Second))
	context.AfterFunc(ctx, q.ShutDown)
	for range workers {
		go func() {
			for name, closed := q.Get(); !closed; name, closed = q.Get() {
				// After a conflict or a deletion, the watch brings the key back.
				if err := handle(ctx, name); err == nil || apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
					q.Forget(name)
				} else {
					klog.ErrorS(err, "Retrying", "object", name)
					q.AddRateLimited(name)
				}
				q.Done(name)
			}
		}()
	}
	return q
}

func (k *kubelets) syncNode(ctx context.Context, name cache.ObjectName) error {
	node, err := k.nodes.Get(name.Name)
	if err != nil {
		return err
	}
	var ip string
	if len(node.Status.Addresses) == 0 {
		k.mu.Lock()
		k.lastNodeIP = k.lastNodeIP.Next()
		ip = k.lastNodeIP.String()
		k.mu.Unlock()
	}
	status := nodeStatus(node, k.Version, ip, time.Now().Add(clockSkew(node)))
	if equality.Semantic.DeepEqual(status, &node.Status) {
		return nil
	}
	updated := *node
	updated.Status = *status
	_, err = k.client.CoreV1().Nodes().UpdateStatus(ctx, &updated, metav1.UpdateOptions{})
	return err
}

func (k *kubelets) syncPod(ctx context.Context, name cache.ObjectName) error {
	pod, err := k.pods.Pods(name.Namespace).Get(name.Name)
	if err != nil {
		k.mu.Lock()
		defer k.mu.Unlock()
		delete(k.records, name)
		return err
	}
	node, err := k.nodes.Get(pod.Spec.NodeName)
	if err != nil {
		return err
	}
	rec := k.recordOf(name, pod.UID, node)
	if rec.superseded == pod.ResourceVersion {
		return nil // The watch has yet to bring our own write.
	}
	if pod.Annotations[simulate.ReadsConfig] == "true" && !rec.config.complete {
		if rec.config, err = k.readConfig(ctx, pod); err != nil {
			return err
		}
	}
	now := time.Now().Add(rec.skew)
	next := rec.step(pod, node, now)
	if !next.wake.IsZero() {
		k.podQueue.AddAfter(name, next.wake.Sub(now))
	}
	for _, w := range next.warnings {
		k.events.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "kubelet", Host: node.Name}).
			Event(pod, corev1.EventTypeWarning, w.reason, w.message)
	}
	pods := k.client.CoreV1().Pods(pod.Namespace)
	if !equality.Semantic.DeepEqual(next.status, &pod.Status) {
		updated := *pod
		updated.Status = *next.status
		written, err := pods.UpdateStatus(ctx, &updated, metav1.UpdateOptions{})
		if err != nil {
			return err
		}
		if written.ResourceVersion != pod.ResourceVersion {
			rec.superseded = pod.ResourceVersion
			return nil // A removal follows when the watch brings this write.
		}
	}
	if next.remove || rec.removing {
		err = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
		rec.removing = err != nil
	}
	return err
}

func (k *kubelets) recordOf(name cache.ObjectName, uid types.UID, node *corev1.Node) *podRecord {
	k.mu.Lock()
	defer k.mu.Unlock()
	if rec := k.records[name]; rec == nil || rec.uid != uid {
		k.lastPodIP = k.lastPodIP.Next()
		k.records[name] = &podRecord{uid: uid, skew: clockSkew(node), runtime: runtime{ip: k.lastPodIP.String()}}
	}
	return k.records[name]
}

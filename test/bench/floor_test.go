package bench

import (
	"context"
	"log"
	"os"
	"os/exec"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	watchtools "k8s.io/client-go/tools/watch"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/process"
)

// floorVariable holds a kubeconfig when the test binary is to be the floor.
const floorVariable = "ROLLCALL_BENCH_FLOOR"

const floorWriters = 16

func startFloor(t *trial) *process.Process {
	cmd := exec.Command(must(os.Executable())(t.b))
	cmd.Env = append(os.Environ(), floorVariable+"="+t.Kubeconfig)
	return t.Spawn(t.b, "floor", cmd)
}

// floor is the least that any controller on client-go must do in a trial: it watches nodes, pods and one DaemonSet,
// and deletes and creates pods. It checks nothing, writes no status, event or log, and survives no fault.
type floor struct {
	ctx    context.Context
	client kubernetes.Interface
	writes chan func() error
	ds     *appsv1.DaemonSet
	// pods holds each node's pod: nil if it has none yet.
	pods map[string]*floorPod
	// outdated lists the nodes that wait for a replacement, and replacing holds those in the middle of one.
	outdated  []string
	replacing map[string]bool
}

type floorPod struct{ name, image string }

func orExit[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// runFloor never returns.
func runFloor(kubeconfig string) {
	config := orExit(clientcmd.BuildConfigFromFlags("", kubeconfig))
	config.QPS, config.Burst, config.ContentType = qps, burst, runtime.ContentTypeProtobuf
	config.DisableCompression = true
	f := &floor{
		ctx: context.Background(), client: orExit(kubernetes.NewForConfig(config)), writes: make(chan func() error, 1<<16),
		pods: map[string]*floorPod{}, replacing: map[string]bool{},
	}
	var writers sync.WaitGroup
	for range floorWriters {
		writers.Go(func() {
			for write := range f.writes {
				orExit(0, write())
			}
		})
	}
	core, apps := f.client.CoreV1(), f.client.AppsV1().DaemonSets("")
	listedDaemonSets := orExit(apps.List(f.ctx, metav1.ListOptions{}))
	f.ds = &listedDaemonSets.Items[0]
	listed := orExit(core.Pods("").List(f.ctx, metav1.ListOptions{}))
	for i := range listed.Items {
		f.podChanged(watch.Added, &listed.Items[i])
	}
	listedNodes := orExit(core.Nodes().List(f.ctx, metav1.ListOptions{}))
	for i := range listedNodes.Items {
		f.handle(watch.Event{Object: &listedNodes.Items[i]})
	}
	pods := f.watch(core.Pods("").Watch, listed.ResourceVersion)
	nodes := f.watch(core.Nodes().Watch, listedNodes.ResourceVersion)
	daemonSets := f.watch(apps.Watch, listedDaemonSets.ResourceVersion)
	for {
		var event watch.Event
		select {
		case event = <-pods:
		case event = <-nodes:
		case event = <-daemonSets:
		}
		f.handle(event)
	}
}

// watch resumes when a busy API server ends it.
func (f *floor) watch(start cache.WatchFuncWithContext, version string) <-chan watch.Event {
	return orExit(watchtools.NewRetryWatcherWithContext(f.ctx, version, &cache.ListWatch{WatchFuncWithContext: start})).ResultChan()
}

func (f *floor) handle(event watch.Event) {
	switch object := event.Object.(type) {
	case *corev1.Pod:
		f.podChanged(event.Type, object)
	case *corev1.Node:
		if _, known := f.pods[object.Name]; !known {
			f.create(object.Name)
		}
	case *appsv1.DaemonSet:
		f.ds, f.outdated = object, nil
		for node, pod := range f.pods {
			if pod != nil && pod.image != object.Spec.Template.Spec.Containers[0].Image && !f.replacing[node] {
				f.outdated = append(f.outdated, node)
			}
		}
	default:
		log.Fatalf("a watch ended with %v", event)
	}
	budget := orExit(intstr.GetScaledValueFromIntOrPercent(f.ds.Spec.UpdateStrategy.RollingUpdate.MaxUnavailable, len(f.pods), true))
	for len(f.outdated) > 0 && len(f.replacing) < budget {
		node := f.outdated[0]
		f.outdated, f.replacing[node] = f.outdated[1:], true
		pods, name := f.client.CoreV1().Pods(f.ds.Namespace), f.pods[node].name
		f.writes <- func() error { return pods.Delete(f.ctx, name, metav1.DeleteOptions{}) }
	}
}

func (f *floor) podChanged(change watch.EventType, pod *corev1.Pod) {
	node := cluster.TargetNode(pod)
	if change == watch.Deleted {
		f.create(node)
		return
	}
	f.pods[node] = &floorPod{pod.Name, pod.Spec.Containers[0].Image}
	if harness.PodReady(pod) && pod.DeletionTimestamp == nil && f.pods[node].image == f.ds.Spec.Template.Spec.Containers[0].Image {
		delete(f.replacing, node)
	}
}

func (f *floor) create(node string) {
	f.pods[node] = nil
	pod := &corev1.Pod{ObjectMeta: f.ds.Spec.Template.ObjectMeta, Spec: f.ds.Spec.Template.Spec}
	pod.GenerateName, pod.OwnerReferences = f.ds.Name+"-", []metav1.OwnerReference{*metav1.NewControllerRef(f.ds, cluster.Kind)}
	pin := corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}
	pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{pin}}},
	}}}
	request := f.client.CoreV1().RESTClient().Post().Namespace(f.ds.Namespace).Resource("pods")
	f.writes <- func() error { return request.Body(pod).Do(f.ctx).Error() }
}

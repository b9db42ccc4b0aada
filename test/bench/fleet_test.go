package bench

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"maps"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

const (
	smallestFleet    = 40
	daemonName       = "agent"
	crowdDaemonSets  = 10
	workloadsPerNode = 10
	imagesPerNode    = 30
	// joinedLabel is on the nodes that came later.
	joinedLabel = "cloud.example/joined"
	// heartbeatPeriod is how often a kubelet reports a status that has not changed.
	heartbeatPeriod = 5 * time.Minute
	// patience bounds each wait. Only a failing run waits that long.
	patience = 30 * time.Minute
)

//go:embed testdata/daemonset.yaml
var daemonSetYAML []byte

// fleet is a sandbox whose nodes are as large as a cloud's.
type fleet struct {
	*harness.Sandbox

	tb testing.TB
	// client speaks protobuf, to take less of the cores that it shares with what is measured.
	client kubernetes.Interface
	nodes  []string
}

func newFleet(tb testing.TB, size int) *fleet {
	f := &fleet{Sandbox: harness.New(tb, harness.Options{Nodes: size}), tb: tb}
	config := rest.CopyConfig(f.Config)
	config.ContentType = runtime.ContentTypeProtobuf
	f.client = must(kubernetes.NewForConfig(config))(tb)
	nodes := must(f.client.CoreV1().Nodes().List(tb.Context(), metav1.ListOptions{}))(tb).Items
	for i := range nodes {
		f.nodes = append(f.nodes, nodes[i].Name)
	}
	f.each(len(nodes), func(ctx context.Context, i int) error {
		node := furnished(&nodes[i], i)
		node.ResourceVersion = ""
		_, err := f.client.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
		return err
	})
	return f
}

// each makes count writes, a few at a time.
func (f *fleet) each(count int, write func(context.Context, int) error) {
	f.tb.Helper()
	writes, ctx := errgroup.WithContext(f.tb.Context())
	writes.SetLimit(8)
	for i := range count {
		writes.Go(func() error { return write(ctx, i) })
	}
	harness.Must(f.tb, writes.Wait())
}

// furnished gives a node the labels, annotations and images of one in service.
func furnished(node *corev1.Node, number int) *corev1.Node {
	zone, pool := node.Labels[corev1.LabelTopologyZone], fmt.Sprint("pool-", number%8)
	maps.Copy(node.Labels, map[string]string{
		corev1.LabelInstanceTypeStable: "standard-32", corev1.LabelInstanceType: "standard-32",
		corev1.LabelFailureDomainBetaZone: zone, corev1.LabelFailureDomainBetaRegion: "sandbox",
		"beta.kubernetes.io/os": "linux", "beta.kubernetes.io/arch": "amd64", "topology.disks.example/zone": zone,
		"cloud.example/node-pool": pool, "cloud.example/capacity-type": "on-demand", "cloud.example/machine-family": "standard",
		"cloud.example/machine-image": "linux-2026-11-04", "cloud.example/instance": fmt.Sprintf("i-%017x", number),
	})
	node.Annotations = map[string]string{
		"node.alpha.kubernetes.io/ttl":                           "0",
		"volumes.kubernetes.io/controller-managed-attach-detach": "true",
		"csi.volume.kubernetes.io/nodeid":                        fmt.Sprintf(`{"disks.example":"i-%017x"}`, number),
	}
	for i := range imagesPerNode {
		name := fmt.Sprintf("registry.example/team-%d/service-%d", i%7, i)
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{
			Names: []string{fmt.Sprintf("%s@sha256:%x", name, sha256.Sum256([]byte(name))), name + ":v1.24.3"}, SizeBytes: int64(i+1) << 24,
		})
	}
	return node
}

// join adds a node.
func (f *fleet) join(name string) {
	node := furnished(simulate.Node(name, len(f.nodes)%3), len(f.nodes))
	node.Labels[joinedLabel] = "true"
	must(f.client.CoreV1().Nodes().Create(f.tb.Context(), node, metav1.CreateOptions{}))(f.tb)
	f.nodes = append(f.nodes, name)
}

func (f *fleet) createNamespace(name string) {
	core, ctx := f.client.CoreV1(), f.tb.Context()
	must(core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{}))(f.tb)
	harness.Eventually(f.tb, "the default ServiceAccount", func() error {
		_, err := core.ServiceAccounts(name).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

func (f *fleet) createDaemonSet(namespace string, edits ...func(*appsv1.DaemonSet)) *appsv1.DaemonSet {
	var ds appsv1.DaemonSet
	harness.Must(f.tb, yaml.UnmarshalStrict(daemonSetYAML, &ds))
	for _, edit := range edits {
		edit(&ds)
	}
	return must(f.client.AppsV1().DaemonSets(namespace).Create(f.tb.Context(), &ds, metav1.CreateOptions{}))(f.tb)
}

// named gives a DaemonSet another name, and pods of its own.
func named(name string) func(*appsv1.DaemonSet) {
	return func(ds *appsv1.DaemonSet) {
		ds.Name, ds.Spec.Selector.MatchLabels["app"], ds.Spec.Template.Labels["app"] = name, name, name
	}
}

// clear removes a namespace's daemon. No controller may be running.
func (f *fleet) clear(namespace string) {
	ctx, pods := f.tb.Context(), f.client.CoreV1().Pods(namespace)
	all := must(pods.List(ctx, metav1.ListOptions{}))(f.tb).Items
	f.each(len(all), func(ctx context.Context, i int) error {
		return pods.Delete(ctx, all[i].Name, *metav1.NewDeleteOptions(0))
	})
	harness.Must(f.tb, f.client.AppsV1().DaemonSets(namespace).Delete(ctx, daemonName, metav1.DeleteOptions{}))
}

// crowd covers the fleet with daemons and other pods, and returns the DaemonSets' namespaces. The pods are made bound,
// which is several times quicker than through a controller and the scheduler.
func (f *fleet) crowd() []string {
	var namespaces []string
	var template corev1.PodTemplateSpec
	for i := range crowdDaemonSets {
		namespace := fmt.Sprint("daemon-", i)
		f.createNamespace(namespace)
		ds := f.createDaemonSet(namespace)
		template = *ds.Spec.Template.DeepCopy()
		template.Labels[cluster.GenerationLabel] = "1"
		f.seed(namespace, template, metav1.NewControllerRef(ds, cluster.Kind), 1)
		namespaces = append(namespaces, namespace)
	}
	// The sandbox runs no controller for this kind of owner, so nothing interferes with its pods.
	const namespace = "workloads"
	f.createNamespace(namespace)
	template.Labels = map[string]string{"app": "service", "pod-template-hash": "5d8f7c9b64"}
	owner := must(f.client.CoreV1().ReplicationControllers(namespace).Create(f.tb.Context(), &corev1.ReplicationController{
		ObjectMeta: metav1.ObjectMeta{Name: "service"}, Spec: corev1.ReplicationControllerSpec{Template: &template},
	}, metav1.CreateOptions{}))(f.tb)
	f.seed(namespace, template, metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ReplicationController")), workloadsPerNode)
	return namespaces
}

// seed returns once the pods are ready.
func (f *fleet) seed(namespace string, template corev1.PodTemplateSpec, owner *metav1.OwnerReference, perNode int) {
	pods := watchPods(f, namespace)
	defer pods.stop()
	count := len(f.nodes) * perNode
	f.createBoundPods(namespace, template, owner, count)
	pods.awaitReady(template.Spec.Containers[0].Image, count)
	progress("%s has its %d pods", namespace, count)
}

// createBoundPods deals pods out to the nodes.
func (f *fleet) createBoundPods(namespace string, template corev1.PodTemplateSpec, owner *metav1.OwnerReference, count int) {
	f.each(count, func(ctx context.Context, i int) error {
		pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		pod.Name, pod.OwnerReferences, pod.Spec.NodeName = fmt.Sprint(owner.Name, "-", i), []metav1.OwnerReference{*owner}, f.nodes[i%len(f.nodes)]
		_, err := f.client.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{})
		return err
	})
}

// beat has every node report its status as often as a kubelet does, until the benchmark ends.
func (f *fleet) beat() {
	nodes, ctx, done := f.nodes, f.tb.Context(), make(chan struct{})
	f.tb.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		ticks := time.Tick(heartbeatPeriod / time.Duration(len(nodes)))
		for i := 0; ; i++ {
			select {
			case <-ctx.Done():
				return
			case now := <-ticks:
				patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","lastHeartbeatTime":%q}]}}`, now.UTC().Format(time.RFC3339))
				_, err := f.client.CoreV1().Nodes().Patch(ctx, nodes[i%len(nodes)], types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
				if err != nil && ctx.Err() == nil {
					f.tb.Errorf("a heartbeat failed: %v", err)
				}
			}
		}
	}()
}

package controller

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/model/workload"
)

// cachedPod is what the cache keeps of a pod.
type cachedPod struct {
	// pod is for the planners; nil if the pod's controller is not a DaemonSet.
	pod *cluster.Pod
	// helper is nil for any but a helper pod.
	helper *cluster.Helper
	// forLedger is for the deletion record; nil unless a DaemonSet controls the pod.
	forLedger *ledger.Pod
	// asNeighbour is for the gate workloads of every other DaemonSet.
	asNeighbour workload.Pod
	// workloadNode is the pod's node, if a drain would evict the pod.
	workloadNode   string
	createdByStock bool
}

type cachedDaemonSet struct {
	object *unstructured.Unstructured
	ds     *cluster.DaemonSet
	// stockStatusWrite is when the stock controller last wrote the status; zero if it never did.
	stockStatusWrite time.Time
}

type cachedPolicy struct {
	object *unstructured.Unstructured
	policy *v1alpha1.DaemonSetPolicy
}

type cachedNamespace struct {
	name        string
	labels      labels.Set
	terminating bool
}

// reducePod may be given a lean pod, which lacks most of its spec.
func (c *clusterCache) reducePod(pod *corev1.Pod) *cachedPod {
	cached := cachedPod{workloadNode: intern(cluster.WorkloadNode(pod)), asNeighbour: workload.NewPod(pod), helper: cluster.NewHelper(pod)}
	if cluster.IsClaimable(pod) {
		cached.pod, cached.createdByStock = c.labels.internPod(cluster.NewPod(pod)), cluster.IsDaemon(pod) && cluster.CreatedByStock(pod)
		cached.forLedger = ledger.NewPod(pod, cached.pod)
	}
	if cached == (cachedPod{}) {
		return nil
	}
	return &cached
}

func reduceNamespace(namespace *corev1.Namespace) *cachedNamespace {
	return &cachedNamespace{name: namespace.Name, labels: namespace.Labels, terminating: namespace.DeletionTimestamp != nil}
}

func reduceRevision(object *appsv1.ControllerRevision) *revision.Stored {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil && owner.Kind != cluster.Kind.Kind && owner.Kind != v1alpha1.PolicyKind.Kind {
		return nil
	}
	return revision.NewStored(object)
}

func (c *clusterCache) reduceDaemonSet(object *unstructured.Unstructured) *cachedDaemonSet {
	stockStatusWrite := cluster.StatusWritten(object.GetManagedFields(), cluster.StockManagers...)
	// Dropping managedFields saves memory. An update that omits them leaves them unchanged.
	object.SetManagedFields(nil)
	ds, err := cluster.NewDaemonSet(object)
	if err != nil {
		c.log.Error(err, "Leaving a DaemonSet alone that cannot be read")
		return nil
	}
	return &cachedDaemonSet{object: object, ds: ds, stockStatusWrite: stockStatusWrite}
}

func (c *clusterCache) reducePolicy(object *unstructured.Unstructured) *cachedPolicy {
	object.SetManagedFields(nil)
	decoded, err := policy.Decode(object)
	if err != nil {
		c.log.Error(err, "Holding the rollout of a policy that cannot be read")
	}
	return &cachedPolicy{object: object, policy: decoded}
}

func (c *clusterCache) reduceClusterPolicy(object *unstructured.Unstructured) *v1alpha1.ClusterDaemonSetPolicy {
	decoded, err := policy.DecodeCluster(object)
	if err != nil {
		c.log.Error(err, "Holding the rollouts under a cluster policy that cannot be read")
	}
	return decoded
}

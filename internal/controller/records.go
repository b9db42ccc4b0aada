package controller

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
)

// podRecord is what is kept of any pod.
type podRecord struct {
	// pod is nil if it is controlled by something other than a DaemonSet.
	pod *cluster.Pod
	// daemon is nil unless a DaemonSet controls it.
	daemon *ledger.Pod
	// workloadOn is the pod's node if it is a workload.
	workloadOn  string
	madeByStock bool
}

type daemonSetRecord struct {
	object *unstructured.Unstructured
	ds     *cluster.DaemonSet
	// stockWrote is when the stock controller last wrote the status; zero if it never did.
	stockWrote time.Time
}

type policyRecord struct {
	object *unstructured.Unstructured
	policy *v1alpha1.DaemonSetPolicy
}

// reducePod may be given a lean pod, which lacks most of its spec.
func (w *world) reducePod(pod *corev1.Pod) *podRecord {
	record := podRecord{workloadOn: cluster.WorkloadNode(pod)}
	if cluster.IsClaimable(pod) {
		record.pod, record.madeByStock = w.labels.sharePod(cluster.NewPod(pod)), cluster.IsDaemon(pod) && madeByStock(pod)
		record.daemon = ledger.NewPod(pod, record.pod)
	}
	if record == (podRecord{}) {
		return nil
	}
	return &record
}

func reduceRevision(object *appsv1.ControllerRevision) *revision.Stored {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil && owner.Kind != cluster.Kind.Kind && owner.Kind != v1alpha1.PolicyKind.Kind {
		return nil
	}
	return revision.NewStored(object)
}

func (w *world) reduceDaemonSet(object *unstructured.Unstructured) *daemonSetRecord {
	stockWrote := stockWroteStatus(object.GetManagedFields())
	// A write that leaves out managedFields leaves them as they are.
	object.SetManagedFields(nil)
	ds, err := cluster.NewDaemonSet(object)
	if err != nil {
		w.log.Error(err, "Leaving a DaemonSet alone that cannot be read")
		return nil
	}
	return &daemonSetRecord{object: object, ds: ds, stockWrote: stockWrote}
}

func (w *world) reducePolicy(object *unstructured.Unstructured) *policyRecord {
	object.SetManagedFields(nil)
	decoded, err := policy.Decode(object)
	if err != nil {
		w.log.Error(err, "Holding the rollout of a policy that cannot be read")
	}
	return &policyRecord{object: object, policy: decoded}
}

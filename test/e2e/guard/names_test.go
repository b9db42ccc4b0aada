package guard_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

// In most rollouts to 5,000 nodes, the name that a slot gives its pod is by chance that of another node's.
func TestANodeGetsItsPodThoughTheNameIsTaken(t *testing.T) {
	install(t)
	d := newRig(t, sandbox, 2).guarded(func(ds *appsv1.DaemonSet) { ds.Spec.Template.Annotations[simulate.StopDelay] = "30s" })
	d.SetImage(agent, v2)
	slot := d.awaitPolicy("a slot", func(p *v1alpha1.DaemonSetPolicy) bool { return len(p.Status.Slots) > 0 }).Status.Slots[0]
	name, pods := revision.SlotPodName(&cluster.DaemonSet{Name: agent}, &slot), sandbox.Client.CoreV1().Pods(d.Namespace)
	_, err := pods.Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.PodSpec{SchedulerName: "none", Containers: []corev1.Container{{Name: "main", Image: "other"}}},
	}, metav1.CreateOptions{})
	harness.Must(t, err)
	harness.Must(t, pods.DeleteCollection(t.Context(), *metav1.NewDeleteOptions(0), metav1.ListOptions{FieldSelector: "spec.nodeName=" + slot.Node}))
	d.await(v1alpha1.ReasonSoaking, slot.Node)
}

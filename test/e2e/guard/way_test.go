package guard_test

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

func TestNeverInTheWayWithRollcallUp(t *testing.T) { neverInTheWay(t, v1, func(*installation) {}) }

func TestNeverInTheWayWithRollcallDown(t *testing.T) { neverInTheWay(t, v2, (*installation).kill) }

// neverInTheWay does everyday things to DaemonSets in mid-rollout, where new pods are to get the image.
func neverInTheWay(t *testing.T, image string, first func(*installation)) {
	t.Helper()
	in := install(t)
	d, doomed := newRig(t, sandbox, 6).guarded(), newRig(t, sandbox, 2).guarded()
	d.midCanary()
	doomed.midCanary()
	first(in)
	ctx, core, n := t.Context(), sandbox.Client.CoreV1(), d.Nodes
	harness.Must(t, core.Namespaces().Delete(ctx, doomed.Namespace, metav1.DeleteOptions{}))

	// replaced checks that a node's pod can be ended in some way, and that the node gets another.
	replaced := func(node string, end func(pod string)) {
		t.Helper()
		old := d.WaitPod(agent, node, v1)
		end(old.Name)
		d.awaitGone(old)
		d.WaitPod(agent, node, image)
	}
	replaced(n[1], d.DeletePod)
	replaced(n[2], func(pod string) {
		harness.Must(t, core.Pods(d.Namespace).EvictV1(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod}}))
	})
	replaced(n[3], func(pod string) { d.SetPodBehavior(pod, simulate.Evict) })
	d.WaitPod(agent, d.AddNode(), image)

	// An autoscaler drains a node, and deletes it.
	d.Kubectl("run", "job", "--image=job:v1", `--overrides={"spec": {"nodeName": "`+n[4]+`"}}`)
	d.Kubectl("drain", n[4], "--ignore-daemonsets", "--force", "--timeout="+harness.Timeout.String())
	d.WaitPod(agent, n[4], v1)
	d.DeleteNode(n[4])

	tainted := d.WaitPod(agent, n[5], v1)
	d.UpdateNode(n[5], func(node *corev1.Node) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: "retired", Effect: corev1.TaintEffectNoExecute})
	})
	d.awaitGone(tainted)

	d.Kubectl("delete", "ds/"+agent)
	harness.Eventually(t, "the DaemonSet's pods to be deleted", func() error {
		// With no kubelet to confirm it, the deleted node's pod stays terminating for a while.
		for _, pod := range d.Pods(agent) {
			if pod.DeletionTimestamp == nil {
				return fmt.Errorf("%s is left on %s", pod.Name, pod.Spec.NodeName)
			}
		}
		return nil
	})
	harness.Eventually(t, "the namespace to go", func() error {
		if namespace, err := core.Namespaces().Get(ctx, doomed.Namespace, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return errors.Join(err, fmt.Errorf("its status is %+v", namespace.Status))
		}
		return nil
	})
}

func (d *daemon) awaitGone(old *corev1.Pod) {
	d.t.Helper()
	harness.Eventually(d.t, "pod "+old.Name+" to go", func() error {
		for _, pod := range d.Pods(d.name) {
			if pod.UID == old.UID {
				return fmt.Errorf("it is %s", pod.Status.Phase)
			}
		}
		return nil
	})
}

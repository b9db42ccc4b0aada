package chart_test

import (
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/test/harness"
)

const (
	agent       = "agent"
	v1, v2, bad = "agent:v1", "agent:v2", "agent:crash"

	rollsBack = "{onFailure: Rollback, gates: {maxRestarts: 0}}"
	asksFirst = "{onFailure: Rollback, gates: {maxRestarts: 0}, waves: [{name: canary, count: 1, approval: Manual}]}"

	stockManager = "kube-controller-manager"
)

// deploy covers the nodes with v1. The default policy, which would stage that, covers the DaemonSet only afterwards.
func (c *cluster) deploy(name string, edits ...func(*appsv1.DaemonSet)) {
	c.t.Helper()
	optOut := func(ds *appsv1.DaemonSet) {
		metav1.SetMetaDataAnnotation(&ds.ObjectMeta, policy.OptOutAnnotation, "none")
	}
	c.CreateDaemonSet(name, v1, append(edits, optOut)...)
	c.WaitRolledOut(name, len(c.Nodes))
	c.UpdateDaemonSet(name, func(ds *appsv1.DaemonSet) { delete(ds.Annotations, policy.OptOutAnnotation) })
}

func (c *cluster) applyPolicy(name, rollout string) {
	c.t.Helper()
	c.ApplyPolicy(name, harness.Brisk(c.t, "rollout: "+rollout))
}

// guard gives a DaemonSet a policy, and waits until that has a stable revision.
func (c *cluster) guard(name, rollout string) {
	c.t.Helper()
	c.applyPolicy(name, rollout)
	c.await(name, v1alpha1.PhaseStable)
}

// fail releases a bad image, and waits until every node is back on v1.
func (c *cluster) fail(name, image string) {
	c.t.Helper()
	c.SetImage(name, image)
	c.await(name, v1alpha1.PhaseRolledBack)
	c.WaitImages(name, harness.Everywhere(v1, c.Nodes...))
}

func (c *cluster) policy(name string) *unstructured.Unstructured {
	c.t.Helper()
	object, err := c.Policies().Get(c.t.Context(), name, metav1.GetOptions{})
	harness.Must(c.t, err)
	return object
}

// await returns the policy once its status is current and in the phase, with one of the reasons if any is given.
func (c *cluster) await(name string, phase v1alpha1.Phase, reasons ...v1alpha1.Reason) (object *unstructured.Unstructured) {
	c.t.Helper()
	harness.Eventually(c.t, fmt.Sprintf("the policy %s to be %s %s", name, phase, reasons), func() error {
		object = c.policy(name)
		p, err := policy.Decode(object)
		harness.Must(c.t, err)
		if p.Status.Phase != phase || (len(reasons) > 0 && !slices.Contains(reasons, policy.ReasonOf(&p.Status))) {
			return fmt.Errorf("%s: %s", p.Status.Phase, p.Status.Reason)
		}
		return policy.Lag(p, c.GetDaemonSet(policy.DaemonSetName(p)))
	})
	return object
}

// join adds a node, and checks the pod that it gets. That shows who is at work, and that they have had their chance to
// do harm. Under the guard either controller may be the creator: rollcall steps in for one that takes over 2 s.
func (c *cluster) join(name, image string, creators ...string) {
	c.t.Helper()
	node := c.AddNode()
	harness.Eventually(c.t, "a pod on "+node, func() error {
		pods := c.Pods(name)
		for i := range pods {
			if pod := &pods[i]; pod.Spec.NodeName == node {
				if got := pod.Spec.Containers[0].Image; got != image || !slices.Contains(creators, harness.Creator(pod)) {
					c.t.Errorf("the pod on %s runs %s and is by %s, want %s by one of %q", node, got, harness.Creator(pod), image, creators)
				}
				return nil
			}
		}
		return errors.New(harness.DescribePods(pods))
	})
}

// watchPods returns a check that none of the DaemonSet's pods has been deleted since.
func (c *cluster) watchPods(name string) (untouched func()) {
	c.t.Helper()
	observer := c.Observe(name)
	return func() {
		c.t.Helper()
		harness.Equal(c.t, "the nodes that lost a pod of "+name, observer.History().Deletions().Nodes(), nil)
	}
}

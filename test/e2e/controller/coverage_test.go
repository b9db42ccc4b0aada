package controller_test

import (
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

func TestOnePodOnEachNodeAsNodesJoinAndLeave(t *testing.T) {
	s := newScene(t, 3)
	observer := s.Observe(app)
	pods := s.install()
	s.waitEvent(corev1.EventTypeNormal, "SuccessfulCreate", "Created pod: "+pods[s.Nodes[0]].Name)

	s.AddNode()
	s.waitRunning(v1, s.Nodes...)
	s.checkChanges(observer, s.Nodes, nil)
	for _, created := range observer.History().Creations() {
		harness.Equal(t, "nodeName before the scheduler has bound the pod", created.Pod.Spec.NodeName, "")
	}

	s.DeleteNode(s.Nodes[0])
	s.waitStatus(counts{desired: 3, current: 3, ready: 3, available: 3, updated: 3})
}

func TestUnboundPodGoesWithItsNode(t *testing.T) {
	s := newScene(t, 2)
	observer := s.Observe(app)
	s.CreateDaemonSet(app, v1, func(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.SchedulerName = "absent" })
	s.waitStatus(counts{desired: 2, current: 2, unavailable: 2, updated: 2})

	both := s.Nodes
	s.DeleteNode(both[0])
	s.waitStatus(counts{desired: 1, current: 1, unavailable: 1, updated: 1})
	s.Settle(app)
	s.checkChanges(observer, both, both[:1])
}

func TestSelectorAffinityAndTolerationChooseNodes(t *testing.T) {
	const controlPlaneRole = "node-role.kubernetes.io/control-plane"
	s := newScene(t, 3)
	gpu, ssd := s.Nodes[0], s.Nodes[1]
	s.LabelNode(gpu, "pool", "gpu")
	s.LabelNode(ssd, "pool", "ssd")
	workers := s.Nodes
	s.AddNode(func(n *corev1.Node) {
		n.Spec.Taints = []corev1.Taint{{Key: controlPlaneRole, Effect: corev1.TaintEffectNoSchedule}}
	})
	pool := func(operator corev1.NodeSelectorOperator, values ...string) func(*appsv1.DaemonSet) {
		return func(ds *appsv1.DaemonSet) {
			ds.Spec.Template.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
					MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "pool", Operator: operator, Values: values}},
				}}},
			}}
		}
	}
	for name, c := range map[string]struct {
		edit  func(*appsv1.DaemonSet)
		nodes []string
	}{
		"plain":      {func(*appsv1.DaemonSet) {}, workers},
		"selector":   {func(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.NodeSelector["pool"] = "gpu" }, []string{gpu}},
		"affinity":   {pool(corev1.NodeSelectorOpIn, "gpu", "ssd"), []string{gpu, ssd}},
		"aversion":   {pool(corev1.NodeSelectorOpNotIn, "gpu"), workers[1:]},
		"node-name":  {func(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.NodeName = ssd }, []string{ssd}},
		"toleration": {tolerating(controlPlaneRole), s.Nodes},
	} {
		s.CreateDaemonSet(name, v1, c.edit)
		s.WaitRolledOut(name, len(c.nodes))
		s.WaitImages(name, harness.Everywhere(v1, c.nodes...))
	}
}

func TestPodGoesWhenItsNodeStopsMatching(t *testing.T) {
	underEachStrategy(t, 3, func(s scene, strategy func(*appsv1.DaemonSet)) {
		for _, node := range s.Nodes {
			s.LabelNode(node, "pool", "a")
		}
		pods := s.install(strategy, func(ds *appsv1.DaemonSet) {
			ds.Spec.Template.Spec.NodeSelector["pool"] = "a"
			ds.Spec.Template.Annotations[simulate.StopDelay] = "1h"
			ds.Spec.Template.Spec.TerminationGracePeriodSeconds = new(int64(3600))
		})
		observer := s.Observe(app)

		s.LabelNode(s.Nodes[0], "pool", "")
		s.setTaint(s.Nodes[1], corev1.TaintEffectNoExecute)
		s.waitStatus(counts{desired: 1, current: 1, ready: 1, available: 1, updated: 1, misscheduled: 2})
		s.waitEvent(corev1.EventTypeNormal, "SuccessfulDelete", "Deleted pod: "+pods[s.Nodes[0]].Name)
		s.Settle(app)
		s.checkChanges(observer, nil, s.Nodes[:2])

		for _, node := range s.Nodes[:2] {
			harness.Must(s.t, sandbox.Client.CoreV1().Pods(s.Namespace).Delete(s.t.Context(), pods[node].Name, *metav1.NewDeleteOptions(0)))
		}
		s.waitStatus(counts{desired: 1, current: 1, ready: 1, available: 1, updated: 1})

		s.LabelNode(s.Nodes[0], "pool", "a")
		s.setTaint(s.Nodes[1], "")
		s.waitRunning(v1, s.Nodes...)
	})
}

func TestNoScheduleTaintKeepsThePodAndShowsInStatus(t *testing.T) {
	s := newScene(t, 2)
	s.install()
	observer := s.Observe(app)

	s.setTaint(s.Nodes[0], corev1.TaintEffectNoSchedule)
	s.waitStatus(counts{desired: 1, current: 1, ready: 1, available: 1, updated: 1, misscheduled: 1})
	s.setTaint(s.Nodes[0], "")
	s.waitStatus(counts{desired: 2, current: 2, ready: 2, available: 2, updated: 2})
	s.checkChanges(observer, nil, nil)
}

func TestCordonedAndPressuredNodesGetPodsAndDownNodesKeepThem(t *testing.T) {
	s := newScene(t, 3)
	s.Kubectl("cordon", s.Nodes[0])
	s.AnnotateNode(s.Nodes[1], simulate.Pressure, "memory,disk,pid")
	harness.Eventually(t, "Kubernetes' taints", func() error {
		if cordon, pressure := s.Node(s.Nodes[0]).Spec.Taints, s.Node(s.Nodes[1]).Spec.Taints; len(cordon) != 1 || len(pressure) != 3 {
			return fmt.Errorf("%v and %v", cordon, pressure)
		}
		return nil
	})
	s.install()
	observer := s.Observe(app)

	s.NodeDown(s.Nodes[2])
	s.waitStatus(counts{desired: 2, current: 2, ready: 2, available: 2, updated: 2, misscheduled: 1})
	s.NodeUp(s.Nodes[2])
	s.waitRunning(v1, s.Nodes...)
	s.checkChanges(observer, nil, nil)
}

func TestDeletedPodIsReplacedOnItsNodeAlone(t *testing.T) {
	s := newScene(t, 3)
	pods := s.install()
	observer := s.Observe(app)

	s.Kubectl("delete", "pod", pods[s.Nodes[1]].Name)
	s.waitRunning(v1, s.Nodes...)
	s.checkChanges(observer, s.Nodes[1:2], s.Nodes[1:2])
	// A terminating pod holds its node until its containers have stopped, which its phase shows.
	stopped := func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	}
	running := func(m harness.Moment) int { return len(slices.DeleteFunc(slices.Clone(m.Nodes[s.Nodes[1]]), stopped)) }
	harness.Equal(t, "most pods running on the node", observer.History().Peak(running), 1)
}

func TestChurningDaemonSetDelaysNoOther(t *testing.T) {
	s := newScene(t, 2)
	s.install()
	churn := s.Observe("churn")
	// Succeeded pods are replaced without back-off, so this one never rests.
	s.CreateDaemonSet("churn", v1, func(ds *appsv1.DaemonSet) {
		ds.Spec.Template.Annotations[simulate.BehaviorKey] = string(simulate.Succeed)
	})
	s.waitCreations(churn, 6)

	s.AddNode()
	s.waitRunning(v1, s.Nodes...)
	s.waitCreations(churn, len(churn.History().Creations())+3)
}

func TestStatusCountsEachKindOfNode(t *testing.T) {
	s := newScene(t, 5)
	pods := s.install(harness.OnDelete)
	s.SetImage(app, v2)
	s.waitStatus(counts{desired: 5, current: 5, ready: 5, available: 5})

	s.DeletePod(pods[s.Nodes[0]].Name)
	s.SetPodBehavior(pods[s.Nodes[1]].Name, simulate.Unready)
	s.setTaint(s.Nodes[2], corev1.TaintEffectNoSchedule)
	s.waitStatus(counts{desired: 4, current: 4, ready: 3, available: 3, unavailable: 1, updated: 1, misscheduled: 1})

	s.UpdateDaemonSet(app, func(ds *appsv1.DaemonSet) { ds.Spec.MinReadySeconds = 3600 })
	s.waitStatus(counts{desired: 4, current: 4, ready: 3, unavailable: 4, updated: 1, misscheduled: 1})
}

func TestWrongCountsAreCorrectedAndForeignConditionsKept(t *testing.T) {
	s := newScene(t, 2)
	s.install()
	patch := `{"status":{"numberReady":0,"numberMisscheduled":7,"conditions":[{"type":"Audited","status":"True","reason":"ByHand"}]}}`
	_, err := sandbox.Client.AppsV1().DaemonSets(s.Namespace).Patch(t.Context(), app, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, "status")
	harness.Must(t, err)
	s.waitStatus(counts{desired: 2, current: 2, ready: 2, available: 2, updated: 2})

	s.roll(v2)
	harness.Equal(t, "conditions", s.GetDaemonSet(app).Status.Conditions,
		[]appsv1.DaemonSetCondition{{Type: "Audited", Status: corev1.ConditionTrue, Reason: "ByHand"}})
}

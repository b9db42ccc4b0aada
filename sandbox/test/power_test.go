package test

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/test/harness"
)

func testReboot(t *testing.T, s *harness.Sandbox) {
	sc := s.Scope(t, 1)
	node := sc.Nodes[0]
	sc.CreateDaemonSet("agent", "agent:v1", func(ds *appsv1.DaemonSet) {
		ds.Spec.Template.Spec.InitContainers = []corev1.Container{{Name: "init", Image: "init:v1"}}
	})
	name := waitForPod(t, sc, "agent", "ready", harness.PodReady).Name
	for boots := int32(1); boots <= 2; boots++ {
		before := sc.Node(node).Status.NodeInfo.BootID
		sc.RebootNode(node)
		if after := sc.Node(node).Status.NodeInfo.BootID; before == "" || after == before {
			t.Errorf("the boot ID went from %q to %q", before, after)
		}
		status := sc.WaitRestarted(name, boots).Status
		harness.Equal(t, "the init container's restarts", status.InitContainerStatuses[0].RestartCount, boots)
		harness.Equal(t, "the container's restarts", status.ContainerStatuses[0].RestartCount, boots)
		harness.Equal(t, "why its last run ended", status.ContainerStatuses[0].LastTerminationState.Terminated.Reason, "Unknown")
	}
}

func testShutdown(t *testing.T, s *harness.Sandbox) {
	sc := s.Scope(t, 1)
	node := sc.Nodes[0]
	createPod(t, sc, "clean", "agent:v1", nil)
	createPod(t, sc, "broken", "agent:missing", nil)
	sc.CreateDaemonSet("agent", "agent:v1", func(ds *appsv1.DaemonSet) {
		ds.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	})
	waitForPod(t, sc, "clean", "ready", harness.PodReady)
	waitForPod(t, sc, "broken", "backing off", waiting("ImagePullBackOff", 0))
	old := waitForPod(t, sc, "agent", "ready", harness.PodReady)
	before := sc.Node(node).Status.NodeInfo.BootID

	sc.ShutDownNode(node)
	if conditions := sc.Node(node).Status.Conditions; !slices.ContainsFunc(conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && strings.Contains(c.Message, "node is shutting down")
	}) {
		t.Errorf("the node does not say that it is shutting down: %v", conditions)
	}
	waitForPod(t, sc, "clean", "succeeded", endedByShutdown(corev1.PodSucceeded, ""))
	waitForPod(t, sc, "broken", "failed", endedByShutdown(corev1.PodFailed, "Terminated"))
	waitForPod(t, sc, "agent", "rejected", func(p *corev1.Pod) bool {
		return p.Status.Phase == corev1.PodFailed && p.Status.Reason == "NodeShutdown" &&
			strings.HasPrefix(p.Status.Message, "Pod was rejected: ") && len(p.Status.ContainerStatuses) == 0
	})

	sc.NodeDown(node)
	sc.NodeUp(node)
	if sc.Node(node).Status.NodeInfo.BootID == before {
		t.Error("the node came back with its old boot ID")
	}
	waitForPod(t, sc, "agent", "new and ready", func(p *corev1.Pod) bool { return p.UID != old.UID && harness.PodReady(p) })
}

func endedByShutdown(phase corev1.PodPhase, reason string) func(*corev1.Pod) bool {
	return func(p *corev1.Pod) bool {
		return p.Status.Phase == phase && p.Status.Reason == reason && slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue &&
				c.Reason == corev1.PodReasonTerminationByKubelet && strings.Contains(c.Message, "imminent node shutdown")
		})
	}
}

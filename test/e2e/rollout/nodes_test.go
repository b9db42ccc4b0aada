package rollout_test

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

// awaitCounts waits until the policy's status has counted the nodes so.
func (r *rig) awaitCounts(what string, holds func(v1alpha1.NodeCounts) bool) {
	r.t.Helper()
	harness.Eventually(r.t, what, func() error {
		if !holds(r.GetPolicy(agent).Status.Nodes) {
			return r.situation()
		}
		return nil
	})
}

// takeDown returns once the controller knows that the nodes, and no others, are down.
func (r *rig) takeDown(nodes ...string) {
	r.t.Helper()
	for _, node := range nodes {
		r.NodeDown(node)
	}
	r.awaitCounts("the nodes to count as down", func(c v1alpha1.NodeCounts) bool { return int(c.NodeDown) == len(nodes) })
}

func deadNodeDoesNotBlockAndCatchesUp(r *rig) {
	dead, living := r.Nodes[0], r.Nodes[1:]
	r.start(`rollout: {}`)
	r.takeDown(dead)
	r.release("v2")
	r.awaitPods("v2", living...)
	r.await(v1alpha1.ReasonUpToDate, dead+" will catch up")
	r.wantDeleted(living...)
	r.wantPeakUnavailable(1, living...)
	r.NodeUp(dead)
	r.awaitStable("v2")
}

func releaseThatTakesANodeDownStops(r *rig) {
	first := r.Nodes[0]
	r.start(`rollout: {}`)
	r.release("v2", slowToStart("1h"))
	r.awaitPod("v2", first)
	r.takeDown(first)
	r.staysAt(first)
	r.patchPolicy(`rollout: {gates: {progressDeadline: 1s}}`)
	r.awaitPhase(v1alpha1.PhaseHalted, v1alpha1.ReasonNodeWentDown, first)
	r.staysAt(first)
}

func nodeThatDiesAfterItsUpdateStopsTheRest(r *rig) {
	first := r.Nodes[0]
	r.start(manualCanary)
	r.release("v2")
	r.await(v1alpha1.ReasonAwaitingApproval)
	r.takeDown(first)
	r.steer("promote")
	r.staysAt(first)
	r.patchPolicy(`rollout: {gates: {progressDeadline: 1s}}`)
	r.awaitPhase(v1alpha1.PhaseHalted, v1alpha1.ReasonNodeWentDown, first)
	r.staysAt(first)
}

func tooManyNodesDownSparesReadyPods(r *rig) {
	n := r.Nodes
	r.start(`rollout: {maxDown: 1}`)
	r.takeDown(n[3], n[4])
	r.release("v2")
	r.awaitPhase(v1alpha1.PhaseWaiting, v1alpha1.ReasonTooManyDown, n[3], n[4])
	r.staysAt()
	r.NodeUp(n[3])
	r.awaitPods("v2", n[:4]...)
}

func unreadyOldPodsStillGoOneAtATime(r *rig) {
	n := r.Nodes
	r.start(manualCanary)
	r.release("v2")
	r.await(v1alpha1.ReasonAwaitingApproval)
	for _, node := range n[1:] {
		r.SetPodBehavior(r.awaitPod("v1", node), simulate.Unready)
	}
	r.awaitCounts("the old pods to be unavailable", func(c v1alpha1.NodeCounts) bool { return c.Available == 1 })
	r.steer("promote")
	r.awaitStable("v2")
	r.wantDeleted(n...)

	peak := r.observer.History().Peak(func(m harness.Moment) int {
		return len(slices.DeleteFunc(m.Unavailable(n), func(node string) bool {
			return slices.ContainsFunc(m.Nodes[node], func(pod *corev1.Pod) bool { return tagOf(pod) == "v1" && pod.DeletionTimestamp == nil })
		}))
	})
	if peak != 1 {
		r.t.Errorf("at worst %d nodes were being replaced at once, want 1", peak)
	}
}

package rollout_test

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/test/harness"
)

// manualCanary updates the first node, and then waits for approval.
const manualCanary = `rollout: {waves: [{name: canary, count: 1, approval: Manual}]}`

func canaryThenZoneByZone(r *rig) {
	// The nodes are dealt over three zones, so 3 and 6 share one.
	n := r.Nodes
	for _, i := range []int{3, 6, 7} {
		r.LabelNode(n[i], "pool", "staging")
	}
	r.start(`
rollout:
  waves:
  - {name: canary, selector: {matchLabels: {pool: staging}}, count: 2, spreadBy: topology.kubernetes.io/zone, approval: Manual}
  - {name: zones, eachValueOf: topology.kubernetes.io/zone, approval: Manual}`)
	labels := r.Node(n[3]).Labels
	r.release("v2")
	r.awaitPhase(v1alpha1.PhaseWaiting, v1alpha1.ReasonAwaitingApproval, "wave canary", n[3], n[7])
	r.staysAt(n[3], n[7])
	r.Kubectl("wait", "dsp/"+agent, "--for=condition=Reconciling", "--timeout=0")

	for _, zone := range []string{"zones/zone-a", "zones/zone-b", "zones/zone-c"} {
		r.steer("promote")
		if status := r.await(v1alpha1.ReasonAwaitingApproval, zone); status.Wave != zone {
			r.t.Fatalf("the wave is %q, want %q", status.Wave, zone)
		}
	}
	r.steer("promote")
	r.awaitStable("v2")
	r.wantDeleted(n[3], n[7], n[0], n[6], n[1], n[4], n[2], n[5], n[8])
	r.wantPeakUnavailable(1, n...)
	r.Kubectl("wait", "dsp/"+agent, "--for=condition=Ready", "--timeout=0")
	if now := r.Node(n[3]).Labels; len(now) != len(labels) {
		r.t.Errorf("the canary's labels went from %v to %v", labels, now)
	}
}

func onDeleteGoesNodeByNodeWithApproval(r *rig) {
	r.start(`rollout: {maxUnavailable: 3, waves: [{name: all, approval: EachNode}]}`, harness.OnDelete)
	r.release("v2")
	for done := 1; done < len(r.Nodes); done++ {
		r.await(v1alpha1.ReasonAwaitingApproval, r.Nodes[done]+" is next")
		r.awaitPods("v2", r.Nodes[:done]...)
		r.staysAt(r.Nodes[:done]...)
		r.steer("promote")
	}
	r.awaitStable("v2")
	r.wantDeleted(r.Nodes...)
}

func emptyWaveWaitsUntilItIsSkipped(r *rig) {
	r.start(`rollout: {waves: [{name: canary, selector: {matchLabels: {pool: stagign}}}]}`)
	r.release("v2")
	r.awaitPhase(v1alpha1.PhaseWaiting, v1alpha1.ReasonEmptyWave, "canary")
	r.staysAt()
	wantExit(r.t, r.rollcall("promote"), 0, "empty wave canary skipped")
	r.awaitStable("v2")
}

func soakHoldsUntilFullPromotion(r *rig) {
	r.start(`rollout: {waves: [{name: canary, count: 1, soak: 1h}, {name: others, approval: Manual}]}`)
	r.release("v2")
	r.awaitPhase(v1alpha1.PhaseProgressing, v1alpha1.ReasonSoaking, r.Nodes[0])
	wantExit(r.t, r.rollcall("promote"), 1, "needs no approval", "--full")
	r.staysAt(r.Nodes[0])
	r.steer("promote", "--full")
	r.awaitStable("v2")
	r.wantPeakUnavailable(1, r.Nodes...)
}

func newTemplateStartsAgainAtTheFirstWave(r *rig) {
	n := r.Nodes
	r.start(`rollout: {waves: [{name: canary, count: 1, approval: Manual}, {name: second, count: 1, soak: 1h, approval: Manual}]}`)
	r.release("v2")
	r.await(v1alpha1.ReasonAwaitingApproval, "wave canary")
	r.steer("promote")
	r.await(v1alpha1.ReasonSoaking, "wave second")
	wantExit(r.t, r.rollcall("promote"), 0, "wave second")

	// Neither of v2's approvals may serve v3.
	r.release("v3")
	// Were the controller to see the end of the soak before v3, it would take v2 further.
	r.await(v1alpha1.ReasonAwaitingApproval, "wave canary")
	r.applyPolicy(`rollout: {waves: [{name: canary, count: 1, approval: Manual}, {name: second, count: 1, approval: Manual}]}`)
	r.await(v1alpha1.ReasonAwaitingApproval, "wave canary")
	r.staysAt(n[0], n[1], n[0])
	r.steer("promote")
	r.await(v1alpha1.ReasonAwaitingApproval, "wave second")
	r.awaitPods("v1", n[2:]...)
	r.steer("promote")
	r.awaitStable("v3")
	r.wantReached("v2", n[0], n[1])
	r.wantReached("v3", n...)
}

func surgeLosesNoCoverage(r *rig) {
	r.start(manualCanary, harness.MaxSurge("1"))
	r.release("v2")
	r.await(v1alpha1.ReasonAwaitingApproval)
	r.staysAt(r.Nodes[0])
	r.steer("promote")
	r.awaitStable("v2")
	r.wantPeakUnavailable(0, r.Nodes...)
	if peak := r.observer.History().PeakSurge(); peak != 1 {
		r.t.Errorf("at worst %d nodes surged at once, want 1", peak)
	}
}

func deletingThePolicyHandsTheDaemonSetBack(r *rig) {
	r.start(manualCanary)
	r.release("v2")
	r.await(v1alpha1.ReasonAwaitingApproval)
	r.steer("abort")
	r.await(v1alpha1.ReasonAborted, "rolled back")
	harness.Must(r.t, r.Policies().Delete(r.t.Context(), agent, metav1.DeleteOptions{}))
	// The template has failed, so it stays held until a person releases it.
	r.staysAt(r.Nodes[0], r.Nodes[0])
	r.Kubectl("annotate", "ds/"+agent, policy.ReleaseAnnotation+"=true")
	if r.mode.unguarded {
		// The DaemonSet's own strategy is OnDelete, until someone changes it.
		r.staysAt(r.Nodes[0], r.Nodes[0])
		r.UpdateDaemonSet(agent, harness.MaxUnavailable("1"))
	}
	r.awaitPods("v2", r.Nodes...)
	r.WaitRolledOut(agent, len(r.Nodes))
	r.wantPeakUnavailable(1, r.Nodes...)
}

func killedControllerCarriesOn(r *rig) {
	n := slices.Clone(r.Nodes)
	restart := func(meanwhile func()) {
		r.controller.Kill()
		meanwhile()
		r.controller = r.mode.startController(r.t, r.Sandbox)
	}
	r.start(manualCanary)
	r.release("v2", slowToStart("500ms"))
	r.awaitPod("v2", n[0])
	restart(func() {})
	r.await(v1alpha1.ReasonAwaitingApproval, n[0])

	// The node that joins sorts before the canary, and must not take its place.
	var joined string
	restart(func() {
		joined = r.AddNode(func(node *corev1.Node) { node.Name = r.Namespace + "-node-0" })
	})
	r.awaitPod("v1", joined)
	r.staysAt(n[0])
	r.awaitPods("v1", joined)
	r.await(v1alpha1.ReasonAwaitingApproval, n[0])
	restart(func() { r.steer("promote") })
	for _, node := range n[1:3] {
		r.awaitPod("v2", node)
		restart(func() {})
	}
	r.awaitStable("v2")
	order := slices.Concat(n[:1], []string{joined}, n[1:])
	r.wantDeleted(order...)
	r.wantReached("v2", order...)
	r.wantPeakUnavailable(1, n...)
}

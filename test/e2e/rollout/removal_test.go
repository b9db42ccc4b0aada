package rollout_test

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

// troubleNodes cordons the first node, puts the second under pressure, taints the third and takes the fourth down.
// It returns once the controller has seen the last of these, and so all.
func (r *rig) troubleNodes() (cordoned, pressured, tainted, down string) {
	r.t.Helper()
	n := r.Nodes
	r.cordon(n[0])
	r.AnnotateNode(n[1], simulate.Pressure, "memory")
	r.Kubectl("wait", "node/"+n[1], "--for=condition=MemoryPressure", "--timeout=90s")
	r.UpdateNode(n[2], harness.NoSchedule("dedicated"))
	r.NodeDown(n[3])
	harness.Eventually(r.t, "the fourth node to count as down or misscheduled", func() error {
		if c := r.GetPolicy(agent).Status.Nodes; c.NodeDown == 0 && c.Desired > 0 {
			return r.situation()
		}
		return nil
	})
	return n[0], n[1], n[2], n[3]
}

func eligibilityIsKubernetesOwnByDefault(r *rig) {
	r.start(`eligibility: {}`)
	cordoned, pressured, tainted, _ := r.troubleNodes()
	r.staysAt()
	for _, node := range []string{tainted, cordoned, pressured} {
		r.deletePod(node)
	}
	r.awaitPods("v1", cordoned, pressured)
	r.awaitNoPod(tainted)
	r.staysAt(tainted, cordoned, pressured)
	if reached := r.reached("v1"); slices.Contains(reached, tainted) {
		r.t.Errorf("pods were created on %v, which includes the tainted node", reached)
	}
}

func holdKeepsPodsAndCreatesNone(r *rig) {
	r.start(`eligibility: {cordoned: Hold, notReady: Hold, pressure: Hold}`)
	cordoned, pressured, tainted, down := r.troubleNodes()
	r.staysAt()
	r.Kubectl("delete", "pods", "--all", "--force", "--grace-period=0")
	r.awaitCounts("every node to be ineligible", func(c v1alpha1.NodeCounts) bool { return c.Misscheduled+c.Desired == 0 })
	r.wantReached("v1")

	r.Kubectl("uncordon", cordoned)
	r.AnnotateNode(pressured, simulate.Pressure, "")
	r.NodeUp(down)
	r.awaitPods("v1", cordoned, pressured, down)
	r.awaitNoPod(tainted)
}

func removeTakesPodsOffCordonedAndTaintedNodes(r *rig) {
	r.start(`eligibility: {cordoned: Remove, noScheduleTaint: Remove}`)
	// Removals that are decided together land in any order.
	r.cordon(r.Nodes[0])
	r.awaitNoPod(r.Nodes[0])
	// The unreachable node has a NoSchedule taint too, but one of Kubernetes' own.
	cordoned, _, tainted, _ := r.troubleNodes()
	r.awaitNoPod(cordoned, tainted)
	r.staysAt(cordoned, tainted)
	r.Kubectl("uncordon", cordoned)
	r.awaitPods("v1", cordoned)
}

func labelThatFlapsWithinTheGraceLosesNoPod(r *rig) {
	const grace, gap = 30 * time.Second, 5 * time.Second
	labelAll := func(value string) {
		for _, node := range r.Nodes {
			r.LabelNode(node, "gpu", value)
		}
	}
	labelAll("yes")
	r.start(fmt.Sprintf(`removal: {grace: %s}`, grace), func(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.NodeSelector["gpu"] = "yes" })
	labelAll("")
	r.awaitCounts("every pod to be misscheduled", func(c v1alpha1.NodeCounts) bool { return int(c.Misscheduled) == len(r.Nodes) })
	r.staysAtFor(gap)
	labelAll("yes")
	r.WaitRolledOut(agent, len(r.Nodes))

	// A label that stays away costs its pod, a whole grace later. By then the others' would have run out too.
	began := time.Now()
	r.LabelNode(r.Nodes[1], "gpu", "")
	r.awaitNoPod(r.Nodes[1])
	r.wantDeleted(r.Nodes[1])
	if took := r.observer.History().Deletions()[0].At.Sub(began); took < grace {
		r.t.Errorf("the pod was removed after %s, want at least %s", took, grace)
	}
}

func narrowedSelectorWaitsForApproval(r *rig) {
	canary, others := r.Nodes[0], r.Nodes[1:]
	r.LabelNode(canary, "canary", "yes")
	r.start(`removal: {limit: 10%}`)
	wantExit(r.t, r.rollcall("promote", "--removals"), 1, "no removals are held")
	r.release("v2", func(template *corev1.PodTemplateSpec) { template.Spec.NodeSelector["canary"] = "yes" })
	r.awaitPods("v2", canary)
	r.awaitPhase(v1alpha1.PhaseWaiting, v1alpha1.ReasonRemovalsHeld, "removal.limit", "canary", "rollcall promote -n "+r.Namespace+" ds/agent --removals")
	r.staysAt(canary)
	wantExit(r.t, r.rollcall("promote", "--removals"), 0, "removals approved: 9")
	r.awaitNoPod(others...)
	r.await(v1alpha1.ReasonUpToDate)
}

func mistypedSelector(template *corev1.PodTemplateSpec) {
	template.Spec.NodeSelector[corev1.LabelOSStable] = "linus"
}

func (r *rig) fixSelector() {
	r.t.Helper()
	r.release("v1", func(template *corev1.PodTemplateSpec) { delete(template.Spec.NodeSelector, corev1.LabelOSStable) })
	r.awaitPhase(v1alpha1.PhaseStable, v1alpha1.ReasonUpToDate)
	r.awaitPods("v1", r.Nodes...)
	r.wantDeleted()
}

func selectorTypoLosesNoPod(r *rig) {
	r.start(`removal: {limit: 10%}`)
	r.release("v1", mistypedSelector)
	r.awaitPhase(v1alpha1.PhaseWaiting, v1alpha1.ReasonRemovalsHeld, "linus")
	r.staysAt()
	r.fixSelector()
}

func selectorTypoInAPacedRolloutLosesNoPod(r *rig) {
	r.start(manualCanary + "\nremoval: {limit: 10%}")
	r.release("v1", mistypedSelector)
	r.awaitPhase(v1alpha1.PhaseWaiting, v1alpha1.ReasonNoMatchingNode, "linus")
	r.awaitPods("v1", r.AddNode())
	r.staysAt()
	r.fixSelector()

	// Even a person who forces the template through still meets the limit.
	r.release("v1", mistypedSelector)
	r.await(v1alpha1.ReasonNoMatchingNode)
	r.steer("promote", "--full")
	r.await(v1alpha1.ReasonRemovalsHeld)
	r.staysAt()
}

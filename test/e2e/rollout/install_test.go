package rollout_test

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

// awaitFirstInstall gives the agent a policy with a short canary before there is a DaemonSet.
func (r *rig) awaitFirstInstall() {
	r.t.Helper()
	r.ApplyPolicy(agent, `rollout: {onFailure: Rollback, `+shortCanary(v1alpha1.ApprovalAuto)+`}`)
	r.await(v1alpha1.ReasonNoDaemonSet)
	r.observeAfresh()
}

func tolerateAll(ds *appsv1.DaemonSet) {
	ds.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
}

func crashingInstallCostsOneNodeAndGoesOn(r *rig) {
	canary, fleet := r.Nodes[0], slices.Clone(r.Nodes)
	r.awaitFirstInstall()
	r.CreateDaemonSet(agent, "agent:v1-crash", tolerateAll)
	r.awaitCrashLoop(canary)
	r.wantNotReady(r.awaitPhase(v1alpha1.PhaseWaiting, v1alpha1.ReasonUnproven, canary, "goes on by itself"))
	r.wantReached("v1-crash", canary)
	wantExit(r.t, r.rollcall("status", "--wait", "--timeout=1s"), 1)
	harness.Equal(r.t, "the pods that are wanted, which Helm and kstatus wait for", int(r.GetDaemonSet(agent).Status.DesiredNumberScheduled), len(fleet))

	joined := r.AddNode(harness.NoSchedule("example.com/agent-not-ready"))
	r.awaitPod("v1-crash", joined)
	r.wantReached("v1-crash", canary, joined)

	for _, node := range append(fleet[1:], joined, canary) {
		r.SetNodeBehavior(node, simulate.Healthy)
	}
	r.awaitStable("v1-crash")
	r.wantDeleted()
}

func installOfAWorkingDaemonsSuccessorIsNotStaged(r *rig) {
	const earlier = "earlier"
	r.CreateDaemonSet(earlier, "agent:v0")
	r.WaitRolledOut(earlier, len(r.Nodes))
	r.ApplyPolicy(earlier, defaultPolicy)
	r.Kubectl("wait", "--for=condition=Ready", "--timeout="+harness.Timeout.String(), "daemonsetpolicy/"+earlier)
	r.ApplyPolicy(agent, `rollout: {waves: [{count: 1, soak: 1h}]}`)
	r.await(v1alpha1.ReasonNoDaemonSet)

	// As Helm renames it: the new one comes first.
	r.CreateDaemonSet(agent, "agent:v1")
	r.await(v1alpha1.ReasonSoaking, r.Nodes[0])
	r.Kubectl("delete", "ds/"+earlier)
	r.awaitStable("v1")
}

package rollout_test

import (
	"testing"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
)

// holdsUntilFixed checks a policy that the server accepts and the controller cannot follow.
func (r *rig) holdsUntilFixed(spec string, words ...string) {
	r.t.Helper()
	r.install()
	r.applyPolicy(spec)
	r.await(v1alpha1.ReasonInvalidPolicy, words...)
	r.release("v2")
	r.awaitPhase(v1alpha1.PhaseWaiting, v1alpha1.ReasonInvalidPolicy, words...)
	r.coverageGoesOn(r.Nodes[0])
	r.staysAt(r.Nodes[0])
	r.applyPolicy(`rollout: {}`)
	r.awaitStable("v2")
}

func unknownTimeZoneHoldsTheRollout(r *rig) {
	r.holdsUntilFixed(`rollout: {windows: [{cron: "* * * * *", duration: 1h, timeZone: Europe/Berln}]}`,
		"spec.rollout.windows[0].timeZone", "Europe/Berln")
}

func gateWithoutPrometheusHoldsTheRollout(r *rig) {
	r.holdsUntilFixed(`rollout: {gates: {prometheus: [{name: up, query: up, min: "1"}]}}`, "spec.rollout.gates.prometheus", "--prometheus-url")
}

func policyWaitsForItsDaemonSet(r *rig) {
	r.applyPolicy(manualCanary)
	r.awaitPhase(v1alpha1.PhaseWaiting, v1alpha1.ReasonNoDaemonSet, "no DaemonSet named "+agent)
	// Under AllAtOnce, a first install covers all nodes, and asks for no approval.
	r.install()
	r.awaitStable("v1")
	r.release("v2")
	r.await(v1alpha1.ReasonAwaitingApproval)
	r.steer("abort")

	// A DaemonSet that is created again gets the stable revision, until the one that failed is retried.
	r.Kubectl("delete", "ds/"+agent)
	r.await(v1alpha1.ReasonNoDaemonSet)
	r.awaitNoPod(r.Nodes...)
	r.CreateDaemonSet(agent, "agent:v2", harness.OnDelete)
	r.awaitRolledBack("v2", v1alpha1.ReasonAborted)
	r.wantReached("v2", r.Nodes[0])
	r.steer("retry")
	r.await(v1alpha1.ReasonAwaitingApproval)
	r.steer("promote")
	r.awaitStable("v2")
}

func TestCRDInstalledAfterTheControllerStarted(t *testing.T) {
	bare := harness.New(t, harness.Options{})
	replace.startController(t, bare)
	r := newRig(t, bare, replace, 2)
	r.install()
	wantExit(t, r.rollcall("pause"), 2, "CRD", "not installed")

	bare.InstallCRDs(t)
	r.applyPolicy(manualCanary)
	r.await(v1alpha1.ReasonUpToDate)
	r.release("v2")
	r.await(v1alpha1.ReasonAwaitingApproval)
	r.staysAt(r.Nodes[0])
}

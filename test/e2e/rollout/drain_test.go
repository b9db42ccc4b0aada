package rollout_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
)

const mayActOnNodes = "--node-action-namespaces=*"

func TestNodeActions(t *testing.T) {
	needCRD(t)
	t.Run("replace", func(t *testing.T) {
		t.Run("leftovers", func(t *testing.T) { nothingIsLeftBehind(newRig(t, sandbox, replace, 2)) })
		t.Run("tenant", func(t *testing.T) { tenantTouchesNoNode(newRig(t, sandbox, replace, 1)) })
		runWithNodeActions(t, replace, budgetHoldsAndIsNamed, drainIsNarrowed, haltUncordons,
			groupIsNeverDownTogether, joiningNodeGetsTheTarget, workloadsWaitForTheDaemons)
	})
	t.Run("companion", func(t *testing.T) {
		sandbox.InstallGuard(t)
		t.Cleanup(func() { sandbox.RemoveGuard(t) })
		sandbox.Stock(t, harness.FastStock)
		sandbox.Webhooks(t).Register().Standby()
		runWithNodeActions(t, companion, budgetHoldsAndIsNamed, groupIsNeverDownTogether, joiningNodeGetsTheTarget, workloadsWaitForTheDaemons)
	})
}

func runWithNodeActions(t *testing.T, m mode, runs ...func(*rig)) {
	for _, run := range runs {
		t.Run(scenario{run: run}.name(), func(t *testing.T) {
			t.Parallel()
			run(newRig(t, sandbox, m, 2))
		})
	}
	m.startController(t, sandbox, mayActOnNodes)
}

func (r *rig) ownMark() string { return r.Namespace + "/" + agent }

func (r *rig) wantPod(workload, name string, same bool) {
	r.t.Helper()
	if got := r.WaitWorkload(workload); (got == name) != same {
		r.t.Errorf("%s had pod %s, and now has %s", workload, name, got)
	}
}

// readable is a command's output on one line.
func (r *rig) readable(args ...string) string {
	result := r.Sandbox.Rollcall(r.t, append(args, "--namespace="+r.Namespace)...)
	return harness.Unwrapped(result.Stdout + result.Stderr)
}

func budgetHoldsAndIsNamed(r *rig) {
	first, second := r.Nodes[0], r.Nodes[1]
	web, db, queue := r.Workload("web", first, ""), r.Workload("db", first, ""), r.Workload("queue", second, "")
	r.Protect("db")
	r.start(`{rollout: {nodePreparation: Drain}, eligibility: {cordoned: Remove}}`)
	budget := "disruption budget " + r.Namespace + "/db"

	next := harness.TempFile(r.t, "agent.json", strings.ReplaceAll(r.Kubectl("get", "daemonset", agent, "-o", "json"), "agent:v1", "agent:v2"))
	harness.Must(r.t, harness.Contains(r.readable("plan", "-f", next, "-o", "wide"), "Cordon, Drain, Replace, Verify, Uncordon", "Evict 3 pods from 2 nodes",
		db+" (blocked by "+r.Namespace+"/db)", web, queue, budget+" allows no eviction"))

	r.release("v2")
	r.await(v1alpha1.ReasonUpdating, first+" is waiting for "+budget)
	r.WaitCordons(r.ownMark(), first)
	for _, command := range []string{"status", "explain"} {
		harness.Must(r.t, harness.Contains(r.readable(command, "ds/"+agent), "at step Drain, waiting for "+budget))
	}
	r.staysAt()

	r.patchPolicy(`rollout: {drain: {timeout: 8s}}`)
	r.awaitPhase(v1alpha1.PhaseStable, v1alpha1.ReasonUpToDate, first+" could not be drained", budget)
	r.WaitCordons("")
	r.wantPod("db", db, true)
	r.wantPod("web", web, false)
	r.Kubectl("delete", "poddisruptionbudget", "db")
	r.awaitStable("v2")
	r.WaitCordons("")
	r.wantPod("db", db, false)
	r.wantPod("queue", queue, false)
}

func drainIsNarrowed(r *rig) {
	const requests = "resources: {requests: {ephemeral-storage: 1Ki}}"
	first, second := r.Nodes[0], r.Nodes[1]
	both, labelled, requesting := r.Workload("both", first, requests), r.Workload("labelled", first, ""), r.Workload("requesting", first, requests)
	r.cordon(second)
	r.start(`rollout: {nodePreparation: Drain, drain: {resource: ephemeral-storage, podSelector: {matchExpressions: [{key: app, operator: In, values: [both, labelled]}]}}}`)
	r.release("v2")
	r.awaitStable("v2")
	r.WaitCordons("", second)
	r.wantPod("both", both, false)
	r.wantPod("labelled", labelled, true)
	r.wantPod("requesting", requesting, true)
}

func haltUncordons(r *rig) {
	first, second := r.Nodes[0], r.Nodes[1]
	r.Workload("db", first, "")
	r.Protect("db")
	r.start(`rollout: {nodePreparation: Drain, gates: {maxRestarts: 0}}`)
	r.release("v2")
	r.WaitCordons(r.ownMark(), first)
	// Unlike kubectl cordon, an apply leaves a trace on a node that is cordoned already.
	cordon := fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s}, spec: {unschedulable: true}}`, first)
	r.Kubectl("apply", "--server-side", "--field-manager=maintenance", "-f", harness.TempFile(r.t, "node.yaml", cordon))
	r.patchPolicy(`rollout: {drain: {timeout: 8s}}`)
	r.release("crash")
	r.awaitPhase(v1alpha1.PhaseHalted, v1alpha1.ReasonTooManyRestarts, second)
	r.WaitCordons("", first)
}

// nothingIsLeftBehind ends a drain in each of the ways that leave no slot, while the controller is down.
func nothingIsLeftBehind(r *rig) {
	first, second := r.Nodes[0], r.Nodes[1]
	r.Workload("db", first, "")
	r.Protect("db")
	r.cordon(second)
	start := func() { r.controller = r.mode.startController(r.t, r.Sandbox, mayActOnNodes) }
	const spec = `rollout: {nodePreparation: Drain}`
	draining := func() {
		r.t.Helper()
		r.await(v1alpha1.ReasonUpdating, "disruption budget")
		r.WaitCordons(r.ownMark(), first, second)
		r.controller.Kill()
	}
	start()
	r.start(spec, harness.OnDelete)
	r.release("v2")
	draining()

	harness.Must(r.t, harness.Contains(r.readable("cleanup"), first+": kept the cordon"))
	harness.Must(r.t, harness.Contains(r.readable("cleanup", "--all", "--dry-run"), first+": would remove the cordon"))
	r.WaitCordons(r.ownMark(), first, second)
	harness.Must(r.t, harness.Contains(r.readable("cleanup", "--all"), first+": removed the cordon for DaemonSet "+r.ownMark()))
	r.WaitCordons("", second)
	start()
	draining()

	r.Kubectl("delete", "daemonsetpolicy", agent)
	start()
	r.WaitCordons("", second)
	r.applyPolicy(spec)
	draining()

	r.Kubectl("delete", "daemonset", agent)
	start()
	r.WaitCordons("", second)
	r.controller.Kill()

	// The chart's hook removes what a controller that never came back has left.
	r.Kubectl("patch", "node", first, "--field-manager=rollcall", "--patch",
		fmt.Sprintf(`{"metadata": {"annotations": {"node.rollcall.dev/cordoned-for": %q}}, "spec": {"unschedulable": true}}`, r.ownMark()))
	wantExit(r.t, r.Sandbox.Rollcall(r.t, "held", "--cleanup", "--kubeconfig="+r.Sandbox.ControllerKubeconfig(r.t, "--mode=replace", mayActOnNodes)), 0)
	r.WaitCordons("", second)
}

// tenantTouchesNoNode has a controller with every right to act on nodes, but not for the policy's namespace.
func tenantTouchesNoNode(r *rig) {
	node := r.Nodes[0]
	web := r.Workload("web", node, "")
	r.controller = r.mode.startController(r.t, r.Sandbox, "--node-action-namespaces=kube-system")
	r.start(`rollout: {}`)
	r.patchPolicy(`rollout: {nodePreparation: Drain}`)
	r.release("v2")
	status := r.awaitPhase(v1alpha1.PhaseWaiting, v1alpha1.ReasonInvalidPolicy, "may not act on nodes")
	harness.Equal(r.t, "the condition's reason", meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionLimited).Reason, string(v1alpha1.ReasonNodeActionsDenied))

	for _, step := range []v1alpha1.SlotStep{v1alpha1.StepDrain, v1alpha1.StepReplace} {
		r.Kubectl("patch", "daemonsetpolicy", agent, "--subresource=status", "--type=merge", "--patch", fmt.Sprintf(
			`{"status": {"nodeActions": true, "slots": [{"node": %q, "nodeUID": %q, "revision": %q, "since": "2020-01-01T00:00:00.000000Z", "step": %q}]}}`,
			node, r.Node(node).UID, status.TargetRevision, step))
		harness.Eventually(r.t, "the forged slot to go", func() error {
			if slots := r.GetPolicy(agent).Status.Slots; len(slots) > 0 {
				return fmt.Errorf("the slots are %+v", slots)
			}
			return nil
		})
	}
	r.staysAt()
	r.wantPod("web", web, true)
	for _, entry := range r.Node(node).ManagedFields {
		if entry.Manager == "rollcall" {
			r.t.Errorf("rollcall has written %s", entry.FieldsV1)
		}
	}
	if log := r.controller.Log(); strings.Contains(log, "Acted on node") || strings.Contains(log, "not act on node\"") {
		r.t.Errorf("the controller acted on a node, or tried to:\n%s", log)
	}
}

package harm_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

// defaultPolicy is the chart's.
const defaultPolicy = `rollout: {onFailure: Rollback}`

// deployThree starts three workloads in two namespaces, and returns how to make them suffer on some nodes. The stories use
// two, since one node fails a release only while no other in the cluster is as badly off, and they share a cluster.
func (r *rig) deployThree() (harm func(nodes ...string)) {
	r.deploy(r.tenant, "checkout", len(r.Nodes))
	r.deploy(r.tenant, "basket", len(r.Nodes))
	r.deploy(r.Scope, "dns", len(r.Nodes))
	return func(nodes ...string) {
		r.breakPods(r.tenant, "checkout", simulate.Unready, nodes...)
		r.breakPods(r.tenant, "basket", simulate.Crash, nodes...)
		r.breakPods(r.Scope, "dns", simulate.Unready, nodes...)
	}
}

// wantText checks for phrases, however the lines are wrapped.
func (r *rig) wantText(text string, phrases ...string) {
	r.t.Helper()
	harness.Must(r.t, harness.Contains(strings.Join(strings.Fields(text), " "), phrases...))
}

func (r *rig) wantNoTenantIn(what, text string) {
	r.t.Helper()
	if strings.Contains(text, "checkout") || strings.Contains(text, "basket") {
		r.t.Errorf("%s names a workload of another namespace:\n%s", what, text)
	}
}

func unreadyPodsCostTheFirstWave(r *rig) {
	// A loaded machine must not use up the soak before the pods are broken.
	r.install(agent, `rollout: {onFailure: Rollback, waves: [{name: canary, count: 2, soak: 10m}]}`)
	harm := r.deployThree()
	r.SetImage(agent, v2)
	canaries := r.updated(agent, 2)
	harm(canaries...)
	r.wantRolledBack(v1alpha1.ReasonWorkloadsHarmed, canaries...)

	// The evidence outlasts the harm.
	r.breakPods(r.tenant, "checkout", simulate.Healthy, canaries...)
	counts := ": 2 pods stopped being Ready after the update of " + strings.Join(canaries, ", ") + ", against 0 of 2 elsewhere"
	r.wantText(r.explain(), "Deployment "+r.tenant.Namespace+"/checkout"+counts, "Deployment "+r.Namespace+"/dns"+counts)
	r.wantNoTenantIn("the policy or an event", r.Kubectl("get", "daemonsetpolicies,events", "--output=yaml"))

	owner := r.Sandbox.KubeconfigFor(r.t, r.Namespace, "owner")
	account := "--serviceaccount=" + r.Namespace + ":owner"
	r.Kubectl("create", "role", "owner", "--verb=get,list", "--resource=pods,daemonsets,controllerrevisions,daemonsetpolicies,events")
	r.Kubectl("create", "rolebinding", "owner", "--role=owner", account)
	r.Kubectl("create", "clusterrole", r.Namespace, "--verb=list", "--resource=nodes")
	r.Kubectl("create", "clusterrolebinding", r.Namespace, "--clusterrole="+r.Namespace, account)
	var said string
	harness.Eventually(r.t, "the namespace's owner to see its own workload", func() error {
		said = r.explain("--kubeconfig=" + owner)
		return harness.Contains(said, r.Namespace+"/dns")
	})
	r.wantText(said, "a workload whose pods could not be seen"+counts)
	r.wantNoTenantIn("explain, for the namespace's owner,", said)
}

func stuckPodsCostTheFirstWave(r *rig) {
	r.install(agent, `rollout: {onFailure: Rollback, waves: [{name: canary, count: 2, soak: 10m}]}`)
	r.deploy(r.tenant, "checkout", len(r.Nodes))
	r.SetImage(agent, v2)
	canaries := r.updated(agent, 2)
	for _, node := range canaries {
		r.SetNodeBehavior(node, simulate.Stuck)
	}
	r.tenant.Kubectl("scale", "deployment/checkout", fmt.Sprint("--replicas=", 2*len(r.Nodes)))
	harness.EventuallyWithin(r.t, patience, "the release to fail", func() error {
		return harness.Contains(r.GetPolicy(agent).Status.Reason, "failed", "2 new pods did not start")
	})
	// The sandbox's nodes would keep the stable daemon from starting too.
	for _, node := range canaries {
		r.SetNodeBehavior(node, simulate.Healthy)
	}
	r.wantRolledBack(v1alpha1.ReasonWorkloadsHarmed, canaries...)
}

func trialPodsCostTheFirstWave(r *rig) {
	r.install(agent, `rollout: {onFailure: Rollback, waves: [{name: canary, count: 3, approval: Manual}]}`)
	r.releaseThatBlocksPods(3)
}

func trialPodsCostTwoNodes(r *rig) {
	r.install(agent, defaultPolicy, harness.MaxUnavailable("10%"))
	r.releaseThatBlocksPods(2)
}

// releaseThatBlocksPods has no new pod start on a node once that runs v2. No workload is there to show it.
func (r *rig) releaseThatBlocksPods(cost int) {
	r.SetImage(agent, v2)
	var reached []string
	for len(reached) < cost {
		reached = r.updated(agent, len(reached)+1)
		for _, node := range reached {
			r.SetNodeBehavior(node, simulate.Stuck)
		}
	}
	harness.EventuallyWithin(r.t, patience, "the release to fail", func() error {
		return harness.Contains(r.GetPolicy(agent).Status.Reason, "failed", "a trial pod got no sandbox")
	})
	for _, node := range reached {
		r.SetNodeBehavior(node, simulate.Healthy)
	}
	harness.Equal(r.t, "how many nodes were reached", len(reached), cost)
	r.wantRolledBack(v1alpha1.ReasonWorkloadsHarmed, reached...)
	r.WaitNoHelpers()
}

func conditionCostsOneNode(r *rig) {
	r.setCondition(r.Nodes[0], "KernelDeadlock")
	r.install(agent, `rollout: {onFailure: Rollback, gates: {nodeConditions: [KernelDeadlock]}, waves: [{name: canary, count: 1, soak: 10m}]}`)
	r.SetImage(agent, v2)
	harness.Equal(r.t, "the canary", r.updated(agent, 1), r.Nodes[1:2])
	r.await(agent, v1alpha1.ReasonSoaking)
	r.setCondition(r.Nodes[1], "KernelDeadlock")
	r.wantText(r.wantRolledBack(v1alpha1.ReasonNodeConditionTrue, r.Nodes[1]).Reason, "KernelDeadlock turned true")
}

func rolloutsTakeDifferentCanaries(r *rig) {
	const spec = `rollout: {waves: [{name: canary, count: 1, soak: 10m}]}`
	r.install(agent, spec)
	r.install("other", spec)
	r.deploy(r.tenant, "checkout", 2)
	r.Kubectl("set", "image", "daemonsets", "--all", "*="+v2)
	var busy []string
	for _, pod := range r.tenant.Pods("checkout") {
		busy = append(busy, pod.Spec.NodeName)
	}
	canaries := slices.Concat(r.updated(agent, 1), r.updated("other", 1))
	harness.Equal(r.t, "the canaries", slices.Sorted(slices.Values(canaries)), slices.Sorted(slices.Values(busy)))
}

func rollStopsAtTheFirstWave(r *rig) {
	r.install(agent, "", harness.OnDelete)
	harm := r.deployThree()
	r.SetImage(agent, v2)
	var output strings.Builder
	roll := r.Sandbox.RollcallCommand(r.t, "roll", "ds/"+agent, "--namespace="+r.Namespace, "--yes", "--canary=2", "--soak=10m", "--timeout="+patience.String())
	roll.Stdout, roll.Stderr = &output, &output
	harness.Must(r.t, roll.Start())
	harm(r.updated(agent, 2)...)
	if err := roll.Wait(); roll.ProcessState.ExitCode() != 1 {
		r.t.Fatalf("roll ended with %v, want exit code 1:\n%s", err, &output)
	}
	r.wantText(output.String(), "other pods unharmed", "Stopped with 2 of 4 nodes updated", "Deployment "+r.tenant.Namespace+"/checkout: 2 pods stopped being Ready", "--ignore-workloads")
}

func lateHarmCostsTwoNodes(r *rig) {
	r.install(agent, defaultPolicy, harness.MaxUnavailable("10%"))
	r.deploy(r.tenant, "checkout", 38)
	r.SetImage(agent, v2)
	var reached []string
	for len(reached) < 2 {
		reached = r.updated(agent, len(reached)+1)
		harness.Consistently(r.t, time.Minute, "no failure before there is harm to confirm it", func() error {
			if failed := r.GetPolicy(agent).Status.FailedRevisions; len(failed) > 0 {
				return fmt.Errorf("%+v", failed)
			}
			return nil
		})
		r.breakPods(r.tenant, "checkout", simulate.Unready, reached...)
	}
	harness.Equal(r.t, "how many nodes were reached", len(reached), 2)
	r.wantRolledBack(v1alpha1.ReasonWorkloadsHarmed, reached...)
}

package operate_test

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"rollcall.dev/rollcall/internal/cli/doctor"
	"rollcall.dev/rollcall/test/harness"
)

func TestDoctorAndMetricsNameWhatIsUnguarded(t *testing.T) {
	sandbox.InstallCRDs(t)
	sandbox.Stock(t)
	r := newRig(t, 2)
	r.CreateDaemonSet(agent, "agent:v1")
	r.CreateDaemonSet("manual", "agent:v1", harness.OnDelete)
	r.CreateDaemonSet("opted", "agent:v1", func(ds *appsv1.DaemonSet) { ds.Annotations = map[string]string{"rollcall.dev/policy": "none"} })
	r.CreateDaemonSet("empty", "agent:v1", func(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.NodeSelector["absent"] = "yes" })
	r.WaitRolledOut(agent, 2)
	metrics := newExporter(t)
	flags := sandbox.Webhooks(t).Register().Flags()
	controller := startController(t, append(flags, metrics.flag())...)
	guarded := func(name, reason string, value int) string {
		return fmt.Sprintf(`rollcall_daemonset_guarded{daemonset=%q,daemonset_namespace=%q,reason=%q} %d`, name, r.Namespace, reason, value)
	}
	name := r.Namespace + "/" + agent
	metrics.await(guarded(agent, "NoPolicy", 0), guarded("manual", "OnDelete", 0), guarded("opted", "OptedOut", 0), guarded("empty", "NoPods", 0))

	rules := fmt.Sprintf(`namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}
policy: {rollout: {firstInstall: AllAtOnce, onFailure: Rollback, gates: {maxRestarts: 0}, waves: [{name: canary, count: 1, soak: 10m}]}}
`, r.Namespace)
	sandbox.ApplyClusterPolicy(t, "all", rules+`selector: {matchLabels: {"not a key": x}}`)
	metrics.await(guarded(agent, "InvalidSelector", 0))
	r.awaitDoctor(verdict{doctor.Companion, 1, []string{"Problem Guard: selector of cluster policy all is invalid", "Warning Guard: " + name + ": no policy applies"}})

	sandbox.ApplyClusterPolicy(t, "all", rules)
	metrics.await(guarded(agent, "GuardMissing", 0), r.of("daemonset_policy_info", `kind="ClusterDaemonSetPolicy",policy="all"`, 1))
	r.awaitDoctor(verdict{doctor.Companion, 1, []string{"Warning Guard: not installed", "Problem Guard: unguarded: " + name + ": the API server lets a trial deletion through"}})

	// A controller that starts tries the guard at once.
	harness.Must(t, controller.Stop())
	sandbox.InstallGuard(t)
	defer sandbox.RemoveGuard(t)
	controller = startController(t, append(flags, metrics.flag())...)
	metrics.await(guarded(agent, "GuardProved", 1), guarded("empty", "NoPods", 0), r.of("rollout_phase", `phase="Stable"`, 1), r.of("daemonset_held_back", "", 0))
	if strings.Contains(metrics.text(), ".inherited") {
		t.Error("a metric has the name of an inherited policy")
	}
	r.CreateDaemonSet("gone", "agent:v1")
	metrics.await(guarded("gone", "GuardProved", 1), fmt.Sprintf(`rollcall_rollout_phase{daemonset="gone",daemonset_namespace=%q,phase="Stable"} 1`, r.Namespace))
	r.Kubectl("delete", "daemonset", "gone")
	r.awaitDoctor(verdict{doctor.Companion, 0, []string{
		"OK Guard: guarded: " + name, "OK Guard: /manual: the strategy is OnDelete", "OK Guard: /opted: it is annotated", "OK Guard: /empty: there is no pod",
		"OK Webhooks: screened a new pod of " + name, "OK Policies: " + name + " (under cluster policy all)", "Warning Policies: Helm and Flux wait 5m",
	}})

	// A node that a policy leaves out is work that the stock controller is kept from.
	harness.Equal(t, "held's exit code for a settled fleet", sandbox.Rollcall(t, "held").ExitCode, 0)
	r.Kubectl("cordon", r.Nodes[0])
	r.ApplyPolicy("opted", "{eligibility: {cordoned: Remove}}")
	harness.Eventually(t, "the node to be listed as left out", func() error {
		return harness.Contains(sandbox.Rollcall(t, "held", "-o", "json").Stdout, `"reason": "Eligibility"`, `"created": 1`)
	})
	r.Kubectl("uncordon", r.Nodes[0])
	r.WaitImages("opted", harness.Everywhere("agent:v1", r.Nodes...))
	r.SetImage("opted", "agent:unready")
	harness.Eventually(t, "an update that no policy paces to be listed", func() error {
		return harness.Contains(sandbox.Rollcall(t, "held", "-o", "json").Stdout, `"reason": "Rollout"`, `"replaced": 1`)
	})

	r.SetImage(agent, "agent:crash")
	metrics.await(r.of("rollout_phase", `phase="RolledBack"`, 1))
	sandbox.DeleteClusterPolicy(t, "all")
	metrics.await(r.of("daemonset_held_back", "", 1), guarded(agent, "NoPolicy", 0))
	r.awaitDoctor(verdict{doctor.Companion, 1, []string{"Problem Policies: " + name + " is held back"}})

	harness.Must(t, controller.Stop())
	r.awaitDoctor(verdict{doctor.Stock, 1, []string{"Problem Guard: nothing updates or removes the pods of " + name}})
	result := sandbox.Rollcall(t, "held", "-o", "json")
	harness.Equal(t, "held's exit code", result.ExitCode, 1)
	harness.Must(t, harness.Contains(result.Stdout, `"reason": "FailedTemplate"`, `"replaced": 2`, "held back with no policy"))
	blind := sandbox.KubeconfigWith(t, harness.Rule("list", "", "nodes"), harness.Rule("list", "apps", "daemonsets"))
	harness.Equal(t, "held's exit code without the right to see pods", sandbox.Rollcall(t, "held", "--kubeconfig="+blind).ExitCode, 2)
}

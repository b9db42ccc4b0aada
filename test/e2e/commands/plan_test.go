package commands_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/analysis/preview"
	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

func manifestFile(t *testing.T, text string) string {
	return harness.TempFile(t, "manifest.yaml", text)
}

// agentFile writes the manifest of the scope's DaemonSet "agent".
func agentFile(t *testing.T, sc *harness.Scope, edits ...pt.Edit) string {
	t.Helper()
	ds := sc.DaemonSet("agent", "agent:v1")
	for _, edit := range edits {
		edit(ds)
	}
	return manifestFile(t, pt.Manifests(t, ds, ""))
}

func plans(t *testing.T, s *harness.Sandbox, args ...string) []preview.Result {
	t.Helper()
	var list struct{ Items []preview.Result }
	out := harness.Output(t, s.RollcallCommand(t, append([]string{"plan", "-o", "json", "--fail-on", "none"}, args...)...))
	harness.Must(t, json.Unmarshal([]byte(out), &list))
	if len(list.Items) == 0 || strings.Contains(out, "\": null") {
		t.Fatalf("no items, or a null, in:\n%s", out)
	}
	return list.Items
}

// planBothWays plans a file against the cluster and against a dump of it, which must agree.
func planBothWays(t *testing.T, sc *harness.Scope, file string) preview.Result {
	t.Helper()
	live, dumped := plans(t, sc.Sandbox, "-f", file)[0], plans(t, sc.Sandbox, "-f", file, "--from", dump(t, sc, "json"))[0]
	if live.Approximate || !dumped.Approximate {
		t.Errorf("approximate is %t live (%s) and %t from a dump", live.Approximate, live.ApproximateBecause, dumped.Approximate)
	}
	if diff := cmp.Diff(live, dumped, cmpopts.IgnoreFields(preview.Result{}, "Approximate", "ApproximateBecause")); diff != "" {
		t.Errorf("the answers differ (-live +dump):\n%s", diff)
	}
	return live
}

func wantWarning(t *testing.T, r preview.Result, code preview.Code, text string) {
	t.Helper()
	if !slices.ContainsFunc(r.Warnings, func(w preview.Finding) bool { return w.Code == code && strings.Contains(w.Message, text) }) {
		t.Errorf("no warning %s with %q in %+v", code, text, r.Warnings)
	}
}

func wantNothingPlanned(t *testing.T, r preview.Result) {
	t.Helper()
	if r.DaemonSet != preview.Unchanged || len(slices.Concat(r.Create, r.Replace, r.Remove, r.Outdated)) > 0 {
		t.Errorf("an unchanged manifest plans %+v", r)
	}
}

func TestPlanSizesBudgetsFromTodaysPodsAndWarnsOfNoProbe(t *testing.T) {
	t.Parallel()
	sc := sandbox.Scope(t, 8)
	slow := func(ds *appsv1.DaemonSet) { ds.Spec.Template.Annotations[simulate.StartDelay] = "3s" }
	sc.Kubectl("apply", "-f", agentFile(t, sc, slow))
	sc.WaitRolledOut("agent", 8)
	before := sc.GetDaemonSet("agent").Generation

	r := planBothWays(t, sc, agentFile(t, sc, slow, pt.V2))
	wantWarning(t, r, preview.NoReadinessProbe, "readiness probe")
	if !slices.Equal(r.Replace, sc.Nodes) || r.Startup.Pods != 8 || r.Startup.Median < 3 || len(r.Sizing) != 3 {
		t.Fatalf("replace %v, start-up %+v, sizing %+v", r.Replace, r.Startup, r.Sizing)
	}
	for i, nodes := range []int{1, 2, 4} {
		// Each round takes a second to stop, and from 3 seconds to the slowest pod's time to start.
		row, rounds := r.Sizing[i], preview.Seconds(8/nodes)
		if row.Nodes != nodes || row.GapNodes != nodes || row.Gap != r.Startup.Slowest+1 || row.Duration < rounds*4 || row.Duration > rounds*row.Gap {
			t.Errorf("with a budget of %d: %+v", nodes, row)
		}
	}
	if after := sc.GetDaemonSet("agent").Generation; after != before {
		t.Errorf("planning changed the DaemonSet: generation %d became %d", before, after)
	}
}

func TestPlanNamesTheConflictOfHostPortAndSurge(t *testing.T) {
	t.Parallel()
	sc := sandbox.Scope(t, 3)
	sc.Kubectl("apply", "-f", agentFile(t, sc, pt.HostPort))
	sc.WaitRolledOut("agent", 3)

	file := agentFile(t, sc, pt.HostPort, pt.V2, pt.Budget("0", "1"))
	r := planBothWays(t, sc, file)
	wantWarning(t, r, preview.HostPortWithSurge, "hostPort 9100/TCP conflicts with maxSurge")
	if !r.Stalls || len(r.Stuck) != 1 || len(r.Blocked) != 2 {
		t.Errorf("stalls %t, stuck %v, blocked %v", r.Stalls, r.Stuck, r.Blocked)
	}
	sc.Kubectl("apply", "-f", file)
	harness.Eventually(t, "the scheduler to refuse the new pod its port", func() error {
		pods := sc.Pods("agent")
		for _, pod := range pods {
			if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return strings.Contains(c.Message, "free ports") }) && len(pods) == 4 {
				return nil
			}
		}
		return errors.New(harness.DescribePods(pods))
	})
}

func TestPlanGatesRemovalsAndRefusesANewSelector(t *testing.T) {
	t.Parallel()
	sc := sandbox.Scope(t, 3)
	sc.Kubectl("apply", "-f", agentFile(t, sc))
	sc.WaitRolledOut("agent", 3)
	canary := agentFile(t, sc, func(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.NodeSelector[corev1.LabelTopologyZone] = "zone-a" })
	wantWarning(t, planBothWays(t, sc, canary), preview.SelectorNarrowed, "2 nodes")
	for limit, exit := range map[string]int{"1": 1, "2": 0} {
		if got := sandbox.Rollcall(t, "plan", "-f", canary, "--max-removals", limit); got.ExitCode != exit || !strings.Contains(got.Stdout, "REMOVE the pod from 2 of 3 nodes") {
			t.Errorf("--max-removals %s: %+v", limit, got)
		}
	}

	relabelled := agentFile(t, sc, func(ds *appsv1.DaemonSet) {
		ds.Spec.Selector.MatchLabels["tier"], ds.Spec.Template.Labels["tier"] = "node", "node"
	})
	live := sandbox.Rollcall(t, "plan", "-f", relabelled)
	dumped := sandbox.Rollcall(t, "plan", "-f", relabelled, "--from", dump(t, sc, "yaml"))
	if live != dumped || live.ExitCode != 2 || !strings.Contains(live.Stderr, "spec.selector") || !strings.Contains(live.Stderr, "immutable") {
		t.Errorf("live: %+v\ndump: %+v", live, dumped)
	}
}

func TestPlanOfAnUnchangedManifestIsEmptyHoweverItWasInstalled(t *testing.T) {
	t.Parallel()
	for _, install := range [][]string{{"apply"}, {"apply", "--server-side"}, {"create"}} {
		t.Run(strings.Join(install, ""), func(t *testing.T) {
			t.Parallel()
			sc := sandbox.Scope(t, 1)
			file := agentFile(t, sc, pt.HostPort, pt.CPU("0.5"))
			sc.Kubectl(append(install, "-f", file)...)
			sc.Kubectl("rollout", "restart", "ds/agent")
			sc.WaitRolledOut("agent", 1)
			wantNothingPlanned(t, planBothWays(t, sc, file))
			wantNothingPlanned(t, planBothWays(t, sc, manifestFile(t, sc.Kubectl("get", "ds/agent", "-o", "yaml"))))
			if r := planBothWays(t, sc, agentFile(t, sc, pt.CPU("0.5"))); len(r.Replace) != 1 || len(r.Changes) != 1 || !strings.HasSuffix(r.Changes[0].Path, ".ports") {
				t.Errorf("dropping the port replaces %v for %v", r.Replace, r.Changes)
			}
			sc.Kubectl("set", "env", "ds/agent", "DEBUG=1")
			wantNothingPlanned(t, plans(t, sandbox, "-f", file)[0])
		})
	}
}

func TestPlanIsApproximateWithoutADryRun(t *testing.T) {
	t.Parallel()
	sc := sandbox.Scope(t, 2)
	sc.Kubectl("apply", "-f", agentFile(t, sc))
	sc.WaitRolledOut("agent", 2)
	role := "plan-reader-" + sc.Namespace
	sc.Kubectl("create", "clusterrole", role, "--verb=list", "--resource=nodes,pods,daemonsets.apps")
	sc.Kubectl("create", "clusterrolebinding", role, "--clusterrole="+role, "--serviceaccount="+sc.Namespace+":reader")
	reader := "--kubeconfig=" + sandbox.KubeconfigFor(t, sc.Namespace, "reader")
	harness.Eventually(t, "the role to take effect", func() error { return sandbox.KubectlCommand(t, reader, "get", "nodes").Run() })

	wantNothingPlanned(t, plans(t, sandbox, reader, "-f", agentFile(t, sc))[0])
	r := plans(t, sandbox, reader, "-f", agentFile(t, sc, pt.V2))[0]
	if !slices.Equal(r.Replace, sc.Nodes) || !strings.Contains(r.ApproximateBecause, "needs the right") {
		t.Errorf("with read rights alone: %+v", r)
	}
	r = plans(t, sandbox, "-f", agentFile(t, sc, func(ds *appsv1.DaemonSet) { ds.Namespace += "-next" }))[0]
	if !slices.Equal(r.Create, sc.Nodes) || !strings.Contains(r.ApproximateBecause, "-next does not exist") {
		t.Errorf("in a missing namespace: %+v", r)
	}
	policy := strings.Replace(pt.Policy("{rollout: {waves: [{count: 1}]}}"), "ops", sc.Namespace, 1)
	r = plans(t, sandbox, "-f", agentFile(t, sc, pt.V2), "-f", manifestFile(t, policy))[0]
	if len(r.Waves) != 2 || !strings.Contains(r.ApproximateBecause, "CRD") {
		t.Errorf("without the CRD: %+v", r)
	}
}

func TestPlanPassesOnWhatTheServerRefuses(t *testing.T) {
	t.Parallel()
	sc := sandbox.Scope(t, 1)
	sc.Kubectl("apply", "-f", agentFile(t, sc))
	sc.WaitRolledOut("agent", 1)
	r := plans(t, sandbox, "-f", agentFile(t, sc, func(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.ServiceAccountName = "absent" }))[0]
	wantWarning(t, r, preview.PodRefused, "a pod that is deleted cannot be replaced")

	got := sandbox.Rollcall(t, "plan", "-f", agentFile(t, sc, func(ds *appsv1.DaemonSet) {
		ds.Spec.Template.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "absent", MountPath: "/data"}}
	}))
	if got.ExitCode != 2 || !strings.Contains(got.Stderr, "manifest.yaml:") || !strings.Contains(got.Stderr, "volumeMounts[0].name") {
		t.Errorf("a mount without its volume: %+v", got)
	}
}

func TestPlanStillShowsAChangeThatAdmissionControlRefuses(t *testing.T) {
	t.Parallel()
	sc := sandbox.Scope(t, 1)
	sc.Kubectl("apply", "-f", agentFile(t, sc))
	sc.WaitRolledOut("agent", 1)
	sc.Kubectl("apply", "-f", manifestFile(t, strings.ReplaceAll(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: SCOPE}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: SCOPE}}
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [daemonsets]}]
  validations: [{expression: "false", message: changes are frozen}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: SCOPE}
spec: {policyName: SCOPE, validationActions: [Deny]}
`, "SCOPE", sc.Namespace)))
	file := agentFile(t, sc, pt.V2)
	harness.Eventually(t, "plan to meet the freeze", func() error {
		got := sandbox.Rollcall(t, "plan", "-f", file, "-o", "json")
		if got.ExitCode != 1 || !strings.Contains(got.Stdout, "changes are frozen") || !strings.Contains(got.Stdout, sc.Nodes[0]) {
			return fmt.Errorf("%+v", got)
		}
		return nil
	})
}

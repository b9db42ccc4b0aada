package commands_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"rollcall.dev/rollcall/internal/analysis/preview"
	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/test/harness"
)

// The shared sandbox has nothing installed, so this has its own, with the CRD and rollcall's controller.
func TestPlanListsTheWavesThatTheControllerThenTakes(t *testing.T) {
	t.Parallel()
	own := harness.New(t, harness.Options{})
	own.InstallCRDs(t)
	own.Controller(t, "--mode=replace", "--leader-elect=false")
	sc := own.Scope(t, 6)
	policyFile := func(spec string) string {
		return manifestFile(t, strings.Replace(pt.Policy(spec), "ops", sc.Namespace, 1))
	}
	awaitReason := func(text string) {
		harness.Eventually(t, "the policy to say "+text, func() error {
			if reason := sc.Kubectl("get", "dsp/agent", "-o", "jsonpath={.status.reason}"); !strings.Contains(reason, text) {
				return fmt.Errorf("it says %q", reason)
			}
			return nil
		})
	}
	first := policyFile("{rollout: {minInterval: 1h}}")
	// The policy comes once every node has its pod: if the controller saw it earlier, it would stage the install.
	sc.Kubectl("apply", "-f", agentFile(t, sc))
	sc.WaitRolledOut("agent", 6)
	sc.Kubectl("apply", "-f", first)
	awaitReason("is rolled out")

	agent, policy := agentFile(t, sc, pt.V2), policyFile(`{rollout: {waves: [
  {name: canary, count: 2, spreadBy: topology.kubernetes.io/zone, soak: 0s, approval: Manual},
  {name: zones, eachValueOf: topology.kubernetes.io/zone, approval: Manual}]}}`)
	dumped := []string{"--from", dump(t, sc, "json"), "--from", manifestFile(t, sc.Kubectl("get", "dsp", "-o", "yaml"))}
	for _, from := range [][]string{nil, dumped} {
		if r := plans(t, own, append(from, "-f", first)...)[0]; r.Policy != preview.Unchanged || !r.ForNextTemplate {
			t.Errorf("the applied policy plans %+v", r)
		}
	}
	r, offline := plans(t, own, "-f", agent, "-f", policy)[0], plans(t, own, append(dumped, "-f", agent, "-f", policy)...)[0]
	if diff := cmp.Diff(r.Waves, offline.Waves) + cmp.Diff(r.Sizing, offline.Sizing); diff != "" || r.Approximate || len(r.Waves) != 4 || len(r.Stops) != 4 {
		t.Fatalf("planned %+v\n(-live +dump):\n%s", r, diff)
	}

	sc.Kubectl("apply", "-f", policy, "-f", agent)
	var reached []string
	for _, wave := range r.Waves {
		awaitReason("wave " + wave.Name + " is done on")
		var updated []string
		for _, pod := range sc.Pods("agent") {
			if pod.Spec.Containers[0].Image == "agent:v2" {
				updated = append(updated, pod.Spec.NodeName)
			}
		}
		reached = append(reached, wave.Nodes...)
		if diff := cmp.Diff(slices.Sorted(slices.Values(reached)), slices.Sorted(slices.Values(updated))); diff != "" {
			t.Fatalf("after wave %s (-planned +updated):\n%s", wave.Name, diff)
		}
		harness.Output(t, own.RollcallCommand(t, "promote", "agent", "-n", sc.Namespace))
	}
	sc.WaitRolledOut("agent", 6)
	wantOutput(t, own.Rollcall(t, "status", "agent", "-n", sc.Namespace, "--wait", "--timeout=1m"), 0, "is rolled out", "on probation until")

	// The way back passes the approvals by.
	earlier := agentFile(t, sc)
	if back := plans(t, own, "-f", earlier)[0]; !back.Rollback || len(back.Replace) != 6 || len(back.Waves)+len(back.Stops) > 0 {
		t.Fatalf("the previous template plans %+v", back)
	}
	sc.Kubectl("apply", "-f", earlier)
	sc.WaitImages("agent", harness.Everywhere("agent:v1", sc.Nodes...))
}

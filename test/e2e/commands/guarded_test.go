package commands_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/analysis/preview"
	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/test/harness"
)

// covered is a RollingUpdate DaemonSet that only a cluster policy protects, beside the stock controller.
type covered struct {
	*harness.Scope

	t *testing.T
}

func (c covered) run(args ...string) harness.Result {
	c.t.Helper()
	return c.Sandbox.Rollcall(c.t, append(args, "-n", c.Namespace)...)
}

// await waits until the status of a DaemonSet has every phrase.
func (c covered) await(name string, code int, phrases ...string) {
	c.t.Helper()
	harness.Eventually(c.t, "the status of "+name, func() error { return outputIs(c.run("status", name), code, phrases...) })
}

func (c covered) plan(args ...string) preview.Result {
	c.t.Helper()
	return plans(c.t, c.Sandbox, args...)[0]
}

// newGuarded starts a sandbox with a companion and its guard. The shared one has nothing installed.
func newGuarded(t *testing.T, nodes int) covered {
	own := harness.New(t, harness.Options{Stock: true})
	own.InstallCRDs(t)
	own.InstallGuard(t)
	webhooks := own.Webhooks(t).Register()
	own.Controller(t, append(webhooks.Flags(), "--kubeconfig="+own.ChartKubeconfig(t, harness.Companion), "--leader-elect=false")...)
	c := covered{own.Scope(t, nodes), t}
	harness.Eventually(t, "the pod webhook", func() error { return webhooks.Reached(c.Namespace) })
	return c
}

func TestCommandsOnAGuardedDaemonSetUnderAClusterPolicy(t *testing.T) {
	t.Parallel()
	c := newGuarded(t, 3)
	own := c.Sandbox

	c.Kubectl("apply", "-f", agentFile(t, c.Scope))
	c.CreateDaemonSet("manual", "manual:v1", harness.OnDelete)
	c.WaitRolledOut("agent", 3)
	wantOutput(t, c.run("pause", "agent"), 2, "or have a ClusterDaemonSetPolicy select it")

	const rules = "{policy: {rollout: {waves: [{name: canary, count: 1, soak: 0s, approval: Manual}]}}}"
	file := manifestFile(t, "apiVersion: rollcall.dev/v1alpha1\nkind: ClusterDaemonSetPolicy\nmetadata: {name: default}\nspec: "+rules)
	if all := plans(t, own, "-f", file); len(all) != 1 || all[0].Name != "agent" || all[0].Policy != preview.Created || all[0].Approximate {
		t.Fatalf("the cluster policy plans %+v", all)
	}
	own.Kubectl(t, "apply", "-f", file)
	c.awaitGuarded()
	wantOutput(t, c.run("status"), 0, "cluster/default", "manual: no policy covers it: cluster policy default skips OnDelete")
	wantOutput(t, c.run("roll", "agent", "--yes"), 2, "cluster policy default paces ds/agent")
	if r := c.plan("-f", file); r.Policy != preview.Unchanged {
		t.Errorf("the applied cluster policy plans %+v", r)
	}

	c.plansAndHoldsATypo()
	c.steersARelease()
	c.answersWithFewRights()

	own.RemoveGuard(t)
	// The stock controller makes short work of this, which has the controller try the guard again.
	c.SetImage("agent", "agent:v3")
	c.await("agent", 1, "Unguarded", "rollcall doctor")
}

func (c covered) report(args ...string) (*explain.Report, error) {
	var list struct{ Items []*explain.Report }
	result := c.run(append([]string{"status", "agent", "-o", "json"}, args...)...)
	if err := json.Unmarshal([]byte(result.Stdout), &list); err != nil {
		return nil, fmt.Errorf("%w in %+v", err, result)
	}
	return list.Items[0], nil
}

func (c covered) awaitGuarded() {
	c.t.Helper()
	harness.Eventually(c.t, "the DaemonSet to be settled and guarded", func() error {
		r, err := c.report()
		if err == nil && (!r.Guarded || !r.Done || r.Rules.ClusterPolicy != "default") {
			return fmt.Errorf("it is %s (%s), with rules %+v, and unguarded for %+v", r.Phase, r.Reason, r.Rules, r.Unguarded)
		}
		return err
	})
}

func (c covered) plansAndHoldsATypo() {
	t := c.t
	typo := agentFile(t, c.Scope, func(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.NodeSelector["zome"] = "a" })
	r := c.plan("-f", typo)
	if len(r.Held) != 3 || len(r.Remove) > 0 || r.Approximate {
		t.Errorf("the typo plans %+v", r)
	}
	wantWarning(t, r, preview.ReadAsSuccess, "report success")
	c.Kubectl("apply", "-f", typo)
	wantOutput(t, c.run("status", "agent", "--wait", "--timeout=1m"), 1, "matches no node")

	// Every pod's node is ineligible, but the stock controller cannot be who deletes one. steersARelease checks the record.
	pod := c.Pods("agent")[0].Name
	c.DeletePod(pod)
	c.Kubectl("apply", "-f", agentFile(t, c.Scope))
	c.WaitRolledOut("agent", 3)
	c.awaitGuarded()
}

func (c covered) steersARelease() {
	t := c.t
	release := agentFile(t, c.Scope, pt.V2)
	dumped := []string{"--from", dump(t, c.Scope, "json"), "--from", manifestFile(t, c.Kubectl("get", "dsp,cdsp,namespaces", "-o", "yaml"))}
	r, offline := c.plan("-f", release), c.plan(append(dumped, "-f", release)...)
	if diff := cmp.Diff(r.Waves, offline.Waves); diff != "" || len(r.Waves) != 2 || r.ClusterPolicy != "default" || offline.Policy != preview.Unchanged {
		t.Fatalf("planned %+v\nand from a dump %+v\n%s", r, offline, diff)
	}
	c.Kubectl("apply", "-f", release)
	c.await("agent", 0, "from cluster policy default", "wave canary is done on")
	images := harness.Everywhere("agent:v1", c.Nodes...)
	canary, waiting := r.Waves[0].Nodes[0], r.Waves[1].Nodes
	images[canary] = "agent:v2"
	pods := c.WaitImages("agent", images)

	ownPolicy := manifestFile(t, strings.Replace(pt.Policy("{rollout: {waves: [{name: canary, count: 1, soak: 0s}]}}"), "ops", c.Namespace, 1))
	if next := c.plan("-f", ownPolicy); !slices.Equal(next.Replace, waiting) || next.ClusterPolicy != "" {
		t.Errorf("an own policy in mid-rollout plans %+v", next)
	}

	// Nodes that the rollout has not reached get the stable revision again.
	if result := c.run("restart", "agent", "--node", waiting[0]); outputIs(result, 0, "restarted on") != nil || strings.Contains(result.Stderr, "revision") {
		t.Errorf("restart: %+v", result)
	}
	byHand := pods[waiting[1]].Name
	c.DeletePod(byHand)
	harness.Eventually(t, "a new pod", func() error {
		if now := c.WaitPod("agent", waiting[1], "agent:v1"); now.Name == byHand {
			return fmt.Errorf("%s is still there", byHand)
		}
		return nil
	})
	c.WaitImages("agent", images)

	wantOutput(t, c.run("promote", "agent"), 0, "approved")
	wantOutput(t, c.run("status", "agent", "--wait", "--timeout=1m"), 0, "is rolled out")
	report, err := c.report()
	harness.Must(t, err)
	wantOutput(t, c.Sandbox.Rollcall(t, "__complete", "rollback", "agent", "-n", c.Namespace, "--to", ""), 0, report.Policy.PreviousRevision)
	c.awaitCauses(map[string]int{"External": 2, "Restart": 1, "Rollout": 3})
}

func (c covered) awaitCauses(want map[string]int) {
	c.t.Helper()
	harness.Eventually(c.t, "the deletion record", func() error {
		var list struct{ Items []ledger.Entry }
		result := c.run("deletions", "agent", "-o", "json")
		if err := json.Unmarshal([]byte(result.Stdout), &list); err != nil {
			return err
		}
		got := map[string]int{}
		for _, entry := range list.Items {
			got[entry.Cause]++
		}
		if diff := cmp.Diff(want, got); diff != "" {
			return fmt.Errorf("(-want +got):\n%s\n%s", diff, result.Stdout)
		}
		return nil
	})
}

// answersWithFewRights asks as a user who may list neither cluster policies nor namespaces.
func (c covered) answersWithFewRights() {
	t := c.t
	user := "--kubeconfig=" + c.Sandbox.KubeconfigWith(t, harness.Rule("list", "", "nodes pods events"),
		harness.Rule("list", "apps", "daemonsets controllerrevisions"), harness.Rule("list", "rollcall.dev", "daemonsetpolicies"))
	result := c.run("status", user)
	if err := outputIs(result, 0, "cluster/default", "could not see cluster policies"); err != nil || result.Stderr != "" {
		t.Errorf("%v; stderr: %s", err, result.Stderr)
	}
	r := c.plan(user, "-f", agentFile(t, c.Scope, harness.OnDelete))
	wantWarning(t, r, preview.CoverageUnknown, "no right to list clusterdaemonsetpolicies")
}

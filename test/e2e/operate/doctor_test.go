package operate_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/cli/doctor"
	"rollcall.dev/rollcall/test/harness"
)

// verdict is what `rollcall doctor` should say.
type verdict struct {
	acting doctor.Acting
	exit   int
	// findings must be among its own. Each is a result and a check, a colon, and words of the message.
	findings []string
}

// awaitDoctor waits for a verdict, as controllers take a moment to start and to stop.
func (r *rig) awaitDoctor(want verdict, args ...string) {
	r.t.Helper()
	harness.Eventually(r.t, fmt.Sprint("the verdict ", want), func() error {
		result := sandbox.Rollcall(r.t, append([]string{"doctor", "--namespace=" + r.Namespace, "-o", "json"}, args...)...)
		var report doctor.Report
		if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil {
			r.t.Fatalf("%v: %+v", err, result)
		}
		missing := slices.DeleteFunc(slices.Clone(want.findings), func(wanted string) bool {
			return slices.ContainsFunc(report.Findings, func(f doctor.Finding) bool {
				words, ok := strings.CutPrefix(wanted, fmt.Sprintf("%s %s: ", f.Result, f.Check))
				return ok && strings.Contains(f.Message, words)
			})
		})
		if report.Acting != want.acting || result.ExitCode != want.exit || len(missing) > 0 {
			return fmt.Errorf("exit code %d, and no %q in %s%s", result.ExitCode, missing, result.Stdout, result.Stderr)
		}
		return nil
	})
}

func TestDoctorThroughATakeover(t *testing.T) {
	sandbox.Kubectl(t, "delete", "--ignore-not-found", "-f", harness.InCheckout(t, "deploy/chart/crds"))
	r := newRig(t, 2)
	r.CreateDaemonSet(agent, "agent:v1")
	r.awaitDoctor(verdict{doctor.None, 1, []string{
		"Problem Controller: status of DaemonSet " + r.Namespace + "/agent", "Warning CRDs: daemonsetpolicies.rollcall.dev is not installed",
	}})

	sandbox.InstallCRDs(t)
	stock := sandbox.Stock(t)
	r.WaitRolledOut(agent, 2)
	r.awaitDoctor(verdict{doctor.Stock, 0, []string{"OK CRDs: daemonsetpolicies", "OK CRDs: deletionlogs", "OK UserRights: may read"}})

	metrics := newExporter(t)
	early := startController(t, "--mode=replace", metrics.flag())
	harness.WaitLog(t, early, "Managing DaemonSets")
	// Either controller may get to a change first, and rollcall notices only when the other does.
	harness.Eventually(t, "rollcall to notice the stock controller", func() error {
		if hasSample(metrics.text(), `rollcall_standing_by{mode="replace"} 1`) {
			return nil
		}
		r.AddNode()
		return fmt.Errorf("%d nodes have joined", len(r.Nodes))
	})
	metrics.await(`rollcall_leader{mode="replace"} 1`, `rollcall_acting{mode="replace"} 0`)
	r.awaitDoctor(verdict{doctor.Both, 1, []string{"Problem Controller: has stopped writing"}})

	_ = stock.Stop() // SIGTERM may end it with a non-zero status.
	harness.Must(t, early.Stop())
	startController(t, "--mode=replace")
	r.ApplyPolicy(agent, "{rollout: {}}")
	r.awaitDoctor(verdict{doctor.Replace, 0, []string{"OK ControllerRights: " + string(harness.Replace), "OK Policies: " + r.Namespace + "/agent"}})
	if page := sandbox.Rollcall(t, "doctor").Stdout; !strings.HasPrefix(page, "Acting: rollcall, in place of") || !strings.HasSuffix(page, "0 problems, 0 warnings, 0 unchecked\n") {
		t.Errorf("the page for people:\n%s", page)
	}

	r.ApplyPolicy("agnet", "{rollout: {}}")
	r.editRole(harness.Replace, func(rule *rbacv1.PolicyRule) {
		if slices.Contains(rule.Resources, "controllerrevisions") {
			rule.Verbs = []string{"get", "list", "watch"}
		}
	})
	sandbox.Kubectl(t, "patch", "crd/daemonsetpolicies.rollcall.dev", "--type=json",
		`--patch=[{"op": "remove", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/stableTrial"}]`)
	r.awaitDoctor(verdict{doctor.Replace, 1, []string{
		"Problem Policies: no DaemonSet named agnet", "Problem ControllerRights: may not create, patch, delete controllerrevisions.apps",
		"Problem CRDs: lacks .status.stableTrial",
	}})

	r.awaitDoctor(verdict{doctor.Unknown, 2, []string{
		"Unchecked Controller: whether a rollcall controller leads", "Unchecked CRDs: is served", "Unchecked ControllerRights: whose",
		"Warning UserRights: delete pods in " + r.Namespace, "Unchecked Webhooks: forbidden", "Unchecked Policies: forbidden",
	}}, "--kubeconfig="+sandbox.KubeconfigFor(t, r.Namespace, "nobody"))
	reader := sandbox.KubeconfigWith(t, harness.Rule("get", "coordination.k8s.io", "leases"))
	r.awaitDoctor(verdict{doctor.Replace, 0, []string{"Unchecked ControllerRights: subjectaccessreviews"}}, "--kubeconfig="+reader)
}

// editRole changes each rule of a release's ClusterRole, until the test ends.
func (r *rig) editRole(release harness.Release, edit func(*rbacv1.PolicyRule)) {
	r.t.Helper()
	set := func(rules []rbacv1.PolicyRule) {
		role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: string(release)}, Rules: rules}
		_, err := sandbox.Client.RbacV1().ClusterRoles().Update(context.WithoutCancel(r.t.Context()), role, metav1.UpdateOptions{})
		harness.Must(r.t, err)
	}
	rules := release.ClusterRules()
	for i := range rules {
		edit(&rules[i])
	}
	set(rules)
	r.t.Cleanup(func() { set(release.ClusterRules()) })
}

func TestDoctorTriesTheWebhooks(t *testing.T) {
	sandbox.InstallCRDs(t)
	sandbox.Stock(t)
	r := newRig(t, 2)
	r.CreateDaemonSet(agent, "agent:v1", harness.OnDelete)
	r.WaitRolledOut(agent, 2)
	r.ApplyPolicy(agent, "{rollout: {}, removal: {limit: 1}}")
	webhooks := sandbox.Webhooks(t).Register()
	r.awaitDoctor(verdict{doctor.Stock, 1, []string{"Problem Webhooks: no certificate", "Problem Webhooks: does not reach", "Problem Policies: nothing follows"}})

	startController(t, webhooks.Flags()...)
	r.awaitDoctor(verdict{doctor.Companion, 0, []string{
		"OK Controller: stock controller creates", "OK ControllerRights: companion mode", "OK Webhooks: https://" + webhooks.Address + "/pods",
		"OK Webhooks: reaches the pod webhook", "OK Webhooks: agent got stable revision", "OK Webhooks: was refused",
	}})
	if pods := r.Pods(""); len(pods) != 2 || r.GetDaemonSet(agent).Generation != 1 {
		t.Errorf("a dry run had an effect:\n%s", harness.DescribePods(pods))
	}

	// As a managed cluster may, hide the namespace from both webhooks.
	for _, kind := range []string{"mutating", "validating"} {
		sandbox.Kubectl(t, "patch", kind+"webhookconfiguration", harness.WebhookConfiguration, "--type=json", fmt.Sprintf(
			`--patch=[{"op": "add", "path": "/webhooks/0/namespaceSelector", "value": {"matchLabels": {"kubernetes.io/metadata.name": %q}}}]`, metav1.NamespaceSystem))
	}
	r.awaitDoctor(verdict{doctor.Companion, 1, []string{
		"OK Webhooks: reaches the pod webhook", "Problem Webhooks: slips past the webhook", "Problem Webhooks: slips past its removal.limit",
	}}, "--namespace="+metav1.NamespaceSystem)

	webhooks.Unregister()
	r.awaitDoctor(verdict{doctor.Companion, 1, []string{"Problem Webhooks: MutatingWebhookConfiguration 00-rollcall is missing"}})
}

func TestDoctorChecksADeploymentThatDoesNotStart(t *testing.T) {
	r := newRig(t, 0)
	r.Kubectl("create", "deployment", "rollcall", "--image=rollcall", "--", "/rollcall", "controller", "--mode=replace", "--v=0",
		"--leader-elect-resource-namespace="+r.Namespace)
	r.Kubectl("label", "deployment", "rollcall", "app.kubernetes.io/name=rollcall")
	r.Kubectl("set", "serviceaccount", "deployment", "rollcall", "rollcall")
	sandbox.Kubectl(t, "run", "manager", "--namespace=kube-system", "--image=manager", "--labels=component=kube-controller-manager", "--command", "--",
		"kube-controller-manager", "--bind-address=127.0.0.1", "--controllers=*,-daemonset-controller,tokencleaner")
	defer sandbox.Kubectl(t, "delete", "pod/manager", "--namespace=kube-system", "--force")
	result := sandbox.Rollcall(t, "doctor")
	t.Log(result.Stdout)
	page := harness.Unwrapped(result.Stdout)
	for _, words := range []string{
		"Acting: no controller", "flags turn the stock controller off",
		"problem Deployment " + r.Namespace + "/rollcall has 0 of 1 replicas ready, and none leads",
		"problem system:serviceaccount:" + r.Namespace + ":rollcall may not", "update daemonsets.apps/status", "create leases.coordination.k8s.io in " + r.Namespace,
	} {
		if result.ExitCode != 1 || !strings.Contains(page, words) {
			t.Errorf("exit code %d, and no %q in the page", result.ExitCode, words)
		}
	}
	r.Kubectl("delete", "deployment", "rollcall")
}

func TestDoctorWithoutAServer(t *testing.T) {
	result := sandbox.Rollcall(t, "doctor", "--server=https://"+harness.FreeAddress(t))
	if result.ExitCode != 2 || result.Stdout != "" || !strings.Contains(result.Stderr, "cannot reach the API server") {
		t.Errorf("got %+v", result)
	}
}

package chart_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/deploy"
	"rollcall.dev/rollcall/internal/cli/doctor"
	"rollcall.dev/rollcall/test/harness"
)

const checkHeld = "See what is held"

// keptName matches a ControllerRevision that is kept for a DaemonSet.
var keptName = regexp.MustCompile(`^(controllerrevision.apps/\w+)-(copy|history|kept)-`)

// leftovers returns the names of all that is rollcall's in the cluster.
func (c *cluster) leftovers() (names []string) {
	c.t.Helper()
	const kinds = "crds,clusterroles,clusterrolebindings,roles,rolebindings,serviceaccounts,secrets,services,deployments,poddisruptionbudgets," +
		"leases,flowschemas,validatingadmissionpolicies,validatingadmissionpolicybindings,mutatingwebhookconfigurations,validatingwebhookconfigurations,controllerrevisions"
	for name := range strings.FieldsSeq(c.Sandbox.Kubectl(c.t, "get", kinds, "--all-namespaces", "-o", "name")) {
		if match := keptName.FindStringSubmatch(name); match != nil {
			names = append(names, match[1]+"-kept")
		} else if strings.Contains(name, "rollcall") {
			names = append(names, name)
		}
	}
	return slices.Compact(names)
}

// certificate returns the Secret's data and both bundles, as text.
func (c *cluster) certificate() string {
	c.t.Helper()
	text := c.Sandbox.Kubectl(c.t, "get", "--namespace=kube-system", "secret/"+harness.WebhookSecret,
		"mutatingwebhookconfiguration/"+harness.WebhookConfiguration, "validatingwebhookconfiguration/"+harness.WebhookConfiguration,
		"-o", `jsonpath={range .items[*]}{.data}{.webhooks[0].clientConfig.caBundle}{"\n"}{end}`)
	harness.Equal(c.t, "the parts of the certificate", len(strings.Fields(text)), 3)
	return text
}

func TestTakeOverAndHandBack(t *testing.T) {
	c := newCluster(t, 3)
	c.stockOn()
	c.deploy(agent)
	untouched := c.watchPods(agent)

	c.follow("Take over from stock", 1)
	harness.Equal(t, "what the check left", c.leftovers(), nil)
	c.stockOff()
	c.follow("Take over from stock", 1, 2)
	c.wantRights("kube-system", harness.Replace)
	c.join(agent, v1, "rollcall")
	untouched()
	harness.Equal(t, "revisions", len(c.Revisions(agent)), 1)

	// After two failures, the revision before the template is a bad one too.
	c.guard(agent, rollsBack)
	c.fail(agent, bad)
	c.fail(agent, bad+"-again")
	untouched = c.watchPods(agent)
	wantText(t, "what is held", c.shell(section(t, checkHeld, 1)).Stdout, "its template has failed")
	c.follow("Settle the rollouts", 1)
	c.Kubectl("patch", "node", c.Nodes[0], "--field-manager=rollcall", "--patch",
		`{"metadata": {"annotations": {"node.rollcall.dev/cordoned-for": "roll:gpu/driver"}}, "spec": {"unschedulable": true}}`)
	c.Kubectl("cordon", c.Nodes[1])
	c.follow("Stop the controller", 1)
	c.WaitCordons("", c.Nodes[1])
	c.stockOn()
	c.follow("Remove what is left", 1)
	c.join(agent, v1, stockManager)
	c.WaitRolledOut(agent, len(c.Nodes))
	untouched()
	harness.Equal(t, "what is left", c.leftovers(), nil)

	record, err := os.ReadFile(filepath.Join(c.dir, "deletions.json"))
	harness.Must(t, err)
	wantText(t, "the record", string(record), `"cause": "Rollout"`, `"cause": "Rollback"`)
}

func TestHandBackWithAHeldRemoval(t *testing.T) {
	c := newCluster(t, 3)
	c.follow("Take over from stock", 1, 2)
	c.deploy(agent)
	c.must(`echo '{"apiVersion": "rollcall.dev/v1alpha1", "kind": "DaemonSetPolicy", "metadata": {"name": "agent"},
		"spec": {"removal": {"limit": 1}}}' | kubectl apply --namespace "$NAMESPACE" -f -`)
	c.await(agent, v1alpha1.PhaseStable)
	untouched := c.watchPods(agent)

	c.UpdateDaemonSet(agent, func(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.NodeSelector["mistyped"] = "yes" })
	c.await(agent, v1alpha1.PhaseWaiting, v1alpha1.ReasonRemovalsHeld)
	result := c.shell(section(t, checkHeld, 1))
	harness.Equal(t, "the check's exit code", result.ExitCode, 1)
	wantText(t, "the check's output", result.Stdout, c.Namespace+"/agent")

	// The removals stay held without the policy, and the check still sees them.
	c.Kubectl("delete", "daemonsetpolicy", agent)
	result = c.shell(section(t, checkHeld, 1))
	harness.Equal(t, "the check's exit code with no policy", result.ExitCode, 1)
	wantText(t, "the check's output with no policy", harness.Unwrapped(result.Stdout), agent, "held back")
	c.ApplyPolicy(agent, "{removal: {limit: 1}}")

	c.UpdateDaemonSet(agent, func(ds *appsv1.DaemonSet) { delete(ds.Spec.Template.Spec.NodeSelector, "mistyped") })
	c.await(agent, v1alpha1.PhaseStable)
	wantText(t, "the check's output", c.follow(checkHeld, 1), "Nothing is held")
	// The policy has no spec.rollout.
	c.follow("Settle the rollouts", 1)
	c.follow("Stop the controller", 1)
	c.stockOn()
	c.join(agent, v1, stockManager)
	untouched()

	c.must("mkdir deletions.json")
	before := c.leftovers()
	harness.Equal(t, "the exit code when the record cannot be saved", c.shell(section(t, "Remove what is left", 1)).ExitCode, 1)
	harness.Equal(t, "what is left then", c.leftovers(), before)
}

func TestUninstall(t *testing.T) {
	const unsettled = "unsettled"
	c := newCluster(t, 2)
	c.stockOn()
	c.follow("Install the chart", 1)
	c.wantRights("kube-system", harness.Companion)
	for _, name := range []string{agent, unsettled} {
		c.deploy(name, harness.OnDelete)
		c.guard(name, rollsBack)
		c.fail(name, bad)
	}
	agentUntouched, unsettledUntouched := c.watchPods(agent), c.watchPods(unsettled)

	c.follow("Settle the rollouts", 1)
	harness.Equal(t, "the exit code while a failed template is held", c.shell(section(t, "Stop the controller", 1)).ExitCode, 1)
	harness.Equal(t, "whether the controller runs then", c.controller.Running(), true)
	c.follow("Uninstall anyway", 1)
	harness.Equal(t, "what Helm leaves", c.leftovers(), []string{
		"customresourcedefinition.apiextensions.k8s.io/clusterdaemonsetpolicies.rollcall.dev",
		"customresourcedefinition.apiextensions.k8s.io/daemonsetpolicies.rollcall.dev", "customresourcedefinition.apiextensions.k8s.io/deletionlogs.rollcall.dev",
		"lease.coordination.k8s.io/rollcall", "controllerrevision.apps/agent-kept", "controllerrevision.apps/unsettled-kept",
	})

	// A new install still knows the failure.
	c.followToOneProblem("Install the chart", 1, doctor.Companion)
	c.join(unsettled, v1, stockManager, "rollcall")
	c.follow("Uninstall anyway", 1)

	c.follow("Remove what is left", 1, 2)
	harness.Equal(t, "what is left", c.leftovers(), nil)
	if text := c.Kubectl("get", "daemonsets", "-o", "yaml"); strings.Contains(strings.ReplaceAll(text, "sandbox.rollcall.dev", ""), "rollcall") {
		t.Errorf("something of rollcall's is on a DaemonSet:\n%s", text)
	}
	c.join(unsettled, bad, stockManager)
	c.WaitRolledOut(agent, len(c.Nodes))
	agentUntouched()
	unsettledUntouched()

	c.SetImage(agent, v2)
	c.WaitImages(agent, harness.Everywhere(v2, c.Nodes...))
}

// olderChart returns a packaged chart of an earlier version, whose policies have no minInterval.
func (c *cluster) olderChart() string {
	c.t.Helper()
	dir := c.localChart()
	crd := strings.Replace(string(deploy.PolicyCRD), " minInterval:", " formerInterval:", 1)
	harness.Must(c.t, os.WriteFile(filepath.Join(dir, "crds/rollcall.dev_daemonsetpolicies.yaml"), []byte(crd), 0o600))
	c.must("helm package --version 0.0.1 --app-version 0.0.1 " + dir)
	return filepath.Join(c.dir, "rollcall-0.0.1.tgz")
}

func TestUpgrade(t *testing.T) {
	const (
		image    = `kubectl get deployment/rollcall --namespace kube-system -o jsonpath='{.spec.template.spec.containers[0].image}'`
		newField = `kubectl patch daemonsetpolicy agent --namespace "$NAMESPACE" --dry-run=server --type=merge --patch '{"spec": {"rollout": {"minInterval": "1s"}}}' -o yaml`
	)
	c := newCluster(t, 3)
	c.stockOn()
	c.set("CHART", c.olderChart())
	c.must(`helm install rollcall "$CHART" --namespace kube-system --set image.repository="$REPOSITORY" --wait`)
	c.deploy(agent, harness.OnDelete)
	c.guard(agent, asksFirst)
	c.SetImage(agent, v2)
	c.await(agent, v1alpha1.PhaseWaiting, v1alpha1.ReasonAwaitingApproval)
	if text := c.must(newField); strings.Contains(text, "minInterval") {
		t.Fatalf("the older CRD has the new field:\n%s", text)
	}
	untouched, certificate, older := c.watchPods(agent), c.certificate(), c.controller

	c.set("CHART", c.localChart())
	c.Sandbox.Kubectl(t, "delete", "crd", "clusterdaemonsetpolicies.rollcall.dev")
	harness.Eventually(t, "an upgrade without the CRDs to be refused", func() error {
		return harness.Contains(c.shell(`helm upgrade rollcall "$CHART" --namespace kube-system --reset-then-reuse-values --dry-run=server`).Stderr, "CRDs of an earlier release")
	})
	c.follow("Upgrade", 1)
	harness.Equal(t, "the image", c.must(image), repository+":"+appVersion(t))
	harness.Equal(t, "whether the older controller runs", older.Running(), false)
	wantText(t, "the policy", c.must(newField), "minInterval: 1s")
	c.join(agent, v1, stockManager, "rollcall")

	c.follow("Upgrade", 2)
	harness.Equal(t, "the image after a rollback", c.must(image), repository+":0.0.1")
	harness.Equal(t, "the certificate", c.certificate(), certificate)
	c.await(agent, v1alpha1.PhaseWaiting, v1alpha1.ReasonAwaitingApproval)
	untouched()
	c.must(`rollcall promote ds/agent --namespace "$NAMESPACE"`)
	c.await(agent, v1alpha1.PhaseStable)
	c.WaitImages(agent, harness.Everywhere(v2, c.Nodes...))

	force := " --force-conflicts"
	if strings.HasPrefix(c.must("helm version --short"), "v3.") {
		force = ""
	}
	c.must(`kubectl scale deployment/rollcall --namespace kube-system --replicas=1
		helm upgrade rollcall "$CHART" --namespace kube-system --reset-then-reuse-values` + force)
	harness.Equal(t, "the replicas after an upgrade over an edit", c.must(`kubectl get deployment/rollcall --namespace kube-system -o jsonpath='{.spec.replicas}'`), "2")
}

// followToOneProblem runs a block that ends with `rollcall doctor`, which must object only to the failed rollout.
func (c *cluster) followToOneProblem(heading string, number int, acting doctor.Acting) {
	c.t.Helper()
	result := c.shell(section(c.t, heading, number))
	harness.Equal(c.t, "the exit code", result.ExitCode, 1)
	wantText(c.t, "the output", result.Stdout+result.Stderr, "is RolledBack")
	var report doctor.Report
	harness.Must(c.t, json.Unmarshal([]byte(c.Sandbox.Rollcall(c.t, "doctor", "-o", "json").Stdout), &report))
	if report.Acting != acting || report.Count(doctor.Problem) != 1 {
		c.t.Errorf("want %s acting and one problem, got %+v", acting, report)
	}
}

func TestSwitchMode(t *testing.T) {
	c := newCluster(t, 2)
	c.stockOn()
	c.follow("Install the chart", 1)
	c.deploy(agent)
	c.guard(agent, rollsBack)
	c.fail(agent, bad)
	untouched := c.watchPods(agent)

	c.stockOff()
	c.followToOneProblem("To replace mode", 1, doctor.Replace)
	c.wantRights("kube-system", harness.Replace)
	if left := strings.Join(c.leftovers(), " "); strings.Contains(left, "webhook") {
		t.Errorf("something of the webhooks is left among %s", left)
	}
	c.join(agent, v1, "rollcall")

	// As on a cluster where the stock controller has never run.
	c.Sandbox.Kubectl(t, "delete", "serviceaccount", "daemon-set-controller", "--namespace=kube-system")
	c.follow("To companion mode", 1)
	c.stockOn()
	c.awaitRefusal(agent)
	c.join(agent, v1, stockManager, "rollcall")
	c.wantRights("kube-system", harness.Companion)
	c.await(agent, v1alpha1.PhaseRolledBack)
	c.WaitImages(agent, harness.Everywhere(v1, c.Nodes...))
	c.followToOneProblem("To companion mode", 2, doctor.Companion)
	untouched()

	before := c.certificate()
	c.follow("Replace the webhooks' key", 1)
	harness.Eventually(t, "a new certificate", func() error {
		if strings.Count(c.controller.Log(), "Serving a certificate") < 2 {
			return errors.New(c.controller.Tail(5))
		}
		return nil
	})
	c.awaitWebhook()
	if c.certificate() == before {
		t.Error("the certificate is the same")
	}
}

func TestTheOnCallGuideGetsBackToWhatWorked(t *testing.T) {
	c := newCluster(t, 2)
	c.stockOn()
	c.CreateDaemonSet("agent", "agent:v1")
	c.WaitRolledOut("agent", 2)
	c.follow("Install the chart", 1)
	c.SetImage("agent", "agent:v2")
	c.must(`kubectl wait daemonsetpolicy/agent.inherited -n "$NAMESPACE" --timeout=90s --for='jsonpath={.status.conditions[?(@.type=="Ready")].reason}=Soaking'`)
	wantText(t, "the first look", c.follow("A rollout is stuck, or rollcall is down", 1), "soaks until", "InProgress")
	c.must("kubectl scale deployment/rollcall --namespace kube-system --replicas=0")
	wantText(t, "the status with no controller", c.shell("rollcall status -A").Stderr, "no rollcall controller seems to be running")
	wantText(t, "a rollback with no controller", c.shell(section(t, "Get back to what worked", 1)).Stderr, "no rollcall controller seems to be running")
	c.must("kubectl scale deployment/rollcall --namespace kube-system --replicas=2")
	c.WaitImages("agent", harness.Everywhere("agent:v1", c.Nodes...))
}

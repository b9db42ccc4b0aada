package roll_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"rollcall.dev/rollcall/deploy"
	"rollcall.dev/rollcall/test/harness"
)

func TestRollingUpdateIsRefusedWithAFixThatWorks(t *testing.T) {
	r := newRig(t, 1, harness.MaxUnavailable("1"))
	p := r.roll().ends(2, "is on RollingUpdate")
	fix := regexp.MustCompile("`kubectl (.*)`").FindStringSubmatch(p.output())[1]
	sandbox.Kubectl(t, strings.Fields(strings.ReplaceAll(fix, "'", ""))...)
	r.SetImage(app, v2)
	r.roll().ends(0, "1 pod replaced")
}

// It is not parallel, as it installs the CRD: the other tests show that a cluster needs none.
func TestPolicyIsRefusedBeforeAndDuringARoll(t *testing.T) {
	r := rigIn(t, sandbox, 2)
	crd := r.file(string(deploy.PolicyCRD))
	sandbox.Kubectl(t, "create", "-f", crd)
	defer sandbox.Kubectl(t, "delete", "-f", crd)
	sandbox.AwaitServed(t, "daemonsetpolicies")
	r.setHeldV2()
	p := r.roll().await("deleted pod")
	r.Kubectl("create", "-f", r.file(policyOf("  rollout: {}")))
	r.letGo(r.Nodes[0])
	p.ends(1, "because now a DaemonSetPolicy paces ds/agent")
	r.roll().ends(2, "a DaemonSetPolicy paces ds/agent", "kubectl delete daemonsetpolicy agent")
	r.wantDeleted(r.Nodes[0])
}

func TestBadInputIsRefusedAndChangesNothing(t *testing.T) {
	r := newRig(t, 1)
	r.SetImage(app, v2)
	file := func(spec string) string { return "--yes --policy " + r.file(policyOf(spec)) }
	for args, want := range map[string]string{
		"":                                               "stdin is not a terminal; add --yes",
		"--yes --confirm node":                           "--confirm asks, and stdin is not a terminal",
		"--yes --confirm pod":                            "must be node or wave",
		"--yes --max-unavailable 0":                      "a count from 1",
		"--yes --canary 150%":                            "to 100%",
		"--yes --soak -1s":                               "cannot be negative",
		"--yes --spread-by zone":                         "needs --canary",
		"--yes --canary 0 --confirm wave":                "needs waves",
		"--yes --max-failed-nodes 101%":                  "to 100%",
		"--yes --wave a>1":                               "cannot compare",
		"--yes --excuse nowhere":                         `node "nowhere" not found`,
		"--yes -o json":                                  "needs --dry-run",
		file("  rollout: {}") + " --canary 1":            "cannot be combined with --policy",
		file("  rollout: {maxUnavailabel: 2}"):           "maxUnavailable",
		file("  rollout: {waves: [{soak: 10}]}"):         "policy.yaml:5",
		file("  rollout: {waves: [{approval: Manual}]}"): "needs approval, and stdin is not a terminal",
		file("  removal: {limit: 1}"):                    "it has no rollout",
	} {
		r.start("roll", strings.Fields(args)...).ends(2, want)
	}
	r.wantDeleted()
}

// account returns the flag for a user who can read what roll reads, and has these further verbs on pods.
func (r *rig) account(name string, podVerbs ...string) string {
	kubeconfig, subject := sandbox.KubeconfigFor(r.t, r.Namespace, name), "--serviceaccount="+r.Namespace+":"+name
	role := r.Namespace + "-" + name
	r.Kubectl("create", "-f", r.file(fmt.Sprintf(`{"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": %q}, "rules": [
		{"apiGroups": ["", "apps"], "resources": ["nodes", "daemonsets", "controllerrevisions"], "verbs": ["get", "list", "watch"]},
		{"apiGroups": [""], "resources": ["pods"], "verbs": ["%s"]}]}`, role, strings.Join(append(podVerbs, "list", "watch"), `", "`))))
	r.Kubectl("create", "clusterrolebinding", role, "--clusterrole="+role, subject)
	harness.Eventually(r.t, "the binding to count", func() error {
		return sandbox.KubectlCommand(r.t, "auth", "can-i", "watch", "nodes", "--kubeconfig="+kubeconfig).Run()
	})
	return "--kubeconfig=" + kubeconfig
}

func TestTheLeastRightsAreToReadAndToDeletePods(t *testing.T) {
	r := newRig(t, 2)
	r.SetImage(app, v2)
	reader, deleter := r.account("reader"), r.account("deleter", "delete")
	r.roll(reader).ends(2, "no right to delete pods in namespace "+r.Namespace)
	r.start("roll", reader, "--dry-run").ends(0, "2 to replace")
	r.roll(deleter).ends(0, "the dry run is skipped", "nothing keeps a second roll from running", "2 pods replaced")
	r.start("restart", deleter, "--node", r.Nodes[0]).ends(0, "the dry run is skipped")
	r.wantDeleted(r.Nodes[0], r.Nodes[1], r.Nodes[0])
	r.wantCause("")
}

func TestNoPodIsDeletedWhoseReplacementWouldBeRefused(t *testing.T) {
	r := newRig(t, 2)
	r.Kubectl("patch", "ds", app, "-p", `{"spec":{"template":{"spec":{"serviceAccountName":"absent"}}}}`)
	r.roll().ends(1, "cannot be created", `serviceaccount "absent" not found`)
	r.start("restart", "--node", r.Nodes[0]).ends(1, "could not be created", `serviceaccount "absent" not found`)
	r.wantDeleted()
}

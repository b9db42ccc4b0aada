// Package config_test checks what a policy does about a DaemonSet's ConfigMaps, in both modes. Its pods read their ConfigMaps,
// and crash on bad content. `make test-chart` adds the story that needs Helm.
package config_test

import (
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"rollcall.dev/rollcall/test/harness"
)

// sandbox has no controller of its own. Top-level tests run one after another, and each starts what it needs.
var sandbox *harness.Sandbox

func TestMain(m *testing.M) { harness.Main(m, &sandbox, harness.Options{}, 8) }

// stories hold in both modes.
func stories() map[string]func(*rig) {
	return map[string]func(*rig){
		"helm": helmChangesItInPlace, "kustomize": kustomizePrunesIt, "every reference": everyReferenceIsRestored, "rollout": aBadConfigMapAloneCostsOneNode,
		"unread content": unreadContentDoesNotFailARollback,
	}
}

func TestReplaceMode(t *testing.T) {
	sandbox.InstallCRDs(t)
	all := stories()
	all["quota"], all["pruned secret"], all["orphans"] = aQuotaStopsNothing, aPrunedSecretStrandsNoNode, copiesGoWithTheLastPod
	lead(t, "--mode=replace")
	tell(t, false, all)
}

func TestCompanionMode(t *testing.T) {
	sandbox.InstallCRDs(t)
	sandbox.InstallGuard(t)
	sandbox.Stock(t, harness.FastStock)
	// The API server calls a standby, which knows only what is stored.
	sandbox.Webhooks(t).Register().Standby()
	lead(t, append(sandbox.Webhooks(t).Flags(), "--mode=companion")...)
	tell(t, true, stories())
}

func TestWithoutTheRights(t *testing.T) {
	sandbox.InstallCRDs(t)
	rules := slices.DeleteFunc(harness.Replace.ClusterRules(), func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, "configmaps") })
	lead(t, "--mode=replace", "--kubeconfig="+sandbox.KubeconfigWith(t, rules...))
	r := &rig{Scope: sandbox.Scope(t, 2), t: t}
	r.setConfigMap(settings, good)
	r.CreateDaemonSet(agent, v1, mountSettings)
	r.goesOnAsUnderIgnore("grant the controller the rights to get, list, watch, create, delete configmaps")
}

// lead starts a controller, and has the test fail if it logs any content, or a lack of rights.
func lead(t *testing.T, args ...string) {
	t.Helper()
	p := sandbox.Controller(t, append([]string{"--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=1000"}, args...)...)
	harness.WaitLog(t, p, "Managing DaemonSets")
	t.Cleanup(func() {
		for line := range strings.Lines(p.Log()) {
			if strings.Contains(line, "is forbidden: User") || strings.Contains(line, planted) {
				t.Errorf("the controller logged: %s", line)
			}
		}
	})
}

func tell(t *testing.T, guarded bool, stories map[string]func(*rig)) {
	t.Helper()
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			story(&rig{Scope: sandbox.Scope(t, 2), t: t, guarded: guarded})
		})
	}
}

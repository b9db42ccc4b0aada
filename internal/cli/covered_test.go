package cli_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/files/apply"
	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/test/harness"
)

const (
	pacesAll  = "{policy: {rollout: {onFailure: Rollback}}}"
	pacesTier = "{selector: {matchLabels: {tier: node}}, policy: {rollout: {}}}"
	pacesProd = "{namespaceSelector: {matchLabels: {env: prod}}, policy: {rollout: {}}}"

	proved  = `{type: Guarded, status: "True", reason: GuardProved}`
	settled = `{phase: Stable, reason: revision TARGET is rolled out, mode: Companion, webhook: true, guarded: true, conditions: [` + proved + `]}`
	// guardless is the status of a paced RollingUpdate DaemonSet where the guard is not installed.
	guardless = `{phase: Waiting, reason: the policy cannot be followed, mode: Companion, webhook: true, conditions: [{type: Stalled, status: "True"},
  {type: Guarded, status: "False", reason: GuardMissing, message: the API server does not refuse the dry run}]}`
)

func clusterPolicy(name, spec string) string {
	return fmt.Sprintf("apiVersion: rollcall.dev/v1alpha1\nkind: ClusterDaemonSetPolicy\nmetadata: {name: %s}\nspec: %s\n", name, spec)
}

// clusterPolicy stores one, with the API server's defaults.
func (s *scene) clusterPolicy(name, spec string) *unstructured.Unstructured {
	files, err := manifest.Load(manifest.Input{Paths: []string{"-"}, Stdin: strings.NewReader(clusterPolicy(name, spec))}, "ops")
	harness.Must(s.t, err)
	stored, err := apply.Store(files.ClusterPolicies[0], nil, nil)
	harness.Must(s.t, err)
	s.extra = append(s.extra, stored)
	return stored
}

// cover stores the cluster policy default and the agent's inherited policy, whose status is as for scene.policy. If that says
// so, the pods are marked.
func (s *scene) cover(spec, status string) *scene {
	rules, _, _ := unstructured.NestedMap(s.clusterPolicy("default", spec).Object, "spec", "policy")
	s.policy("{}", status)
	s.Policy.Object["spec"] = rules
	s.Policy.SetName("agent.inherited")
	s.Policy.SetAnnotations(map[string]string{"rollcall.dev/cluster-policy": "default", "rollcall.dev/daemonset": "agent"})
	if strings.Contains(status, proved) {
		for _, pod := range s.Pods {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, cluster.GuardAnnotation, "app=agent")
		}
	}
	return s
}

// guardedNeighbour adds logs/shipper with a policy of its own, which shows that the guard works.
func (s *scene) guardedNeighbour() *scene {
	s.neighbour()
	var object unstructured.Unstructured
	harness.Must(s.t, yaml.Unmarshal([]byte(strings.NewReplacer("agent", "shipper", "ops", "logs").Replace(pt.Policy("{rollout: {}}"))+
		"status: {observedGeneration: 1, observedDaemonSetGeneration: 1, "+strings.Replace(settled[1:], "revision TARGET", "it", 1)), &object))
	s.extra = append(s.extra, &object)
	return s
}

func (s *scene) namespace(labels map[string]string) {
	s.extra = append(s.extra, &corev1.Namespace{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}, ObjectMeta: metav1.ObjectMeta{Name: "ops", Labels: labels}})
}

// heldByGuard is a fleet whose template failed under a policy that is gone.
func heldByGuard(t *testing.T, guarded bool) *scene {
	s := newScene(t, 3)
	s.KeepFailed(pt.V2)
	s.observe()
	for _, stored := range s.Revisions {
		var record struct {
			Kept *revision.Kept `json:"kept"`
		}
		if harness.Must(t, json.Unmarshal(stored.Data.Raw, &record)); record.Kept != nil {
			record.Kept.BesideStock, record.Kept.Guarded = true, guarded
			var err error
			stored.Data.Raw, err = json.Marshal(record)
			harness.Must(t, err)
		}
	}
	return s
}

func tier(ds *appsv1.DaemonSet) { ds.Labels = map[string]string{"tier": "node"} }
func optOut(ds *appsv1.DaemonSet) {
	ds.Annotations = map[string]string{policy.OptOutAnnotation: "none"}
}

func TestPagesOfCoveredDaemonSets(t *testing.T) {
	t.Setenv("COLUMNS", "80")
	both := []string{"status", "status agent"}
	for name, page := range map[string]struct {
		build    func(*testing.T) *scene
		commands []string
	}{
		"covered": {func(t *testing.T) *scene {
			s := newScene(t, 3, tier).cover(pacesTier, settled)
			s.neighbour()
			return s
		}, []string{"status", "status agent", "status shipper", "status agent --wait", "explain agent", "status agent -o yaml"}},

		"covered-without-the-guard": {func(t *testing.T) *scene { return newScene(t, 3).cover(pacesAll, guardless) }, both},

		"covered-not-yet": {func(t *testing.T) *scene {
			s := newScene(t, 3)
			s.clusterPolicy("default", pacesAll)
			return s
		}, both},

		"covered-until-its-own-is-seen": {func(t *testing.T) *scene {
			s := newScene(t, 3).cover(pacesAll, settled)
			s.extra = append(s.extra, s.Policy)
			s.SetPolicy("{rollout: {}}")
			delete(s.Policy.Object, "status")
			return s
		}, []string{"status agent"}},

		"covered-and-gone": {func(t *testing.T) *scene {
			s := newScene(t, 3).cover(pacesAll, `{phase: Waiting, reason: there is no such DaemonSet}`).guardedNeighbour()
			s.DaemonSet, s.Pods = nil, nil
			return s
		}, []string{"status"}},

		"covered-and-missing-a-pod": {func(t *testing.T) *scene {
			s := newScene(t, 3).cover(pacesAll, settled)
			s.remove(2)
			s.event("DaemonSet", "agent", "FailedCreate", `Error creating: pods "agent-x" is forbidden: exceeded quota: pods`)
			return s
		}, []string{"explain agent --state Missing"}},

		"covered-and-spared-a-second-pod": {func(t *testing.T) *scene {
			s := newScene(t, 3).cover(pacesAll, settled)
			s.remove(2)
			s.event("DaemonSet", "agent", "FailedCreate", `Error creating: admission webhook "pods.rollcall.dev" denied the request: its node has a pod already`)
			s.event("DaemonSet", "agent", "FailedCreate", `Error creating: pods "agent-x" already exists`)
			return s
		}, []string{"explain agent --state Missing"}},

		"covered-and-finished-around-bad-nodes": {func(t *testing.T) *scene {
			s := newScene(t, 4, pt.TolerateAll)
			s.Down(0)
			s.apply(pt.TolerateAll, pt.V2)
			for n := 2; n <= 4; n++ {
				s.update(n, time.Hour)
			}
			s.crash(2)
			return s.cover(pacesAll, "{stableRevision: TARGET, "+settled[1:])
		}, []string{"status"}},

		"covered-and-emptied-on-purpose": {func(t *testing.T) *scene {
			s := newScene(t, 3)
			s.apply(pt.Selector("pool", "none"))
			s.Pods = nil
			return s.cover(pacesAll, `{stableRevision: "", formerRevisions: [STABLE], `+settled[1:])
		}, []string{"status agent", "status agent --wait"}},

		"held-by-the-guard": {func(t *testing.T) *scene { return heldByGuard(t, true) }, both},
		"held-by-nothing":   {func(t *testing.T) *scene { return heldByGuard(t, false) }, []string{"status"}},
	} {
		t.Run(name, func(t *testing.T) {
			matchGolden(t, filepath.Join("testdata", "explain", name+".golden"), transcript(t, page.build(t).write(), page.commands))
		})
	}
}

func TestStatusSaysWhyNoClusterPolicyCovers(t *testing.T) {
	t.Setenv("COLUMNS", "400")
	for name, c := range map[string]struct {
		spec  string
		edit  pt.Edit
		setUp func(*scene)
		want  string
	}{
		"OnDelete":                           {pacesAll, pt.OnDelete, nil, "no policy covers it: cluster policy default skips OnDelete DaemonSets"},
		"the opt-out":                        {pacesAll, pt.V2, func(s *scene) { s.DaemonSet.SetAnnotations(pt.Agent(optOut).Annotations) }, "no policy covers it: it is annotated rollcall.dev/policy=none"},
		"another namespace":                  {pacesProd, pt.V2, func(s *scene) { s.namespace(nil) }, "the namespaceSelector of cluster policy default wants env=prod"},
		"its namespace":                      {pacesProd, pt.V2, func(s *scene) { s.namespace(map[string]string{"env": "prod"}) }, "cluster policy default selects it"},
		"namespaces unseen":                  {pacesProd, pt.V2, nil, "no policy covers it: could not see namespaces: the dump has none"},
		"a namespace's name":                 {"{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: logs}}}", pt.V2, nil, "wants kubernetes.io/metadata.name=logs"},
		"a sure one outranks a doubtful one": {pacesProd, pt.V2, func(s *scene) { s.clusterPolicy("urgent", "{priority: 1}") }, "cluster policy urgent selects it"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 1, c.edit)
			if s.clusterPolicy("default", c.spec); c.setUp != nil {
				c.setUp(s)
			}
			if got, code := runOn(t, s.write(), "status agent"); code != 0 || !strings.Contains(got, c.want) {
				t.Errorf("want exit 0 and %q, got %d:\n%s", c.want, code, got)
			}
		})
	}
}

func TestPlansOfCoveredDaemonSets(t *testing.T) {
	t.Setenv("COLUMNS", "80")
	agent := func(edits ...pt.Edit) string { return pt.Manifests(t, pt.Agent(edits...), "") }
	covered := func(spec string, edits ...pt.Edit) func(*testing.T) *scene {
		return func(t *testing.T) *scene { return newScene(t, 4, edits...).cover(spec, settled) }
	}
	beside := func(spec string) func(*testing.T) *scene {
		return func(t *testing.T) *scene {
			s := newScene(t, 4).guardedNeighbour()
			s.clusterPolicy("default", spec)
			s.namespace(nil)
			return s
		}
	}
	typo := pt.Selector("zome", "a")
	var all strings.Builder
	for _, c := range []struct {
		name      string
		build     func(*testing.T) *scene
		manifests string
	}{
		{"a release", covered(pacesAll), agent(pt.V2)},
		{"a release with surge", covered(pacesAll), agent(pt.V2, pt.Budget("0", "1"))},
		{"a typo", covered(pacesAll), agent(typo)},
		{"a release without the guard", func(t *testing.T) *scene { return newScene(t, 4).cover(pacesAll, guardless) }, agent(pt.V2)},
		{"a new DaemonSet", func(t *testing.T) *scene {
			s := beside(pacesAll)(t)
			s.DaemonSet, s.Pods, s.Revisions = nil, nil, nil
			s.Occupy(0, "1")
			s.Pods[0].Namespace = "ops"
			return s
		}, agent()},
		{"a label that brings coverage", beside(pacesTier), agent(tier)},
		{"that label with a release", beside(pacesTier), agent(tier, pt.V2)},
		{"that label with a typo", beside(pacesTier), agent(tier, typo)},
		{"a namespace's label that brings coverage", beside(pacesProd), agent() + "---\n{apiVersion: v1, kind: Namespace, metadata: {name: ops, labels: {env: prod}}}\n"},
		{"a label dropped, with a typo", covered(pacesTier, tier), agent(typo)},
		{"the opt-out", covered(pacesAll), agent(optOut)},
		{"OnDelete", covered(pacesAll), agent(pt.OnDelete, pt.V2)},
		{"a label, with the cluster policies unseen", func(t *testing.T) *scene {
			s := covered(pacesAll)(t)
			s.extra = s.extra[:1]
			return s
		}, agent(tier)},
		{"an own policy where the guard works", beside(pacesTier), pt.Policy("{rollout: {}}")},
		{"an own policy after a failure under the inherited one", func(t *testing.T) *scene {
			s := newScene(t, 4)
			s.apply(pt.V2)
			return s.cover(pacesAll, strings.Replace(settled, "phase: Stable", "phase: Halted, "+failedTarget, 1))
		}, pt.Policy("{rollout: {onFailure: Halt}}")},
		{"a failed template that the guard holds with no policy", func(t *testing.T) *scene { return heldByGuard(t, true) }, agent(pt.V2, pt.Budget("2", "0"))},
		{"its release", func(t *testing.T) *scene { return heldByGuard(t, true) }, agent(pt.V2, func(ds *appsv1.DaemonSet) {
			ds.Annotations = map[string]string{policy.ReleaseAnnotation: "true"}
		})},
		{"a cluster policy with a long soak", covered(pacesAll), clusterPolicy("default", "{policy: {rollout: {waves: [{count: 1, soak: 10m}]}}}")},
		{"a cluster policy narrowed", covered(pacesAll), clusterPolicy("default", pacesTier)},
		{"a cluster policy that is outranked", covered(pacesAll), clusterPolicy("spare", "{priority: -1}")},
		{"an invalid cluster policy", covered(pacesAll), clusterPolicy("default", "{onDelete: Never, policy: {rollout: {maxUnavailable: 0}}}")},
		{"a cluster policy with a bad time zone", covered(pacesAll), clusterPolicy("default", `{policy: {rollout: {windows: [{cron: "0 2 * * *", duration: 1h, timeZone: Mars}]}}}`)},
		{"a cluster policy with its rules misplaced", covered(pacesAll), clusterPolicy("default", "{rollout: {}}")},
		{"a cluster policy with a bad selector", covered(pacesAll), clusterPolicy("default", "{selector: {matchLabels: {'a b': c}}}")},
		{"an inherited policy", covered(pacesAll), strings.Replace(pt.Policy("{}"), "name: agent", "name: agent.inherited, annotations: {rollcall.dev/cluster-policy: default, rollcall.dev/daemonset: agent}", 1)},
	} {
		file := harness.TempFile(t, "new.yaml", c.manifests)
		output, code := runOn(t, c.build(t).write(), "plan -f "+file)
		output, _, _ = strings.Cut(strings.ReplaceAll(output, file, "new.yaml"), "\nApproximate (")
		fmt.Fprintf(&all, ">>> %s\n%s[exit %d]\n\n", c.name, output, code)
	}
	matchGolden(t, filepath.Join("testdata", "plan", "covered.golden"), all.String())
}

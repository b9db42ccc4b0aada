package cli_test

import (
	"maps"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// reportAll gives the DaemonSet the status of one that is rolled out.
func (s *scene) reportAll() {
	status := s.DaemonSet.Object["status"].(map[string]any)
	for _, count := range []string{"desiredNumberScheduled", "currentNumberScheduled", "updatedNumberScheduled", "numberReady", "numberAvailable"} {
		status[count] = int64(len(s.Nodes))
	}
}

func TestNothingIsConcludedFromWhatADumpLacks(t *testing.T) {
	type answer struct {
		line string
		exit int
		says string
	}
	const plan = "plan -f typo.yaml"
	for name, c := range map[string]struct {
		spoil   func(*scene)
		answers []answer
	}{
		"most nodes": {func(s *scene) { s.Nodes = s.Nodes[:1] }, []answer{
			{"status", 0, "lacks at least 5 of the 6 nodes"}, {"status", 0, "6/6"}, {plan, 1, "(DumpIncomplete)"},
			{plan + " --fail-on Preempts", 1, "cannot be relied on"}, {"plan -f same.yaml", 0, "could not see nodes"},
		}},
		"the nodes that it runs on": {func(s *scene) {
			for _, node := range s.Nodes {
				node.Name = "other-" + node.Name
			}
		}, []answer{{"explain -o json", 0, `"state": "Unknown"`}, {plan, 1, "could not see nodes"}}},
		"all pods": {func(s *scene) { s.Pods = nil }, []answer{{"explain -o json", 0, `"state": "Unknown"`}, {plan, 2, "could not be seen"}}},
		"its pods": {func(s *scene) { s.Pods = nil; s.Occupy(0, "1"); s.Pods[0].Namespace = "ops" }, []answer{
			{"status", 0, "could not see the pods of agent in namespace ops"}, {"status", 0, "Stable"}, {plan, 2, "could not be seen"},
		}},
		"most pods": {func(s *scene) { s.crash(1); s.Pods = s.Pods[:2] }, []answer{
			{"explain -o json", 0, `"Unknown": 4`}, {"status", 1, "the dump has 2, though the DaemonSet reports 6"}, {plan, 1, "(DumpIncomplete)"},
		}},
		"pods and a status": {func(s *scene) { s.Pods = nil; delete(s.DaemonSet.Object, "status") }, []answer{{plan, 1, "(DumpIncomplete)"}}},
		"revisions": {func(s *scene) {
			s.Revisions = nil
			for _, pod := range s.Pods {
				pod.Labels[appsv1.ControllerRevisionHashLabelKey] = "older-hashing"
				delete(pod.Labels, cluster.GenerationLabel)
			}
		}, []answer{{"status --wait", 0, "could not see revisions"}, {"explain --outdated", 0, "No node has an outdated pod"}, {"plan -f same.yaml", 0, "no pod changes"}}},
		"the revisions that a policy recalls": {func(s *scene) { s.SetPolicy("{rollout: {}}"); s.Finish(pt.V2); s.Revisions = nil }, []answer{
			{"plan -f same.yaml", 1, "could not see revisions"},
		}},
		"the DaemonSet": {func(s *scene) { s.DaemonSet = nil }, []answer{
			{"status", 2, "could not see DaemonSets"}, {"explain node/node-1", 2, "could not see DaemonSets"}, {"deletions -o json", 0, `"partial": true`},
		}},
		"the DaemonSet, beside another": {func(s *scene) { other := s.DaemonSet; other.SetName("other"); other.SetUID("other") }, []answer{
			{"status agent", 2, "could not see DaemonSet agent in namespace ops"}, {plan, 2, "not the DaemonSet"},
		}},
		"the DaemonSet and its pods": {func(s *scene) { s.DaemonSet, s.Pods = nil, nil }, []answer{{plan, 1, "(DumpIncomplete)"}, {"deletions", 0, "does not show that there were none"}}},
		"all but nodes":              {func(s *scene) { s.DaemonSet, s.Pods, s.Revisions, s.extra = nil, nil, nil, nil }, []answer{{plan, 1, "(DumpIncomplete)"}, {plan + " --fail-on none", 0, "(new)"}}},
		"policies": {func(s *scene) {
			for _, pod := range s.Pods {
				metav1.SetMetaDataAnnotation(&pod.ObjectMeta, cluster.GuardAnnotation, "app=agent")
			}
		}, []answer{{"status -o json", 0, `"source": "Unknown"`}, {plan, 1, "could not see policies"}}},
		"the record": {func(*scene) {}, []answer{{"deletions", 0, "does not show that there were none"}, {"why pod/agent-gone", 2, "the dump has no deletion record"}}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 6)
			s.reportAll()
			c.spoil(s)
			dump := s.write()
			manifests := files{"same.yaml": pt.Manifests(t, pt.Agent(), ""), "typo.yaml": pt.Manifests(t, pt.Agent(pt.Selector("zone", "a")), "")}
			for _, a := range c.answers {
				wantEnd(t, "$ "+a.line+"\n"+runIn(t, manifests, dump, a.line), a.exit, a.says)
			}
		})
	}
}

func TestASupportBundlesOtherFilesAreSkipped(t *testing.T) {
	objects := string(pt.NewFleet(t, 3).Dump())
	bundle := func(more files) files {
		all := files{
			"b/cluster-resources/all.json":         objects,
			"b/cluster-resources/groups.json":      `[{"name": "apps", "versions": [{"groupVersion": "apps/v1"}]}]`,
			"b/cluster-resources/resources.json":   `[{"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": "v1", "resources": [{"name": "pods", "kind": "Pod"}]}]`,
			"b/cluster-resources/pvs-errors.json":  `["persistentvolumes is forbidden"]`,
			"b/cluster-resources/services/a.json":  `{"kind": "ServiceList", "apiVersion": "v1", "items": [{"metadata": {"name": "cut`,
			"b/cluster-resources/events/none.json": `{"kind": "EventList", "apiVersion": "v1", "items": null}`,
			"b/analysis.json":                      `[{"name": "pod.status", "involvedObject": {"apiVersion": "v1", "kind": "Pod", "name": "p"}}]`,
			"b/helm/ops.json":                      `{"releases": [{"kind": "DaemonSet", "metadata": {"name": "agent"}}]}`,
			"b/etcd_info/member_list.json":         "Error: context deadline exceeded\n\t{",
			"b/host/containerd.yaml":               "version: 2\nplugins: {}\n",
			"b/namespaces/ops/core/pods.json.gz":   "\x1f\x8b",
			"b/namespaces/ops/empty.yaml":          "",
			"b/version.yaml":                       "apiVersion: troubleshoot.sh/v1beta2\nkind: SupportBundle\n",
			"b/pods/logs/current.log":              "\t{",
		}
		maps.Copy(all, more)
		return all
	}
	got := runIn(t, bundle(nil), "b", "status")
	if wantEnd(t, got, 0, "skipped 10 files", "and 7 more", "3/3"); strings.Count(got, "skipped") != 1 {
		t.Errorf("want one warning, got:\n%s", got)
	}
	wantEnd(t, runIn(t, bundle(nil), "b/analysis.json", "status --from b"), 2, "analysis.json:1: the object has no kind")

	const pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\n"
	for name, text := range map[string]string{
		"cut off":                    objects[:len(objects)/2],
		"cut off in the first item":  `{"kind": "PodList", "apiVersion": "v1", "items": [{"meta`,
		"cut off before its kind":    "apiVersion: v1\nitems:\n- metadata: {name: p}\n",
		"cut off in the next object": pod + "---\napiVersion: v1\n",
		"after a line of stderr":     "Warning: the token expires soon: renew it\n" + strings.Repeat("# padding\n", 20) + pod,
		"a wrong value":              pod + "spec: {nodeName: [a]}\n",
		"no version":                 "kind: Node\nmetadata: {name: n}\n",
	} {
		t.Run(name, func(t *testing.T) {
			wantEnd(t, runIn(t, bundle(files{"b/more.yaml": text}), "b", "status"), 2, "error: b/more.yaml:")
		})
	}
	wantEnd(t, runIn(t, files{"b.tgz": "\x1f\x8b\x08"}, "b.tgz", "status"), 2, "unpack it")
}

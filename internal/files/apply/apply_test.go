package apply_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"rollcall.dev/rollcall/internal/analysis/explain"
	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/files/apply"
	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/redact"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(t *testing.T, text string) manifest.Document {
	t.Helper()
	files, err := manifest.Load(manifest.Input{Paths: []string{"-"}, Stdin: strings.NewReader(text)}, "ops")
	check(t, err)
	return slices.Concat(files.DaemonSets, files.Policies)[0]
}

func TestStoreKeepsWhatOthersSetAndDropsWhatTheManifestDid(t *testing.T) {
	set := func(value string, path ...string) func(*unstructured.Unstructured) error {
		return func(live *unstructured.Unstructured) error {
			return unstructured.SetNestedField(live.Object, value, append([]string{"spec", "template"}, path...)...)
		}
	}
	restart := set("noon", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt")
	for name, c := range map[string]struct {
		running    []pt.Edit
		unrecorded bool
		meanwhile  func(*unstructured.Unstructured) error
		manifest   *appsv1.DaemonSet
		want, kept []string
	}{
		"a restart stays":                 {meanwhile: restart, manifest: pt.Agent()},
		"a restart stays with no record":  {unrecorded: true, meanwhile: restart, manifest: pt.Agent()},
		"a newer server's default stays":  {unrecorded: true, meanwhile: set("on", "spec", "novelty"), manifest: pt.Agent()},
		"another's selector stays":        {meanwhile: set("a", "spec", "nodeSelector", "zone"), manifest: pt.Agent()},
		"a quantity is compared by value": {running: []pt.Edit{pt.CPU("500m")}, manifest: pt.Agent(pt.CPU("0.5"))},
		"a dropped field goes":            {running: []pt.Edit{pt.Selector("zone", "a")}, manifest: pt.Agent(), want: []string{"spec.nodeSelector.zone: removed a"}},
		"a dropped field goes with no record": {running: []pt.Edit{pt.Selector("zone", "a")}, unrecorded: true, meanwhile: restart, manifest: pt.Agent(),
			want: []string{"spec.nodeSelector.zone: removed a"}, kept: []string{"spec.nodeSelector.zone"}},
		"drift is undone": {running: []pt.Edit{pt.Selector("zone", "a")}, meanwhile: set("b", "spec", "nodeSelector", "zone"),
			manifest: pt.Agent(pt.Selector("zone", "a")), want: []string{"spec.nodeSelector.zone: b -> a"}},
	} {
		t.Run(name, func(t *testing.T) {
			live, doc := pt.NewFleet(t, 1, c.running...).DaemonSet, load(t, pt.Manifests(t, c.manifest, ""))
			if c.unrecorded {
				unstructured.RemoveNestedField(live.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
			}
			if c.meanwhile != nil {
				check(t, c.meanwhile(live))
			}
			earlier, err := apply.Earlier(live)
			check(t, err)
			patch, err := apply.Patch(earlier, doc.Object, live)
			check(t, err)
			stored, err := apply.Store(doc, live, patch)
			check(t, err)
			before, err := cluster.NewDaemonSet(live)
			check(t, err)
			after, err := cluster.NewDaemonSet(stored)
			check(t, err)
			var got []string
			for _, difference := range explain.Diff(before.Template, after.Template, redact.Show) {
				got = append(got, difference.String())
			}
			if diff := cmp.Diff(c.want, got) + cmp.Diff(c.kept, apply.KeptByKubectl(doc, live, stored)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			if bumped := after.TemplateGeneration != before.TemplateGeneration; bumped != (len(c.want) > 0) {
				t.Errorf("the template generation went from %s to %s", before.TemplateGeneration, after.TemplateGeneration)
			}
		})
	}
}

func TestCheckPolicy(t *testing.T) {
	for spec, want := range map[string]string{
		`{}`:   "",
		`null`: "",
		`{rollout: {}, eligibility: {}, removal: {limit: 0, grace: 30s}}`: "",
		`{rollout: {maxUnavailable: 10%, waves: [{name: a, count: 3, spreadBy: zone, soak: 10m}, {eachValueOf: zone}], gates: {prometheus: [{name: a, query: up, min: "1", max: "2"}]}}}`: "",
		`{rollout: {onFailure: rollback}}`:                                                                   "spec.rollout.onFailure: should be one of [Halt Rollback]",
		`{rollout: {waves: [{}, {approval: Never}]}}`:                                                        "spec.rollout.waves[1].approval: should be one of",
		`{rollout: {maxUnavailable: "2"}}`:                                                                   "write 2 without quotes for a count, or 2% for a share",
		`{rollout: {maxDown: 101%}}`:                                                                         "spec.rollout.maxDown: should match",
		`{rollout: {gates: {maxRestarts: -1}}}`:                                                              "spec.rollout.gates.maxRestarts: should be greater than or equal to 0",
		`{rollout: {gates: {progressDeadline: 0s}}}`:                                                         "spec.rollout.gates.progressDeadline: must be longer than 0",
		`{rollout: {gates: {progressDeadline: 1 day}}}`:                                                      "spec.rollout.gates.progressDeadline: must be a duration",
		`{rollout: {waves: [{spreadBy: zone}]}}`:                                                             "spec.rollout.waves[0].spreadBy: needs count",
		`{rollout: {waitFor: [{kind: Deployment}]}}`:                                                         "spec.rollout.waitFor[0].name: is required",
		`{rollout: {waitFor: [{kind: DaemonSet, name: agent}]}}`:                                             "spec.rollout.waitFor: a DaemonSet cannot wait for itself",
		`{rollout: {nodePreparation: WaitForDrain}, eligibility: {cordoned: Hold}}`:                          "spec.eligibility.cordoned: must be Ignore",
		`{rollout: {gates: {prometheus: [{name: a, query: up, min: "2", max: "1"}]}}}`:                       "prometheus[0].min: must not be above max",
		`{rollout: {gates: {prometheus: [{name: a, query: up, min: "1"}, {name: a, query: up, min: "1"}]}}}`: `prometheus[1]: Duplicate value: {"name":"a"}`,
	} {
		if err := apply.CheckPolicy(load(t, pt.Policy(spec))); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}

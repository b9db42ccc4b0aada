package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/test/harness"
)

// files are texts by their paths.
type files map[string]string

// enter writes the files to a new folder, and makes that the working one.
func (f files) enter(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	for path, text := range f {
		harness.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		harness.Must(t, os.WriteFile(path, []byte(text), 0o600))
	}
}

func runIn(t *testing.T, f files, dump, line string) string {
	t.Helper()
	f.enter(t)
	output, code := runOn(t, dump, line)
	return fmt.Sprintf("%s[exit %d]\n", output, code)
}

func TestPlanPassesNothingThatItDidNotJudge(t *testing.T) {
	dump := newScene(t, 3).write()
	agent, rules := pt.Manifests(t, pt.Agent(), ""), pt.Policy("{rollout: {}}")
	object := func(apiVersion, kind string) string {
		return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: other, namespace: ops}}\n", apiVersion, kind)
	}
	const (
		uses  = "resources: [ds.yaml]\nnamePrefix: eu-\n"
		patch = "apiVersion: apps/v1\nkind: DaemonSet\nmetadata: {name: agent}\nspec: {template: {spec: {containers: [{name: agent, image: agent:v2}]}}}\n"
	)
	release := object("helm.toolkit.fluxcd.io/v2", "HelmRelease")
	for name, c := range map[string]struct {
		files files
		args  string
		exit  int
		says  string
	}{
		"kustomization.yml":       {files{"a/ds.yaml": agent, "a/kustomization.yml": uses}, "-f a", 2, "with -k a,"},
		"Kustomization, deep":     {files{"a/ds.yaml": agent, "a/b/c/Kustomization": uses}, "-f a", 2, "with -k a/b/c,"},
		"Kustomization alone":     {files{"a/Kustomization": uses}, "-f a", 2, "with -k a,"},
		"the kustomization file":  {files{"ds.yaml": agent, "kustomization.yaml": uses}, "-f ds.yaml -f kustomization.yaml", 2, "with -k .,"},
		"a component by its kind": {files{"a/ds.yaml": agent, "a/x.yaml": object("kustomize.config.k8s.io/v1alpha1", "Component")}, "-f a", 2, "a kustomize Component"},
		"a resource of one":       {files{"ds.yaml": agent, "kustomization.yaml": uses}, "-f ds.yaml", 0, "without the changes of the kustomization"},
		"a strategic patch":       {files{"p.yaml": patch}, "-f p.yaml", 2, "looks like a patch"},
		"a patch that is whole":   {files{"patches/p.yaml": agent, "kustomization.yaml": "patches: [{path: patches/p.yaml}]"}, "-f patches", 2, "a patch of a kustomization"},
		"a patch of a policy":     {files{"p.yaml": rules, "kustomization.yaml": "patchesStrategicMerge: [./p.yaml]"}, "-f p.yaml", 2, "a patch of a kustomization"},
		"a JSON patch":            {files{"a/ds.yaml": agent, "a/p.json": `[{"op": "remove", "path": "/spec/x"}]`}, "-f a", 2, "a JSON patch"},
		"a chart":                 {files{"c/Chart.yaml": "apiVersion: v2\nname: c\n", "c/templates/ds.yaml": agent}, "-f c", 2, "`helm template c`"},
		"ytt":                     {files{"ds.yaml": strings.Replace(agent, "      containers:", "      nodeSelector: #@ data.values.nodes\n      containers:", 1)}, "-f ds.yaml", 2, "ytt template"},
		"a tag that was not set":  {files{"ds.yaml": strings.Replace(agent, "agent:v1", "agent:<no value>", 1)}, "-f ds.yaml", 2, "not a whole image name"},
		"a variable":              {files{"ds.yaml": strings.Replace(agent, "agent:v1", "agent:${TAG}", 1)}, "-f ds.yaml", 2, "not substituted"},
		"an empty stdin":          {files{"ds.yaml": agent}, "-f ds.yaml -f -", 2, "stdin: no objects at all"},
		"only comments":           {files{"p.yaml": rules, "out.yaml": "---\n# Source: a.yaml\n"}, "-f p.yaml -f out.yaml", 2, "out.yaml: no objects at all"},
		"an empty file, deep":     {files{"a/p.yaml": rules, "a/b/out.yaml": ""}, "-f a", 2, "out.yaml: no objects at all"},
		"a DaemonSet turned off":  {files{"p.yaml": rules, "out.yaml": object("v1", "Service")}, "-f p.yaml -f out.yaml", 2, "out.yaml: no DaemonSet"},
		"other kinds beside one":  {files{"ds.yaml": agent, "svc.yaml": object("v1", "Service")}, "-f ds.yaml -f svc.yaml", 0, "no pod changes"},
		"a HelmRelease alone":     {files{"r.yaml": release}, "-f r.yaml --skip-unrendered", 2, "HelmRelease"},
		"a HelmRelease beside":    {files{"a/ds.yaml": agent, "a/r.yaml": release}, "-f a", 2, "add --skip-unrendered"},
		"a HelmRelease skipped":   {files{"a/ds.yaml": agent, "a/r.yaml": release}, "-f a --skip-unrendered", 0, "not judged: a/r.yaml:1: this HelmRelease"},
		"Flux's Kustomization":    {files{"a.yaml": rules + "---\n" + object("kustomize.toolkit.fluxcd.io/v1", "Kustomization")}, "-f a.yaml", 2, "flux build"},
		"an Application":          {files{"a.yaml": agent + "---\n" + object("argoproj.io/v1alpha1", "Application")}, "-f a.yaml", 2, "argocd app manifests"},
		"OpenKruise":              {files{"a.yaml": rules + "---\n" + object("apps.kruise.io/v1alpha1", "DaemonSet")}, "-f a.yaml", 2, "another controller"},
		"Jinja":                   {files{"a/p.yaml": rules, "a/ds.yaml.j2": agent}, "-f a", 2, "ds.yaml.j2: an unrendered template"},
	} {
		t.Run(name, func(t *testing.T) { wantEnd(t, runIn(t, c.files, dump, "plan "+c.args), c.exit, c.says) })
	}
}

func TestPlanBuildsKustomizations(t *testing.T) {
	dump := newScene(t, 3).write()
	t.Setenv("PATH", "")
	const password = "swordfish"
	laughs := "a0: &a0 [" + strings.Repeat("x", 1000) + "]\n"
	for i := range 9 {
		laughs += fmt.Sprintf("a%d: &a%d [%s]\n", i+1, i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	for name, c := range map[string]struct {
		overlay, args string
		exit          int
		says          string
	}{
		"an image":              {"images: [{name: agent, newTag: v7}]", "-k eu", 0, "agent:v1 -> agent:v7"},
		"a component":           {"components: [../zonal]", "-k eu --max-removals 1", 1, "2 to REMOVE"},
		"a policy beside it":    {"images: [{name: agent, newTag: v7}]", "-k eu -f policy.yaml", 0, "(new policy): 3 to replace"},
		"a fault in the output": {"patches: [{target: {kind: DaemonSet}, patch: '- {op: add, path: /spec/minReady, value: 1}'}]", "-k eu", 2, "eu (built):7: DaemonSet agent: spec.minReady: unknown field"},
		"no DaemonSet left":     {"patches: [{patch: '{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent, namespace: ops}, $patch: delete}'}]", "-k eu", 2, "no objects at all"},
		"a missing file":        {"patches: [{path: gone.yaml}]", "-k eu", 2, "gone.yaml: no such file"},
		"a file outside":        {"patches: [{path: ../policy.yaml}]", "-k eu", 2, "is not in or below"},
		"Helm":                  {"helmCharts: [{name: agent}]", "-k eu", 2, "--enable-helm eu"},
		"a broken patch":        {"patches: [{patch: 'env: [{value: " + password + "'}]", "-k eu", 2, "--show-values shows"},
		"a patch for nothing":   {"patches: [{patch: '- {op: add, path: /a, value: " + password + "}'}]", "-k eu", 2, "must specify a target"},
		"a broken literal":      {"secretGenerator: [{name: s, literals: [a=" + password + ", " + password + "]}]", "-k eu", 2, "must be key=value"},
		"aliases":               {"patches: [{path: laughs.yaml}]", "-k eu", 2, "aliases expand past the limit"},
		"an empty resource":     {"", "-k failed", 2, "rendered.yaml: no objects at all"},
		"the file":              {"", "-k eu/kustomization.yaml", 2, "give -k eu,"},
		"no kustomization":      {"", "-k .", 2, "give plain manifests to -f"},
		"no folder":             {"", "-k us", 2, "no such folder"},
	} {
		t.Run(name, func(t *testing.T) {
			got := runIn(t, files{
				"base/Kustomization": "resources: [ds.yaml]", "base/ds.yaml": pt.Manifests(t, pt.Agent(), ""), "policy.yaml": pt.Policy("{rollout: {}}"),
				"zonal/kustomization.yml": "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, patches: [{path: zone.yaml}]}",
				"zonal/zone.yaml":         "{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent, namespace: ops}, spec: {template: {spec: {nodeSelector: {zone: c}}}}}",
				"eu/kustomization.yaml":   "resources: [../base]\n" + c.overlay, "eu/laughs.yaml": laughs,
				"failed/kustomization.yaml": "resources: [rendered.yaml, policy.yaml]", "failed/rendered.yaml": "---\n# Source: ds.yaml\n", "failed/policy.yaml": pt.Policy("{}"),
			}, dump, "plan "+c.args)
			if wantEnd(t, got, c.exit, c.says); strings.Contains(got, password) {
				t.Errorf("the password is in:\n%s", got)
			}
		})
	}
}

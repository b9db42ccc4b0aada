package cli_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/cli"
	"rollcall.dev/rollcall/test/harness"
)

// planOffline plans manifests against a fleet at 80 columns, and returns all that the user sees.
func planOffline(t *testing.T, f *pt.Fleet, manifests string, args ...string) string {
	t.Helper()
	t.Setenv("COLUMNS", "80")
	dump := harness.TempFile(t, "dump.json", string(f.Dump()))
	var out strings.Builder
	streams := genericiooptions.IOStreams{In: strings.NewReader(manifests), Out: &out, ErrOut: &out}
	code := cli.Main(t.Context(), append([]string{"rollcall", "plan", "-f", "-", "--from", dump}, args...), streams)
	return fmt.Sprintf("%s[exit %d]\n", &out, code)
}

func TestPlanPages(t *testing.T) {
	const waves = `{rollout: {maxUnavailable: 10%, waitFor: [{kind: Deployment, name: api}], windows: [{cron: "0 2 * * 1-4", duration: 3h, timeZone: Europe/Berlin}],
  waves: [{name: canary, count: 3, spreadBy: zone, soak: 10m, approval: Manual}, {name: zones, eachValueOf: zone, soak: 2m}]}}`
	for name, c := range map[string]struct {
		nodes    int
		running  []pt.Edit
		setUp    func(*pt.Fleet)
		manifest *appsv1.DaemonSet
		policy   string
		args     []string
	}{
		"unchanged": {nodes: 120, manifest: pt.Agent(), args: []string{"--max-removals=0"}},
		"image":     {nodes: 120, running: []pt.Edit{pt.NoProbe}, manifest: pt.Agent(pt.NoProbe, pt.V2)},
		"install": {nodes: 12, manifest: pt.Agent(), setUp: func(f *pt.Fleet) {
			f.DaemonSet, f.Pods, f.Revisions = nil, nil, nil
			f.Occupy(0, "1")
			f.Pods[0].Namespace = "ops"
		}},
		"typo": {nodes: 120, manifest: pt.Agent(pt.Selector("zome", "a")), args: []string{"--max-removals=5"}},
		"typo-held": {nodes: 120, setUp: func(f *pt.Fleet) { f.SetPolicy("{removal: {limit: 10%}}") },
			manifest: pt.Agent(pt.Selector("zome", "a")), args: []string{"--max-removals=5"}},
		"narrowed": {nodes: 120, setUp: func(f *pt.Fleet) { f.Nodes[0].Labels["canary"], f.Nodes[7].Labels["canary"] = "true", "true" },
			manifest: pt.Agent(pt.V2, pt.Selector("canary", "true"))},
		"host-port": {nodes: 12, running: []pt.Edit{pt.HostPort}, manifest: pt.Agent(pt.V2, pt.HostPort, pt.Budget("0", "25%"))},
		"bad-nodes": {nodes: 40, manifest: pt.Agent(pt.CPU("2")), setUp: func(f *pt.Fleet) {
			f.Occupy(6, "3")
			f.Taint(2, "gpu", corev1.TaintEffectNoSchedule)
		}},
		"node-down": {nodes: 40, setUp: func(f *pt.Fleet) { f.Down(4) }, manifest: pt.Agent(pt.V2)},
		"on-delete": {nodes: 12, running: []pt.Edit{pt.OnDelete}, manifest: pt.Agent(pt.OnDelete, pt.V2)},
		"released":  {nodes: 12, running: []pt.Edit{pt.OnDelete}, setUp: func(f *pt.Fleet) { f.Apply(pt.OnDelete, pt.V2) }, manifest: pt.Agent(pt.V2)},
		"waves":     {nodes: 120, setUp: func(f *pt.Fleet) { f.SetPolicy(waves) }, manifest: pt.Agent(pt.V2)},
		"defaults":  {nodes: 12, setUp: func(f *pt.Fleet) { f.SetPolicy("{rollout: {}}") }, manifest: pt.Agent(pt.V2)},
		"dropped":   {nodes: 12, setUp: func(f *pt.Fleet) { f.SetPolicy("{rollout: {}}") }, manifest: pt.Agent(pt.Selector("zone", "a"))},
		"rollback":  {nodes: 12, setUp: func(f *pt.Fleet) { f.SetPolicy(waves); f.Finish(pt.V2) }, manifest: pt.Agent()},
		"policy":    {nodes: 12, policy: "{rollout: {waves: [{selector: {matchLabels: {pool: staging}}}, {eachValueOf: zone}]}}"},
		"json":      {nodes: 3, manifest: pt.Agent(pt.Selector("zone", "a")), args: []string{"-o", "json", "--max-removals=2"}},
		"escapes": {nodes: 2, manifest: pt.Agent(pt.Selector("zone", "a"), func(ds *appsv1.DaemonSet) { ds.Spec.Template.Annotations = map[string]string{"note": "\x1b[2J"} }),
			setUp: func(f *pt.Fleet) { f.Nodes[1].Labels["zone"] = "b\x1b]0;title\a" }, args: []string{"--show-values"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := pt.NewFleet(t, c.nodes, c.running...)
			if c.setUp != nil {
				c.setUp(f)
			}
			matchGolden(t, filepath.Join("testdata", "plan", name+".golden"), planOffline(t, f, pt.Manifests(t, c.manifest, c.policy), c.args...))
		})
	}
}

func TestPlanSaysWhatIsWrongWithItsInput(t *testing.T) {
	agent := pt.Manifests(t, pt.Agent(), "")
	for name, c := range map[string]struct {
		manifests string
		args      []string
		want      string
		exit      int
	}{
		"a changed selector":     {strings.ReplaceAll(agent, "app: agent", "app: other"), nil, "spec.selector: it differs from the one in the cluster, and is immutable", 2},
		"another namespace":      {agent, []string{"-n", "shop"}, `metadata.namespace: it is "ops", but -n is "shop"`, 2},
		"a forgotten -n":         {strings.Replace(agent, "  namespace: ops\n", "", 1), nil, "to plan a change of ops/agent, add -n ops", 1},
		"a -n for a new one":     {strings.Replace(agent, "  namespace: ops\n", "", 1), []string{"-n", "default"}, "default/agent (new)", 0},
		"a namespace not dumped": {strings.Replace(agent, "namespace: ops", "namespace: shop", 1), nil, "nothing of namespace shop, so shop/agent is planned as new", 0},
		"stdin twice":            {agent, []string{"--from", "-"}, "cannot both read stdin", 2},
		"a negative limit":       {agent, []string{"--max-removals=-1"}, "give 0 or more", 2},
		"a file without -f":      {agent, []string{"more.yaml"}, "give each file or folder its own -f", 2},
		"an invalid policy":      {pt.Policy("{rollout: {maxUnavailable: 0}}"), nil, "stdin:4: DaemonSetPolicy agent: spec.rollout.maxUnavailable: must be a count", 2},
		"two faults":             {pt.Policy("{rollout: {maxUnavailable: 0, minInterval: soon}}"), nil, "\nerror: stdin:4: DaemonSetPolicy agent: spec.rollout.minInterval", 2},
		"a misspelt policy":      {pt.Policy("{rolout: {}}"), nil, `did you mean "rollout"?`, 2},
		"an unknown time zone":   {pt.Policy(`{rollout: {windows: [{cron: "0 2 * * *", duration: 1h, timeZone: Mars}]}}`), nil, `windows[0].timeZone: unknown time zone "Mars"`, 2},
	} {
		t.Run(name, func(t *testing.T) {
			got := planOffline(t, pt.NewFleet(t, 3), c.manifests, c.args...)
			if !strings.Contains(got, c.want) || !strings.HasSuffix(got, fmt.Sprintf("[exit %d]\n", c.exit)) {
				t.Errorf("want exit %d and %q, got:\n%s", c.exit, c.want, got)
			}
		})
	}
}

func TestPlanRefusesADumpWithThePodsButNotTheirDaemonSet(t *testing.T) {
	for name, others := range map[string]bool{"no DaemonSets": false, "those of another namespace": true} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 3)
			if others {
				s.neighbour()
			}
			s.DaemonSet = nil
			typo := harness.TempFile(t, "typo.yaml", pt.Manifests(t, pt.Agent(pt.Selector("zome", "a")), ""))
			const want = "plan ops/agent: the dump has its pods, but not the DaemonSet"
			if got, code := runOn(t, s.write(), "plan --max-removals 0 -f "+typo); code != 2 || !strings.Contains(got, want) {
				t.Errorf("want exit 2 and %q, got %d:\n%s", want, code, got)
			}
		})
	}
}

package cli_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	goldtext "github.com/yuin/goldmark/text"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/cli"
	"rollcall.dev/rollcall/internal/cli/render"
	"rollcall.dev/rollcall/test/harness"
)

func wantEnd(t *testing.T, got string, exit int, phrases ...string) {
	t.Helper()
	if err := harness.Contains(harness.Unwrapped(got), phrases...); err != nil || !strings.HasSuffix(got, fmt.Sprintf("[exit %d]\n", exit)) {
		t.Errorf("want exit %d and %q, got:\n%s", exit, phrases, got)
	}
}

func TestPlanFailsOnAStallARefusalOrARollback(t *testing.T) {
	fullNode := func(f *pt.Fleet) { f.Occupy(4, "3") }
	under := func(spec string, more ...func(*pt.Fleet)) func(*pt.Fleet) {
		return func(f *pt.Fleet) {
			f.SetPolicy(spec)
			for _, step := range more {
				step(f)
			}
		}
	}
	failedBefore := func(f *pt.Fleet) { f.KeepFailed(pt.V2) }
	const emptyWave = "{rollout: {waves: [{selector: {matchLabels: {ring: first}}}]}}"
	for name, c := range map[string]struct {
		setUp    func(*pt.Fleet)
		manifest *appsv1.DaemonSet
		policy   string
		flags    string
		exit     int
		says     string
	}{
		"a release":                     {manifest: pt.Agent(pt.V2)},
		"a warning":                     {manifest: pt.Agent(pt.NoProbe), says: "no container has a readiness probe"},
		"a warning that is asked for":   {manifest: pt.Agent(pt.NoProbe), flags: "--fail-on noreadinessprobe", exit: 1, says: "ops/agent (NoReadinessProbe)"},
		"a stall":                       {setUp: fullNode, manifest: pt.Agent(pt.CPU("2")), exit: 1, says: "(Stalls)"},
		"a stall, with none":            {setUp: fullNode, manifest: pt.Agent(pt.CPU("2")), flags: "--fail-on none", says: "STALLS"},
		"a stall, with another code":    {setUp: fullNode, manifest: pt.Agent(pt.CPU("2")), flags: "--fail-on Preempts"},
		"a stall, with one code more":   {setUp: fullNode, manifest: pt.Agent(pt.CPU("2")), flags: "--fail-on default --fail-on WillNotFit", exit: 1, says: "(Stalls, WillNotFit)"},
		"a node that is passed over":    {setUp: under("{rollout: {maxUnavailable: 2, gates: {maxFailedNodes: 1}}}", fullNode), manifest: pt.Agent(pt.CPU("2")), says: "will not fit"},
		"a pod that fits nowhere":       {setUp: under("{rollout: {onFailure: Rollback}}"), manifest: pt.Agent(pt.CPU("9")), exit: 1, says: "Stalls"},
		"an install that stays Pending": {setUp: func(f *pt.Fleet) { f.DaemonSet, f.Pods, f.Revisions = nil, nil, nil; fullNode(f) }, manifest: pt.Agent(pt.CPU("2")), exit: 1, says: "(StaysPending)"},
		"removals":                      {manifest: pt.Agent(pt.Selector("zone", "b")), says: "to REMOVE"},
		"removals past a limit":         {manifest: pt.Agent(pt.Selector("zone", "b")), flags: "--fail-on none --max-removals 1", exit: 1},
		"held removals":                 {setUp: under("{removal: {limit: 1}}"), manifest: pt.Agent(pt.Selector("zone", "b")), exit: 1, says: "RemovalsHeld"},
		"a wave that waits":             {setUp: under(emptyWave), manifest: pt.Agent(pt.V2), exit: 1, says: "(EmptyWave)"},
		"a wave that will wait later":   {policy: emptyWave, says: "the rollout will wait"},
		"a revert":                      {setUp: under("{rollout: {}}", func(f *pt.Fleet) { f.Finish(pt.V2) }), manifest: pt.Agent(), says: "Roll back"},
		"a revert that is asked for":    {setUp: under("{rollout: {}}", func(f *pt.Fleet) { f.Finish(pt.V2) }), manifest: pt.Agent(), flags: "--fail-on Reverts", exit: 1},
		"a template that failed before": {setUp: under("{rollout: {}}", failedBefore), manifest: pt.Agent(pt.V2, pt.Budget("2", "0")), exit: 1, says: "Stalls"},
		"unwell and unchanged":          {setUp: func(f *pt.Fleet) { f.Apply(pt.V2); f.Crash(0, 1); f.Down(2) }, manifest: pt.Agent(pt.V2), says: "(unchanged)"},
		"held and unchanged":            {setUp: func(f *pt.Fleet) { f.Apply(pt.OnDelete); f.KeepFailed(pt.OnDelete, pt.V2) }, manifest: pt.Agent(pt.OnDelete, pt.V2), says: "(unchanged)"},
		"an unknown code":               {manifest: pt.Agent(), flags: "--fail-on Stall", exit: 2, says: `no code "Stall"; give none, or any of default, ApplyRefused,`},
		"no code":                       {manifest: pt.Agent(), flags: "--fail-on=", exit: 2, says: "give either none or some codes"},
		"none and a code":               {manifest: pt.Agent(), flags: "--fail-on none,Stalls", exit: 2, says: "give either none or some codes"},
	} {
		t.Run(name, func(t *testing.T) {
			f := pt.NewFleet(t, 6)
			if c.setUp != nil {
				c.setUp(f)
			}
			wantEnd(t, planOffline(t, f, pt.Manifests(t, c.manifest, c.policy), strings.Fields(c.flags)...), c.exit, c.says)
		})
	}
}

func TestPlanListsItsFailuresInJSON(t *testing.T) {
	f := pt.NewFleet(t, 3)
	f.Down(0)
	wantEnd(t, planOffline(t, f, pt.Manifests(t, pt.Agent(pt.V2), ""), "-o", "json"), 1, `"fails": [ "Stalls" ]`)
}

func markdownOf(t *testing.T, f *pt.Fleet, manifests string, args ...string) string {
	t.Helper()
	var out, rest strings.Builder
	args = append([]string{"rollcall", "plan", "-f", "-", "-o", "markdown", "--from", harness.TempFile(t, "dump.json", string(f.Dump()))}, args...)
	if code := cli.Main(t.Context(), args, genericiooptions.IOStreams{In: strings.NewReader(manifests), Out: &out, ErrOut: &rest}); code == 2 {
		t.Fatal(&rest)
	}
	return out.String()
}

func TestMarkdownPage(t *testing.T) {
	f := pt.NewFleet(t, 6)
	f.Occupy(1, "3")
	secret := func(ds *appsv1.DaemonSet) {
		ds.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "TOKEN", Value: "swordfish"}}
	}
	matchGolden(t, "testdata/plan/markdown.golden", markdownOf(t, f, pt.Manifests(t, pt.Agent(pt.CPU("2"), secret), "")))
}

func TestMarkdownKeepsUsersTextInCode(t *testing.T) {
	const hostile = "EVIL\n```\n````\n~~~\n@EVIL <img src=EVIL> [EVIL](x) | `EVIL` \r# EVIL"
	f := pt.NewFleet(t, 3)
	f.Nodes[0].Name, f.Nodes[1].Labels["zone"] = hostile, hostile
	f.Pods[0].Spec.NodeName = hostile
	f.DaemonSet.SetName(hostile)
	annotated := pt.Agent(pt.Selector("zone", "a"), func(ds *appsv1.DaemonSet) { ds.Spec.Template.Annotations = map[string]string{"note": hostile} })
	const covering = "{apiVersion: rollcall.dev/v1alpha1, kind: ClusterDaemonSetPolicy, metadata: {name: all}, spec: {policy: {rollout: {}}}}"
	named := markdownOf(t, f, covering)
	f.DaemonSet.SetName("agent")
	for _, page := range []string{named, markdownOf(t, f, pt.Manifests(t, annotated, ""), "--show-values")} {
		source := []byte(page)
		if !strings.Contains(page, "@EVIL") {
			t.Errorf("the text is not shown:\n%s", page)
		}
		root := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(goldtext.NewReader(source))
		harness.Must(t, ast.Walk(root, func(node ast.Node, _ bool) (ast.WalkStatus, error) {
			words, isText := node.(*ast.Text)
			switch kind := node.Kind(); {
			case kind == ast.KindCodeSpan:
				return ast.WalkSkipChildren, nil
			case slices.Contains([]ast.NodeKind{ast.KindRawHTML, ast.KindHTMLBlock, ast.KindLink, ast.KindAutoLink}, kind), isText && strings.Contains(string(words.Value(source)), "EVIL"):
				return ast.WalkStop, fmt.Errorf("a %s outside code in:\n%s", kind, page)
			}
			return ast.WalkContinue, nil
		}))
	}
}

func TestMarkdownFitsACommentAndPutsFailuresFirst(t *testing.T) {
	var manifests []string
	for i := range 300 {
		ds := pt.Agent(pt.NoProbe)
		if i == 299 {
			ds = pt.Agent(pt.CPU("9"))
		}
		ds.Name = fmt.Sprintf("%s-%d", strings.Repeat("long", 50), i)
		manifests = append(manifests, pt.Manifests(t, ds, ""))
	}
	page := markdownOf(t, pt.NewFleet(t, 2), strings.Join(manifests, "---\n"))
	_, first, _ := strings.Cut(page, "\n#### ")
	first, _, _ = strings.Cut(first, "\n")
	if len(page) > render.MarkdownBytes || !strings.HasSuffix(first, "-299`") || strings.Count(page, "```")%2 != 0 {
		t.Errorf("%d bytes, with %d fences, and first %s", len(page), strings.Count(page, "```"), first)
	}
	harness.Must(t, harness.Contains(page, "And 260 more DaemonSets.", "No room for"))
}

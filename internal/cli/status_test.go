package cli_test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/explain"
	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/cli/render"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/test/harness"
)

func reportOn(s *scene, line string) (*explain.Report, int) {
	s.t.Helper()
	output, code := runOn(s.t, s.write(), line+" -o json")
	var list struct{ Items []*explain.Report }
	if err := json.NewDecoder(strings.NewReader(output)).Decode(&list); err != nil || len(list.Items) != 1 {
		s.t.Fatalf("want one item, got %v in:\n%s", err, output)
	}
	return list.Items[0], code
}

func TestLiveView(t *testing.T) {
	var got strings.Builder
	for _, s := range []*scene{badRelease(t), fiveThousandNodes(t)} {
		report, _ := reportOn(s, "explain agent")
		page := terminal.Screen{Width: 80, Height: 24, Bounded: true}.Page()
		render.Live(page, report)
		got.WriteString(page.String() + "\n")
	}
	matchGolden(t, filepath.Join("testdata", "explain", "live.golden"), got.String())
}

func TestStatusJudgesPhaseAndBlame(t *testing.T) {
	// tried gives the first nodes of six a new template, and makes some of them crash.
	tried := func(s *scene, nodes int, crashing ...int) {
		s.apply(pt.V2)
		for n := 1; n <= nodes; n++ {
			s.update(n, time.Hour)
		}
		for _, n := range crashing {
			s.crash(n)
		}
	}
	for name, c := range map[string]struct {
		change  func(*scene)
		phase   v1alpha1.Phase
		verdict explain.Verdict
		code    int
	}{
		"the first node fails":     {func(s *scene) { tried(s, 1, 1) }, explain.Stalled, explain.BadRelease, 1},
		"the fourth node fails":    {func(s *scene) { tried(s, 4, 4) }, explain.Stalled, explain.BadNode, 1},
		"old pods fail as well":    {func(s *scene) { tried(s, 1, 1, 2, 3, 4, 5) }, "Progressing", explain.Unclear, 1},
		"a fix is about to arrive": {func(s *scene) { tried(s, 0, 1) }, "Progressing", explain.BadNode, 1},
		"a pod fails after its ConfigMap has changed": {func(s *scene) {
			s.crash(1)
			s.policy("{rollout: {}}", "{phase: Stable, changedConfigMaps: [settings]}")
		}, explain.Degraded, explain.Unclear, 1},
		"the first node fails other daemons too": {func(s *scene) {
			tried(s, 1, 1)
			s.neighbour(1)
		}, explain.Stalled, explain.BadNode, 1},
		"another daemon fails everywhere": {func(s *scene) {
			tried(s, 1, 1)
			s.neighbour(1, 2, 3, 4, 5, 6)
		}, explain.Stalled, explain.BadRelease, 1},
		"the new request fits nowhere": {func(s *scene) {
			s.apply(pt.CPU("5"))
			s.update(1, time.Hour)
			s.unschedule(1, "Insufficient cpu")
		}, explain.Stalled, explain.BadRelease, 1},
		"the first node is full": {func(s *scene) {
			s.apply(pt.CPU("1"))
			s.Occupy(0, "4")
			s.update(1, time.Hour)
			s.unschedule(1, "Insufficient cpu")
		}, explain.Stalled, explain.BadNode, 1},
		"a dead node uses up the budget": {func(s *scene) {
			s.Down(3)
			tried(s, 1)
		}, explain.Stalled, explain.BadNode, 1},
		"a dead node leaves some budget": {func(s *scene) {
			s.apply(pt.V2, pt.Budget("2", "0"))
			s.Down(3)
		}, "Progressing", explain.BadNode, 1},
		"a surge is refused": {func(s *scene) {
			s.apply(pt.V2, pt.Budget("0", "1"))
			s.event("DaemonSet", "agent", "FailedCreate", "Error creating: exceeded quota")
		}, explain.Stalled, "", 1},
		"a refusal is in the past": {func(s *scene) {
			s.event("DaemonSet", "agent", "FailedCreate", "Error creating: exceeded quota")
			s.extra[1].(*corev1.Event).LastTimestamp = metav1.NewTime(pt.Now.Add(-2 * time.Hour))
			s.remove(1)
		}, "Progressing", "", 0},
		"no controller has acted": {func(s *scene) { s.Apply(pt.V2) }, explain.Pending, "", 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 6)
			c.change(s)
			r, code := reportOn(s, "status agent")
			var verdict explain.Verdict
			if r.Diagnosis != nil {
				verdict = r.Diagnosis.Verdict
			}
			if r.Phase != c.phase || verdict != c.verdict || code != c.code || r.Done {
				t.Errorf("want %s, %q and exit code %d; got %s, %q, %d and done %t: %s", c.phase, c.verdict, c.code, r.Phase, verdict, code, r.Done, r.Reason)
			}
		})
	}
}

func TestWaitTrustsOnlyACurrentPolicyStatus(t *testing.T) {
	for name, c := range map[string]struct {
		status, phase string
		code          int
	}{
		"current":                {"{phase: Stable, stableRevision: TARGET}", "Stable", 0},
		"still soaking":          {"{phase: Progressing}", "Progressing", 1},
		"halted":                 {"{phase: Halted, " + failedTarget + "}", "Halted", 1},
		"of an older template":   {"{phase: Stable, observedDaemonSetGeneration: 1}", "Pending", 1},
		"halted by an older one": {"{phase: Halted, observedDaemonSetGeneration: 1, " + failedTarget + "}", "Pending", 1},
		"of an older policy":     {"{phase: Stable, observedGeneration: 0}", "Pending", 1},
		"of a deleted DaemonSet": {"{phase: Stable, daemonSetUID: earlier}", "Pending", 1},
		"retried":                {"{phase: RolledBack}", "Pending", 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 1)
			s.apply(pt.V2)
			s.update(1, time.Hour)
			s.policy("{rollout: {}}", c.status)
			if r, code := reportOn(s, "status agent --wait"); code != c.code || string(r.Phase) != c.phase {
				t.Errorf("want %s and exit code %d, got %s and %d", c.phase, c.code, r.Phase, code)
			}
		})
	}
}

func TestWaitFailsWhenAChangeDropsEveryNode(t *testing.T) {
	typo, gpu := pt.Selector("zome", "a"), pt.Selector("gpu", "true")
	for name, c := range map[string]struct {
		first   []pt.Edit
		changes [][]pt.Edit
		want    explain.Code
		code    int
	}{
		"a typo":                      {nil, [][]pt.Edit{{typo}}, explain.AllNodesDropped, 1},
		"a typo after a first match":  {[]pt.Edit{gpu}, [][]pt.Edit{{pt.V2}, {typo}}, explain.AllNodesDropped, 1},
		"never a node":                {[]pt.Edit{gpu}, nil, explain.NoEligibleNode, 0},
		"never a node, and an update": {[]pt.Edit{gpu}, [][]pt.Edit{{gpu, pt.V2}}, explain.NoEligibleNode, 0},
		"parked, and then updated":    {nil, [][]pt.Edit{{gpu}, {gpu, pt.V2}}, explain.NoEligibleNode, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 3, c.first...)
			for _, change := range c.changes {
				s.apply(change...)
			}
			s.Pods = nil
			s.Occupy(0, "1")
			for _, line := range []string{"status agent --wait", "status agent"} {
				r, code := reportOn(s, line)
				if code != c.code || r.Done != (c.code == 0) || len(r.Warnings) != 1 || r.Warnings[0].Code != c.want {
					t.Errorf("%s: want exit code %d and %s, got %d, done %t and %+v", line, c.code, c.want, code, r.Done, r.Warnings)
				}
			}
		})
	}
}

func TestAPodThatNeverStartsBecomesAFault(t *testing.T) {
	ago := func(d time.Duration) string { return `"` + pt.Now.Add(-d).Format(time.RFC3339) + `"` }
	running := func(name string, d time.Duration) string {
		return "{phase: Pending, initContainerStatuses: [{name: " + name + ", state: {running: {startedAt: " + ago(d) + "}}}]}"
	}
	sidecar := func(started string) string {
		return strings.Replace(running("sidecar", time.Hour), "state:", "started: "+started+", state:", 1)
	}
	for name, c := range map[string]struct{ status, fault string }{
		"being created for a day":       {"{phase: Pending}", "stuck creating on node-1"},
		"being created since a reboot":  {`{phase: Pending, conditions: [{type: Ready, status: "False", lastTransitionTime: ` + ago(time.Minute) + "}]}", ""},
		"initializing for an hour":      {running("install", time.Hour), "stuck initializing on node-1"},
		"initializing for some minutes": {running("install", 10*time.Minute), ""},
		"a sidecar that warms up":       {sidecar("false"), ""},
		"a sidecar that is never ready": {sidecar("true"), "probe failing on node-1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 3)
			s.pods[1].CreationTimestamp = metav1.NewTime(pt.Now.Add(-24 * time.Hour))
			s.pods[1].Spec.InitContainers = []corev1.Container{{Name: "sidecar", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}, {Name: "install"}}
			s.status(1, c.status)
			if r, code := reportOn(s, "status agent"); (code == 0) != (c.fault == "") || !strings.Contains(r.Reason, c.fault) {
				t.Errorf("want the fault %q, got exit code %d and %q", c.fault, code, r.Reason)
			}
		})
	}
}

func TestStatusGivesTheWayBackFromAFinishedRelease(t *testing.T) {
	f := pt.NewFleet(t, 2)
	previous := f.Pods[0].Labels["controller-revision-hash"]
	f.SetPolicy("{rollout: {}}")
	f.Finish(pt.V2)
	got, code := runOn(t, harness.TempFile(t, "dump.json", string(f.Dump())), "status -n ops agent")
	if want := "revision " + previous + " (agent:v1); to return to it:\n           $ rollcall rollback -n ops ds/agent\n"; code != 0 || !strings.Contains(got, want) {
		t.Errorf("want exit 0 and %q, got %d:\n%s", want, code, got)
	}
}

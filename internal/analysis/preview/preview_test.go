package preview_test

import (
	"bytes"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/analysis/preview"
	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/files/apply"
	"rollcall.dev/rollcall/internal/files/dump"
	"rollcall.dev/rollcall/internal/files/manifest"
)

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func stage(t testing.TB, f *pt.Fleet, ds *appsv1.DaemonSet, policy string) (*snapshot.Snapshot, preview.Change) {
	t.Helper()
	s := must(dump.Read(manifest.Input{Paths: []string{"-"}, Stdin: bytes.NewReader(f.Dump())}, snapshot.Scope{}))(t)
	files := must(manifest.Load(manifest.Input{Paths: []string{"-"}, Stdin: strings.NewReader(pt.Manifests(t, ds, policy))}, "ops"))(t)
	change := preview.Change{NamespacedName: types.NamespacedName{Namespace: "ops", Name: "agent"}}
	store := func(docs []manifest.Document, objects []*unstructured.Unstructured) *unstructured.Unstructured {
		if len(docs) == 0 {
			return nil
		}
		var patch []byte
		live := snapshot.Find(objects, change.NamespacedName)
		if live != nil {
			patch = must(apply.Patch(must(apply.Earlier(live))(t), docs[0].Object, live))(t)
		}
		return must(apply.Store(docs[0], live, patch))(t)
	}
	change.DaemonSet, change.Policy = store(files.DaemonSets, s.DaemonSets), store(files.Policies, s.Policies)
	return s, change
}

func previewOf(t testing.TB, f *pt.Fleet, ds *appsv1.DaemonSet, policy string) *preview.Result {
	t.Helper()
	s, change := stage(t, f, ds, policy)
	return must(preview.New(s).Preview(change))(t)
}

// outcome is a result in short: nodes by their number, and findings by their code.
type outcome struct {
	Create, Replace, Remove, Held, Outdated, Blocked, Stuck string
	Waves, Stops, Warnings                                  string
	Stalls                                                  bool
}

func outcomeOf(r *preview.Result) outcome {
	numbers := func(nodes []string) string { return strings.ReplaceAll(strings.Join(nodes, ""), "node-", "") }
	codes := func(findings []preview.Finding) (list string) {
		for _, finding := range findings {
			list += " " + string(finding.Code)
		}
		return strings.TrimSpace(list)
	}
	var waves []string
	for _, wave := range r.Waves {
		waves = append(waves, wave.Name+":"+numbers(wave.Nodes))
	}
	return outcome{
		numbers(r.Create), numbers(r.Replace), numbers(r.Remove), numbers(r.Held), numbers(r.Outdated), numbers(r.Blocked), numbers(r.Stuck),
		strings.Join(waves, " "), codes(r.Stops), codes(r.Warnings), r.Stalls,
	}
}

func TestWhatAChangeDoesToSixNodes(t *testing.T) {
	critical := func(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.PriorityClassName = "system-node-critical" }
	tolerant := func(ds *appsv1.DaemonSet) {
		ds.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	companion := func(f *pt.Fleet) {
		f.Policy.Object["status"] = map[string]any{"observedGeneration": int64(1), "mode": "Companion", "webhook": true}
	}
	configured := func(ds *appsv1.DaemonSet) {
		ds.Spec.Template.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "settings"}}}}
	}
	edits := func(edits ...pt.Edit) []pt.Edit { return edits }
	for name, c := range map[string]struct {
		running []pt.Edit
		setUp   func(*pt.Fleet)
		// policy is in the cluster, and newPolicy in the file.
		policy, newPolicy string
		manifest          *appsv1.DaemonSet
		want              outcome
	}{
		"unchanged":   {manifest: pt.Agent()},
		"a new image": {manifest: pt.Agent(pt.V2), want: outcome{Replace: "123456"}},
		"a first install": {setUp: func(f *pt.Fleet) { f.DaemonSet, f.Pods, f.Revisions = nil, nil, nil },
			manifest: pt.Agent(pt.Selector("zone", "a")), want: outcome{Create: "14"}},
		"a first install that matches no node": {setUp: func(f *pt.Fleet) { f.DaemonSet, f.Pods, f.Revisions = nil, nil, nil },
			manifest: pt.Agent(pt.Selector("zone", "z")), want: outcome{Warnings: "NoMatchingNode"}},
		"orphans of the same template are adopted": {setUp: func(f *pt.Fleet) {
			f.DaemonSet, f.Revisions[0].OwnerReferences = nil, nil
			for _, pod := range f.Pods {
				pod.OwnerReferences = nil
			}
		}, manifest: pt.Agent()},
		"config: Rollout is turned on": {running: edits(configured), policy: "{rollout: {}}", newPolicy: "{rollout: {config: Rollout}}", manifest: pt.Agent(configured),
			want: outcome{Waves: "canary:1 rest:23456", Warnings: "ConfigRollout"}},
		"only the budget changes":     {manifest: pt.Agent(pt.Budget("50%", "0"))},
		"unchanged in mid-rollout":    {setUp: func(f *pt.Fleet) { f.Apply(pt.V2) }, manifest: pt.Agent(pt.V2), want: outcome{Warnings: "UnderWay"}},
		"an undo before any pod went": {setUp: func(f *pt.Fleet) { f.Apply(pt.V2) }, manifest: pt.Agent()},
		"unready pods go first": {setUp: func(f *pt.Fleet) { f.Pods[4].Status.Conditions[0].Status = corev1.ConditionFalse },
			manifest: pt.Agent(pt.V2), want: outcome{Replace: "512346"}},
		"a selector typo":     {manifest: pt.Agent(pt.Selector("zome", "a")), want: outcome{Remove: "123456", Warnings: "NoMatchingNode"}},
		"a narrower selector": {manifest: pt.Agent(pt.Selector("zone", "a")), want: outcome{Replace: "14", Remove: "2356", Warnings: "SelectorNarrowed"}},
		"a wider selector": {running: edits(pt.Selector("zone", "a")), setUp: func(f *pt.Fleet) { f.Pods = []*corev1.Pod{f.Pods[0], f.Pods[3]} },
			manifest: pt.Agent(), want: outcome{Create: "2356", Replace: "14"}},
		"a dropped toleration": {running: edits(tolerant), setUp: func(f *pt.Fleet) { f.Taint(1, "gpu", corev1.TaintEffectNoExecute) },
			manifest: pt.Agent(), want: outcome{Replace: "13456", Remove: "2"}},
		"a pod that cannot be replaced": {setUp: func(f *pt.Fleet) { f.Taint(1, "gpu", corev1.TaintEffectNoSchedule) },
			manifest: pt.Agent(pt.V2), want: outcome{Replace: "13456", Remove: "2", Warnings: "NotReplaceable"}},
		"a policy keeps a pod that cannot be replaced": {setUp: func(f *pt.Fleet) { f.Taint(1, "gpu", corev1.TaintEffectNoSchedule) }, policy: "{}",
			manifest: pt.Agent(pt.V2), want: outcome{Replace: "13456", Blocked: "2"}},
		"no readiness probe": {manifest: pt.Agent(pt.NoProbe), want: outcome{Replace: "123456", Warnings: "NoReadinessProbe"}},
		"surge":              {manifest: pt.Agent(pt.V2, pt.Budget("0", "2")), want: outcome{Replace: "123456"}},
		"hostPort with surge": {running: edits(pt.HostPort), manifest: pt.Agent(pt.V2, pt.HostPort, pt.Budget("0", "1")),
			want: outcome{Replace: "1", Stuck: "1", Blocked: "23456", Stalls: true, Warnings: "HostPortWithSurge"}},
		"hostPort without surge": {running: edits(pt.HostPort), manifest: pt.Agent(pt.V2, pt.HostPort), want: outcome{Replace: "123456"}},
		"a pod that will not fit": {setUp: func(f *pt.Fleet) { f.Occupy(2, "3") }, manifest: pt.Agent(pt.CPU("2")),
			want: outcome{Replace: "123", Stuck: "3", Blocked: "456", Stalls: true, Warnings: "WillNotFit"}},
		"a pod that fits in the old one's place": {running: edits(pt.CPU("3")), manifest: pt.Agent(pt.CPU("4")), want: outcome{Replace: "123456"}},
		"a pod that does not fit beside the old one": {running: edits(pt.CPU("3")), manifest: pt.Agent(pt.CPU("2"), pt.Budget("0", "1")),
			want: outcome{Replace: "1", Stuck: "1", Blocked: "23456", Stalls: true, Warnings: "WillNotFit"}},
		"a pod that fits by preemption": {setUp: func(f *pt.Fleet) { f.Occupy(2, "3") }, manifest: pt.Agent(pt.CPU("2"), critical),
			want: outcome{Replace: "123456", Warnings: "Preempts"}},
		"a node that is down uses the budget": {setUp: func(f *pt.Fleet) { f.Down(2) }, manifest: pt.Agent(pt.V2),
			want: outcome{Remove: "3", Blocked: "12456", Stalls: true, Warnings: "NodeDown"}},
		"a policy passes over a node that is down": {setUp: func(f *pt.Fleet) { f.Down(2) }, policy: "{rollout: {}}", manifest: pt.Agent(pt.V2),
			want: outcome{Replace: "12456", Blocked: "3", Waves: "canary:1 rest:2456"}},
		"too many nodes are down for a policy": {setUp: func(f *pt.Fleet) { f.Down(2); f.Down(3) }, policy: "{rollout: {}}", manifest: pt.Agent(pt.V2),
			want: outcome{Blocked: "123456", Stalls: true, Warnings: "RolloutStops"}},
		"OnDelete": {running: edits(pt.OnDelete), manifest: pt.Agent(pt.OnDelete, pt.V2), want: outcome{Outdated: "123456"}},
		"OnDelete still removes": {running: edits(pt.OnDelete), manifest: pt.Agent(pt.OnDelete, pt.Selector("zone", "a")),
			want: outcome{Remove: "2356", Outdated: "14", Warnings: "SelectorNarrowed"}},
		"leaving OnDelete releases updates": {running: edits(pt.OnDelete), setUp: func(f *pt.Fleet) { f.Apply(pt.OnDelete, pt.V2) },
			manifest: pt.Agent(pt.V2), want: outcome{Replace: "123456", Warnings: "ReleasesUpdates"}},
		"leaving OnDelete with none pending": {running: edits(pt.OnDelete), manifest: pt.Agent()},
		"a policy releases updates under OnDelete": {running: edits(pt.OnDelete), setUp: func(f *pt.Fleet) { f.Apply(pt.OnDelete, pt.V2) },
			newPolicy: "{rollout: {}}", want: outcome{Replace: "123456", Waves: "canary:1 rest:23456", Warnings: "ReleasesUpdates NeedsController"}},
		"waves from the cluster": {policy: "{rollout: {waves: [{name: canary, count: 1, approval: Manual}, {name: z, eachValueOf: zone}]}}",
			manifest: pt.Agent(pt.V2), want: outcome{Replace: "142536", Waves: "canary:1 z/a:4 z/b:25 z/c:36", Stops: "AwaitingApproval"}},
		"waves from the file": {policy: "{rollout: {}}", newPolicy: "{rollout: {waves: [{name: c, selector: {matchLabels: {zone: c}}, approval: EachNode}]}}",
			manifest: pt.Agent(pt.V2), want: outcome{Replace: "361245", Waves: "c:36 rest:1245", Stops: "AwaitingApproval"}},
		"waves without revisions": {policy: "{rollout: {waves: [{count: 2}]}}", setUp: func(f *pt.Fleet) { f.Revisions = nil },
			manifest: pt.Agent(pt.V2), want: outcome{Replace: "123456", Waves: "wave-1:12 rest:3456"}},
		"a policy alone is rehearsed": {policy: "{}", newPolicy: "{rollout: {waves: [{name: z, eachValueOf: zone}]}}", want: outcome{Waves: "z/a:14 z/b:25 z/c:36"}},
		"windows, gates, waitFor and drains": {manifest: pt.Agent(pt.V2), policy: `{rollout: {nodePreparation: WaitForDrain, waitFor: [{kind: Deployment, name: api}],
			windows: [{cron: "0 2 * * 1", duration: 1h}], gates: {prometheus: [{name: up, query: up, min: "1"}], webhooks: [{name: smoke, endpoint: tests}]}}}`,
			want: outcome{Replace: "123456", Waves: "canary:1 rest:23456", Stops: "OutsideWindow GateUnknown GateUnknown AwaitingWorkload AwaitingDrain", Warnings: "OwnersTimeOut"}},
		"a pause": {policy: "{rollout: {}}", setUp: func(f *pt.Fleet) { f.Policy.Object["status"].(map[string]any)["paused"] = true },
			manifest: pt.Agent(pt.V2), want: outcome{Replace: "123456", Waves: "canary:1 rest:23456", Stops: "Paused"}},
		"an empty wave": {policy: "{rollout: {waves: [{selector: {matchLabels: {pool: staging}}}]}}", manifest: pt.Agent(pt.V2),
			want: outcome{Replace: "123456", Waves: "rest:123456", Warnings: "EmptyWave"}},
		"a pod that will not fit halts a policy": {policy: "{rollout: {}}", setUp: func(f *pt.Fleet) { f.Occupy(1, "3") }, manifest: pt.Agent(pt.CPU("2")),
			want: outcome{Replace: "12", Stuck: "2", Blocked: "3456", Waves: "canary:1 rest:2", Stalls: true, Warnings: "WillNotFit RolloutStops"}},
		"removal.limit holds a typo": {policy: "{removal: {limit: 2, grace: 30s}}", manifest: pt.Agent(pt.Selector("zome", "a")),
			want: outcome{Held: "123456", Warnings: "NoMatchingNode RemovalsHeld ReadAsSuccess"}},
		"removals within the limit": {policy: "{removal: {limit: 4, grace: 30s}}", manifest: pt.Agent(pt.Selector("zone", "a")),
			want: outcome{Replace: "14", Remove: "2356", Warnings: "SelectorNarrowed"}},
		"a paced rollout holds a typo": {policy: "{rollout: {}}", manifest: pt.Agent(pt.Selector("zome", "a")),
			want: outcome{Held: "123456", Stalls: true, Warnings: "NoMatchingNode RolloutStops ReadAsSuccess"}},
		"a template that drops too many nodes does not start": {policy: "{rollout: {}}", manifest: pt.Agent(pt.Selector("zone", "a")),
			want: outcome{Held: "2356", Blocked: "14", Stalls: true, Warnings: "SelectorNarrowed RemovalsHeld"}},
		"nor does one that could not replace too many pods": {running: edits(tolerant), policy: "{rollout: {}}", manifest: pt.Agent(), setUp: func(f *pt.Fleet) {
			for i := range 3 {
				f.Taint(i, "gpu", corev1.TaintEffectNoSchedule)
			}
		}, want: outcome{Blocked: "123456", Stalls: true, Warnings: "RemovalsHeld"}},
		"a fix goes to the nodes that are down": {policy: "{rollout: {}}", manifest: pt.Agent(pt.V2), setUp: func(f *pt.Fleet) { f.Crash(2, 3, 4, 5) },
			want: outcome{Replace: "345612", Waves: "canary:3 rest:45612", Warnings: "FailingToday"}},
		"a failing fleet is no stall": {policy: "{rollout: {}}", setUp: func(f *pt.Fleet) { f.Crash(2, 3) },
			manifest: pt.Agent(pt.Budget("2", "0")), want: outcome{Warnings: "PodsFailing"}},
		"a failed template outlives its policy": {setUp: func(f *pt.Fleet) { f.KeepFailed(pt.V2) }, manifest: pt.Agent(pt.V2, pt.Budget("2", "0")),
			want: outcome{Blocked: "123456", Stalls: true, Warnings: "HeldBack"}},
		"and its spec.rollout": {policy: "{rollout: {}}", setUp: func(f *pt.Fleet) { f.KeepFailed(pt.V2) }, newPolicy: "{removal: {limit: 1}}",
			want: outcome{Blocked: "123456", Stalls: true, Warnings: "HeldBack"}},
		"another template is not held": {setUp: func(f *pt.Fleet) { f.KeepFailed(pt.V2) }, manifest: pt.Agent(pt.CPU("1")), want: outcome{Replace: "123456"}},
		"companion mode paces": {running: edits(pt.OnDelete), policy: "{rollout: {waves: [{count: 2}]}}", setUp: companion,
			manifest: pt.Agent(pt.OnDelete, pt.V2), want: outcome{Replace: "123456", Waves: "wave-1:12 rest:3456"}},
		"companion mode holds no removal": {running: edits(pt.OnDelete), policy: "{rollout: {}, removal: {limit: 100%}}", setUp: companion,
			manifest: pt.Agent(pt.OnDelete, pt.Selector("zone", "a")), want: outcome{Replace: "14", Remove: "2356", Waves: "canary:1 rest:4", Warnings: "SelectorNarrowed"}},
		"a template that fails today": {running: edits(pt.OnDelete), manifest: pt.Agent(pt.V2, pt.Budget("2", "0")), setUp: func(f *pt.Fleet) {
			_, v2 := f.Apply(pt.OnDelete, pt.V2)
			f.Pods[0].Labels, f.Pods[0].Status.Conditions = v2.PodLabels(), nil
			f.Pods[0].Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "agent", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}}}
		}, want: outcome{Replace: "23456", Warnings: "ReleasesUpdates FailingToday"}},
		"stricter eligibility": {policy: "{}", setUp: func(f *pt.Fleet) { f.Nodes[3].Spec.Unschedulable = true },
			newPolicy: "{eligibility: {cordoned: Remove}}", want: outcome{Remove: "4"}},
		"a policy without its DaemonSet": {setUp: func(f *pt.Fleet) { f.DaemonSet, f.Pods = nil, nil }, newPolicy: "{}", want: outcome{Warnings: "NoDaemonSet"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := pt.NewFleet(t, 6, c.running...)
			if c.policy != "" {
				f.SetPolicy(c.policy)
			}
			if c.setUp != nil {
				c.setUp(f)
			}
			result := previewOf(t, f, c.manifest, c.newPolicy)
			if diff := cmp.Diff(c.want, outcomeOf(result)); diff != "" {
				t.Errorf("(-want +got):\n%s\nwarnings: %+v", diff, result.Warnings)
			}
		})
	}
}

// Each node takes 1 second to stop and 9 to start.
func TestSizing(t *testing.T) {
	row := func(budget string, nodes int, duration preview.Seconds, gapNodes int, gap preview.Seconds) preview.Sizing {
		return preview.Sizing{Budget: budget, Nodes: nodes, Estimate: preview.Estimate{Duration: duration, GapNodes: gapNodes, Gap: gap}}
	}
	minReady := func(ds *appsv1.DaemonSet) { ds.Spec.MinReadySeconds = 20 }
	for name, c := range map[string]struct {
		manifest *appsv1.DaemonSet
		policy   string
		want     []preview.Sizing
	}{
		"maxUnavailable": {manifest: pt.Agent(pt.V2, pt.Budget("4", "0")),
			want: []preview.Sizing{row("1", 1, 120, 1, 10), row("10%", 2, 60, 2, 10), row("25%", 3, 40, 3, 10), row("4", 4, 30, 4, 10), row("50%", 6, 20, 6, 10)}},
		"minReadySeconds lengthens the rollout and not the gap": {manifest: pt.Agent(pt.V2, minReady),
			want: []preview.Sizing{row("1", 1, 360, 1, 10), row("10%", 2, 180, 2, 10), row("25%", 3, 120, 3, 10), row("50%", 6, 60, 6, 10)}},
		"surge has no gap": {manifest: pt.Agent(pt.V2, pt.Budget("0", "1")),
			want: []preview.Sizing{row("1", 1, 108, 0, 0), row("10%", 2, 54, 0, 0), row("25%", 3, 36, 0, 0), row("50%", 6, 18, 0, 0)}},
		"the default soak counts, and probation does not": {manifest: pt.Agent(pt.V2), policy: "{rollout: {}}",
			want: []preview.Sizing{row("1", 1, 240, 1, 10), row("10%", 2, 190, 2, 10), row("25%", 3, 170, 3, 10), row("50%", 6, 150, 6, 10)}},
		"soaks count, and waves cap the gap": {manifest: pt.Agent(pt.V2), policy: "{rollout: {waves: [{eachValueOf: zone, soak: 100s}]}}",
			want: []preview.Sizing{row("1", 1, 420, 1, 10), row("10%", 2, 360, 2, 10), row("25%", 3, 360, 3, 10), row("50%", 6, 330, 4, 10)}},
	} {
		t.Run(name, func(t *testing.T) {
			got := previewOf(t, pt.NewFleet(t, 12), c.manifest, c.policy).Sizing
			if diff := cmp.Diff(c.want, got, cmpopts.IgnoreFields(preview.Sizing{}, "Planned")); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestTheAnnotationThatAPlanAdvisesLetsTheTemplateThrough(t *testing.T) {
	narrowed := pt.Agent(pt.Selector("zone", "a"))
	f := pt.NewFleet(t, 6)
	f.SetPolicy("{rollout: {}}")
	warnings := previewOf(t, f, narrowed, "").Warnings
	advised := regexp.MustCompile(`with (\S+)=(\w+)`).FindStringSubmatch(warnings[len(warnings)-1].Fix)
	if advised == nil {
		t.Fatalf("no annotation is advised in %+v", warnings)
	}
	narrowed.Annotations = map[string]string{advised[1]: advised[2]}
	want := outcome{Replace: "14", Remove: "2356", Waves: "canary:1 rest:4", Warnings: "SelectorNarrowed"}
	if diff := cmp.Diff(want, outcomeOf(previewOf(t, f, narrowed, ""))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestStartupTimesLeaveOutPodsThatTurnedReadyAgain(t *testing.T) {
	f := pt.NewFleet(t, 6)
	for i, took := range []time.Duration{40 * time.Second, 10 * time.Minute, 50 * time.Minute} {
		f.Pods[i].Status.Conditions[0].LastTransitionTime = metav1.NewTime(f.Pods[i].CreationTimestamp.Add(took))
	}
	result := previewOf(t, f, pt.Agent(pt.V2), "")
	if want := (preview.Startup{Pods: 4, Median: 9, Slowest: 40}); *result.Startup != want {
		t.Errorf("start-up is %+v, want %+v", *result.Startup, want)
	}
	if want := (preview.Estimate{Duration: 41 + 5*10, GapNodes: 1, Gap: 41}); *result.Estimate != want {
		t.Errorf("the estimate is %+v, want %+v", *result.Estimate, want)
	}
}

func TestAClockWithNanosecondsReachesMinReadySeconds(t *testing.T) {
	s, change := stage(t, pt.NewFleet(t, 2), pt.Agent(pt.V2, func(ds *appsv1.DaemonSet) { ds.Spec.MinReadySeconds = 5 }), "")
	s.Time = s.Time.Add(time.Nanosecond)
	if result := must(preview.New(s).Preview(change))(t); result.Estimate.Duration != 30 {
		t.Errorf("the estimate is %+v, want 30 seconds", *result.Estimate)
	}
}

func TestUnseenPodsAreNotTakenForNone(t *testing.T) {
	f := pt.NewFleet(t, 3)
	f.Pods, f.DaemonSet.Object["status"] = nil, map[string]any{"currentNumberScheduled": int64(3)}
	s, change := stage(t, f, pt.Agent(pt.Selector("zome", "a")), "")
	if _, err := preview.New(s).Preview(change); err == nil || !strings.Contains(err.Error(), "it has 3 pods, which could not be seen") {
		t.Errorf("got error %v", err)
	}
}

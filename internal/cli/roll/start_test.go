package roll_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/cli/roll"
	"rollcall.dev/rollcall/internal/files/dump"
	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/model/revision"
)

func daemonOf(t *testing.T, f *pt.Fleet) *snapshot.Inputs {
	t.Helper()
	s, err := dump.Read(manifest.Input{Paths: []string{"-"}, Stdin: bytes.NewReader(f.Dump())}, snapshot.Scope{})
	if err != nil {
		t.Fatal(err)
	}
	d, err := s.Reduce().Inputs(s.DaemonSets[0])
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func unready(pod *corev1.Pod) { pod.Status.Conditions[0].Status = corev1.ConditionFalse }

func terminating(pod *corev1.Pod) { pod.DeletionTimestamp = &metav1.Time{Time: pt.Now} }

func TestStartFindsTheReplacementsUnderWay(t *testing.T) {
	type edit = func(f *pt.Fleet, target *revision.Revision)
	updated := func(f *pt.Fleet, target *revision.Revision) { f.Pods[0].Labels = target.PodLabels() }
	pod := func(change func(*corev1.Pod)) edit {
		return func(f *pt.Fleet, _ *revision.Revision) { change(f.Pods[0]) }
	}
	gone := func(f *pt.Fleet, _ *revision.Revision) { f.Pods = f.Pods[1:] }
	down := func(f *pt.Fleet, _ *revision.Revision) { f.Down(0) }
	tainted := func(f *pt.Fleet, _ *revision.Revision) { f.Taint(0, "dedicated", corev1.TaintEffectNoSchedule) }
	for name, c := range map[string]struct {
		edits   []edit
		excused []string
		want    bool
	}{
		"untouched":                      {},
		"old pod unready":                {edits: []edit{pod(unready)}},
		"old pod on a node that is down": {edits: []edit{down}},
		"old pod terminating":            {edits: []edit{pod(terminating)}, want: true},
		"node died as the old pod went":  {edits: []edit{pod(terminating), down}, want: true},
		"no pod yet":                     {edits: []edit{gone}, want: true},
		"no pod, and none is due":        {edits: []edit{tainted, gone}},
		"new pod available":              {edits: []edit{updated}},
		"new pod unready":                {edits: []edit{updated, pod(unready)}, want: true},
		"node died with the new pod":     {edits: []edit{updated, down}, want: true},
		"new pod unready, and excused":   {edits: []edit{updated, pod(unready)}, excused: []string{"node-1"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := pt.NewFleet(t, 3, pt.OnDelete)
			_, target := f.Apply(pt.OnDelete, pt.V2)
			for _, edit := range c.edits {
				edit(f, target)
			}
			d := daemonOf(t, f)
			var want []string
			if c.want {
				want = []string{"node-1"}
			}
			start := roll.NewStart(d.DaemonSet, d.Planner(pt.Now).Survey(), &v1alpha1.Rollout{}, c.excused, pt.Now)
			if diff := cmp.Diff(want, start.UnderWay()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestStartKeepsThePauseAndUndoesToWhatMostNodesRun(t *testing.T) {
	f := pt.NewFleet(t, 4, pt.OnDelete)
	_, second := f.Apply(pt.OnDelete, pt.CPU("1"))
	_, target := f.Apply(pt.OnDelete, pt.V2)
	last := pt.Now.Add(-time.Minute)
	f.Pods[0].Labels, f.Pods[0].CreationTimestamp.Time = target.PodLabels(), last
	f.Pods[1].Labels = second.PodLabels()
	d := daemonOf(t, f)
	start := roll.NewStart(d.DaemonSet, d.Planner(pt.Now).Survey(), &v1alpha1.Rollout{}, nil, pt.Now)
	if got := start.Policy.Status.LastSlotTime; start.Former.Number != 1 || start.Outdated != 3 || !got.Time.Equal(last) {
		t.Errorf("got former revision %d, %d outdated and the last slot at %s; want 1, 3 and %s", start.Former.Number, start.Outdated, got, last)
	}
}

func TestARollIsFinishedOnceItsLastPodHasSoaked(t *testing.T) {
	const soak = 10 * time.Minute
	for name, c := range map[string]struct {
		age, diedAfter time.Duration
		want           bool
	}{
		"soaked":                   {age: time.Hour, want: true},
		"still soaking":            {age: time.Minute},
		"its node died with it":    {age: time.Hour, diedAfter: time.Minute},
		"its node died much later": {age: time.Hour, diedAfter: 59 * time.Minute, want: true},
	} {
		f := pt.NewFleet(t, 2, pt.OnDelete)
		for _, pod := range f.Pods {
			pod.CreationTimestamp.Time = pt.Now.Add(-c.age)
		}
		if c.diedAfter > 0 {
			f.Down(0)
			unready(f.Pods[0])
			f.Pods[0].Status.Conditions[0].LastTransitionTime.Time = pt.Now.Add(c.diedAfter - c.age)
		}
		d, rollout := daemonOf(t, f), &v1alpha1.Rollout{Waves: []v1alpha1.Wave{{Soak: v1alpha1.Duration(soak.String())}}}
		if got := roll.NewStart(d.DaemonSet, d.Planner(pt.Now).Survey(), rollout, nil, pt.Now).Finished; got != c.want {
			t.Errorf("%s: finished is %t", name, got)
		}
	}
}

func TestARollWithTheDefaultWavesIsFinishedOnceAPodHasSoaked(t *testing.T) {
	young := func(pod *corev1.Pod) { pod.CreationTimestamp.Time = pt.Now.Add(-time.Minute) }
	restarted := func(times int32) func(*corev1.Pod) {
		return func(pod *corev1.Pod) {
			at := metav1.NewTime(pt.Now.Add(-time.Second))
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
				Name: "agent", Ready: true, RestartCount: times, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: at}},
				LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, StartedAt: at, FinishedAt: at}},
			}}
		}
	}
	for name, c := range map[string]struct {
		edits []func(*corev1.Pod)
		want  bool
	}{
		"the last pod is new":     {[]func(*corev1.Pod){young}, true},
		"both pods are new":       {[]func(*corev1.Pod){young, young}, false},
		"the older has restarted": {[]func(*corev1.Pod){young, restarted(1)}, false},
		"one is between crashes":  {[]func(*corev1.Pod){restarted(3)}, false},
	} {
		f := pt.NewFleet(t, 2, pt.OnDelete)
		for i, edit := range c.edits {
			edit(f.Pods[i])
		}
		d := daemonOf(t, f)
		if got := roll.NewStart(d.DaemonSet, d.Planner(pt.Now).Survey(), &v1alpha1.Rollout{}, nil, pt.Now).Finished; got != c.want {
			t.Errorf("%s: finished is %t", name, got)
		}
	}
}

func TestATemplateThatFailedUnderAPolicyIsNotRolled(t *testing.T) {
	f := pt.NewFleet(t, 2, pt.OnDelete)
	f.KeepFailed(pt.OnDelete, pt.V2)
	d := daemonOf(t, f)
	if err := roll.CheckNotHeld(d.DaemonSet, d.Planner(pt.Now).Survey().Rules); err == nil || !strings.Contains(err.Error(), "rollcall.dev/release=true") {
		t.Errorf("got %v, want a refusal that names the annotation", err)
	}
}

func TestARevisionThatBrokeANodeIsAbandonedThoughAnotherCameBetween(t *testing.T) {
	f := pt.NewFleet(t, 3, pt.OnDelete)
	_, broken := f.Apply(pt.OnDelete, pt.CPU("1"))
	f.Apply(pt.OnDelete, pt.CPU("2"))
	f.Apply(pt.OnDelete, pt.V2)
	f.Pods[0].Labels = broken.PodLabels()
	unready(f.Pods[0])
	d := daemonOf(t, f)
	start := roll.NewStart(d.DaemonSet, d.Planner(pt.Now).Survey(), &v1alpha1.Rollout{}, nil, pt.Now)
	if got := start.Policy.Status.AbandonedRevisions; !slices.Contains(got, broken.Hash) || slices.Contains(got, f.Pods[1].Labels["controller-revision-hash"]) {
		t.Errorf("abandoned are %v; want %s, and not the revision that serves", got, broken.Hash)
	}
}

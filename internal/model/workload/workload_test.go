package workload_test

import (
	"fmt"
	"maps"
	"runtime"
	"testing"
	"time"
	"unsafe"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/workload"
)

var created = time.Date(2026, time.March, 2, 9, 0, 0, 0, time.UTC)

func at(seconds int) metav1.Time {
	return metav1.NewTime(created.Add(time.Duration(seconds) * time.Second))
}

// pod returns a running pod of Deployment shop/web, whose readiness last changed so many seconds after its creation.
func pod(ready corev1.ConditionStatus, changed int, edits ...func(*corev1.Pod)) *corev1.Pod {
	p := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", CreationTimestamp: at(0), Labels: map[string]string{"pod-template-hash": "5f7"},
			OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Name: "web-5f7", UID: "rs", Controller: new(true)}},
		},
		Spec: corev1.PodSpec{NodeName: "a"},
		Status: corev1.PodStatus{
			Phase: corev1.PodRunning, StartTime: new(at(0)),
			Conditions:        []corev1.PodCondition{{Type: corev1.PodReady, Status: ready, LastTransitionTime: at(changed)}},
			ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}},
		},
	}
	for _, edit := range edits {
		edit(p)
	}
	return p
}

func waiting(reason string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Status.Phase, p.Status.ContainerStatuses[0].State = corev1.PodPending, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
	}
}

func lastRun(restarts int32, from, to int, reason string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		s := &p.Status.ContainerStatuses[0]
		s.RestartCount, s.LastTerminationState.Terminated = restarts, &corev1.ContainerStateTerminated{StartedAt: at(from), FinishedAt: at(to), Reason: reason}
	}
}

func describe(p workload.Pod) string {
	switch {
	case p == (workload.Pod{}):
		return "ignored"
	case p.State == workload.Ready:
		return "ready"
	default:
		return fmt.Sprint([]string{1: "unready", "starting", "uncreated"}[p.State], " from ", p.Onset(time.Time{}).Sub(created).Seconds())
	}
}

func TestAPodIsReducedToItsTroubleAndItsOnset(t *testing.T) {
	for name, c := range map[string]struct {
		pod  *corev1.Pod
		want string
	}{
		"Ready":                     {pod("True", 5), "ready"},
		"Ready once":                {pod("False", 600), "unready from 600"},
		"never Ready":               {pod("False", 0), "starting from 0"},
		"no sandbox":                {pod("False", 0, waiting("ContainerCreating")), "uncreated from 0"},
		"no image":                  {pod("False", 0, waiting("ImagePullBackOff")), "starting from 0"},
		"crashing since it changed": {pod("False", 600, lastRun(9, 700, 701, "Error")), "unready from 600"},
		"Ready between its crashes": {pod("False", 701, lastRun(9, 690, 701, "Error")), "unready from 0"},
		"crashes long ago":          {pod("False", 9000, lastRun(9, 690, 701, "Error")), "unready from 9000"},
		"rebooted":                  {pod("False", 600, lastRun(1, 1, 600, "Unknown")), "ignored"},
		"unbound":                   {pod("False", 0, func(p *corev1.Pod) { p.Spec.NodeName = "" }), "ignored"},
		"terminating":               {pod("False", 600, func(p *corev1.Pod) { p.DeletionTimestamp = new(at(600)) }), "ignored"},
		"of a Job":                  {pod("False", 600, func(p *corev1.Pod) { p.OwnerReferences[0].Kind = "Job" }), "ignored"},
		"a workflow's step is done": {pod("False", 600, func(p *corev1.Pod) {
			p.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}
		}), "ignored"},
		"scheduled late": {pod("False", 0, waiting("ContainerCreating"), func(p *corev1.Pod) {
			p.Status.Conditions = append(p.Status.Conditions, corev1.PodCondition{Type: corev1.PodScheduled, LastTransitionTime: at(300)})
		}), "uncreated from 300"},
	} {
		data, err := c.pod.Marshal()
		if err != nil {
			t.Fatal(err)
		}
		lean, err := cluster.UnmarshalLeanPod(data)
		if err != nil {
			t.Fatal(err)
		}
		if got := describe(workload.NewPod(lean)); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func TestWorkloadsAreNamed(t *testing.T) {
	for want, edit := range map[string]func(*corev1.Pod){
		"Deployment shop/web":             func(*corev1.Pod) {},
		"ReplicaSet shop/web-5f7":         func(p *corev1.Pod) { p.Labels = nil },
		"Rollout shop/web":                func(p *corev1.Pod) { p.Labels = map[string]string{"rollouts-pod-template-hash": "5f7"} },
		"pods with no controller in shop": func(p *corev1.Pod) { p.OwnerReferences = nil },
	} {
		if got, _ := workload.Of(pod("True", 5, edit)); got.String() != want {
			t.Errorf("named %s, want %s", got, want)
		}
	}
}

func TestTheIndexFollowsAPodOverTime(t *testing.T) {
	index, current := workload.NewIndex(), workload.Pod{}
	for _, step := range []struct {
		what            string
		ready           corev1.ConditionStatus
		reported, now   int
		suffersSinceSec float64
	}{
		{"it is Ready", "True", 5, 5, -1},
		{"its node's clock is behind", "False", 400, 1000, 1000},
		{"it recovers", "True", 1010, 1010, -1},
		{"a first relapse is new trouble", "False", 1020, 1021, 1020},
		{"it recovers again", "True", 1030, 1030, -1},
		{"a second one is not", "False", 1040, 1040, 1020},
		{"it is then not trusted at once", "True", 1050, 1050, 1020},
		{"trouble after a long while is new, and its node's clock is ahead", "False", 9000, 2000, 2000},
	} {
		next := workload.NewPod(pod(step.ready, step.reported))
		index.Replace(current, &next, at(step.now).Time)
		current = next
		got := -1.0
		for p := range index.Suffering() {
			got = p.Onset(time.Time{}).Sub(created).Seconds()
		}
		if got != step.suffersSinceSec {
			t.Errorf("%s: it suffers since %v, want %v", step.what, got, step.suffersSinceSec)
		}
	}
	second := workload.NewPod(pod("True", 5, func(p *corev1.Pod) { p.Labels["pod-template-hash"], p.OwnerReferences[0].Name = "6a8", "web-6a8" }))
	if index.Add(second); !index.Rolling(second.Revision().Workload) {
		t.Error("a workload with two revisions is not rolling")
	}
	if index.Replace(current, &workload.Pod{}, created); index.Rolling(second.Revision().Workload) {
		t.Error("a workload with one revision is rolling")
	}
	if index.Replace(second, &workload.Pod{}, created); len(maps.Collect(index.Nodes()))+len(maps.Collect(index.Suffering())) > 0 {
		t.Error("something is left of pods that are gone")
	}
}

func TestAShortRecoveryDoesNotEndALongTrouble(t *testing.T) {
	for _, c := range []struct {
		what string
		// The pod stops being Ready at 100 s.
		recovers, relapses, updated int
		want                        float64
	}{
		{"the update came in the trouble", 300, 305, 200, 100},
		{"the update came before it", 300, 305, 50, 100},
		{"the update came after the relapse", 300, 305, 400, 100},
		{"the update came in the recovery", 300, 320, 310, 320},
		{"the recovery was long", 300, 340, 200, 340},
		{"the trouble was short", 130, 135, 100, 135},
	} {
		index, current := workload.NewIndex(), workload.Pod{}
		for i, second := range []int{5, 100, c.recovers, c.relapses} {
			next := workload.NewPod(pod([]corev1.ConditionStatus{"True", "False"}[i%2], second))
			index.Replace(current, &next, at(second).Time)
			current = next
		}
		if got := current.Onset(at(c.updated).Time).Sub(created).Seconds(); got != c.want {
			t.Errorf("%s: it suffers since %v, want %v", c.what, got, c.want)
		}
	}
	if size := unsafe.Sizeof(workload.Pod{}); size > 40 {
		t.Errorf("a pod takes %d bytes, and docs/reference/harm.md says 40", size)
	}
}

// BenchmarkEvent shows that an event costs the same at any size, and what the index keeps for a pod.
func BenchmarkEvent(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for _, size := range []int{1500, 150_000} {
		b.Run(fmt.Sprint(size, " pods"), func(b *testing.B) {
			before, index, pods := heap(), workload.NewIndex(), make([]workload.Pod, size)
			for i := range pods {
				pods[i] = workload.NewPod(pod("True", 5, func(p *corev1.Pod) {
					p.Spec.NodeName, p.Namespace = fmt.Sprint("node-", i%(size/30)), fmt.Sprint("team-", i/25)
				}))
				index.Add(pods[i])
			}
			perPod := (heap() - before) / float64(size)
			states, current := []*corev1.Pod{pod("False", 600), pod("True", 601)}, workload.Pod{}
			states[0].Spec.NodeName, states[1].Spec.NodeName = "node-0", "node-0"
			for i := 0; b.Loop(); i++ {
				next := workload.NewPod(states[i%2])
				index.Replace(current, &next, created)
				current = next
			}
			b.ReportMetric(perPod, "B/pod")
			runtime.KeepAlive(pods)
		})
	}
}

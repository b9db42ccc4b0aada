package explain_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/explain"
	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/analysis/sim"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/check"
)

// steadyRollout is a rollout in which all goes well. Each pod takes its time to stop and to start, give or take a tenth.
type steadyRollout struct {
	nodes       int
	stop, start time.Duration
	// rollout is the policy's spec.rollout; without it there is no policy.
	rollout string
	edit    pt.Edit
	// down nodes are so from the start.
	down int
	// stepWait is what the reports are told that every slot waits for.
	stepWait v1alpha1.StepReason
}

// estimates runs the rollout on the planner, and returns what a report says in each second until it is over.
func (c steadyRollout) estimates(t *testing.T) (seconds []int) {
	edits := []pt.Edit{}
	if c.edit != nil {
		edits = append(edits, c.edit)
	}
	f := pt.NewFleet(t, c.nodes, edits...)
	for i := range c.down {
		f.Down(i)
	}
	ds, _ := f.Apply(append(edits, pt.V2)...)
	s := &snapshot.Snapshot{Nodes: f.Nodes, Pods: f.Pods, Revisions: f.Revisions}
	if c.rollout != "" {
		f.SetPolicy("{rollout: " + c.rollout + "}")
		s.Policies = []*unstructured.Unstructured{f.Policy}
	}
	inputs, err := s.Reduce().Inputs(f.DaemonSet)
	must(t, err)

	random := rand.New(rand.NewPCG(uint64(c.nodes), 1))
	about := func(d time.Duration) time.Duration { return time.Duration(float64(d) * (0.9 + random.Float64()/5)) }
	world := sim.New(ds, pt.Now.Add(about(time.Second/2)))
	objects := map[string]*corev1.Pod{}
	world.Stopping = func(pod *cluster.Pod) { world.After(about(c.stop), func() { world.RemovePod(pod.UID) }) }
	world.Started = func(pod *cluster.Pod, r *revision.Revision) {
		object := &corev1.Pod{}
		must(t, json.Unmarshal(r.Pod(ds, pod.Node, pod.Name), object))
		objects[pod.Name] = object
		world.ChangePod(pod.UID, func(pod *cluster.Pod) { pod.Bound = true })
		world.After(about(c.start), func() {
			world.ChangePod(pod.UID, func(pod *cluster.Pod) { pod.Phase, pod.Ready, pod.ReadySince = corev1.PodRunning, true, world.Now })
		})
	}
	world.Check = passes
	world.SetPolicy(inputs.Policy)
	for _, node := range inputs.Nodes {
		world.SetNode(node)
	}
	for _, stored := range inputs.Revisions {
		world.SetRevision(stored)
	}
	for i, pod := range inputs.Pods {
		objects[pod.Name] = f.Pods[i]
		world.SetPod(pod)
	}

	for now := pt.Now.Add(time.Second); len(seconds) < 3600; now = now.Add(time.Second) {
		must(t, world.Run(now))
		s.Pods = nil
		for _, pod := range world.Pods {
			s.Pods = append(s.Pods, asStored(objects[pod.Name], pod, now))
		}
		f.DaemonSet.Object["status"] = untyped(t, &world.DaemonSet.Status)
		if f.Policy != nil {
			status := world.Policy.Status.DeepCopy()
			for i := range status.Slots {
				status.Slots[i].WaitingFor.Reason = c.stepWait
			}
			f.Policy.Object["status"] = untyped(t, status)
		}
		r, err := explain.NewCluster(s, now).Report(f.DaemonSet)
		must(t, err)
		if r.Done {
			return seconds
		}
		seconds = append(seconds, r.SecondsRemaining)
	}
	t.Fatal("the rollout does not end")
	return nil
}

func passes(check.Request) check.Result { return check.Result{State: check.Pass} }

func untyped[T any](t *testing.T, value *T) map[string]any {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(value)
	must(t, err)
	return fields
}

// asStored gives a simulated pod as the API server has it, with its times in whole seconds.
func asStored(object *corev1.Pod, pod *cluster.Pod, now time.Time) *corev1.Pod {
	stored := *object
	stored.UID, stored.Spec.NodeName, stored.CreationTimestamp = pod.UID, pod.Node, metav1.NewTime(pod.Created).Rfc3339Copy()
	stored.Status = corev1.PodStatus{Phase: pod.Phase}
	if pod.Ready {
		stored.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(pod.ReadySince).Rfc3339Copy()}}
	}
	if pod.Terminating {
		stored.DeletionTimestamp = &metav1.Time{Time: now}
	}
	return &stored
}

func TestNoTimeLeftIsGivenWhileADrainIsBlocked(t *testing.T) {
	for wait, want := range map[v1alpha1.StepReason]bool{v1alpha1.WaitPodsEnding: true, v1alpha1.WaitDisruptionBudget: false} {
		c := steadyRollout{nodes: 5, stop: time.Second, start: 4 * time.Second, rollout: "{waves: [{count: 1, soak: 0s}]}", stepWait: wait}
		if estimates := c.estimates(t); (slices.Max(estimates) > 0) != want {
			t.Errorf("while slots wait for %s, the estimates are %v", wait, estimates)
		}
	}
}

func TestTheTimeLeftFallsInASteadyRollout(t *testing.T) {
	const ms, second = time.Millisecond, time.Second
	zones := func(soak string) string {
		return fmt.Sprintf("{maxUnavailable: 2, waves: [{count: 1, soak: %s}, {eachValueOf: zone, soak: %[1]s}]}", soak)
	}
	minReady := func(ds *appsv1.DaemonSet) { ds.Spec.MinReadySeconds = 5 }
	for name, c := range map[string]steadyRollout{
		"the default waves":           {nodes: 20, stop: 2 * second, start: 6 * second, rollout: "{}"},
		"the default waves, wide":     {nodes: 41, stop: second, start: 8 * second, rollout: "{maxUnavailable: 25%}"},
		"pods that are slow to stop":  {nodes: 12, stop: 25 * second, start: 3 * second, rollout: "{maxUnavailable: 2}"},
		"soaks of 5s":                 {nodes: 30, stop: 100 * ms, start: 1500 * ms, rollout: zones("5s")},
		"soaks of 10s":                {nodes: 42, stop: 700 * ms, start: 3300 * ms, rollout: zones("10s")},
		"soaks of 1m":                 {nodes: 12, stop: second, start: 4 * second, rollout: zones("1m")},
		"pods faster than a second":   {nodes: 24, stop: 100 * ms, start: 200 * ms, rollout: zones("7s")},
		"waves with their own budget": {nodes: 40, stop: second, start: 5 * second, rollout: "{waves: [{count: 2, soak: 8s}, {count: 25%, maxUnavailable: 3, soak: 6s}, {maxUnavailable: 50%}]}"},
		"minInterval":                 {nodes: 12, stop: second, start: 2 * second, rollout: "{maxUnavailable: 3, minInterval: 10s, waves: [{count: 1, soak: 5s}]}"},
		"minReadySeconds":             {nodes: 15, stop: second, start: 2 * second, rollout: zones("8s"), edit: minReady},
		"surge":                       {nodes: 18, stop: 2 * second, start: 5 * second, rollout: "{waves: [{count: 1, soak: 9s}]}", edit: pt.Budget("0", "2")},
		"a node that is down":         {nodes: 21, stop: second, start: 4 * second, rollout: zones("6s"), down: 1},
		"no policy":                   {nodes: 20, stop: 4 * second, start: 3 * second},
		"no policy, wide":             {nodes: 50, stop: 3 * second, start: 9 * second, edit: pt.Budget("20%", "0")},
	} {
		t.Run(name, func(t *testing.T) {
			estimates := c.estimates(t)
			first := slices.IndexFunc(estimates, func(seconds int) bool { return seconds > 0 })
			if firstNode := 2 * (c.stop + c.start + 5*second).Seconds(); first < 0 || float64(first) > firstNode {
				t.Fatalf("the first estimate comes in second %d: %v", first, estimates)
			}
			lowest := estimates[first]
			for i := first; i < len(estimates); i++ {
				got, left := estimates[i], len(estimates)-i
				// Timestamps in whole seconds leave some noise, and say little of the first nodes.
				noise, doubt := 2+lowest/20, 3+left/6+2*c.nodes*max(0, len(estimates)/2-i)/len(estimates)
				switch {
				case got == 0 && left > int(c.stop+c.start)/int(second)+2:
					t.Fatalf("no estimate in second %d: %v", i, estimates)
				case got > lowest+noise:
					t.Fatalf("it rises from %d to %d in second %d: %v", lowest, got, i, estimates)
				case got > 0 && (got < left-3-left/6 || got > left+doubt):
					t.Fatalf("%d with %d to go: %v", got, left, estimates)
				case got > 0:
					lowest = min(lowest, got)
				}
			}
		})
	}
}

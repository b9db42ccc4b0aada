package plan_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"testing"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/pace"
)

// largeFleet returns a covered fleet in three zones, whose pods start and stop without the rig's kubelets, which scan.
func largeFleet(tb testing.TB, nodes int, commands ...string) *rig {
	tb.Helper()
	r := newRig()
	r.Stopping = nil
	r.Started = func(pod *cluster.Pod, _ *revision.Revision) {
		r.After(startTime, func() { r.ChangePod(pod.UID, func(pod *cluster.Pod) { pod.Bound, pod.Ready = true, true }) })
	}
	for i := range nodes {
		name := fmt.Sprintf("ip-10-%d-%d-%d.eu-central-1.compute.internal", i*7%251, i*13%241, i)
		r.SetNode(&cluster.Node{Name: name, UID: "3f2c1a9e-7b64-4d0a-9c55-0e8d6b1f4a27", Ready: true, Labels: cluster.NodeLabels{{Key: "zone", Value: fmt.Sprint(i % 3)}}})
	}
	for _, command := range append([]string{"wait 10s"}, commands...) {
		if err := r.do(command); err != nil {
			tb.Fatal(err)
		}
	}
	return r
}

var largestFleet = flag.Int("largest-fleet", 5000, "the size at which the cost of an event is compared with that at 50 nodes")

// An event may visit its own node and the first in line. In a soak, the status also names the wave's first nodes.
var rollouts = []struct {
	name, policy string
	mostVisits   int
}{
	{"own strategy", "policy none", 2},
	{"paced", "plain-policy {rollout: {waves: [{name: canary, count: 3}, {name: zones, eachValueOf: zone}]}, removal: {limit: 10%}}", 2},
	{"soaking", "policy {rollout: {}}", 3},
}

// podEvent returns a function that hands the planner one pod event in mid-rollout, and plans.
func podEvent(tb testing.TB, nodes int, policy string) (*plan.Planner, func()) {
	tb.Helper()
	r := largeFleet(tb, nodes, policy, "wait 1s", "apply image=v2", "wait 11s")
	var pod cluster.Pod
	for _, node := range r.Survey().Nodes {
		pod = *node.Pod()
	}
	return r.Planner, func() {
		changed := pod
		pod.Restarts++
		r.Planner.SetPod(&changed)
		r.Planner.Plan(r.Now)
	}
}

// BenchmarkPodEvent shows that the cost of an event does not depend on the size of the fleet.
func BenchmarkPodEvent(b *testing.B) {
	for _, rollout := range rollouts {
		for _, nodes := range []int{50, 5000, 100_000} {
			b.Run(fmt.Sprintf("%s/%d nodes", rollout.name, nodes), func(b *testing.B) {
				_, event := podEvent(b, nodes, rollout.policy)
				for b.Loop() {
					event()
				}
			})
		}
	}
}

// halfway returns a guarded rollout that has reached half of a fleet, and has so many slots in use.
func halfway(tb testing.TB, nodes, slots int) *rig {
	tb.Helper()
	const policy = "policy {rollout: {maxUnavailable: %d, waves: [{name: canary, count: 1, soak: 0s}]}}"
	r := largeFleet(tb, nodes, "mode guarded", fmt.Sprintf(policy, min(nodes/10, pace.MaxSlots)), "wait 1m", "apply image=v2", "wait 2s")
	for int(r.Policy.Status.Nodes.Updated) < nodes/2 {
		r.play(tb, "wait 1s")
	}
	r.play(tb, fmt.Sprintf(policy, slots), "wait 4s")
	status := &r.Policy.Status
	if reached, _ := status.Progress.Reached.List(); len(status.Slots) != slots || len(reached) < nodes*2/5 {
		tb.Fatalf("%d slots are in use, and %d nodes are listed as reached: %s", len(status.Slots), len(reached), status.Reason)
	}
	return r
}

// BenchmarkPacedStep shows how the cost of a decision depends on the nodes that have been reached, and on the slots in use.
func BenchmarkPacedStep(b *testing.B) {
	for _, size := range []struct{ nodes, slots int }{{50, 1}, {5000, 1}, {5000, 500}, {100_000, 1}, {100_000, 500}} {
		b.Run(fmt.Sprintf("%d nodes/%d slots", size.nodes, size.slots), func(b *testing.B) {
			r := halfway(b, size.nodes, size.slots)
			var pod cluster.Pod
			for pod.Name == "" || pod.Ready || pod.Terminating {
				r.play(b, "wait 1s")
				for _, node := range r.Survey().Nodes {
					if node.Name == r.Policy.Status.Slots[0].Node && node.Pod() != nil {
						pod = *node.Pod()
					}
				}
			}
			step := func(name string, ready bool) {
				b.Run(name, func(b *testing.B) {
					for b.Loop() {
						changed := pod
						changed.Bound, changed.Ready = true, ready
						r.Planner.SetPod(&changed)
						if r.Planner.Plan(r.Now).MustPersist != ready {
							b.Fatalf("that the slots change is %t", !ready)
						}
					}
				})
			}
			step("no slot changes", false)
			step("a slot passes on", true)
		})
	}
}

func TestPodEventVisitsTheSameNodesAtAnySize(t *testing.T) {
	t.Parallel()
	for _, rollout := range rollouts {
		var visits []int
		most := rollout.mostVisits
		for _, nodes := range []int{50, *largestFleet} {
			planner, event := podEvent(t, nodes, rollout.policy)
			before := visitsOf(planner)
			event()
			visits = append(visits, visitsOf(planner)-before)
		}
		if t.Logf("%s: %v visits", rollout.name, visits); visits[0] == 0 || visits[0] > most || visits[1] != visits[0] {
			t.Errorf("%s: an event visits %d nodes of 50, and %d of %d; want the same number, at most %d", rollout.name, visits[0], visits[1], *largestFleet, most)
		}
	}
}

func TestStatusStaysSmallAt5000Nodes(t *testing.T) {
	t.Parallel()
	r := largeFleet(t, 5000, "plain-policy {rollout: {maxUnavailable: 100%, waves: [{name: half, count: 50%, spreadBy: zone}]}}", "wait 1s")
	largest := 0
	r.Stepped = func(decision plan.Decision) {
		if decision.MustPersist {
			stored, err := json.Marshal(decision.PolicyStatus)
			if err != nil {
				t.Fatal(err)
			}
			largest = max(largest, len(stored))
		}
	}
	r.SetDaemonSet(r.edited([]string{"image=v2"}))
	if err := r.Advance(time.Minute); err != nil {
		t.Fatal(err)
	}
	if status := r.Policy.Status; status.Phase != v1alpha1.PhaseStable || status.Nodes.Updated != 5000 {
		t.Fatalf("the rollout is %s with %d nodes updated", status.Phase, status.Nodes.Updated)
	}
	// That is a tenth of what etcd takes, with the most slots and members that a policy can ask for.
	if largest > 150<<10 {
		t.Errorf("the status grew to %d bytes", largest)
	}
	t.Logf("the largest status had %d bytes", largest)
}

func TestCreationsStartSlowly(t *testing.T) {
	t.Parallel()
	r := newRig()
	var batches []int
	r.Stepped = func(decision plan.Decision) {
		if len(decision.Actions) > 0 {
			batches = append(batches, len(decision.Actions))
		}
	}
	for i := range 100 {
		r.join([]string{fmt.Sprint("n", i)})
	}
	if err := r.Advance(0); err != nil {
		t.Fatal(err)
	}
	if got, want := fmt.Sprint(batches), "[1 2 4 8 16 32 32 5]"; got != want {
		t.Errorf("the batches were %s, want %s", got, want)
	}
}

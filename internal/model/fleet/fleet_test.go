package fleet_test

import (
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/revision"
)

const minReady = time.Minute

var now = time.Date(2026, time.January, 5, 0, 0, 0, 0, time.UTC)

func newFleet() *fleet.Fleet {
	f := fleet.New()
	f.Configure(fleet.Spec{Rules: placement.NewRules(&corev1.PodSpec{}, v1alpha1.Eligibility{}), Current: &revision.Revision{Hash: "new"}, MinReady: minReady})
	return f
}

// newPod returns an available pod.
func newPod(node, hash string) *cluster.Pod {
	name := node + "-" + hash
	return &cluster.Pod{
		Meta: cluster.Meta{Name: name, UID: types.UID(name), Labels: map[string]string{appsv1.ControllerRevisionHashLabelKey: hash}},
		Node: node, Bound: true, Phase: corev1.PodRunning, Ready: true, ReadySince: now.Add(-minReady),
	}
}

func TestStates(t *testing.T) {
	tainted := func(effect corev1.TaintEffect, ready bool) cluster.Node {
		return cluster.Node{Ready: ready, Taints: []corev1.Taint{{Key: "dedicated", Effect: effect}}}
	}
	troubled := func(kind cluster.TroubleKind, from time.Time) func(*cluster.Pod) {
		return func(pod *cluster.Pod) { pod.Ready, pod.Trouble = false, &cluster.Trouble{Kind: kind, From: from} }
	}
	up, available := cluster.Node{Ready: true}, func(*cluster.Pod) {}
	for name, c := range map[string]struct {
		node cluster.Node
		// pod is nil for a node without one.
		pod  func(*cluster.Pod)
		want fleet.State
	}{
		"ready for long enough":     {up, available, fleet.Available},
		"ready just now":            {up, func(pod *cluster.Pod) { pod.ReadySince = now }, fleet.Starting},
		"warming up":                {up, troubled(cluster.ProbeFailing, now.Add(time.Second)), fleet.Starting},
		"past warming up":           {up, troubled(cluster.ProbeFailing, now), fleet.Failing},
		"without room":              {up, troubled(cluster.Unschedulable, now), fleet.Unschedulable},
		"shutting down":             {up, func(pod *cluster.Pod) { pod.Terminating = true }, fleet.Terminating},
		"finished and being erased": {up, func(pod *cluster.Pod) { pod.Terminating, pod.Phase = true, corev1.PodFailed }, fleet.Missing},
		"no pod":                    {up, nil, fleet.Missing},
		"waiting for its network":   {cluster.Node{LacksNetwork: true}, nil, fleet.Missing},
		"down":                      {cluster.Node{}, available, fleet.NodeDown},
		"held":                      {tainted(corev1.TaintEffectNoSchedule, true), available, fleet.Misscheduled},
		"held because it is down":   {tainted(corev1.TaintEffectNoSchedule, false), available, fleet.NodeDown},
		"held, down and empty":      {tainted(corev1.TaintEffectNoSchedule, false), nil, fleet.Ineligible},
		"excluded and down":         {tainted(corev1.TaintEffectNoExecute, false), available, fleet.Misscheduled},
	} {
		f := newFleet()
		c.node.Name = "n1"
		f.SetNode(&c.node)
		if c.pod != nil {
			pod := newPod("n1", "new")
			c.pod(pod)
			f.SetPod(pod)
		}
		f.Refresh(now)
		if got := f.Entry("n1").State; got != c.want || f.Counts().In(c.want) != 1 {
			t.Errorf("%s: got %s, want %s, of which %d are counted", name, got, c.want, f.Counts().In(c.want))
		}
	}
}

func TestRefreshReturnsOnlyWhatAnEventOrTimeHasChanged(t *testing.T) {
	f := newFleet()
	expect := func(at time.Time, want ...string) {
		t.Helper()
		var got []string
		for _, e := range f.Refresh(at) {
			got = append(got, e.Name)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("refreshed %v, want %v", got, want)
		}
	}
	f.SetNode(&cluster.Node{Name: "n1", Ready: true})
	f.SetNode(&cluster.Node{Name: "n2", Ready: true})
	expect(now, "n1", "n2")

	pod := newPod("n2", "new")
	pod.ReadySince = now
	f.SetPod(pod)
	expect(now, "n2")
	due := now.Add(minReady)
	if got := f.NextAlarm(); !got.Equal(due) {
		t.Errorf("the next alarm is at %s, want %s", got, due)
	}
	expect(due.Add(-time.Microsecond))
	expect(due, "n2")
	if counts := f.Counts(); counts.Available != 1 || counts.UpdatedAvailable != 1 || !f.NextAlarm().IsZero() {
		t.Errorf("after minReadySeconds: %+v, with an alarm at %s", counts, f.NextAlarm())
	}

	f.RemoveNode("n2")
	expect(due, "n2")
	if counts := f.Counts(); f.Entry("n2") == nil || counts.Desired != 1 || counts.Available != 0 {
		t.Errorf("a pod must keep the entry of a node that is gone, and not be counted: %+v", counts)
	}
	f.RemovePod(pod.UID)
	expect(due, "n2")
	if f.Entry("n2") != nil || f.Carries("new") {
		t.Error("something remains of a node that has lost its last pod")
	}
}

func TestOutdatedHashesRankRevisionsByAvailablePods(t *testing.T) {
	f := newFleet()
	for node, hash := range map[string]string{"n1": "new", "n2": "rare", "n3": "usual", "n4": "usual", "n5": "broken", "n6": "equally-rare"} {
		pod := newPod(node, hash)
		pod.Ready = hash != "broken"
		f.SetNode(&cluster.Node{Name: node, Ready: true})
		f.SetPod(pod)
	}
	f.Refresh(now)
	if got, want := f.OutdatedHashes(), []string{"usual", "equally-rare", "rare"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

package v1alpha1_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/sim"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/files/dump"
	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/work"
)

// restore simulates the cluster in a folder, in which every pod takes five seconds to be ready. Only the policy's copy
// holds the stable revision, as if the history had been pruned.
func restore(t *testing.T, folder string) *sim.Cluster {
	t.Helper()
	s, err := dump.Read(manifest.Input{Paths: []string{folder}}, snapshot.Scope{})
	if err != nil {
		t.Fatal(err)
	}
	d, err := s.Reduce().Inputs(s.DaemonSets[0])
	if err != nil {
		t.Fatal(err)
	}
	c := sim.New(d.DaemonSet, s.Time)
	c.Started = func(pod *cluster.Pod, _ *revision.Revision) {
		c.After(5*time.Second, func() {
			c.ChangePod(pod.UID, func(pod *cluster.Pod) { pod.Bound, pod.Phase, pod.Ready = true, corev1.PodRunning, true })
		})
	}
	c.Check = func(check.Request) check.Result { return check.Result{State: check.Pass} }
	c.SetPolicy(d.Policy)
	for _, node := range d.Nodes {
		c.SetNode(node)
	}
	for _, pod := range d.Pods {
		c.SetPod(pod)
		if !pod.Ready {
			c.Started(pod, nil)
		}
	}
	for _, stored := range d.Revisions {
		if stored.Hash() != d.Policy.Status.StableRevision || stored.Owner == d.Policy.UID {
			c.SetRevision(stored)
		}
	}
	return c
}

func TestARolloutStoredInFormat1GoesOnWhereItWas(t *testing.T) {
	c := restore(t, "testdata/stored/format-1/rollout")
	start, stored := c.Now, c.Policy.Status.DeepCopy()
	if d := c.Planner.Plan(start); len(d.Actions)+len(d.Prerequisites) > 0 {
		t.Fatalf("the planner does not take the stored objects as they are: %+v", d)
	}
	c.Restart()

	var got []string
	c.Acted = func(a work.Action) {
		if a.Op == work.Create {
			got = append(got, fmt.Sprint(c.Now.Sub(start), " ", a.Node, " ", a.Revision.Template.Typed.Spec.Containers[0].Image))
		}
	}
	c.SetNode(&cluster.Node{Name: "node-8", UID: "joined", Ready: true, Labels: cluster.NewNodeLabels(map[string]string{"pool": "main", corev1.LabelTopologyZone: "zone-c"})})
	if err := c.Run(start.Add(time.Hour)); err != nil {
		t.Fatal(err)
	}
	// The canary and its approval are not repeated, node-7 keeps the slot until it is ready, and each zone soaks.
	// The canary's pod is seconds old, so the next node waits until the Prometheus gate's range covers nothing older.
	want := []string{
		"0s node-8 agent:v1",
		"1m58s node-4 agent:v2",
		"4m3s node-2 agent:v2", "4m8s node-5 agent:v2",
		"6m13s node-3 agent:v2", "6m18s node-8 agent:v2",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("pods created (-want +got):\n%s", diff)
	}
	end := c.Policy.Status
	if end.Phase != v1alpha1.PhaseStable || end.StableRevision != stored.TargetRevision || !cmp.Equal(end.FailedRevisions, stored.FailedRevisions) {
		t.Errorf("want the target stable and the earlier failure remembered; got %+v", end)
	}
	if c.Planner.Find(stored.StableRevision) == nil || !cmp.Equal(end.FormerRevisions, []string{stored.StableRevision}) {
		t.Errorf("the revision that only the policy's copy held is not kept as the way back; got %+v", end)
	}
	for _, left := range c.Revisions {
		if left.Owner == c.Policy.UID {
			t.Errorf("%s would still go with the policy", left.Name)
		}
	}
}

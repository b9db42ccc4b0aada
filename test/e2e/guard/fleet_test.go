package guard_test

import (
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

const poolLabel = "pool"

// fleet is DaemonSets that nobody has edited for rollcall. Three of them are going to have accidents.
type fleet struct {
	*rig

	all                            []*daemon
	crashing, mistyped, relabelled *daemon
}

func newFleet(t *testing.T) *fleet {
	t.Helper()
	nodes, daemonSets := fleetSize()
	f := &fleet{rig: newRig(t, sandbox, nodes)}
	f.labelAll("main")
	for i := range daemonSets {
		f.all = append(f.all, f.add(fmt.Sprint("agent-", i), harness.MaxUnavailable("10%"), func(ds *appsv1.DaemonSet) {
			if i == 0 {
				ds.Spec.Template.Spec.NodeSelector[poolLabel] = "main"
			}
		}))
	}
	f.relabelled, f.mistyped, f.crashing = f.all[0], f.all[1], f.all[2]
	return f
}

func (f *fleet) labelAll(value string) {
	f.t.Helper()
	for _, node := range f.Nodes {
		f.LabelNode(node, poolLabel, value)
	}
}

func (f *fleet) join() string {
	f.t.Helper()
	return f.AddNode(func(node *corev1.Node) { node.Labels[poolLabel] = "main" })
}

// losesNothing checks that no pod at all has been deleted since it was last observed afresh.
func (f *fleet) losesNothing(when string) {
	f.t.Helper()
	f.crashing.observer.HistoryAfter(quiet)
	for _, d := range f.all {
		if nodes := d.observer.History().Losses().Nodes(); len(nodes) > 0 {
			f.t.Fatalf("%s, %s lost its pod on %v", when, d.name, nodes)
		}
	}
}

func (f *fleet) livePods() (uids []types.UID) {
	f.t.Helper()
	for _, pod := range f.Pods("") {
		if pod.DeletionTimestamp == nil {
			uids = append(uids, pod.UID)
		}
	}
	return uids
}

// makeMistakes mistypes one selector, and wipes another's label node by node. It returns once the stock controller has
// tried to remove every pod of both.
func (f *fleet) makeMistakes() {
	f.t.Helper()
	f.UpdateDaemonSet(f.mistyped.name, func(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.NodeSelector[corev1.LabelOSStable] = "linus" })
	f.labelAll("")
	for _, d := range []*daemon{f.mistyped, f.relabelled} {
		d.awaitStock("no node to run on", func(s *appsv1.DaemonSetStatus) bool { return s.DesiredNumberScheduled == 0 })
	}
}

func (f *fleet) awaitHeld() {
	f.t.Helper()
	f.mistyped.await(v1alpha1.ReasonNoMatchingNode, "linus")
	f.relabelled.await(v1alpha1.ReasonRemovalsHeld, "pool=main")
}

func (f *fleet) mendMistakes() {
	f.t.Helper()
	f.UpdateDaemonSet(f.mistyped.name, func(ds *appsv1.DaemonSet) { delete(ds.Spec.Template.Spec.NodeSelector, corev1.LabelOSStable) })
	f.labelAll("main")
	for _, d := range []*daemon{f.mistyped, f.relabelled} {
		d.await(v1alpha1.ReasonUpToDate)
		f.WaitRolledOut(d.name, len(f.Nodes))
	}
}

// crashCostsOneNode leaves the failed template in place.
func (f *fleet) crashCostsOneNode() {
	f.t.Helper()
	d, canary := f.crashing, f.Nodes[0]
	// The canary's pod is held back from starting, so that a node joins in mid-rollout on any machine.
	f.UpdateDaemonSet(d.name, func(ds *appsv1.DaemonSet) {
		ds.Spec.Template.Spec.Containers[0].Image = bad
		metav1.SetMetaDataAnnotation(&ds.Spec.Template.ObjectMeta, simulate.BehaviorKey, string(simulate.Stuck))
	})
	held := f.WaitPod(d.name, canary, bad)
	f.WaitPod(d.name, f.join(), v1)
	f.SetPodBehavior(held.Name, "")
	d.await(v1alpha1.ReasonTooManyRestarts, "rolled back")
	f.join()
	for _, d := range f.all {
		d.runs(v1)
	}
	d.losesOnly(canary, canary)
	harness.Equal(f.t, "the nodes that got the crash", d.crashedOn(), []string{canary})
	d.observeAfresh()
}

func TestOneInstallProtectsAFleet(t *testing.T) {
	prepare(t)
	f := newFleet(t)
	generations := func() (all []int64) {
		for _, d := range f.all {
			all = append(all, f.GetDaemonSet(d.name).Generation)
		}
		return all
	}
	in := install(t)
	sandbox.ApplyClusterPolicy(t, "default", "policy: "+defaultRules)
	for _, d := range f.all {
		d.awaitGuarded()
	}
	f.losesNothing("after the install")
	harness.Equal(t, "the DaemonSets' generations", generations(), slices.Repeat([]int64{1}, len(f.all)))

	f.crashCostsOneNode()

	f.makeMistakes()
	f.awaitHeld()
	f.losesNothing("with rollcall up")
	f.mendMistakes()

	in.standby.Kill()
	f.makeMistakes()
	f.awaitHeld()
	f.losesNothing("with the webhook unreachable")
	f.mendMistakes()

	in.kill()
	f.makeMistakes()
	f.losesNothing("with rollcall killed")

	// No watch outlasts the restart, so the pods are compared.
	before := f.livePods()
	harness.Must(t, sandbox.Restart(t.Context(), "kube-apiserver"))
	for _, d := range f.all {
		d.observeAfresh()
	}
	for _, d := range []*daemon{f.mistyped, f.relabelled, f.crashing} {
		f.Settle(d.name)
	}
	f.losesNothing("after a restart of the API server")
	harness.Equal(t, "the pods after the restart", f.livePods(), before)

	in.start()
	f.awaitHeld()
	f.losesNothing("once rollcall is back")
	f.mendMistakes()

	f.Kubectl("rollout", "undo", "ds/"+f.crashing.name)
	f.crashing.await(v1alpha1.ReasonUpToDate)
	sandbox.DeleteClusterPolicy(t, "default")
	f.awaitPolicies()
	for _, d := range f.all {
		d.awaitMarks(false)
	}
	f.losesNothing("after the policy's removal")
}

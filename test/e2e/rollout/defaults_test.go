package rollout_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

// These scenarios show what a policy does by default, mostly on fleets that are already unwell. Where one must wait out the
// canary's soak, that is shorter. The slowest come first.
var defaultScenarios = []scenario{
	{run: crashingInstallCostsOneNodeAndGoesOn, nodes: 8},
	{run: stuckNodeFailsNoRelease, nodes: 3},
	{run: shutdownFailsNoRelease, nodes: 3},
	{run: rebootsFailNoRelease, nodes: 3},
	{run: fixIsProvedAndGoesToFailingNodesFirst, nodes: 7},
	{run: newPolicyTakesNoNodeBack, nodes: 12},
	{run: releaseThatFailsOnProbationIsRolledBack, nodes: 4},

	{run: crashOnAFailingFleetCostsOneNode, nodes: 10},
	{run: fullPromotionMakesNoCrashStable, nodes: 3},
	{run: excuseEndsOnceTheReleaseIsAvailable, nodes: 3},
	{run: lateCrashCostsOneNode, nodes: 12},
	{run: crashWithNoProbeCostsOneNode, nodes: 12},

	{run: installOfAWorkingDaemonsSuccessorIsNotStaged, nodes: 3},
	{run: selectorSlipIsHeld, nodes: 12},
	{run: tolerationSlipIsHeld, nodes: 9},
	{run: insertedWaveIsRunWithItsApproval, nodes: 4},
}

func TestDefaultsInReplaceMode(t *testing.T) { runScenarios(t, replace, defaultScenarios) }

func TestDefaultsInCompanionMode(t *testing.T) { runScenarios(t, companion, defaultScenarios) }

const (
	defaultPolicy = `rollout: {}`
	shortSoak     = 2 * time.Second
)

// shortCanary is the default wave, with shortSoak and an approval of one's choice.
func shortCanary(approval v1alpha1.Approval) string {
	return fmt.Sprintf(`waves: [{name: canary, count: 1, soak: %s, approval: %s}]`, shortSoak, approval)
}

// breakPods has the present pods of some nodes misbehave, and returns once the controller has counted them. Later pods go by
// their image.
func (r *rig) breakPods(behavior simulate.Behavior, nodes ...string) {
	r.t.Helper()
	available := int(r.GetPolicy(agent).Status.Nodes.Available) - len(nodes)
	for _, node := range nodes {
		r.SetPodBehavior(r.podsOn(node)[0].Name, behavior)
	}
	r.awaitCounts("the pods to be unavailable", func(c v1alpha1.NodeCounts) bool {
		// A pod that breaks within the second of its start counts as starting for a while, and is then passed over for a canary.
		return int(c.Available) == available && (behavior != simulate.Unready || c.Starting == 0)
	})
}

// awaitCrashLoop waits until the node's pod has restarted more often than the default of maxRestarts allows.
func (r *rig) awaitCrashLoop(node string) {
	r.t.Helper()
	harness.Eventually(r.t, "the pod on "+node+" to restart three times", func() error {
		if pods := r.podsOn(node); len(pods) != 1 || len(pods[0].Status.ContainerStatuses) == 0 || pods[0].Status.ContainerStatuses[0].RestartCount < 3 {
			return r.situation()
		}
		return nil
	})
}

// wantOnlyOn checks that a release has cost one node its pod, and goes no further.
func (r *rig) wantOnlyOn(tag, node string) {
	r.t.Helper()
	r.staysAt(node)
	r.wantReached(tag, node)
}

func (r *rig) wantNotReady(status *v1alpha1.DaemonSetPolicyStatus) {
	r.t.Helper()
	if !meta.IsStatusConditionFalse(status.Conditions, v1alpha1.ConditionReady) {
		r.t.Fatalf("want Ready to be False: %v", status.Conditions)
	}
}

func crashOnAFailingFleetCostsOneNode(r *rig) {
	r.startWithDefaults(defaultPolicy)
	r.breakPods(simulate.Unready, r.Nodes...)
	r.release("v2-crash")
	r.awaitPhase(v1alpha1.PhaseWaiting, v1alpha1.ReasonUnproven, r.Nodes[0])
	r.wantOnlyOn("v2-crash", r.Nodes[0])
}

func fullPromotionMakesNoCrashStable(r *rig) {
	r.startWithDefaults(defaultPolicy)
	stable := r.GetPolicy(agent).Status.StableRevision
	r.breakPods(simulate.Unready, r.Nodes...)
	r.release("v2-crash")
	r.awaitPod("v2-crash", r.Nodes[0])
	r.steer("promote", "--full")
	r.awaitPhase(v1alpha1.PhaseWaiting, v1alpha1.ReasonUnproven)
	r.wantOnlyOn("v2-crash", r.Nodes[0])
	harness.Equal(r.t, "the stable revision", r.GetPolicy(agent).Status.StableRevision, stable)
}

func excuseEndsOnceTheReleaseIsAvailable(r *rig) {
	r.startWithDefaults(defaultPolicy)
	r.breakPods(simulate.Unready, r.Nodes...)
	r.release("v2")
	r.awaitPods("v2", r.Nodes[0])
	r.await(v1alpha1.ReasonSoaking, r.Nodes[0])
	r.breakPods(simulate.Crash, r.Nodes[0])
	r.awaitPhase(v1alpha1.PhaseHalted, v1alpha1.ReasonTooManyRestarts, r.Nodes[0])
	r.wantOnlyOn("v2", r.Nodes[0])
}

// haltsAtTheCanary checks a release that is Ready before it crashes.
func (r *rig) haltsAtTheCanary(tag string) {
	r.t.Helper()
	canary := r.Nodes[0]
	r.startWithDefaults(defaultPolicy)
	r.release(tag)
	r.awaitPhase(v1alpha1.PhaseHalted, v1alpha1.ReasonTooManyRestarts, canary)
	r.wantOnlyOn(tag, canary)
	if !slices.ContainsFunc(r.observer.History(), func(m harness.Moment) bool { return m.Pod != nil && tagOf(m.Pod) == tag && harness.PodReady(m.Pod) }) {
		r.t.Errorf("%s was never Ready", tag)
	}
}

func lateCrashCostsOneNode(r *rig) { r.haltsAtTheCanary("v2-late") }

func crashWithNoProbeCostsOneNode(r *rig) { r.haltsAtTheCanary("v2-flap") }

func newPolicyTakesNoNodeBack(r *rig) {
	updated, next := r.Nodes[:9], r.Nodes[9]
	r.install(harness.OnDelete)
	r.release("v2")
	r.Settle(agent)
	for _, node := range updated {
		r.deletePod(node)
	}
	r.awaitPods("v2", updated...)
	r.Settle(agent)
	r.observeAfresh()

	// The next node's new pod does not start, so the fleet is still mixed when one of the nine crashes.
	r.SetNodeBehavior(next, simulate.Stuck)
	r.ApplyPolicy(agent, `rollout: {onFailure: Rollback}`)
	r.awaitPod("v2", next)
	r.SetPodBehavior(r.awaitPod("v2", updated[0]), simulate.Crash)
	r.awaitCrashLoop(updated[0])
	r.staysAt(next)

	r.SetNodeBehavior(next, "")
	r.awaitPods("v2", r.Nodes[1:]...)
	status := r.awaitPhase(v1alpha1.PhaseStable, v1alpha1.ReasonUpToDate)
	harness.Equal(r.t, "the stable revision", status.StableRevision, status.TargetRevision)
	r.wantReached("v1")
}

// wantTemplateHeld checks that the template has touched no pod, and that a node which it drops is still covered.
func (r *rig) wantTemplateHeld(dropped string, words ...string) {
	r.t.Helper()
	r.wantNotReady(r.awaitPhase(v1alpha1.PhaseWaiting, v1alpha1.ReasonRemovalsHeld, append(words, "rollcall promote -n "+r.Namespace+" ds/agent --removals")...))
	r.staysAt()
	r.deletePod(dropped)
	r.awaitPods("v1", r.Nodes...)
	r.wantReached("v2")
}

func selectorSlipIsHeld(r *rig) {
	r.LabelNode(r.Nodes[0], "pool", "staging")
	r.startWithDefaults(defaultPolicy)
	r.release("v2", func(template *corev1.PodTemplateSpec) { template.Spec.NodeSelector["pool"] = "staging" })
	r.wantTemplateHeld(r.Nodes[1], "pool=staging")
}

func tolerationSlipIsHeld(r *rig) {
	tolerate := func(key string) func(*corev1.PodTemplateSpec) {
		return func(template *corev1.PodTemplateSpec) {
			template.Spec.Tolerations = []corev1.Toleration{{Key: key, Operator: corev1.TolerationOpExists}}
		}
	}
	for _, node := range r.Nodes[3:] {
		r.UpdateNode(node, harness.NoSchedule("dedicated"))
	}
	r.startWithDefaults(defaultPolicy, func(ds *appsv1.DaemonSet) { tolerate("dedicated")(&ds.Spec.Template) })
	r.release("v2", tolerate("dedicatde"))
	r.wantTemplateHeld(r.Nodes[3], "taint dedicated:NoSchedule")
}

func fixIsProvedAndGoesToFailingNodesFirst(r *rig) {
	// The canary is healthy, so maxDown would spare its pod. The other healthy nodes come before the failing ones by name.
	canary, healthy, failing := r.Nodes[:1], r.Nodes[1:3], r.Nodes[3:]
	r.LabelNode(canary[0], "pool", "staging")
	r.startWithDefaults(fmt.Sprintf(`rollout: {waves: [{name: canary, selector: {matchLabels: {pool: staging}}, soak: %s}]}`, shortSoak))
	r.breakPods(simulate.Crash, failing...)
	for _, node := range failing {
		r.awaitCrashLoop(node)
	}
	before := r.GetPolicy(agent).Status
	r.release("v2")
	r.awaitStable("v2")
	r.wantDeleted(slices.Concat(canary, failing, healthy)...)
	r.wantNotReady(&before)
	if deletions := r.observer.History().Deletions(); deletions[1].At.Sub(deletions[0].At) < shortSoak {
		r.t.Errorf("the fix went to a second node after %s, before it was proved", deletions[1].At.Sub(deletions[0].At))
	}
}

// survives checks that a good release is not failed by something that happens to its canary's node.
func (r *rig) survives(trouble func(canary string), edits ...func(*appsv1.DaemonSet)) {
	r.t.Helper()
	r.startWithDefaults(`rollout: {`+shortCanary(v1alpha1.ApprovalManual)+`}`, edits...)
	r.release("v2")
	r.await(v1alpha1.ReasonAwaitingApproval, r.Nodes[0])
	trouble(r.Nodes[0])
	r.awaitPods("v2", r.Nodes[0])
	r.await(v1alpha1.ReasonAwaitingApproval, r.Nodes[0])
	r.steer("promote")
	r.awaitStable("v2")
}

func rebootsFailNoRelease(r *rig) {
	r.survives(func(canary string) {
		pod := r.awaitPod("v2", canary)
		for reboots := range int32(3) {
			r.RebootNode(canary)
			r.WaitRestarted(pod, reboots+1)
		}
	})
}

func shutdownFailsNoRelease(r *rig) {
	// Like a CNI, the DaemonSet tolerates every taint, so the kubelet has one pod after another to reject.
	toleratesAll := func(ds *appsv1.DaemonSet) {
		ds.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	r.survives(func(canary string) {
		r.ShutDownNode(canary)
		harness.Eventually(r.t, "three pods to be rejected", func() error {
			rejected := slices.DeleteFunc(r.observer.History().Deletions(), func(m harness.Moment) bool { return m.Pod.Status.Reason != "NodeShutdown" })
			if len(rejected) < 3 {
				return r.situation()
			}
			return nil
		})
		r.NodeUp(canary)
	}, toleratesAll)
}

func stuckNodeFailsNoRelease(r *rig) {
	stuck, others := r.Nodes[0], r.Nodes[1:]
	r.startWithDefaults(`rollout: {` + shortCanary(v1alpha1.ApprovalAuto) + `}`)
	r.SetNodeBehavior(stuck, simulate.Stuck)
	r.deletePod(stuck)
	harness.Eventually(r.t, "the node's next pod to be stuck", func() error {
		if pods := r.podsOn(stuck); len(pods) != 1 || pods[0].Spec.NodeName == "" || pods[0].Status.Phase != corev1.PodPending {
			return r.situation()
		}
		return nil
	})
	r.awaitCounts("the node to be unavailable", func(c v1alpha1.NodeCounts) bool { return int(c.Available) == len(others) })

	r.release("v2")
	r.awaitPods("v2", others...)
	status := r.awaitPhase(v1alpha1.PhaseStable, v1alpha1.ReasonUpToDate)
	harness.Equal(r.t, "the stable revision", status.StableRevision, status.TargetRevision)
	r.wantReached("v2", others[0], stuck, others[1])
	r.SetNodeBehavior(stuck, "")
	r.awaitStable("v2")
}

func insertedWaveIsRunWithItsApproval(r *rig) {
	n := r.Nodes
	withWave := func(inserted string) string {
		return fmt.Sprintf(`rollout: {waves: [{name: canary, count: 1, soak: %s}, %s {name: second, count: 1, approval: Manual}]}`, shortSoak, inserted)
	}
	r.LabelNode(n[3], "pool", "storage")
	r.startWithDefaults(withWave(""))
	r.release("v2")
	r.await(v1alpha1.ReasonAwaitingApproval, "wave second")

	r.ApplyPolicy(agent, withWave(`{name: storage, selector: {matchLabels: {pool: storage}}, approval: Manual},`))
	r.await(v1alpha1.ReasonAwaitingApproval, "wave storage", n[3])
	r.staysAt(n[0], n[1], n[3])
	r.steer("promote")
	r.await(v1alpha1.ReasonAwaitingApproval, "wave second")
	r.staysAt(n[0], n[1], n[3])
	r.steer("promote")
	r.awaitStable("v2")
}

func releaseThatFailsOnProbationIsRolledBack(r *rig) {
	n := r.Nodes
	r.startWithDefaults(`rollout: {onFailure: Rollback, ` + shortCanary(v1alpha1.ApprovalAuto) + `}`)
	r.release("v2")
	r.awaitStable("v2")

	// One node that fails by itself may be a bad machine.
	r.breakPods(simulate.Crash, n[1])
	r.awaitCrashLoop(n[1])
	r.staysAt(n...)
	r.awaitPhase(v1alpha1.PhaseStable, v1alpha1.ReasonUpToDate)

	r.SetPodBehavior(r.awaitPod("v2", n[3]), simulate.Crash)
	r.awaitRolledBack("v2", v1alpha1.ReasonTooManyRestarts, "on probation", n[1], n[3])
	r.awaitPods("v1", r.AddNode())
}

package rollout_test

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

// guardedCanary tries a release on the first node for longer than any test runs, and rolls it back if it fails.
const guardedCanary = `rollout: {onFailure: Rollback, waves: [{name: canary, count: 1, soak: 1h}]}`

// awaitRolledBack waits until every node runs v1 again, and checks that the template is still the failed release.
func (r *rig) awaitRolledBack(tag string, reason v1alpha1.Reason, words ...string) {
	r.t.Helper()
	r.awaitPhase(v1alpha1.PhaseRolledBack, reason, append(words, "rolled back")...)
	r.awaitPods("v1", r.Nodes...)
	if image := r.GetDaemonSet(agent).Spec.Template.Spec.Containers[0].Image; image != "agent:"+tag {
		r.t.Fatalf("the DaemonSet's image was changed to %s", image)
	}
}

func brokenReleaseReachesOneNodeOf120(r *rig) {
	canary, other := r.Nodes[0], r.Nodes[60]
	r.start(guardedCanary + "\nremoval: {limit: 10%}")
	// The canary's pod is held back from starting, so that the nodes below are covered in mid-rollout on any machine.
	r.release("v2-crash", slowToStart("1h"))
	generation := r.GetDaemonSet(agent).Generation
	pod := r.awaitPod("v2-crash", canary)
	r.coverageGoesOn(other)
	r.await(v1alpha1.ReasonUpdating, "wave canary", canary)
	r.Kubectl("annotate", "pod", pod, "--overwrite", simulate.StartDelay+"=0s")

	r.awaitRolledBack("v2-crash", v1alpha1.ReasonTooManyRestarts, canary)
	r.coverageGoesOn(other)
	r.staysAt(canary, other, canary, other)
	r.wantReached("v2-crash", canary)
	if now := r.GetDaemonSet(agent).Generation; now != generation {
		r.t.Errorf("the DaemonSet's spec was edited: its generation went from %d to %d", generation, now)
	}

	r.observeAfresh()
	r.release("v3", mistypedSelector)
	r.await(v1alpha1.ReasonNoMatchingNode)
	r.staysAt()
}

func failureHaltsUntilUndo(r *rig) {
	n := r.Nodes
	r.start(`rollout: {}`)
	r.release("v2-crash")
	r.awaitPhase(v1alpha1.PhaseHalted, v1alpha1.ReasonTooManyRestarts, n[0])
	r.Kubectl("wait", "dsp/"+agent, "--for=condition=Stalled", "--timeout=0")
	wantExit(r.t, r.rollcall("promote", "--full"), 1, "has failed", "rollcall retry")
	r.coverageGoesOn(n[2])
	r.staysAt(n[0], n[2])

	r.Kubectl("rollout", "undo", "ds/"+agent)
	r.awaitStable("v1")
	r.wantDeleted(n[0], n[2], n[0])
	r.wantReached("v2-crash", n[0])
}

func lateCrashDuringTheSoakRollsBack(r *rig) {
	r.start(guardedCanary)
	r.release("v2-late", func(template *corev1.PodTemplateSpec) {
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, simulate.FailAfter, "2s")
	})
	r.awaitRolledBack("v2-late", v1alpha1.ReasonTooManyRestarts, r.Nodes[0])
	r.wantReached("v2-late", r.Nodes[0])

	r.release("v3")
	r.await(v1alpha1.ReasonSoaking, r.Nodes[0])
}

func missingImageFailsAtTheDeadline(r *rig) {
	r.start(`rollout: {onFailure: Rollback}`)
	r.release("v2-missing")
	// The deadline comes only now, so that it cannot pass while the node still waits for its new pod.
	r.awaitPod("v2-missing", r.Nodes[0])
	r.patchPolicy(`rollout: {gates: {progressDeadline: 5s}}`)
	r.awaitRolledBack("v2-missing", v1alpha1.ReasonDeadlineExceeded, r.Nodes[0], "within 5s")
	r.wantDeleted(r.Nodes[0], r.Nodes[0])
}

func abortReturnsToStable(r *rig) {
	n := r.Nodes
	r.start(`rollout: {waves: [{name: canary, count: 2, approval: Manual}]}`)
	r.release("v2")
	r.await(v1alpha1.ReasonAwaitingApproval)
	// Neither a pause nor a closed window holds a rollback.
	r.steer("pause")
	r.patchPolicy(`rollout: {windows: [{cron: "0 0 29 2 *", duration: 1s}]}`)
	r.steer("abort")
	r.awaitRolledBack("v2", v1alpha1.ReasonAborted)
	r.staysAt(n[0], n[1], n[0], n[1])
	r.wantPeakUnavailable(1, n...)
}

func retryStartsAgain(r *rig) {
	n := r.Nodes
	r.start(manualCanary)
	r.release("v2")
	r.await(v1alpha1.ReasonAwaitingApproval)
	wantExit(r.t, r.rollcall("retry"), 1, "nothing to retry")
	r.SetPodBehavior(r.awaitPod("v2", n[0]), simulate.Crash)
	r.awaitPhase(v1alpha1.PhaseHalted, v1alpha1.ReasonTooManyRestarts, n[0])

	r.steer("retry")
	r.await(v1alpha1.ReasonAwaitingApproval, n[0])
	r.steer("promote")
	r.awaitStable("v2")
	r.wantDeleted(slices.Concat(n[:1], n)...)
}

func rollsBackWithNoHistory(r *rig) {
	r.start(`rollout: {onFailure: Rollback, maxUnavailable: 100%, waves: [{name: all, approval: Manual}]}`,
		func(ds *appsv1.DaemonSet) { ds.Spec.RevisionHistoryLimit = new(int32(0)) })
	r.release("v2")
	r.await(v1alpha1.ReasonAwaitingApproval)
	// No pod runs v1 now, which is when Kubernetes would forget it.
	r.awaitPods("v2", r.Nodes...)
	r.SetPodBehavior(r.awaitPod("v2", r.Nodes[0]), simulate.Crash)
	r.awaitRolledBack("v2", v1alpha1.ReasonTooManyRestarts)
}

func rollbackUnderSurgeKeepsTheStablePod(r *rig) {
	r.start(guardedCanary, harness.MaxSurge("1"))
	stable := r.awaitPod("v1", r.Nodes[0])
	r.release("v2-crash")
	r.awaitRolledBack("v2-crash", v1alpha1.ReasonTooManyRestarts)
	if now := r.awaitPod("v1", r.Nodes[0]); now != stable {
		r.t.Errorf("pod %s was replaced by %s", stable, now)
	}
	r.wantPeakUnavailable(0, r.Nodes...)
	r.wantReached("v2-crash", r.Nodes[0])
}

package owners_test

import (
	"fmt"
	"slices"
	"strings"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
)

// Each part of a story starts and ends with the first release on every node, and an endless soak. So whatever finishes
// without a change to the policy was not held up.

func releases(a *app) {
	revertInMidRollout(a)
	goodReleaseAndItsRevert(a)
	crashingRelease(a)
}

// surgingReleases also changes the policy, as the stock controller would surge in any moment that is left unguarded.
func surgingReleases(a *app) {
	releases(a)
	ownPolicyComesAndGoes(a)
}

func mishaps(a *app) {
	if h, ok := a.tool.(*helm); ok {
		expiredUpgrade(a, h)
	}
	ownPolicyComesAndGoes(a)
	crashUnderOwnPolicy(a)
	heldTypo(a)
}

// deliverToCanary delivers a release that then soaks.
func (a *app) deliverToCanary(r release) *v1alpha1.DaemonSetPolicyStatus {
	a.t.Helper()
	a.wantUnfinished(r.image+" in its soak", a.tool.deliver(r.manifest, brief))
	return a.awaitSoak()
}

func (a *app) awaitSoak() *v1alpha1.DaemonSetPolicyStatus {
	a.t.Helper()
	status := a.await(v1alpha1.PhaseProgressing, v1alpha1.ReasonSoaking)
	harness.Eventually(a.t, "the canary's old pod to go", func() error {
		if pods := a.Pods(""); len(pods) != nodes {
			return fmt.Errorf("pods:\n%s", harness.DescribePods(pods))
		}
		return nil
	})
	return status
}

// goBack reverts to the first release.
func (a *app) goBack() *v1alpha1.DaemonSetPolicyStatus {
	a.t.Helper()
	harness.Must(a.t, a.tool.revert(a.first.manifest, harness.Timeout))
	return a.wantFinished(a.first)
}

func revertInMidRollout(a *app) {
	next := a.release("unwanted")
	check := a.neverFinishes(next)
	a.deliverToCanary(next)
	status := a.goBack()
	check()
	a.wantReplaced("a revert in mid-rollout", 1, 2)
	harness.Equal(a.t, "the failed revisions after a revert", status.FailedRevisions, nil)
}

func goodReleaseAndItsRevert(a *app) {
	good := a.release("good")
	a.deliverToCanary(good)
	a.wantReadings(good, false)
	a.wantUnfinished("a re-apply in mid-rollout", a.tool.deliver(good.manifest, brief))
	a.wantReplaced("a soak with a re-apply", 1, 1)

	waited := make(chan error, 1)
	go func() { waited <- a.tool.deliver(good.manifest, harness.Timeout) }()
	a.soak(short)
	harness.Must(a.t, <-waited)
	a.wantFinished(good)
	a.wantReplaced("the rest of a good release", nodes-1, 1)

	a.soak(endless)
	status := a.goBack()
	a.wantReplaced("the revert of a finished release", nodes, 1)
	harness.Equal(a.t, "the failed revisions after a revert", status.FailedRevisions, nil)
}

// awaitRollback waits until rollcall has taken a crashing release back, and checks that it cost one node.
func (a *app) awaitRollback() {
	a.t.Helper()
	status := a.await(v1alpha1.PhaseRolledBack)
	harness.Equal(a.t, "the number of failed revisions", len(status.FailedRevisions), 1)
	a.WaitImages("", harness.Everywhere(a.first.image, a.Nodes...))
	if a.surges() {
		a.wantReplaced("a crashing release beside the old pod", 1, 1)
	} else {
		a.wantReplaced("a crashing release", 1, 2)
	}
}

func crashingRelease(a *app) {
	bad := a.release("crash")
	check := a.neverFinishes(bad)
	a.wantUnfinished("a crashing release", a.tool.deliver(bad.manifest, brief))
	a.awaitRollback()
	a.wantReadings(bad, false)
	a.wantUnfinished("a re-apply after the rollback", a.tool.deliver(bad.manifest, brief))
	a.goBack()
	check()
	a.wantReplaced("a re-apply and a revert after the rollback", 0, 0)
}

func expiredUpgrade(a *app, h *helm) {
	good := a.release("slow")
	// On a busy machine, Helm may give up before the canary has begun.
	for patience, tried := 2*brief, false; !tried; patience *= 2 {
		a.wantUnfinished("an upgrade that expires", h.deliverOrRollBack(good.manifest, a.first.manifest, patience))
		status := a.await(v1alpha1.PhaseStable)
		harness.Equal(a.t, "the failed revisions after an expired upgrade", status.FailedRevisions, nil)
		a.WaitImages("", harness.Everywhere(a.first.image, a.Nodes...))
		if tried = len(a.observer.History()[a.seen:].Creations()) > 1; tried {
			a.wantReplaced("an expired upgrade", 1, 2)
		}
		a.changes()
	}
	// The same release is tried again, with no rollcall retry.
	a.deliverToCanary(good)
	a.goBack()
	a.wantReplaced("the second try", 1, 2)
}

// withPolicy adds the DaemonSet's own policy to a release. Its lists leave out every field that has a default.
func (a *app) withPolicy(r release) release {
	r.manifest += fmt.Sprintf(`---
apiVersion: rollcall.dev/v1alpha1
kind: DaemonSetPolicy
metadata: {name: %s}
spec:
  rollout:
    onFailure: Rollback
    waves: [{name: canary, count: 1, soak: 2h}]
    windows: [{cron: "* * * * *", duration: 1h}]
`, a.daemonSet.Name)
	return r
}

func ownPolicyComesAndGoes(a *app) {
	next := a.release("next")
	before := a.deliverToCanary(next)
	a.wantReplaced("the canary", 1, 1)

	a.policy = a.daemonSet.Name
	owned := a.withPolicy(next)
	// Helm never prunes what an upgrade has added that then failed, as it would by waiting in vain.
	harness.Must(a.t, a.tool.deliver(owned.manifest, noWait))
	harness.Equal(a.t, "the progress under the own policy", a.awaitSoak().Progress, before.Progress)
	a.wantReadings(owned, false)
	// Without --force-conflicts, this fails if the server has changed a list that the tool owns.
	policy := strings.TrimPrefix(owned.manifest, next.manifest)
	harness.Output(a.t, harness.WithStdin(a.Sandbox.KubectlCommand(a.t, "diff", "--server-side", "--field-manager=another", "--namespace="+a.Namespace, "--filename=-"), policy))

	a.policy = a.inherited()
	harness.Equal(a.t, "the progress under the cluster policy again", a.deliverToCanary(next).Progress, before.Progress)
	if slices.ContainsFunc(a.observer.History()[a.seen:], func(m harness.Moment) bool { return m.Pod.Annotations["rollcall.dev/guarded"] == "" }) {
		a.t.Error("a pod lost its guard while the policy changed")
	}
	a.wantReplaced("an own policy that came and went", 0, 0)
	a.goBack()
	a.wantReplaced("the revert", 1, 1)
}

// crashUnderOwnPolicy has the policy come with the very release that it is to judge.
func crashUnderOwnPolicy(a *app) {
	a.policy = a.daemonSet.Name
	a.wantUnfinished("a crashing release with a policy", a.tool.deliver(a.withPolicy(a.release("crash")).manifest, brief))
	a.awaitRollback()
	// A tool that looks at once can still find the policy stalled, and then succeeds at its next try.
	reverted := a.withPolicy(a.first)
	harness.Must(a.t, a.tool.deliver(reverted.manifest, noWait))
	a.await(v1alpha1.PhaseStable)
	harness.Must(a.t, a.tool.deliver(reverted.manifest, harness.Timeout))
	a.wantFinished(reverted)
	a.wantReplaced("the revert", 0, 0)

	undonePatch(a)

	a.policy = a.inherited()
	harness.Equal(a.t, "the number of failed revisions once the policy has gone", len(a.goBack().FailedRevisions), 1)
	a.wantReplaced("a revert that also removes the policy", 1, 1)
}

// undonePatch has the tool put RollingUpdate back, in the write that brings a new template.
func undonePatch(a *app) {
	a.Kubectl("patch", "ds/"+a.daemonSet.Name, "--patch", `{"spec": {"updateStrategy": {"type": "OnDelete", "rollingUpdate": null}}}`)
	a.await(v1alpha1.PhaseStable)
	next := a.withPolicy(a.release("restored"))
	if h, ok := a.tool.(*helm); ok && h.forceFlag != "" {
		harness.Must(a.t, h.upgrade(next.manifest, noWait, h.forceFlag))
	} else {
		harness.Must(a.t, a.tool.deliver(next.manifest, noWait))
	}
	a.awaitSoak()
	a.wantReadings(next, false)
	a.wantReplaced("a release that undoes a patch", 1, 1)
}

// heldTypo pins down what the manual says that the tools cannot tell.
func heldTypo(a *app) {
	typo := release{strings.Replace(a.first.manifest, "os: linux", "os: linus", 1), a.first.image}
	harness.Must(a.t, a.tool.deliver(typo.manifest, harness.Timeout))
	if h, ok := a.tool.(*helm); ok {
		harness.Must(a.t, harness.Contains(string(h.output), "unable to run the pod"))
	}
	a.wantReadings(typo, true)
	result := a.Sandbox.Rollcall(a.t, "status", "ds/"+a.daemonSet.Name, "--namespace="+a.Namespace, "--wait", "--timeout=1m")
	harness.Must(a.t, harness.Contains(result.Stderr, "the rollout failed", "matches no node"))
	a.await(v1alpha1.PhaseWaiting, v1alpha1.ReasonNoMatchingNode)
	harness.Equal(a.t, "the exit code of rollcall status --wait", result.ExitCode, 1)
	a.goBack()
	a.wantReplaced("a typo and its revert", 0, 0)
}

package companion_test

import (
	"errors"
	"fmt"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

// twoAttempts outlasts the pause after which the controller tries the webhook again.
const twoAttempts = 7 * time.Second

func TestWebhookKilledInMidRollout(t *testing.T) {
	in, r := install(t), newRig(t, 4)
	first, deleted := r.Nodes[0], r.Nodes[2]
	r.midCanary()
	in.standby.Kill()

	r.deletePodOn(deleted)
	joined := r.AddNode()
	r.WaitImages(agent, r.v1But(v2, first, deleted, joined))
	r.await(v1alpha1.ReasonAwaitingApproval, "does not reach the webhook", "slipped past the webhook", deleted, joined)
	r.keepsDeletions(twoAttempts, first, deleted)

	r.observer = r.Observe(agent)
	in.startWebhooks()
	r.WaitImages(agent, r.v1But(v2, first))
	r.await(v1alpha1.ReasonAwaitingApproval, first)
	r.keepsDeletions(quiet, deleted, joined)
	harness.Equal(t, "the most nodes unavailable at once", r.observer.History().PeakUnavailable(r.Nodes), 1)
}

func TestWebhookKilledInMidRollback(t *testing.T) {
	in, r := install(t), newRig(t, 4)
	n := r.Nodes
	// Each pod of v2 runs on after its deletion until the test lets it go, which stops the rollback at a known point.
	// A finalizer would not: a deleted pod is replaced as soon as its containers have ended.
	r.start(`{rollout: {waves: [{name: canary, count: 3, approval: Manual}]}}`)
	r.UpdateDaemonSet(agent, r.running(v2, `{metadata: {annotations: {`+simulate.StopDelay+`: 1h}}, spec: {terminationGracePeriodSeconds: 3600}}`))
	r.await(v1alpha1.ReasonAwaitingApproval)
	held := r.WaitImages(agent, r.v1But(v2, n[:3]...))
	r.observer = r.Observe(agent)
	r.letGo(held[n[0]].Name)
	r.steer("abort")
	r.awaitDeletions(2)
	in.standby.Kill()

	// The second node's pod was deleted while the webhook lived, and its replacement slips through.
	r.letGo(held[n[1]].Name)
	slipped := r.WaitImages(agent, r.v1But(v2, n[1], n[2]))
	r.await(v1alpha1.ReasonWebhookUnavailable, n[1])
	r.keepsDeletions(twoAttempts, n[0], n[1])

	r.letGo(slipped[n[1]].Name, slipped[n[2]].Name)
	in.startWebhooks()
	r.await(v1alpha1.ReasonAborted, "rolled back")
	r.WaitImages(agent, r.v1But(v1))
	r.keepsDeletions(quiet, n[0], n[1], n[1], n[2])
	harness.Equal(t, "the most nodes unavailable at once", r.observer.History().PeakUnavailable(n), 1)
}

func (r *rig) letGo(pods ...string) {
	r.t.Helper()
	for _, pod := range pods {
		r.Kubectl("annotate", "--overwrite", "pod", pod, simulate.StopDelay+"=0s")
	}
}

func (r *rig) awaitDeletions(count int) {
	r.t.Helper()
	harness.Eventually(r.t, fmt.Sprint(count, " deletions"), func() error {
		if nodes := r.observer.History().Deletions().Nodes(); len(nodes) < count {
			return fmt.Errorf("deletions on %v", nodes)
		}
		return nil
	})
}

func TestWebhookThatHangsBlocksNoPod(t *testing.T) {
	webhooks := sandbox.Webhooks(t)
	webhooks.ShippedTimeouts = true
	in, r := installAt(t, webhooks), newRig(t, 2)
	r.midCanary()
	in.standby.Signal(syscall.SIGSTOP)
	defer in.standby.Signal(syscall.SIGCONT)
	r.deletePodOn(r.Nodes[1])
	r.WaitImages(agent, harness.Everywhere(v2, r.Nodes...))

	in.standby.Signal(syscall.SIGCONT)
	r.WaitImages(agent, r.v1But(v2, r.Nodes[0]))
}

func TestWithoutWebhooks(t *testing.T) {
	prepare(t)
	lead(t)
	together(t, 3, map[string]func(*rig){
		"it paces, and says that it cannot pin": func(r *rig) {
			r.midCanary()
			r.wantLimited(r.await(v1alpha1.ReasonAwaitingApproval), "cannot pin", "roll back")
			joined := r.AddNode()
			r.WaitImages(agent, r.v1But(v2, r.Nodes[0], joined))
			r.keepsDeletions(quiet, r.Nodes[0])
			r.steer("promote")
			r.WaitRolledOut(agent, len(r.Nodes))
			r.keepsDeletions(0, r.Nodes[:3]...)
			harness.Equal(r.t, "the most nodes unavailable at once", r.observer.History().PeakUnavailable(r.Nodes[:3]), 1)
		},
		"it halts, and an undo is paced": func(r *rig) {
			r.start(canary)
			r.SetImage(agent, v2Crash)
			status := r.await(v1alpha1.ReasonTooManyRestarts, "rollout undo")
			harness.Equal(r.t, "the phase", status.Phase, v1alpha1.PhaseHalted)
			r.wantLimited(status, "roll back")
			r.keepsDeletions(quiet, r.Nodes[0])
			r.Kubectl("rollout", "undo", "ds/"+agent)
			r.WaitImages(agent, r.v1But(v1))
			r.await(v1alpha1.ReasonUpToDate)
		},
	})
}

func TestUninstallingInMidRollout(t *testing.T) {
	in := install(t)
	r, rolledBack := newRig(t, 3), newRig(t, 2)
	r.midCanary()
	r.deletePodOn(r.Nodes[1])
	r.WaitImages(agent, r.v1But(v2, r.Nodes[0]))
	rolledBack.midCanary()
	rolledBack.steer("abort")
	rolledBack.await(v1alpha1.ReasonAborted, "rolled back")

	harness.Must(t, errors.Join(in.leader.Stop(), in.standby.Stop()))
	in.Unregister()
	harness.Must(t, sandbox.Client.CoreV1().Secrets(metav1.NamespaceSystem).Delete(t.Context(), harness.WebhookSecret, metav1.DeleteOptions{}))
	sandbox.Kubectl(t, "delete", "-f", harness.InCheckout(t, "deploy/chart/crds"))
	defer sandbox.InstallCRDs(t)

	// Every pod stays as it is, the one that the webhook rewrote included.
	r.keepsDeletions(quiet, r.Nodes[0], r.Nodes[1])
	harness.Equal(t, "the DaemonSet's conditions", r.GetDaemonSet(agent).Status.Conditions, nil)
	joined := r.AddNode()
	r.WaitImages(agent, r.v1But(v2, r.Nodes[0], joined))
	r.UpdateDaemonSet(agent, harness.MaxUnavailable("1"))
	r.WaitRolledOut(agent, len(r.Nodes))
	r.WaitImages(agent, harness.Everywhere(v2, r.Nodes...))

	// The template is still the release that was rolled back, until it is undone.
	rolledBack.deletePodOn(rolledBack.Nodes[1])
	rolledBack.WaitImages(agent, rolledBack.v1But(v2, rolledBack.Nodes[1]))
	rolledBack.Kubectl("rollout", "undo", "ds/"+agent)
	rolledBack.UpdateDaemonSet(agent, harness.MaxUnavailable("1"))
	rolledBack.WaitRolledOut(agent, 2)
	rolledBack.WaitImages(agent, rolledBack.v1But(v1))
	rolledBack.keepsDeletions(0, rolledBack.Nodes[0], rolledBack.Nodes[0], rolledBack.Nodes[1], rolledBack.Nodes[1])
}

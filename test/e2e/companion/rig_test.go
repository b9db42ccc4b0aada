package companion_test

import (
	"fmt"
	"maps"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/test/harness"
)

const (
	agent   = "agent"
	v1, v2  = "agent:v1", "agent:v2"
	v2Crash = "agent:v2-crash"
	// canary updates the first node and waits for approval.
	canary = `{rollout: {onFailure: Rollback, waves: [{name: canary, count: 1, approval: Manual}]}}`
)

// rig is one OnDelete DaemonSet, its policy and its nodes.
type rig struct {
	*harness.Scope

	t        *testing.T
	observer *harness.Observer
}

func newRig(t *testing.T, nodes int) *rig { return &rig{Scope: sandbox.Scope(t, nodes), t: t} }

func (r *rig) apply(manifest string) {
	r.t.Helper()
	cmd := sandbox.KubectlCommand(r.t, "apply", "--server-side", "--validate=false", "--namespace="+r.Namespace, "-f", "-")
	harness.Output(r.t, harness.WithStdin(cmd, manifest))
}

// start covers the nodes with v1 under a policy that waits only where it says so, and observes from there.
func (r *rig) start(spec string, edits ...func(*appsv1.DaemonSet)) {
	r.t.Helper()
	r.CreateDaemonSet(agent, v1, append([]func(*appsv1.DaemonSet){harness.OnDelete}, edits...)...)
	r.WaitRolledOut(agent, len(r.Nodes))
	r.ApplyPolicy(agent, harness.Brisk(r.t, spec))
	r.await(v1alpha1.ReasonUpToDate)
	r.observer = r.Observe(agent)
}

// midCanary starts, and takes v2 as far as the first node.
func (r *rig) midCanary() {
	r.t.Helper()
	r.start(canary)
	r.SetImage(agent, v2)
	r.await(v1alpha1.ReasonAwaitingApproval)
}

// await returns the first status that is current, has the reason and says each of the phrases.
func (r *rig) await(reason v1alpha1.Reason, phrases ...string) (status *v1alpha1.DaemonSetPolicyStatus) {
	r.t.Helper()
	harness.Eventually(r.t, fmt.Sprintf("the reason %s with %q", reason, phrases), func() error {
		p := r.GetPolicy(agent)
		if status = &p.Status; policy.Lag(p, r.GetDaemonSet(agent)) == nil && policy.ReasonOf(status) == reason && harness.Contains(status.Reason, phrases...) == nil {
			return nil
		}
		text, _ := yaml.Marshal(status)
		return fmt.Errorf("\n%s%s", text, harness.DescribePods(r.Pods(agent)))
	})
	return status
}

func (r *rig) wantLimited(status *v1alpha1.DaemonSetPolicyStatus, phrases ...string) {
	r.t.Helper()
	limited := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionLimited)
	if limited == nil || limited.Status != metav1.ConditionTrue {
		r.t.Fatalf("the policy is not Limited: %v", status.Conditions)
	}
	harness.Must(r.t, harness.Contains(limited.Message, phrases...))
}

// v1But returns the images of a fleet that runs v1, but for the given nodes.
func (r *rig) v1But(image string, nodes ...string) map[string]string {
	images := harness.Everywhere(v1, r.Nodes...)
	maps.Copy(images, harness.Everywhere(image, nodes...))
	return images
}

func (r *rig) deletePodOn(node string) {
	r.t.Helper()
	for _, pod := range r.Pods(agent) {
		if harness.NodeOf(&pod) == node {
			r.DeletePod(pod.Name)
		}
	}
}

func (r *rig) steer(command string) {
	r.t.Helper()
	harness.Output(r.t, sandbox.RollcallCommand(r.t, command, "ds/"+agent, "--namespace="+r.Namespace))
}

// keepsDeletions checks that the nodes that lost a pod stay exactly these, in order, for a period.
func (r *rig) keepsDeletions(period time.Duration, nodes ...string) {
	r.t.Helper()
	harness.Equal(r.t, "the nodes that lost a pod", r.observer.HistoryAfter(period).Deletions().Nodes(), nodes)
}

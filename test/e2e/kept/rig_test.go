package kept_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/test/harness"
)

const (
	agent           = "agent"
	v1, v2, v3, bad = "agent:v1", "agent:v2", "agent:v3", "agent:crash"

	rollsBack = "{rollout: {onFailure: Rollback, gates: {maxRestarts: 0}}}"
	// quietPeriod is how long pods that should stay are watched. A working rollout replaces several in it.
	quietPeriod = 1500 * time.Millisecond
)

// rig is one DaemonSet, its policy and its nodes.
type rig struct {
	*harness.Scope

	t *testing.T
	// besideStock has the DaemonSet on OnDelete.
	besideStock bool
	observer    *harness.Observer
}

// start covers the nodes with v1 under a policy, and returns the hash of v1.
func (r *rig) start(spec string) string {
	r.t.Helper()
	var edits []func(*appsv1.DaemonSet)
	if r.besideStock {
		edits = append(edits, harness.OnDelete)
	}
	r.CreateDaemonSet(agent, v1, edits...)
	r.WaitRolledOut(agent, len(r.Nodes))
	r.ApplyPolicy(agent, spec)
	return r.await(v1alpha1.ReasonUpToDate).StableRevision
}

// finish takes an image through the waves, and returns its hash.
func (r *rig) finish(image string) string {
	r.t.Helper()
	r.SetImage(agent, image)
	r.runs(image)
	return r.await(v1alpha1.ReasonUpToDate).StableRevision
}

// rolledBack starts, has a bad release fail and roll back, and observes from there.
func (r *rig) rolledBack() {
	r.t.Helper()
	r.start(harness.Brisk(r.t, rollsBack))
	r.failRelease()
}

func (r *rig) failRelease() {
	r.t.Helper()
	r.SetImage(agent, bad)
	r.awaitPhase(v1alpha1.PhaseRolledBack)
	r.runs(v1)
	r.observer = r.Observe(agent)
}

func (r *rig) await(reason v1alpha1.Reason) *v1alpha1.DaemonSetPolicyStatus {
	r.t.Helper()
	return r.awaitStatus(string(reason), func(status *v1alpha1.DaemonSetPolicyStatus) bool { return policy.ReasonOf(status) == reason })
}

func (r *rig) awaitPhase(phase v1alpha1.Phase) {
	r.t.Helper()
	r.awaitStatus(string(phase), func(status *v1alpha1.DaemonSetPolicyStatus) bool { return status.Phase == phase })
}

// awaitStatus returns the first status that is current, and as wanted.
func (r *rig) awaitStatus(what string, wanted func(*v1alpha1.DaemonSetPolicyStatus) bool) (status *v1alpha1.DaemonSetPolicyStatus) {
	r.t.Helper()
	harness.Eventually(r.t, "the policy to say "+what, func() error {
		p := r.GetPolicy(agent)
		if status = &p.Status; policy.Lag(p, r.GetDaemonSet(agent)) == nil && wanted(status) {
			return nil
		}
		text, _ := yaml.Marshal(status)
		return fmt.Errorf("\n%s%s", text, harness.DescribePods(r.Pods(agent)))
	})
	return status
}

// runs waits until every node runs the image.
func (r *rig) runs(image string) {
	r.t.Helper()
	r.WaitImages(agent, harness.Everywhere(image, r.Nodes...))
}

// keepsOff checks that an image reaches no node, not even one that joins or loses its pod, which get v1.
func (r *rig) keepsOff(image string) {
	r.t.Helper()
	r.runs(v1)
	r.DeletePod(r.WaitPod(agent, r.Nodes[0], v1).Name)
	r.AddNode()
	r.runs(v1)
	reached := slices.DeleteFunc(r.observer.HistoryAfter(quietPeriod).Creations(), func(m harness.Moment) bool { return m.Pod.Spec.Containers[0].Image != image })
	harness.Equal(r.t, "the nodes that got "+image, reached.Nodes(), nil)
}

// rollcall runs a command on the DaemonSet, and checks its exit code and what it says.
func (r *rig) rollcall(command string, code int, phrases ...string) {
	r.t.Helper()
	result := sandbox.Rollcall(r.t, append(strings.Fields(command), "ds/"+agent, "--namespace="+r.Namespace)...)
	if err := harness.Contains(harness.Unwrapped(result.Stdout+result.Stderr), phrases...); err != nil || result.ExitCode != code {
		r.t.Fatalf("rollcall %s: want exit code %d and %q, got %d:\n%s%s", command, code, phrases, result.ExitCode, result.Stdout, result.Stderr)
	}
}

// patch merges JSON into the DaemonSet, and returns the server's answer.
func (r *rig) patch(patch string) error {
	_, err := sandbox.Client.AppsV1().DaemonSets(r.Namespace).Patch(r.t.Context(), agent, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	return err
}

// kept returns the ControllerRevisions that are kept for the DaemonSet.
func (r *rig) kept() []appsv1.ControllerRevision {
	r.t.Helper()
	list, err := sandbox.Client.AppsV1().ControllerRevisions(r.Namespace).List(r.t.Context(), metav1.ListOptions{LabelSelector: revision.KeptSelector(agent)})
	harness.Must(r.t, err)
	return list.Items
}

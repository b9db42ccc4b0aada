package rollout_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/process"
)

// agent names the DaemonSet of every rig, and so its policy.
const agent = "agent"

// mode is a way to run the controller.
type mode struct {
	name string
	// besideStock has the stock controller on.
	besideStock bool
	// unguarded leaves the guard out, and so has DaemonSets on OnDelete.
	unguarded bool
}

var (
	replace   = mode{name: "replace"}
	companion = mode{name: "companion", besideStock: true}
	unguarded = mode{name: "companion", besideStock: true, unguarded: true}
)

func (m mode) startController(t *testing.T, s *harness.Sandbox, args ...string) *process.Process {
	t.Helper()
	if m.besideStock {
		args = slices.Concat(args, s.Webhooks(t).Flags())
	}
	return s.Controller(t, append([]string{"--mode=" + m.name, "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=1000"}, args...)...)
}

// rig is one DaemonSet, its policy and its nodes. A release is named by its image's tag, which also tells the
// sandbox how its pods behave.
type rig struct {
	*harness.Scope

	t    *testing.T
	mode mode
	// controller is set in a scenario that has one to itself.
	controller *process.Process
	observer   *harness.Observer
}

func newRig(t *testing.T, s *harness.Sandbox, m mode, nodes int) *rig {
	t.Helper()
	return &rig{Scope: s.Scope(t, nodes), t: t, mode: m}
}

// install covers the nodes with v1, and starts observing from there.
func (r *rig) install(edits ...func(*appsv1.DaemonSet)) {
	r.t.Helper()
	if r.mode.unguarded {
		edits = append(edits, harness.OnDelete)
	}
	r.CreateDaemonSet(agent, "agent:v1", edits...)
	r.WaitRolledOut(agent, len(r.Nodes))
	r.observeAfresh()
}

// applyPolicy gives the agent a policy that waits only where it says so.
func (r *rig) applyPolicy(spec string) {
	r.t.Helper()
	r.ApplyPolicy(agent, harness.Brisk(r.t, spec))
}

// start installs v1 and puts it under a policy that waits only where it says so.
func (r *rig) start(spec string, edits ...func(*appsv1.DaemonSet)) {
	r.t.Helper()
	r.startWithDefaults(harness.Brisk(r.t, spec), edits...)
}

// startWithDefaults installs v1 and puts it under a policy, as written.
func (r *rig) startWithDefaults(spec string, edits ...func(*appsv1.DaemonSet)) {
	r.t.Helper()
	r.install(edits...)
	r.ApplyPolicy(agent, spec)
	// A policy that asks for nothing has no use for the guard.
	if status := r.await(v1alpha1.ReasonUpToDate); r.mode == companion && meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionGuarded) != nil {
		r.AwaitGuarded(agent, v1alpha1.ReasonGuardProved)
	}
}

func (r *rig) release(tag string, edits ...func(*corev1.PodTemplateSpec)) {
	r.t.Helper()
	r.UpdateDaemonSet(agent, func(ds *appsv1.DaemonSet) {
		ds.Spec.Template.Spec.Containers[0].Image = "agent:" + tag
		for _, edit := range edits {
			edit(&ds.Spec.Template)
		}
	})
}

// patchPolicy merges YAML into the policy's spec.
func (r *rig) patchPolicy(spec string) {
	r.t.Helper()
	patch, err := harness.PolicyObject(r.t, agent, spec).MarshalJSON()
	harness.Must(r.t, err)
	_, err = r.Policies().Patch(r.t.Context(), agent, types.MergePatchType, patch, metav1.PatchOptions{FieldValidation: metav1.FieldValidationStrict})
	harness.Must(r.t, err)
}

// await waits for a current status that has the reason, and whose message has each of the words.
func (r *rig) await(reason v1alpha1.Reason, words ...string) *v1alpha1.DaemonSetPolicyStatus {
	r.t.Helper()
	var generation int64
	if reason != v1alpha1.ReasonNoDaemonSet {
		generation = r.GetDaemonSet(agent).Generation
	}
	var status *v1alpha1.DaemonSetPolicyStatus
	harness.Eventually(r.t, fmt.Sprintf("the reason %s with %q", reason, words), func() error {
		p := r.GetPolicy(agent)
		status = &p.Status
		if status.ObservedGeneration == p.Generation && status.ObservedDaemonSetGeneration >= generation &&
			policy.ReasonOf(status) == reason && harness.Contains(status.Reason, words...) == nil {
			return nil
		}
		text, _ := yaml.Marshal(status)
		return fmt.Errorf("\n%s%s", text, harness.DescribePods(r.Pods(agent)))
	})
	return status
}

// awaitPhase is await, for a status that must also be in the phase.
func (r *rig) awaitPhase(phase v1alpha1.Phase, reason v1alpha1.Reason, words ...string) *v1alpha1.DaemonSetPolicyStatus {
	r.t.Helper()
	status := r.await(reason, words...)
	if status.Phase != phase {
		r.t.Fatalf("the phase is %s, want %s: %s", status.Phase, phase, status.Reason)
	}
	return status
}

// awaitStable waits until a release is the stable revision and runs on every node.
func (r *rig) awaitStable(tag string) {
	r.t.Helper()
	r.awaitPods(tag, r.Nodes...)
	if status := r.awaitPhase(v1alpha1.PhaseStable, v1alpha1.ReasonUpToDate); status.StableRevision != status.TargetRevision {
		r.t.Fatalf("the stable revision is %s, want the target %s", status.StableRevision, status.TargetRevision)
	}
}

// rollcall runs a steering command on the agent.
func (r *rig) rollcall(args ...string) harness.Result {
	r.t.Helper()
	return r.Sandbox.Rollcall(r.t, r.commandLine(args)...)
}

// commandLine gives the controller as long to catch up as any other wait does, unless args say otherwise.
func (r *rig) commandLine(args []string) []string {
	return slices.Concat(args[:1], []string{"ds/" + agent, "--namespace=" + r.Namespace, "--timeout=" + harness.Timeout.String()}, args[1:])
}

// steer runs a command that must succeed.
func (r *rig) steer(args ...string) {
	r.t.Helper()
	wantExit(r.t, r.rollcall(args...), 0)
}

// wantExit checks a command's exit code, and that it printed each of the words: on stdout if it succeeded.
func wantExit(t *testing.T, result harness.Result, code int, words ...string) {
	t.Helper()
	output := result.Stderr
	if code == 0 {
		output = result.Stdout
	}
	if result.ExitCode != code || harness.Contains(output, words...) != nil {
		t.Fatalf("exit code %d, want %d and %q:\n%s", result.ExitCode, code, words, cmp.Or(result.Stdout+result.Stderr, "(none)"))
	}
}

func (r *rig) cordon(nodes ...string) {
	r.t.Helper()
	for _, name := range nodes {
		r.UpdateNode(name, func(node *corev1.Node) { node.Spec.Unschedulable = true })
	}
}

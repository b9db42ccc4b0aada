package rollout_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
)

func readExample(t *testing.T, file string) *unstructured.Unstructured {
	t.Helper()
	text, err := os.ReadFile(harness.InCheckout(t, filepath.Join("examples", file)))
	harness.Must(t, err)
	var object unstructured.Unstructured
	harness.Must(t, yaml.UnmarshalStrict(text, &object))
	return &object
}

// applyExample applies a policy of examples/ to the agent, with only its name and namespace changed.
func (r *rig) applyExample(file string) {
	r.t.Helper()
	object := readExample(r.t, file)
	object.SetName(agent)
	object.SetNamespace(r.Namespace)
	_, err := r.Policies().Create(r.t.Context(), object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	harness.Must(r.t, err)
	r.await(v1alpha1.ReasonUpToDate)
}

func TestExamples(t *testing.T) {
	needCRD(t)
	replace.startController(t, sandbox, mayActOnNodes)

	stories := map[string]func(*rig){
		"cni.yaml": rollCNI, "log-agent.yaml": rollAfterCanary, "gpu-driver.yaml": rollGPUDriver,
		"gitops.yaml": rollAfterCanary, "urgent-fix.yaml": rollAfterCanary, "pull-request.yaml": checkPullRequest,
	}
	files, err := filepath.Glob(harness.InCheckout(t, "examples/*.yaml"))
	if err != nil || len(files) != len(stories)+1 {
		t.Fatalf("the examples are %v (%v), and %d have a test", files, err, len(stories)+1)
	}
	for file, roll := range stories {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, sandbox, replace, 5)
			r.install()
			r.applyExample(file)
			roll(r)
			r.awaitStable("v2")
		})
	}
	t.Run("managed-add-ons.yaml", func(t *testing.T) {
		t.Parallel()
		coverAddOns(newRig(t, sandbox, replace, 3))
	})
}

// skipSoaks takes the soaks out of the policy, and leaves the rest.
func (r *rig) skipSoaks() {
	r.t.Helper()
	spec := r.GetPolicy(agent).Spec
	for i := range spec.Rollout.Waves {
		spec.Rollout.Waves[i].Soak = "0s"
	}
	text, err := yaml.Marshal(spec)
	harness.Must(r.t, err)
	r.patchPolicy(string(text))
}

func rollAfterCanary(r *rig) {
	r.release("v2")
	r.await(v1alpha1.ReasonSoaking, "wave canary")
	r.wantReached("v2", r.Nodes[0])
	r.skipSoaks()
}

func rollCNI(r *rig) {
	rollAfterCanary(r)
	r.await(v1alpha1.ReasonAwaitingApproval, "wave early")
	harness.Equal(r.t, "the nodes reached", len(r.reached("v2")), 4)
	r.steer("promote")
}

func rollGPUDriver(r *rig) {
	node := r.Nodes[0]
	r.Kubectl("patch", "node", node, "--subresource=status", "--patch", `{"status": {"capacity": {"nvidia.com/gpu": "1"}, "allocatable": {"nvidia.com/gpu": "1"}}}`)
	job, web := r.Workload("job", node, "resources: {limits: {nvidia.com/gpu: 1}}"), r.Workload("web", node, "")
	r.release("v2")
	r.await(v1alpha1.ReasonSoaking, "wave canary")
	r.skipSoaks()
	r.await(v1alpha1.ReasonAwaitingApproval, "wave canary")
	r.steer("promote")
	r.awaitStable("v2")
	r.WaitCordons("")
	r.wantPod("job", job, false)
	r.wantPod("web", web, true)
}

// checkPullRequest has plan refuse a change that drops one node, and pass one that drops none.
func checkPullRequest(r *rig) {
	plan := func(code int, edit func(*corev1.PodSpec), words ...string) {
		r.t.Helper()
		ds := r.DaemonSet(agent, "agent:v2")
		edit(&ds.Spec.Template.Spec)
		text, err := yaml.Marshal(ds)
		harness.Must(r.t, err)
		result := r.Sandbox.Rollcall(r.t, "plan", "-f", harness.TempFile(r.t, "agent.yaml", string(text)), "-o", "markdown")
		if result.ExitCode != code || harness.Contains(result.Stdout, words...) != nil {
			r.t.Errorf("exit code %d, want %d and %q:\n%s%s", result.ExitCode, code, words, result.Stdout, result.Stderr)
		}
	}
	for _, node := range r.Nodes[1:] {
		r.LabelNode(node, "pool", "main")
	}
	plan(1, func(pod *corev1.PodSpec) { pod.NodeSelector["pool"] = "main" }, "RemovalsHeld")
	plan(0, func(*corev1.PodSpec) {}, "agent:v2")
	rollAfterCanary(r)
}

// coverAddOns has the cluster policy select the rig's namespace in place of kube-system.
func coverAddOns(r *rig) {
	spec, err := yaml.Marshal(readExample(r.t, "managed-add-ons.yaml").Object["spec"])
	harness.Must(r.t, err)
	r.install()
	r.Sandbox.ApplyClusterPolicy(r.t, "add-ons", strings.ReplaceAll(string(spec), metav1.NamespaceSystem, r.Namespace))
	inherited := "daemonsetpolicy/" + agent + ".inherited"
	await := func(condition string) {
		r.Kubectl("wait", inherited, "--for="+condition, "--timeout="+harness.Timeout.String())
	}
	await("create")
	await("condition=Ready")
	r.release("v2-crash")
	await("jsonpath={.status.phase}=RolledBack")
	r.awaitPods("v1", r.Nodes...)
	harness.Equal(r.t, "the nodes reached", slices.Compact(r.observer.History().Deletions().Nodes()), r.Nodes[:1])
}

package rollout_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
)

// applyExample applies a file of examples/ to the agent, with only its name and namespace changed.
func (r *rig) applyExample(file string) {
	r.t.Helper()
	text, err := os.ReadFile(harness.InCheckout(r.t, filepath.Join("examples", file)))
	harness.Must(r.t, err)
	var object unstructured.Unstructured
	harness.Must(r.t, yaml.UnmarshalStrict(text, &object))
	object.SetName(agent)
	object.SetNamespace(r.Namespace)
	_, err = r.Policies().Create(r.t.Context(), &object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	harness.Must(r.t, err)
	r.await(v1alpha1.ReasonUpToDate)
}

func TestExamples(t *testing.T) {
	needCRD(t)
	calm := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"status": "success", "data": {"resultType": "scalar", "result": [0, "0"]}}`)
	}))
	t.Cleanup(calm.Close)
	replace.startController(t, sandbox, "--prometheus-url="+calm.URL)

	stories := map[string]func(*rig){"cni.yaml": rollCNI, "log-agent.yaml": rollLogAgent, "gpu-driver.yaml": rollGPUDriver}
	files, err := filepath.Glob(harness.InCheckout(t, "examples/*.yaml"))
	if err != nil || len(files) != len(stories) {
		t.Fatalf("the examples are %v (%v), and %d have a test", files, err, len(stories))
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
}

// skipSoaks takes the soaks and the gates' delays out of the policy, and leaves the rest.
func (r *rig) skipSoaks() {
	r.t.Helper()
	spec := r.GetPolicy(agent).Spec
	for i := range spec.Rollout.Waves {
		spec.Rollout.Waves[i].Soak = "0s"
	}
	if gates := spec.Rollout.Gates; gates != nil {
		for i := range gates.Prometheus {
			gates.Prometheus[i].InitialDelay = "0s"
		}
	}
	text, err := yaml.Marshal(spec)
	harness.Must(r.t, err)
	r.patchPolicy(string(text))
}

func rollCNI(r *rig) {
	r.release("v2", func(template *corev1.PodTemplateSpec) { template.Labels[versionLabel] = "2" })
	r.await(v1alpha1.ReasonAwaitingWorkload, "cni-operator does not exist")
	_, err := r.Sandbox.Client.AppsV1().Deployments(r.Namespace).Create(r.t.Context(), r.deployment("cni-operator", "v2", "2"), metav1.CreateOptions{})
	harness.Must(r.t, err)
	r.await(v1alpha1.ReasonSoaking, "wave canary")
	r.skipSoaks()
	r.await(v1alpha1.ReasonAwaitingApproval, "wave early")
	// The canary is wherever the scheduler has put the operator.
	harness.Equal(r.t, "the nodes reached", len(r.reached("v2")), 4)
	r.steer("promote")
}

func rollLogAgent(r *rig) {
	r.release("v2")
	r.await(v1alpha1.ReasonSoaking, "wave canary")
	r.wantReached("v2", r.Nodes[0])
	r.skipSoaks()
}

func rollGPUDriver(r *rig) {
	n := r.Nodes
	for i, node := range n {
		r.LabelNode(node, corev1.LabelInstanceTypeStable, []string{"small", "large"}[i%2])
	}
	// The test may run at any hour.
	r.patchPolicy(`rollout: {windows: null}`)
	r.release("v2")
	r.await(v1alpha1.ReasonAwaitingDrain)
	r.Kubectl("drain", n[2], "--ignore-daemonsets")
	r.await(v1alpha1.ReasonSoaking, "wave canary", n[2])
	r.skipSoaks()
	r.await(v1alpha1.ReasonAwaitingApproval, "wave canary", n[2])
	r.steer("promote")
	r.await(v1alpha1.ReasonAwaitingDrain, n[1], n[3])
	r.Kubectl(slices.Concat([]string{"drain", "--ignore-daemonsets"}, n)...)
}

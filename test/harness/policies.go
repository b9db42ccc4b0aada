package harness

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/api/v1alpha1"
)

// InstallCRDs applies the chart's CRDs, and waits until all are served.
func (s *Sandbox) InstallCRDs(t testing.TB) {
	t.Helper()
	s.Kubectl(t, "apply", "-f", InCheckout(t, "deploy/chart/crds"))
	s.AwaitServed(t, "daemonsetpolicies,clusterdaemonsetpolicies,deletionlogs")
}

// AwaitServed waits until resources of new CRDs can be listed. `kubectl wait` fails on a CRD that has no conditions yet.
func (s *Sandbox) AwaitServed(t testing.TB, resources string) {
	t.Helper()
	Eventually(t, resources+" to be served", func() error {
		if result := Run(t, s.KubectlCommand(t, "get", resources)); result.ExitCode != 0 {
			return errors.New(result.Stderr)
		}
		return nil
	})
}

// PolicyObject builds a DaemonSetPolicy from its spec in YAML.
func PolicyObject(t testing.TB, name, spec string) *unstructured.Unstructured {
	t.Helper()
	var fields map[string]any
	Must(t, yaml.Unmarshal([]byte(spec), &fields))
	object := &unstructured.Unstructured{Object: map[string]any{"spec": fields}}
	object.SetGroupVersionKind(v1alpha1.PolicyKind)
	object.SetName(name)
	return object
}

// Brisk turns off the defaults of spec.rollout that a policy's spec, in YAML, does not set: the canary and its soak,
// pre-pull, probation, maxFailedNodes, the gate workloads, and the limit and grace of removals. It is for tests of something else, which would only wait
// for those. The result is one line, so it fits anywhere in a manifest.
func Brisk(t testing.TB, spec string) string {
	t.Helper()
	var fields v1alpha1.DaemonSetPolicySpec
	Must(t, yaml.UnmarshalStrict([]byte(spec), &fields))
	if rollout := fields.Rollout; rollout != nil {
		// Any wave is the first if those before it are skipped, even the last one, so that is spelt out.
		if last := len(rollout.Waves) - 1; last < 0 || !takesEveryNode(&rollout.Waves[last]) {
			rollout.Waves = append(rollout.Waves, v1alpha1.Wave{Name: "rest"})
		}
		for i := range rollout.Waves {
			rollout.Waves[i].Soak = cmp.Or(rollout.Waves[i].Soak, "0s")
		}
		rollout.FirstInstall = cmp.Or(rollout.FirstInstall, v1alpha1.FirstInstallAllAtOnce)
		rollout.PrePull = cmp.Or(rollout.PrePull, v1alpha1.PrePullNever)
		rollout.Probation = cmp.Or(rollout.Probation, "0s")
		rollout.Gates = cmp.Or(rollout.Gates, &v1alpha1.Gates{})
		rollout.Gates.MaxFailedNodes = cmp.Or(rollout.Gates.MaxFailedNodes, new(intstr.FromInt32(0)))
		rollout.Gates.Workloads = cmp.Or(rollout.Gates.Workloads, v1alpha1.WorkloadsDisabled)
		fields.Removal = cmp.Or(fields.Removal, &v1alpha1.Removal{})
		fields.Removal.Limit = cmp.Or(fields.Removal.Limit, new(intstr.FromString("100%")))
		fields.Removal.Grace = cmp.Or(fields.Removal.Grace, "0s")
	}
	line, err := json.Marshal(fields)
	Must(t, err)
	return string(line)
}

func takesEveryNode(wave *v1alpha1.Wave) bool {
	return wave.Selector == nil && wave.Count == nil && wave.EachValueOf == ""
}

// Policies returns a client for the namespace's policies.
func (sc *Scope) Policies() dynamic.ResourceInterface {
	return sc.Sandbox.Dynamic.Resource(v1alpha1.PolicyResource).Namespace(sc.Namespace)
}

// ApplyPolicy creates a policy, or replaces its spec, which is in YAML.
func (sc *Scope) ApplyPolicy(name, spec string) {
	sc.t.Helper()
	_, err := sc.Policies().Apply(sc.t.Context(), name, PolicyObject(sc.t, name, spec), metav1.ApplyOptions{FieldManager: "test", Force: true})
	Must(sc.t, err)
}

// GetPolicy reads a policy.
func (sc *Scope) GetPolicy(name string) *v1alpha1.DaemonSetPolicy {
	sc.t.Helper()
	p, err := sc.FindPolicy(name)
	Must(sc.t, err)
	return p
}

// FindPolicy is GetPolicy for one that may not exist yet, such as an inherited one.
func (sc *Scope) FindPolicy(name string) (*v1alpha1.DaemonSetPolicy, error) {
	object, err := sc.Policies().Get(sc.t.Context(), name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	var p v1alpha1.DaemonSetPolicy
	return &p, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &p)
}

// ClusterPolicies returns a client for ClusterDaemonSetPolicies.
func (s *Sandbox) ClusterPolicies() dynamic.ResourceInterface {
	return s.Dynamic.Resource(v1alpha1.ClusterPolicyResource)
}

// ApplyClusterPolicy creates a ClusterDaemonSetPolicy, or replaces its spec, which is in YAML. It lasts until the test ends.
func (s *Sandbox) ApplyClusterPolicy(t testing.TB, name, spec string) {
	t.Helper()
	object := PolicyObject(t, name, spec)
	object.SetGroupVersionKind(v1alpha1.ClusterPolicyKind)
	_, err := s.ClusterPolicies().Apply(t.Context(), name, object, metav1.ApplyOptions{FieldManager: "test", Force: true})
	Must(t, err)
	t.Cleanup(func() { s.DeleteClusterPolicy(t, name) })
}

// DeleteClusterPolicy deletes a ClusterDaemonSetPolicy, if it exists.
func (s *Sandbox) DeleteClusterPolicy(t testing.TB, name string) {
	t.Helper()
	if err := s.ClusterPolicies().Delete(context.WithoutCancel(t.Context()), name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		Must(t, err)
	}
}

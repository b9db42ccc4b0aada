package controller

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan"
)

func untyped[T any](t *testing.T, object *T) *unstructured.Unstructured {
	t.Helper()
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	must(t, err)
	return &unstructured.Unstructured{Object: fields}
}

// planConfirmed starts a sync as planAfter does, as if the server had confirmed the cached edits.
func (f *fixture) planConfirmed() *daemonSetSync {
	f.t.Helper()
	s := f.planAfter(0, editsUnconfirmed)
	s.state.confirmed = s.cachedEdits()
	return f.planAfter(0, planned)
}

// storePolicy delivers a policy as the server would store it.
func (f *fixture) storePolicy(p *v1alpha1.DaemonSetPolicy, uid types.UID) {
	p.UID, p.Generation = uid, 1
	must(f.t, f.ctrl.cache.policies.Update(untyped(f.t, p)))
}

func TestARolloutsMemoryPassesBetweenAnInheritedPolicyAndAnOwnOne(t *testing.T) {
	f := newFixture(t, plan.Options{})
	source := &v1alpha1.ClusterDaemonSetPolicy{ObjectMeta: metav1.ObjectMeta{Name: "default", ResourceVersion: "11"}}
	source.Spec.Policy.Rollout = &v1alpha1.Rollout{}
	must(t, f.ctrl.cache.clusterPolicies.Add(untyped(t, source)))
	inherited := f.planAfter(0, inheritanceDue).inheritance.write
	f.storePolicy(inherited, "inherited")
	inherited.Status = *f.planConfirmed().decision.PolicyStatus
	inherited.Status.Paused = true
	f.storePolicy(inherited, "inherited")

	own := &v1alpha1.DaemonSetPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: inherited.Namespace, Name: policy.DaemonSetName(inherited)}, Spec: inherited.Spec}
	f.storePolicy(own, "own")
	if own.Status = *f.planConfirmed().decision.PolicyStatus; !own.Status.Paused {
		t.Fatal("the own policy has lost the pause")
	}
	f.storePolicy(own, "own")
	if remove := f.planAfter(0, inheritanceDue).inheritance.remove; remove == nil || remove.UID != "inherited" {
		t.Fatal("the inherited policy is not deleted once the own one has the memory")
	}
	must(t, f.ctrl.cache.policies.Delete(untyped(t, inherited)))

	must(t, f.ctrl.cache.policies.Delete(untyped(t, own)))
	f.storePolicy(f.planAfter(0, inheritanceDue).inheritance.write, "inherited again")
	if !f.planConfirmed().decision.PolicyStatus.Paused {
		t.Error("the new inherited policy has lost the pause")
	}
}

func TestAnInheritedPolicyStaysWhileThereIsNoTellingWhatCoversItsDaemonSet(t *testing.T) {
	f := newFixture(t, plan.Options{})
	c, source := f.ctrl.cache, &v1alpha1.ClusterDaemonSetPolicy{ObjectMeta: metav1.ObjectMeta{Name: "default", ResourceVersion: "11"}}
	f.storePolicy(policy.Inherit(source, f.planAfter(0, planned).daemonSet.ds), "inherited")
	must(t, c.clusterPolicies.Replace(nil, ""))
	f.planConfirmed()

	source.Spec.NamespaceSelector = &v1alpha1.LabelSelector{MatchLabels: map[string]string{"team": "x"}}
	must(t, c.clusterPolicies.Add(untyped(t, source)))
	f.planAfter(0, planned)

	source.Spec.Selector = &v1alpha1.LabelSelector{MatchLabels: map[string]string{"a b": "x"}}
	must(t, c.clusterPolicies.Update(untyped(t, source)))
	must(t, c.namespaces.Add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.fleet.DaemonSet.GetNamespace()}}))
	f.planAfter(0, planned)

	source.Spec.Selector = nil
	must(t, c.clusterPolicies.Update(untyped(t, source)))
	if f.planAfter(0, inheritanceDue).inheritance.remove == nil {
		t.Error("the inherited policy stays, though its namespace is not selected")
	}
}

func TestARefusedInheritedPolicyLeavesTheMarksAloneAndNoNodeUncovered(t *testing.T) {
	for mode, want := range map[policy.Mode]planResult{policy.Replace: planned, policy.Companion: postponed} {
		f := newFixture(t, plan.Options{Mode: mode})
		must(t, f.ctrl.cache.clusterPolicies.Add(untyped(t, &v1alpha1.ClusterDaemonSetPolicy{ObjectMeta: metav1.ObjectMeta{Name: "default", ResourceVersion: "11"}})))
		f.planAfter(0, inheritanceDue).postponeInheritance()
		f.planAfter(inheritanceRetry/2, want)
		f.planAfter(inheritanceRetry/2, inheritanceDue)
	}
}

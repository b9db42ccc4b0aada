package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
)

// A DaemonSet that a ClusterDaemonSetPolicy covers has an inherited policy: a DaemonSetPolicy that the controller makes, to hold
// the rules and the rollout's status. Its name is not the DaemonSet's, so that its own policy can be added at any time.

const (
	// OptOutAnnotation on a DaemonSet, with the value none, keeps cluster policies off it.
	OptOutAnnotation = "rollcall.dev/policy"
	// These are on an inherited policy. They name its cluster policy and its DaemonSet.
	sourceAnnotation    = "rollcall.dev/cluster-policy"
	daemonSetAnnotation = "rollcall.dev/daemonset"

	inheritedSuffix = ".inherited"
)

// InheritedName returns the name of a DaemonSet's inherited policy.
func InheritedName(daemonSet string) string {
	if len(daemonSet+inheritedSuffix) <= validation.DNS1123SubdomainMaxLength {
		return daemonSet + inheritedSuffix
	}
	suffix := "-" + revision.KeptKey(daemonSet) + inheritedSuffix
	return strings.TrimRight(daemonSet[:validation.DNS1123SubdomainMaxLength-len(suffix)], ".") + suffix
}

// DaemonSetName returns the name of the DaemonSet that a policy is for.
func DaemonSetName(policy metav1.Object) string {
	if name := policy.GetAnnotations()[daemonSetAnnotation]; InheritedName(name) == policy.GetName() {
		return name
	}
	return policy.GetName()
}

// InheritedFrom returns the name of the cluster policy that a policy has its rules from; empty for a DaemonSet's own.
func InheritedFrom(policy metav1.Object) string {
	if DaemonSetName(policy) == policy.GetName() {
		return ""
	}
	return policy.GetAnnotations()[sourceAnnotation]
}

// DecodeCluster converts a cluster policy from the server's JSON. With an error it returns a stand-in whose rules hold its
// DaemonSets still, as Decode does.
func DecodeCluster(object *unstructured.Unstructured) (*v1alpha1.ClusterDaemonSetPolicy, error) {
	var decoded v1alpha1.ClusterDaemonSetPolicy
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &decoded)
	if err != nil {
		// Fields are read in order, so the selectors are in.
		decoded.Spec.Policy = unreadableSpec()
		return &decoded, fmt.Errorf("read ClusterDaemonSetPolicy %s: %w", object.GetName(), err)
	}
	return &decoded, nil
}

// Select returns the cluster policy that covers a DaemonSet with no policy of its own; nil if none does.
func Select(policies []*v1alpha1.ClusterDaemonSetPolicy, ds *cluster.DaemonSet, namespaceLabels labels.Set) *v1alpha1.ClusterDaemonSetPolicy {
	selecting := slices.DeleteFunc(slices.Clone(policies), func(p *v1alpha1.ClusterDaemonSetPolicy) bool { return WhyNotSelected(p, ds, namespaceLabels) != "" })
	if len(selecting) == 0 {
		return nil
	}
	return slices.MinFunc(selecting, func(a, b *v1alpha1.ClusterDaemonSetPolicy) int {
		return cmp.Or(cmp.Compare(b.Spec.Priority, a.Spec.Priority), cmp.Compare(a.Name, b.Name))
	})
}

// WhyNotSelected says why a cluster policy does not select a DaemonSet; empty if it does.
func WhyNotSelected(policy *v1alpha1.ClusterDaemonSetPolicy, ds *cluster.DaemonSet, namespaceLabels labels.Set) string {
	switch {
	case ds.Annotations[OptOutAnnotation] == "none":
		return "it is annotated " + OptOutAnnotation + "=none"
	case policy.DeletionTimestamp != nil:
		return "cluster policy " + policy.Name + " is being deleted"
	case ds.Strategy.OnDelete && policy.Spec.OnDelete != v1alpha1.OnDeleteInclude:
		return "cluster policy " + policy.Name + " skips OnDelete DaemonSets"
	}
	return cmp.Or(mismatch(policy.Name, "namespaceSelector", policy.Spec.NamespaceSelector, namespaceLabels), mismatch(policy.Name, "selector", policy.Spec.Selector, ds.Labels))
}

func mismatch(policy, field string, spec *v1alpha1.LabelSelector, have labels.Set) string {
	if spec == nil {
		return ""
	}
	switch selector, err := metav1.LabelSelectorAsSelector((*metav1.LabelSelector)(spec)); {
	case err != nil:
		return fmt.Sprintf("the %s of cluster policy %s is invalid: %v", field, policy, err)
	case !selector.Matches(have):
		return fmt.Sprintf("the %s of cluster policy %s wants %s", field, policy, selector)
	default:
		return ""
	}
}

// HasInvalidSelector reports whether there is no telling which DaemonSets a cluster policy is meant to select.
func HasInvalidSelector(policy *v1alpha1.ClusterDaemonSetPolicy) bool {
	return slices.ContainsFunc([]*v1alpha1.LabelSelector{policy.Spec.NamespaceSelector, policy.Spec.Selector}, func(spec *v1alpha1.LabelSelector) bool {
		_, err := metav1.LabelSelectorAsSelector((*metav1.LabelSelector)(spec))
		return err != nil
	})
}

// SelectsByNamespace reports whether a cluster policy depends on the labels of namespaces.
func SelectsByNamespace(policy *v1alpha1.ClusterDaemonSetPolicy) bool {
	selector := policy.Spec.NamespaceSelector
	return selector != nil && len(selector.MatchLabels)+len(selector.MatchExpressions) > 0
}

// Inherit returns the policy that a DaemonSet inherits from a cluster policy, with no status. The cluster policy owns it, so
// that it goes after an uninstall too.
func Inherit(from *v1alpha1.ClusterDaemonSetPolicy, ds *cluster.DaemonSet) *v1alpha1.DaemonSetPolicy {
	version := v1alpha1.GroupVersion.String()
	inherited := &v1alpha1.DaemonSetPolicy{
		TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: v1alpha1.PolicyKind.Kind},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: ds.Namespace, Name: InheritedName(ds.Name),
			Annotations:     map[string]string{sourceAnnotation: from.Name, daemonSetAnnotation: ds.Name},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: version, Kind: v1alpha1.ClusterPolicyKind.Kind, Name: from.Name, UID: from.UID}},
		},
		Spec: *from.Spec.Policy.DeepCopy(),
	}
	if rollout := inherited.Spec.Rollout; rollout != nil {
		// A cluster policy may cover the very DaemonSet that it has the others wait for.
		rollout.WaitFor = slices.DeleteFunc(rollout.WaitFor, func(d v1alpha1.Dependency) bool { return d.Kind == v1alpha1.KindDaemonSet && d.Name == ds.Name })
	}
	return inherited
}

package snapshot

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
)

// Coverage tells which cluster policy selects a DaemonSet, as far as a snapshot shows.
type Coverage struct {
	policies   map[string]*v1alpha1.ClusterDaemonSetPolicy
	namespaces map[string]labels.Set
	unseen     Unseen
}

// Selection is what the cluster policies make of one DaemonSet, if it has no policy of its own.
type Selection struct {
	// Policy is nil if none selects it, or if that is Unknown. Why then gives the reason.
	Policy  *v1alpha1.ClusterDaemonSetPolicy
	Unknown bool
	Why     string
}

// Coverage returns that of the snapshot's cluster policies.
func (s *Snapshot) Coverage() *Coverage {
	c := &Coverage{policies: map[string]*v1alpha1.ClusterDaemonSetPolicy{}, namespaces: map[string]labels.Set{}, unseen: s.Unseen}
	for _, object := range s.ClusterPolicies {
		c.SetPolicy(object)
	}
	for _, namespace := range s.Namespaces {
		c.namespaces[namespace.Name] = namespace.Labels
	}
	return c
}

// SetPolicy adds a cluster policy, or replaces the one of its name.
func (c *Coverage) SetPolicy(object *unstructured.Unstructured) {
	// The controller, too, goes by the stand-in for one that does not decode.
	c.policies[object.GetName()], _ = policy.DecodeCluster(object)
}

// LabelNamespace adds labels to a namespace, which need not exist.
func (c *Coverage) LabelNamespace(name string, added labels.Set) {
	c.namespaces[name] = labels.Merge(c.namespaces[name], added)
}

// Select judges a DaemonSet. Neither it nor its namespace need exist.
func (c *Coverage) Select(ds *cluster.DaemonSet) Selection {
	namespace, seen := c.namespaces[ds.Namespace]
	// The API server gives every namespace this label.
	namespace = labels.Merge(namespace, labels.Set{corev1.LabelMetadataName: ds.Namespace})
	gap := c.unseen.Of(Namespaces)
	inDoubt := func(p *v1alpha1.ClusterDaemonSetPolicy) bool { return !seen && gap != nil && needsNamespaceLabels(p) }

	var candidates []*v1alpha1.ClusterDaemonSetPolicy
	var reasons []string
	for _, name := range slices.Sorted(maps.Keys(c.policies)) {
		candidate := *c.policies[name]
		if inDoubt(&candidate) {
			candidate.Spec.NamespaceSelector = nil
		}
		candidates, reasons = append(candidates, &candidate), append(reasons, policy.WhyNotSelected(&candidate, ds, namespace))
	}
	// What even a policy of all DaemonSets leaves out, every policy does.
	all := &v1alpha1.ClusterDaemonSetPolicy{Spec: v1alpha1.ClusterDaemonSetPolicySpec{OnDelete: v1alpha1.OnDeleteInclude}}
	switch best, optedOut := policy.Select(candidates, ds, namespace), policy.WhyNotSelected(all, ds, namespace); {
	case optedOut != "":
		return Selection{Why: optedOut}
	case c.unseen.Of(ClusterPolicies) != nil:
		return Selection{Unknown: true, Why: c.unseen.Of(ClusterPolicies).String()}
	case len(candidates) == 0:
		return Selection{Why: "there is no cluster policy"}
	case best == nil:
		return Selection{Why: strings.Join(reasons, "; ")}
	case inDoubt(c.policies[best.Name]):
		return Selection{Unknown: true, Why: gap.String()}
	default:
		return Selection{Policy: c.policies[best.Name]}
	}
}

// needsNamespaceLabels reports whether a cluster policy selects namespaces by more than their name.
func needsNamespaceLabels(p *v1alpha1.ClusterDaemonSetPolicy) bool {
	if !policy.SelectsByNamespace(p) {
		return false
	}
	keys := slices.Collect(maps.Keys(p.Spec.NamespaceSelector.MatchLabels))
	for _, requirement := range p.Spec.NamespaceSelector.MatchExpressions {
		keys = append(keys, requirement.Key)
	}
	return slices.ContainsFunc(keys, func(key string) bool { return key != corev1.LabelMetadataName })
}

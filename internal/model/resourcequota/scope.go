package resourcequota

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Covers reports whether a pod is within all of a quota's scopes.
func Covers(quota *corev1.ResourceQuota, spec *corev1.PodSpec) bool {
	var scopes []corev1.ScopedResourceSelectorRequirement
	for _, scope := range quota.Spec.Scopes {
		scopes = append(scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	if selector := quota.Spec.ScopeSelector; selector != nil {
		scopes = append(scopes, selector.MatchExpressions...)
	}
	traits := traitsOf(spec)
	return !slices.ContainsFunc(scopes, func(scope corev1.ScopedResourceSelectorRequirement) bool { return !traits.within(scope) })
}

// SameScopes reports whether every quota covers either both of two pods or neither.
func SameScopes(a, b *corev1.PodSpec) bool { return traitsOf(a) == traitsOf(b) }

// scopeTraits are the facts about a daemon pod by which quotas are scoped.
type scopeTraits struct {
	priorityClass              string
	bestEffort, crossNamespace bool
}

func traitsOf(spec *corev1.PodSpec) scopeTraits {
	asks := func(name string) bool {
		amount, _ := Usage(spec, name)
		return !amount.IsZero()
	}
	crosses := func(term corev1.PodAffinityTerm) bool {
		return len(term.Namespaces) > 0 || term.NamespaceSelector != nil
	}
	return scopeTraits{
		priorityClass:  spec.PriorityClassName,
		bestEffort:     !slices.ContainsFunc([]string{"requests.cpu", "requests.memory", "limits.cpu", "limits.memory"}, asks),
		crossNamespace: slices.ContainsFunc(podAffinityTerms(spec.Affinity), crosses),
	}
}

func (t scopeTraits) within(scope corev1.ScopedResourceSelectorRequirement) bool {
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeNotTerminating:
		// A DaemonSet's template may have no activeDeadlineSeconds.
		return true
	case corev1.ResourceQuotaScopeBestEffort:
		return t.bestEffort
	case corev1.ResourceQuotaScopeNotBestEffort:
		return !t.bestEffort
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return t.crossNamespace
	case corev1.ResourceQuotaScopePriorityClass:
		selected := t.priorityClass != "" && (len(scope.Values) == 0 || slices.Contains(scope.Values, t.priorityClass))
		return selected == (scope.Operator == corev1.ScopeSelectorOpIn || scope.Operator == corev1.ScopeSelectorOpExists)
	default:
		return false
	}
}

func podAffinityTerms(affinity *corev1.Affinity) (terms []corev1.PodAffinityTerm) {
	add := func(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
		terms = append(terms, required...)
		for _, weighted := range preferred {
			terms = append(terms, weighted.PodAffinityTerm)
		}
	}
	if affinity == nil {
		return nil
	}
	if a := affinity.PodAffinity; a != nil {
		add(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := affinity.PodAntiAffinity; a != nil {
		add(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return terms
}

package admit

import (
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	security "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
)

var podSecurity = sync.OnceValue(func() policy.Evaluator {
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	if err != nil {
		panic(err) // The library's own checks are valid.
	}
	return evaluator
})

// applyPodSecurity judges the pod by the level that its namespace's labels enforce, unless a dry run has met that level.
func (a *admission) applyPodSecurity() {
	if a.served && !a.relabels(a.namespace, security.EnforceLevelLabel) {
		return
	}
	stored, applied := a.namespaces(a.namespace)
	unlabelled := security.LevelVersion{Level: security.LevelPrivileged, Version: security.LatestVersion()}
	// The API server refuses a namespace with an invalid level.
	levels, _ := security.PolicyToEvaluate(labels.Merge(stored.Labels, applied.Labels), security.Policy{Enforce: unlabelled, Audit: unlabelled, Warn: unlabelled})
	if result := policy.AggregateCheckResults(podSecurity().EvaluatePod(levels.Enforce, &metav1.ObjectMeta{}, a.Spec)); !result.Allowed {
		a.refuse(fmt.Sprintf("it violates PodSecurity %q: %s", levels.Enforce, result.ForbiddenDetail()), "")
	}
}

// Package eviction holds what a drain is about: which pods a policy wants gone from a node, and what stands in the way. Package
// kube/drain lists the pods, with kubectl's rules.
package eviction

import (
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	resourcehelpers "k8s.io/component-helpers/resource"
	helpers "k8s.io/component-helpers/scheduling/corev1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/text"
)

// Rules are spec.rollout.drain, parsed and with defaults.
type Rules struct {
	Selector labels.Selector
	// Resource is empty if any pod will do.
	Resource corev1.ResourceName
	Timeout  time.Duration
	Force    bool
}

// Query asks for the pods that a drain has yet to move from a node.
type Query struct {
	*Rules

	// Start is when the drain began; zero if it has not.
	Start time.Time
	// DryRun also asks whether their evictions would be allowed.
	DryRun bool
}

var cordonTaint = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

// Concerns reports whether a pod is to go, if kubectl would have it go. One that has ended holds nothing, and keeps its logs. One
// that has come through the cordon would come again.
func (q Query) Concerns(pod *corev1.Pod) bool {
	switch {
	case !cluster.OccupiesNode(pod) || cluster.IsHelper(pod) || !q.Selector.Matches(labels.Set(pod.Labels)):
		return false
	case !q.Start.IsZero() && pod.CreationTimestamp.After(q.Start) && helpers.TolerationsTolerateTaint(logr.Discard(), pod.Spec.Tolerations, &cordonTaint, false):
		return false
	case q.Resource == "":
		return true
	}
	// An extended resource's request defaults to its limit, which a manifest in a dump may not show.
	requested, limited := resourcehelpers.PodRequests(pod, resourcehelpers.PodResourcesOptions{})[q.Resource], resourcehelpers.PodLimits(pod, resourcehelpers.PodResourcesOptions{})[q.Resource]
	return !requested.IsZero() || !limited.IsZero()
}

// Pod is one that a drain has yet to move.
type Pod struct {
	Namespace, Name string
	UID             types.UID
	Terminating     bool
	// Unmanaged is set if the pod has no controller, and so may not be evicted.
	Unmanaged bool
}

// Listing answers a Query.
type Listing struct {
	Pods []Pod
	// Refusals has the first refusal of a dry run, by the pod's UID.
	Refusals map[types.UID]string
}

const budgetPrefix = "disruption budget "

// BudgetRefusal is the refusal of an eviction by a PodDisruptionBudget.
func BudgetRefusal(namespace, name string) string { return budgetPrefix + namespace + "/" + name }

// Unmanaged reports whether a pod that may not be evicted has yet to end.
func Unmanaged(pods []Pod) bool { return slices.ContainsFunc(pods, blocks) }

func blocks(pod Pod) bool { return pod.Unmanaged && !pod.Terminating }

// Wait says what a drain waits for, with these pods left and these of their evictions refused. Those who may read a policy in
// one namespace see it, so it names no pod of another.
func Wait(pods []Pod, refusals map[types.UID]string, namespace string) v1alpha1.StepWait {
	describe := func(pod Pod) string {
		if pod.Namespace == namespace {
			return "pod " + pod.Name
		}
		return "a pod in namespace " + pod.Namespace
	}
	if i := slices.IndexFunc(pods, blocks); i >= 0 {
		return v1alpha1.StepWait{Reason: v1alpha1.WaitUnmanagedPod, Message: describe(pods[i]) + " to end, as it has no controller and drain.force is not set"}
	}
	var budgets []string
	other := ""
	for _, pod := range pods {
		refusal := refusals[pod.UID]
		switch budget, isBudget := strings.CutPrefix(refusal, budgetPrefix); {
		case refusal == "" || pod.Terminating:
		case isBudget:
			budgets = append(budgets, budget)
		case other == "":
			if pod.Namespace != namespace {
				refusal = strings.ReplaceAll(refusal, pod.Name, text.Ellipsis)
			}
			other = "the eviction of " + describe(pod) + " to be allowed: " + strings.ReplaceAll(text.Truncate(refusal, 250), "`", "'")
		}
	}
	slices.Sort(budgets)
	switch budgets = slices.Compact(budgets); {
	case len(budgets) == 1:
		return v1alpha1.StepWait{Reason: v1alpha1.WaitDisruptionBudget, Message: budgetPrefix + budgets[0] + " to allow an eviction"}
	case len(budgets) > 1:
		return v1alpha1.StepWait{Reason: v1alpha1.WaitDisruptionBudget, Message: "disruption budgets " + text.Names(budgets, 200) + " to allow an eviction"}
	case other != "":
		return v1alpha1.StepWait{Reason: v1alpha1.WaitEvictionRefused, Message: other}
	default:
		return v1alpha1.StepWait{Reason: v1alpha1.WaitPodsEnding, Message: text.Count(len(pods), "pod") + " to end"}
	}
}

// Obstacle returns what a dry run has found in the way of a drain; zero if nothing. A pod that is still ending counts, since the
// last drain waited for that in vain.
func (l *Listing) Obstacle(namespace string) v1alpha1.StepWait {
	inTheWay := slices.DeleteFunc(slices.Clone(l.Pods), func(pod Pod) bool { return !pod.Unmanaged && !pod.Terminating && l.Refusals[pod.UID] == "" })
	if len(inTheWay) == 0 {
		return v1alpha1.StepWait{}
	}
	return Wait(inTheWay, l.Refusals, namespace)
}

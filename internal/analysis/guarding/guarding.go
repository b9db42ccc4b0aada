// Package guarding says whether rollcall protects a DaemonSet, and if not, why. The metrics and doctor agree through it.
package guarding

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
)

// Reason is one of the condition Guarded's, or one of those below. They are values of a metric's label.
type Reason string

// The reasons that no condition has.
const (
	// ReplaceMode needs no guard.
	ReplaceMode Reason = "ReplaceMode"
	// OptedOut, OnDelete and NoRules are someone's choice: an annotation, a strategy, and a policy that holds nothing back.
	OptedOut Reason = "OptedOut"
	OnDelete Reason = "OnDelete"
	NoRules  Reason = "NoRules"
	NoPolicy Reason = "NoPolicy"
	// InvalidSelector is NoPolicy while some cluster policy's selector is invalid.
	InvalidSelector Reason = "InvalidSelector"
	// NotFollowed is a policy, or a cluster policy's choice of the DaemonSet, that no controller has acted on.
	NotFollowed Reason = "NotFollowed"
)

// NoPods has nothing to protect.
const NoPods = Reason(v1alpha1.ReasonNoPods)

// Inputs are what is known of one DaemonSet.
type Inputs struct {
	DaemonSet *cluster.DaemonSet
	HasPods   bool
	// Policy is its own or its inherited one, or nil.
	Policy *v1alpha1.DaemonSetPolicy
	// Selected is set if a cluster policy selects it, and InvalidSelector if any cannot select.
	Selected, InvalidSelector bool
}

// Standing is whether a DaemonSet is protected.
type Standing struct {
	Guarded bool
	Reason  Reason
	// Message and Since are those of the condition Guarded, if the reason is.
	Message string
	Since   time.Time
}

// Of returns a DaemonSet's standing.
func Of(in Inputs) Standing {
	standing := Standing{Reason: withoutPolicy(in)}
	if in.Policy != nil {
		standing = withPolicy(in.DaemonSet, in.Policy)
	}
	if !standing.Guarded && !in.HasPods {
		return Standing{Reason: NoPods}
	}
	return standing
}

func withoutPolicy(in Inputs) Reason {
	switch {
	case in.Selected:
		return NotFollowed
	case in.DaemonSet.Annotations[policy.OptOutAnnotation] == "none":
		return OptedOut
	case in.DaemonSet.Strategy.OnDelete:
		return OnDelete
	case in.InvalidSelector:
		return InvalidSelector
	default:
		return NoPolicy
	}
}

func withPolicy(ds *cluster.DaemonSet, p *v1alpha1.DaemonSetPolicy) Standing {
	switch condition := meta.FindStatusCondition(p.Status.Conditions, v1alpha1.ConditionGuarded); {
	case condition != nil:
		return Standing{condition.Status == metav1.ConditionTrue, Reason(condition.Reason), condition.Message, condition.LastTransitionTime.Time}
	case !policy.Resolve(ds, p, policy.Replace).NeedsGuard:
		return Standing{Reason: NoRules}
	case p.Status.Mode == v1alpha1.ModeReplace:
		return Standing{Guarded: true, Reason: ReplaceMode}
	default:
		return Standing{Reason: NotFollowed}
	}
}

// CheckSelectors returns why a cluster policy can select nothing; nil if its selectors are valid.
func CheckSelectors(p *v1alpha1.ClusterDaemonSetPolicy) error {
	for _, field := range []struct {
		name     string
		selector *v1alpha1.LabelSelector
	}{{"namespaceSelector", p.Spec.NamespaceSelector}, {"selector", p.Spec.Selector}} {
		if _, err := metav1.LabelSelectorAsSelector((*metav1.LabelSelector)(field.selector)); err != nil {
			return fmt.Errorf("the %s of cluster policy %s is invalid: %w", field.name, p.Name, err)
		}
	}
	return nil
}

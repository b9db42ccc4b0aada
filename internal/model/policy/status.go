package policy

import (
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
)

var errUnobserved = errors.New("no controller has seen the policy")

// Observed reports whether a controller has ever seen the policy. Until one has, it guards nothing.
func Observed(status *v1alpha1.DaemonSetPolicyStatus) bool {
	return status.ObservedGeneration > 0 || status.Phase != ""
}

// Lag says how a policy's status is behind the policy or its DaemonSet; nil if it is not. A status that lags is about a
// rollout that is about to be replaced: no command may steer by it, and no report may trust it.
func Lag(policy *v1alpha1.DaemonSetPolicy, ds metav1.Object) error {
	switch status := &policy.Status; {
	case !Observed(status):
		return errUnobserved
	case status.ObservedGeneration < policy.Generation:
		return errors.New("the controller has not yet seen the change to the policy")
	case status.ObservedDaemonSetGeneration < ds.GetGeneration() || (status.DaemonSetUID != "" && status.DaemonSetUID != ds.GetUID()):
		return errors.New("the controller has not yet seen the change to the DaemonSet")
	case retried(status):
		return errors.New("the controller has not yet seen the retry")
	default:
		return nil
	}
}

// retried reports whether a failure has been struck from the status since the controller wrote it, which raises no
// generation. Retry says so; an edit by hand leaves a rollout that gave up for no reason.
func retried(status *v1alpha1.DaemonSetPolicyStatus) bool {
	reason := ReasonOf(status)
	gaveUp := (status.Phase == v1alpha1.PhaseHalted || status.Phase == v1alpha1.PhaseRolledBack) && reason != v1alpha1.ReasonStableFailing
	return reason == v1alpha1.ReasonRetrying || (gaveUp && FailureOf(&status.Memory, status.TargetRevision) == nil)
}

// ReasonOf returns why a policy is in its phase; empty if no controller has said.
func ReasonOf(status *v1alpha1.DaemonSetPolicyStatus) v1alpha1.Reason {
	if ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady); ready != nil {
		return v1alpha1.Reason(ready.Reason)
	}
	return ""
}

// GuardProved reports whether a policy, which may be nil, has the condition Guarded.
func GuardProved(policy *v1alpha1.DaemonSetPolicy) bool {
	return policy != nil && meta.IsStatusConditionTrue(policy.Status.Conditions, v1alpha1.ConditionGuarded)
}

// Stalled reports whether a rollout in this phase, for this reason, cannot succeed as it is.
func Stalled(phase v1alpha1.Phase, reason v1alpha1.Reason) bool {
	return phase == v1alpha1.PhaseHalted || phase == v1alpha1.PhaseRolledBack ||
		reason == v1alpha1.ReasonInvalidPolicy || reason == v1alpha1.ReasonDependencyCycle
}

// SetConditions makes the conditions that kstatus reads agree with a status's phase and sentence.
func SetConditions(status *v1alpha1.DaemonSetPolicyStatus, reason v1alpha1.Reason, now time.Time) {
	set := func(kind string, holds bool) {
		condition := metav1.Condition{
			Type: kind, Status: metav1.ConditionFalse, Reason: string(reason),
			ObservedGeneration: status.ObservedGeneration, LastTransitionTime: metav1.NewTime(now.Truncate(time.Second)),
		}
		if holds {
			condition.Status = metav1.ConditionTrue
		}
		if holds || kind == v1alpha1.ConditionReady {
			condition.Message = status.Reason
		}
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	stable, stalled := status.Phase == v1alpha1.PhaseStable, Stalled(status.Phase, reason)
	set(v1alpha1.ConditionReady, stable)
	set(v1alpha1.ConditionReconciling, !stable && !stalled)
	set(v1alpha1.ConditionStalled, stalled)
}

// PlannedWait reports whether a reason for waiting is one that the policy asks for.
func PlannedWait(reason v1alpha1.Reason) bool {
	return slices.Contains([]v1alpha1.Reason{
		v1alpha1.ReasonAwaitingApproval, v1alpha1.ReasonAwaitingDrain, v1alpha1.ReasonAwaitingWorkload, v1alpha1.ReasonOutsideWindow,
	}, reason)
}

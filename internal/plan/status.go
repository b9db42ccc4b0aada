package plan

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/fleet"
)

// writeStatus decides the DaemonSet's status. Conditions and the collision count are not ours, and stay.
func (s *step) writeStatus() {
	counts, status := s.fleet.Counts(), s.ds.Status
	status.DesiredNumberScheduled = cluster.Count(counts.Desired)
	status.CurrentNumberScheduled = cluster.Count(counts.Current)
	status.NumberReady = cluster.Count(counts.Ready)
	status.NumberAvailable = cluster.Count(counts.Available)
	status.NumberUnavailable = cluster.Count(counts.Desired - counts.Available)
	status.UpdatedNumberScheduled = cluster.Count(counts.Updated)
	status.NumberMisscheduled = cluster.Count(counts.Misscheduled)
	if len(s.Prerequisites) == 0 {
		status.ObservedGeneration = s.ds.Generation
	}
	if !equality.Semantic.DeepEqual(&status, &s.ds.Status) {
		s.Status = &status
	}
}

func (s *step) writePolicyStatus() {
	stored := &s.policy.Status
	var limits []string
	if !s.options.Unstored {
		limits = slices.Concat(s.limits, s.impaired)
	}
	status := describe(s.policy, s.report, limits, s.now)
	s.Relapse = s.report.relapse
	status.ObservedDaemonSetGeneration = s.ds.Generation
	if s.report.reason == v1alpha1.ReasonAwaitingStock {
		// The memory is still about an earlier template.
		status.ObservedDaemonSetGeneration = stored.ObservedDaemonSetGeneration
	}
	status.Mode, status.Webhook = v1alpha1.ModeReplace, s.options.Pins
	if s.options.Companion {
		status.Mode = v1alpha1.ModeCompanion
	}
	status.Nodes = nodeCounts(s.fleet.Counts())
	status.Memory = s.next
	if s.rules.Rollout != nil && s.stance.mode != returning {
		if id, ok := s.rules.Rollout.Waves.At(s.next.Progress); ok {
			status.Wave = s.rules.Rollout.Waves.Title(id)
		}
	}
	s.Remember = status.Phase != stored.Phase || !sameMemory(status.Memory, stored.Memory)
	told, known := *status, *stored
	told.Memory, known.Memory = v1alpha1.Memory{}, v1alpha1.Memory{}
	if s.Remember || told.Nodes != known.Nodes || !equality.Semantic.DeepEqual(&told, &known) {
		s.PolicyStatus = status
	}
}

// sameMemory compares the slots by hand: there can be hundreds, and reflection over them would be most of a step.
func sameMemory(a, b v1alpha1.Memory) bool {
	sameSlots := slices.EqualFunc(a.Slots, b.Slots, func(a, b v1alpha1.Slot) bool {
		return a.Node == b.Node && a.NodeUID == b.NodeUID && a.Revision == b.Revision && a.Since.Equal(&b.Since)
	})
	a.Slots, b.Slots = nil, nil
	return sameSlots && equality.Semantic.DeepEqual(&a, &b)
}

// WithoutDaemonSet returns the status of a policy whose DaemonSet does not exist; nil if it has that already.
func WithoutDaemonSet(policy *v1alpha1.DaemonSetPolicy, now time.Time) *v1alpha1.DaemonSetPolicyStatus {
	status := describe(policy, waiting(v1alpha1.ReasonNoDaemonSet,
		"namespace %s has no DaemonSet named %s; a policy has the name of its DaemonSet", policy.Namespace, policy.Name), nil, now)
	status.Memory = policy.Status.Memory
	if equality.Semantic.DeepEqual(status, &policy.Status) {
		return nil
	}
	return status
}

// describe puts a report into a status, and into the conditions that kstatus reads.
func describe(policy *v1alpha1.DaemonSetPolicy, r report, limits []string, now time.Time) *v1alpha1.DaemonSetPolicyStatus {
	r.message += Aside(strings.Join(limits, "; "))
	status := &v1alpha1.DaemonSetPolicyStatus{
		ObservedGeneration: policy.Generation,
		Phase:              r.phase,
		Reason:             clip(r.message),
		UnknownGate:        r.unknownGate,
		Conditions:         append([]metav1.Condition(nil), policy.Status.Conditions...),
	}
	changed := metav1.NewTime(now.Truncate(time.Second))
	set := func(kind string, holds, speaks bool) {
		condition := metav1.Condition{
			Type:               kind,
			Status:             metav1.ConditionFalse,
			Reason:             string(r.reason),
			ObservedGeneration: policy.Generation,
			LastTransitionTime: changed,
		}
		if holds {
			condition.Status = metav1.ConditionTrue
		}
		if holds || speaks {
			condition.Message = status.Reason
		}
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	stable := r.phase == v1alpha1.PhaseStable
	set(v1alpha1.ConditionReady, stable, true)
	set(v1alpha1.ConditionReconciling, !stable && !r.stalled(), false)
	set(v1alpha1.ConditionStalled, r.stalled(), false)
	if len(limits) == 0 {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionLimited)
		return status
	}
	meta.SetStatusCondition(&status.Conditions, metav1.Condition{
		Type: v1alpha1.ConditionLimited, Status: metav1.ConditionTrue, Reason: string(v1alpha1.ReasonCompanionMode),
		Message: strings.Join(limits, "; "), ObservedGeneration: policy.Generation, LastTransitionTime: changed,
	})
	return status
}

func nodeCounts(c fleet.Counts) v1alpha1.NodeCounts {
	in := func(state fleet.State) int32 { return cluster.Count(c.In(state)) }
	return v1alpha1.NodeCounts{
		Desired:       cluster.Count(c.Desired),
		Updated:       cluster.Count(c.Updated),
		Available:     in(fleet.Available),
		Starting:      in(fleet.Starting),
		Failing:       in(fleet.Failing),
		Unschedulable: in(fleet.Unschedulable),
		NodeDown:      in(fleet.NodeDown),
		Terminating:   in(fleet.Terminating),
		Missing:       in(fleet.Missing),
		Misscheduled:  in(fleet.Misscheduled),
		Ineligible:    in(fleet.Ineligible),
	}
}

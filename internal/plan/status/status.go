package status

import (
	"reflect"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/text"
)

// OfDaemonSet returns a DaemonSet's new status; nil if it is right as it is. Its conditions and its collision count stay.
func OfDaemonSet(ds *view.DaemonSet) *appsv1.DaemonSetStatus {
	counts, status := ds.Fleet.Counts(), ds.Status
	status.DesiredNumberScheduled = cluster.Count(counts.Desired)
	status.CurrentNumberScheduled = cluster.Count(counts.Current)
	status.NumberReady = cluster.Count(counts.Ready)
	status.NumberAvailable = cluster.Count(counts.Available)
	status.NumberUnavailable = cluster.Count(counts.Desired - counts.Available)
	status.UpdatedNumberScheduled = cluster.Count(counts.Updated)
	status.NumberMisscheduled = cluster.Count(counts.Misscheduled)
	if len(ds.History.Required) == 0 {
		status.ObservedGeneration = ds.Generation
	}
	if status.NumberAvailable == ds.Status.NumberAvailable && same(&status, &ds.Status) {
		return nil
	}
	return &status
}

// Setting is what a policy's status says of the controller that follows it.
type Setting struct {
	Mode policy.Mode
	// Guarded is that condition; nil if there is to be none.
	Guarded *metav1.Condition
	// Limits say what the policy asks for in vain.
	Limits []string
	// ConfigLimit says why ConfigMaps are not kept; empty if they are.
	ConfigLimit string
}

// OfPolicy returns the status that a policy is to have.
func OfPolicy(ds *view.DaemonSet, stored *v1alpha1.DaemonSetPolicy, report Report, memory v1alpha1.Memory, setting Setting) *v1alpha1.DaemonSetPolicyStatus {
	limits, reason := setting.Limits, v1alpha1.ReasonCompanionMode
	if setting.ConfigLimit != "" {
		limits, reason = append(slices.Clip(limits), setting.ConfigLimit), v1alpha1.ReasonConfigNotKept
	}
	if ds.Rules.Untolerated != "" && ds.Rules.MayActOnNodes {
		limits, reason = append(slices.Clip(limits), ds.Rules.Untolerated), v1alpha1.ReasonTaintNotTolerated
	}
	if ds.Rules.Denied != "" {
		limits, reason = append(slices.Clip(limits), ds.Rules.Denied), v1alpha1.ReasonNodeActionsDenied
	}
	report.Message = ds.History.WithImages(report.Message, memory.TargetRevision, memory.StableRevision)
	status := describe(stored, report, strings.Join(limits, "; "), ds.Now)
	if len(limits) > 0 {
		meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionLimited).Reason = string(reason)
	}
	setCondition(status, v1alpha1.ConditionGuarded, setting.Guarded, ds.Now)
	status.ObservedDaemonSetGeneration = ds.Generation
	if report.Reason == v1alpha1.ReasonAwaitingStock {
		// The memory is still about an earlier template.
		status.ObservedDaemonSetGeneration = stored.Status.ObservedDaemonSetGeneration
	}
	status.Mode, status.Webhook = setting.Mode.InStatus()
	status.NodeActions = ds.Rules.MayActOnNodes
	status.Nodes, status.Memory = nodeCounts(ds.Fleet.Counts()), memory
	if ds.Rules.Paced() && ds.Rollout.State != view.RollingBack {
		if id, ok := ds.Rules.Rollout.Waves.At(memory.Progress); ok {
			status.Wave = ds.Rules.Rollout.Waves.Title(id)
		}
	}
	return status
}

// WithoutDaemonSet returns the status of a policy whose DaemonSet does not exist; nil if it has that already.
func WithoutDaemonSet(stored *v1alpha1.DaemonSetPolicy, now time.Time) *v1alpha1.DaemonSetPolicyStatus {
	advice := "a policy has the name of its DaemonSet"
	if policy.InheritedFrom(stored) != "" {
		advice = "this policy keeps its revisions for a while in case it is made again, and then goes by itself"
	}
	status := describe(stored, Waiting(v1alpha1.ReasonNoDaemonSet,
		"namespace %s has no DaemonSet named %s; %s", stored.Namespace, policy.DaemonSetName(stored), advice), "", now)
	status.Memory, status.History = stored.Status.Memory, stored.Status.History
	setCondition(status, v1alpha1.ConditionGuarded, nil, now)
	if Compare(&stored.Status, status) == Unchanged {
		return nil
	}
	return status
}

// Change says how a policy's new status differs from the stored one.
type Change uint8

// The values of Change.
const (
	Unchanged Change = iota
	// Informative is a change that only readers need.
	Informative
	// Essential is a change that must be stored before the rollout can go on.
	Essential
)

// Compare returns how a policy's new status differs from the stored one. It names no field of the memory but the slots, so
// a new field is stored without a change here.
func Compare(stored, next *v1alpha1.DaemonSetPolicyStatus) Change {
	// There can be hundreds of slots, and reflection over them would be most of a decision.
	shared := len(stored.Slots) > 0 && len(stored.Slots) == len(next.Slots) && &stored.Slots[0] == &next.Slots[0]
	sameSlots := shared || slices.EqualFunc(stored.Slots, next.Slots, SameSlot)
	a, b := *stored, *next
	a.Slots, b.Slots = nil, nil
	if !sameSlots || a.Phase != b.Phase || !same(&a.Memory, &b.Memory) {
		return Essential
	}
	a.Memory, b.Memory = v1alpha1.Memory{}, v1alpha1.Memory{}
	if a.Nodes != b.Nodes || a.Reason != b.Reason || !same(&a, &b) {
		return Informative
	}
	return Unchanged
}

// same compares by meaning. It tries the stricter comparison first, which is several times faster.
func same[T any](a, b *T) bool { return reflect.DeepEqual(a, b) || equality.Semantic.DeepEqual(a, b) }

// SameSlot reports whether two slots are equal in every field, whatever the time zones.
func SameSlot(a, b v1alpha1.Slot) bool {
	a.Since.Time, b.Since.Time = a.Since.UTC(), b.Since.UTC()
	a.DrainStart.Time, b.DrainStart.Time = a.DrainStart.UTC(), b.DrainStart.UTC()
	return a == b
}

// Clip bounds text that goes into a status, some of which other programs wrote.
func Clip(message string) string { return strings.ToValidUTF8(text.Truncate(message, 1500), "") }

// LimitsSuffix is how a status's reason ends when the controller's mode has limits; empty if it has none.
func LimitsSuffix(limits string) string {
	if limits == "" {
		return ""
	}
	return " (" + limits + ")"
}

// describe puts a report into a new status and its conditions.
func describe(stored *v1alpha1.DaemonSetPolicy, report Report, limits string, now time.Time) *v1alpha1.DaemonSetPolicyStatus {
	status := &v1alpha1.DaemonSetPolicyStatus{
		ObservedGeneration: stored.Generation,
		Phase:              report.Phase,
		Reason:             Clip(report.Message + LimitsSuffix(limits)),
		UnknownGate:        report.UnknownGate,
		Conditions:         slices.Clone(stored.Status.Conditions),
	}
	policy.SetConditions(status, report.Reason, now)
	var limited *metav1.Condition
	if limits != "" {
		limited = &metav1.Condition{Type: v1alpha1.ConditionLimited, Status: metav1.ConditionTrue, Reason: string(v1alpha1.ReasonCompanionMode), Message: limits}
	}
	setCondition(status, v1alpha1.ConditionLimited, limited, now)
	return status
}

// setCondition gives a status a condition of some type, or none.
func setCondition(status *v1alpha1.DaemonSetPolicyStatus, kind string, condition *metav1.Condition, now time.Time) {
	if condition == nil {
		meta.RemoveStatusCondition(&status.Conditions, kind)
		return
	}
	dated := *condition
	dated.ObservedGeneration, dated.LastTransitionTime = status.ObservedGeneration, metav1.NewTime(now.Truncate(time.Second))
	meta.SetStatusCondition(&status.Conditions, dated)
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

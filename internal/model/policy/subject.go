package policy

import (
	"fmt"

	"rollcall.dev/rollcall/api/v1alpha1"
)

// Subject names what a command acts on. A command that has to read the policy again may go on only if its subject is
// still the same, or it would decide about something that nobody has looked at.
type Subject func(policy *v1alpha1.DaemonSetPolicy) string

// TheDaemonSet is the subject of Pause and Resume, which outlast any revision.
func TheDaemonSet(*v1alpha1.DaemonSetPolicy) string { return "the DaemonSet" }

// TheRevision is the subject of PromoteFull, Abort and Retry.
func TheRevision(policy *v1alpha1.DaemonSetPolicy) string {
	return "revision " + policy.Status.TargetRevision
}

// TheStep is the subject of Promote: the wave in progress and, under EachNode, how far it has come.
func TheStep(policy *v1alpha1.DaemonSetPolicy) string {
	rollout := Compile(policy).Rollout
	if rollout == nil {
		return TheRevision(policy)
	}
	id, started := rollout.Waves.At(policy.Status.Progress)
	if !started {
		return TheRevision(policy)
	}
	step := fmt.Sprintf("wave %s of %s", rollout.Waves.Title(id), TheRevision(policy))
	if rollout.Waves[id.Index].Approval == v1alpha1.ApprovalEachNode {
		step += fmt.Sprintf(" (%d updated, %d under way)", policy.Status.Nodes.Updated, len(policy.Status.Slots))
	}
	return step
}

// TheRemovals is the subject of PromoteRemovals.
func TheRemovals(policy *v1alpha1.DaemonSetPolicy) string {
	return fmt.Sprintf("%d held removals under %s", policy.Status.Removals.Held, TheRevision(policy))
}

package policy

import (
	"fmt"

	"rollcall.dev/rollcall/api/v1alpha1"
)

// Subject names what a command acts on. A command that has to read the policy again may go on only if its subject is
// still the same, or it would decide about something that nobody has looked at.
type Subject func(policy *v1alpha1.DaemonSetPolicy, rules *Effective) string

// TheDaemonSet is the subject of Pause and Resume, which outlast any revision.
func TheDaemonSet(*v1alpha1.DaemonSetPolicy, *Effective) string { return "the DaemonSet" }

// TheRevision is the subject of PromoteFull, Abort, Rollback and Retry.
func TheRevision(policy *v1alpha1.DaemonSetPolicy, _ *Effective) string {
	return "revision " + policy.Status.TargetRevision
}

// TheWave is the subject of Promote: the wave in progress and, under EachNode, how far it has come.
func TheWave(policy *v1alpha1.DaemonSetPolicy, rules *Effective) string {
	rollout := rules.Rollout
	if rollout == nil {
		return TheRevision(policy, rules)
	}
	id, started := rollout.Waves.At(policy.Status.Progress)
	if !started {
		return TheRevision(policy, rules)
	}
	wave := fmt.Sprintf("wave %s of %s", rollout.Waves.Title(id), TheRevision(policy, rules))
	if rollout.Waves[id.Index].Approval == v1alpha1.ApprovalEachNode {
		wave += fmt.Sprintf(" (%d updated, %d under way)", policy.Status.Nodes.Updated, len(policy.Status.Slots))
	}
	return wave
}

// TheRemovals is the subject of PromoteRemovals.
func TheRemovals(policy *v1alpha1.DaemonSetPolicy, rules *Effective) string {
	return fmt.Sprintf("%d held removals under %s", policy.Status.Removals.Held, TheRevision(policy, rules))
}

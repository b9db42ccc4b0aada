package history

import (
	"fmt"
	"slices"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
)

// Act records an action in the status that its command has just changed, together with what that makes of the latest rollout.
// So each of several actions is recorded though no controller runs between them. The action needs its ID, time, kind and words.
func Act(before, after *v1alpha1.DaemonSetPolicyStatus, rules *policy.Effective, action v1alpha1.Action) {
	now := action.Time.Time
	recent := add(NoteEdits(before.History, before, before.ObservedGeneration, now), before, action)
	after.History = Record(recent, new(Archive).With(recent), Decision{Before: &before.Memory, After: after, Rules: rules, Now: now})
}

func add(recent v1alpha1.History, status *v1alpha1.DaemonSetPolicyStatus, action v1alpha1.Action) v1alpha1.History {
	action.Time, action.Revision = stamp(action.Time.Time), status.TargetRevision
	if n := len(recent.Rollouts); n > 0 {
		action.Rollout = recent.Rollouts[n-1].Number
	}
	recent.Actions = append(slices.Clip(recent.Actions), fitAction(action))
	return fitRecent(recent)
}

// Mirror notes how the rollout is steered in the memory that a history is stored with.
func Mirror(recent v1alpha1.History, memory *v1alpha1.Memory) v1alpha1.History {
	if recent.Steering = (v1alpha1.Steering{}); len(recent.Rollouts) > 0 {
		recent.Steering = steeringOf(memory)
	}
	return recent
}

func steeringOf(memory *v1alpha1.Memory) v1alpha1.Steering {
	steering := v1alpha1.Steering{Paused: memory.Paused}
	if progress := memory.Progress; progress != nil {
		steering.Approved, steering.Promoted = progress.Wave != nil && progress.Wave.Approved, progress.Promoted
	}
	if failure := policy.FailureOf(memory, memory.TargetRevision); failure != nil {
		steering.Failed, steering.Aborted = true, failure.Aborted
	}
	return steering
}

// NoteEdits adds the actions that were taken by editing the policy, whose status and generation are given. The API server
// does not say who made an edit, so they have no user.
func NoteEdits(recent v1alpha1.History, stored *v1alpha1.DaemonSetPolicyStatus, generation int64, now time.Time) v1alpha1.History {
	rollouts := stored.History.Rollouts
	if len(rollouts) == 0 || stored.DaemonSetUID == "" {
		return recent
	}
	const byHand = "the policy's status was changed without a command that records it"
	was, is, outcome := stored.History.Steering, steeringOf(&stored.Memory), rollouts[len(rollouts)-1].Outcome
	for _, edit := range []struct {
		made   bool
		kind   v1alpha1.ActionKind
		detail string
	}{
		{!was.Paused && is.Paused, v1alpha1.ActionPause, byHand},
		{was.Paused && !is.Paused, v1alpha1.ActionResume, byHand},
		{(!was.Approved && is.Approved) || (!was.Promoted && is.Promoted), v1alpha1.ActionPromote, byHand},
		{!was.Aborted && is.Aborted, v1alpha1.ActionAbort, byHand},
		{was.Failed && !is.Failed, v1alpha1.ActionRetry, byHand},
		{
			generation != stored.ObservedGeneration && (outcome == v1alpha1.OutcomeInProgress || (outcome == v1alpha1.OutcomeHalted && is.Failed)),
			v1alpha1.ActionEdit, "the policy's spec was changed",
		},
	} {
		if edit.made {
			id := fmt.Sprintf("%s-%d-%d", edit.kind, generation, now.UnixMicro())
			recent = add(recent, stored, v1alpha1.Action{ID: id, Time: stamp(now), Action: edit.kind, Detail: edit.detail})
		}
	}
	return recent
}

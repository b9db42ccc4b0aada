// Package history records a DaemonSet's rollouts, and who steered them. The newest part is in the policy's status, so that it is
// written together with each decision and each command. From there it moves to an archive, a ControllerRevision that outlives
// the policy and the DaemonSet, so that the status, which is written for every slot, stays small. Nothing leaves the status
// until the archive is seen to have it, and merging the two again changes nothing, so a kill loses and repeats nothing.
package history

import (
	"cmp"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
)

// Archive is a DaemonSet's history, oldest first. It is a stored format. No method changes it.
type Archive struct {
	Rollouts []v1alpha1.RolloutRecord `json:"rollouts,omitempty"`
	Actions  []v1alpha1.Action        `json:"actions,omitempty"`
	// DroppedThrough is the number of the latest rollout that was dropped, with its actions, for lack of room.
	DroppedThrough int64 `json:"droppedThrough,omitempty"`
	// DroppedActions counts the other actions that were dropped.
	DroppedActions int32 `json:"droppedActions,omitempty"`
	// CountedDrops is how many of those the policy's status still counts too.
	CountedDrops int32 `json:"countedDrops,omitempty"`
	// Enforced is set if the API server refused another user's name when the controller last tried that.
	Enforced bool `json:"enforced,omitempty"`
	// MissingSince is when the DaemonSet was found deleted; zero while it exists.
	MissingSince metav1.Time `json:"missingSince,omitzero"`
}

func byNumber(r v1alpha1.RolloutRecord, number int64) int { return cmp.Compare(r.Number, number) }

// put adds a rollout to a sorted list, or replaces the one of its number.
func put(rollouts []v1alpha1.RolloutRecord, r v1alpha1.RolloutRecord) []v1alpha1.RolloutRecord {
	i, found := slices.BinarySearchFunc(rollouts, r.Number, byNumber)
	if found {
		return slices.Concat(rollouts[:i], []v1alpha1.RolloutRecord{r}, rollouts[i+1:])
	}
	return slices.Concat(rollouts[:i], []v1alpha1.RolloutRecord{r}, rollouts[i:])
}

func (a *Archive) find(number int64) *v1alpha1.RolloutRecord {
	if i, found := slices.BinarySearchFunc(a.Rollouts, number, byNumber); found {
		return &a.Rollouts[i]
	}
	return nil
}

// Latest returns the latest rollout, or nil.
func (a *Archive) Latest() *v1alpha1.RolloutRecord {
	if len(a.Rollouts) == 0 {
		return nil
	}
	return &a.Rollouts[len(a.Rollouts)-1]
}

// supersedes reports whether a record can be a later state of an archived one. An outcome never goes back, so a status that is
// out of date undoes nothing.
func supersedes(later, archived *v1alpha1.RolloutRecord) bool {
	if later.Revision != archived.Revision || !later.Started.Equal(&archived.Started) {
		return false
	}
	switch failed := later.Outcome == v1alpha1.OutcomeHalted || later.Outcome == v1alpha1.OutcomeRolledBack; archived.Outcome {
	case v1alpha1.OutcomeInProgress:
		return true
	case v1alpha1.OutcomeSuperseded:
		return false
	default:
		return failed && archived.Returned.IsZero()
	}
}

// maxGap is how far a record's number may lie beyond the latest. A status that was edited by hand must not use the numbers up.
const maxGap = 1_000_000

// hasRollout reports whether a record has nothing to add to the archive.
func (a *Archive) hasRollout(r *v1alpha1.RolloutRecord) bool {
	archived := a.find(r.Number)
	if archived == nil {
		latest := a.Latest()
		return r.Number <= a.DroppedThrough || (r.Number > maxGap && (latest == nil || r.Number-maxGap > latest.Number))
	}
	return !supersedes(r, archived) || reflect.DeepEqual(r, archived) || equality.Semantic.DeepEqual(r, archived)
}

// hasAction reports whether an action has nothing to add to the archive. What is archived never changes.
func (a *Archive) hasAction(action v1alpha1.Action) bool {
	return (action.Rollout != 0 && action.Rollout <= a.DroppedThrough) ||
		slices.ContainsFunc(a.Actions, func(archived v1alpha1.Action) bool { return archived.ID == action.ID })
}

// With returns the archive with what a policy's status adds. It is not bounded.
func (a *Archive) With(recent v1alpha1.History) *Archive {
	next := *a
	for _, r := range recent.Rollouts {
		if r = fit(r); !next.hasRollout(&r) {
			next.Rollouts = put(next.Rollouts, r)
		}
	}
	for _, action := range lastActions(recent.Actions) {
		if !next.hasAction(action) {
			next.Actions = append(slices.Clip(next.Actions), action)
		}
	}
	next.DroppedActions += max(0, recent.DroppedActions-a.CountedDrops)
	next.CountedDrops = recent.DroppedActions
	return &next
}

// Remainder returns what a policy's status must still hold: the latest rollout, and whatever the archive lacks.
func (a *Archive) Remainder(recent v1alpha1.History) v1alpha1.History {
	rest := v1alpha1.History{Steering: recent.Steering, DroppedActions: recent.DroppedActions}
	for _, r := range recent.Rollouts {
		if r = fit(r); !a.hasRollout(&r) {
			rest.Rollouts = put(rest.Rollouts, r)
		}
	}
	if latest := a.Latest(); latest != nil && (len(rest.Rollouts) == 0 || rest.Rollouts[len(rest.Rollouts)-1].Number < latest.Number) {
		rest.Rollouts = append(rest.Rollouts, *latest)
	}
	for _, action := range lastActions(recent.Actions) {
		if !a.hasAction(action) {
			rest.Actions = append(rest.Actions, action)
		}
	}
	if rest.DroppedActions <= a.CountedDrops {
		rest.DroppedActions = 0
	}
	return rest
}

// worthWriting reports whether an archive adds more to the stored one than the waves of a rollout in progress.
func (a *Archive) worthWriting(stored *Archive) bool {
	if len(a.Rollouts) != len(stored.Rollouts) || len(a.Actions) != len(stored.Actions) || a.CountedDrops != stored.CountedDrops ||
		!a.MissingSince.Equal(&stored.MissingSince) {
		return true
	}
	if len(a.Rollouts) == 0 || &a.Rollouts[0] == &stored.Rollouts[0] {
		return false
	}
	for i := range a.Rollouts {
		if r := &a.Rollouts[i]; r.Outcome != v1alpha1.OutcomeInProgress && !stored.hasRollout(r) {
			return true
		}
	}
	return false
}

// bounded returns the archive without as many of the oldest rollouts and actions as it takes to fit MaxArchiveBytes.
func (a *Archive) bounded() *Archive {
	next := *a
	actions, size := lastFitting(a.Actions, archivedActionBytes)
	next.DroppedActions += int32(len(a.Actions) - len(actions))
	next.Rollouts, _ = lastFitting(a.Rollouts, MaxArchiveBytes-envelopeBytes-size)
	if dropped := len(a.Rollouts) - len(next.Rollouts); dropped > 0 {
		next.DroppedThrough = a.Rollouts[dropped-1].Number
	}
	next.Actions = slices.DeleteFunc(slices.Clone(actions), func(action v1alpha1.Action) bool {
		return action.Rollout != 0 && action.Rollout <= next.DroppedThrough
	})
	return &next
}

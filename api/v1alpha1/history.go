package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// History is the newest part of a DaemonSet's history, which is written together with the decisions that it tells of. The
// controller moves the rest to a ControllerRevision that outlives the policy. Read both with `rollcall history`.
type History struct {
	// Rollouts are the latest rollout, and earlier ones that are yet to be moved, oldest first.
	// +listType=atomic
	Rollouts []RolloutRecord `json:"rollouts,omitempty"`
	// Actions are those that are yet to be moved, oldest first.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Actions []Action `json:"actions,omitempty"`
	// DroppedActions counts the actions that were dropped for lack of room before they could be moved.
	DroppedActions int32 `json:"droppedActions,omitempty"`
	// Steering is how the rollout stood when the history was last written. It shows what was changed since by other means than
	// rollcall's commands.
	// +optional
	Steering Steering `json:"steering,omitzero"`
}

// Steering is the part of a rollout's state that people change.
type Steering struct {
	// Paused is set during a pause.
	Paused bool `json:"paused,omitempty"`
	// Approved is set while the wave in progress has an approval.
	Approved bool `json:"approved,omitempty"`
	// Promoted is set once the remaining soaks and approvals are waived.
	Promoted bool `json:"promoted,omitempty"`
	// Failed is set while the target counts as failed.
	Failed bool `json:"failed,omitempty"`
	// Aborted is set while it counts as aborted.
	Aborted bool `json:"aborted,omitempty"`
}

// Outcome is what became of a rollout.
type Outcome string

// The values of Outcome.
const (
	// OutcomeInProgress means that the rollout has not ended, though it may be waiting or paused.
	OutcomeInProgress Outcome = "InProgress"
	// OutcomeCompleted means that the revision became stable. Only its own rollback changes that.
	OutcomeCompleted Outcome = "Completed"
	// OutcomeHalted means that the revision failed, and its pods were left where they were.
	OutcomeHalted Outcome = "Halted"
	// OutcomeRolledBack means that the revision was given up for an earlier one.
	OutcomeRolledBack Outcome = "RolledBack"
	// OutcomeSuperseded means that the template changed, or the DaemonSet or its policy went, before the rollout had ended.
	OutcomeSuperseded Outcome = "Superseded"
)

// RolloutRecord is one attempt to roll out a revision. A retry is another.
type RolloutRecord struct {
	// Number counts the rollouts of DaemonSets of this name, from 1.
	// +optional
	Number int64 `json:"number"`
	// Revision is the hash of the revision that was rolled out.
	// +optional
	Revision string `json:"revision"`
	// From is the hash of the revision that was stable when it began.
	From string `json:"from,omitempty"`
	// Images are those of the revision's containers, and then of its init containers.
	// +listType=atomic
	Images []string `json:"images,omitempty"`
	// DroppedImages counts those that were left out for lack of room.
	DroppedImages int32 `json:"droppedImages,omitempty"`
	// FirstInstall is set if the DaemonSet had no stable revision.
	FirstInstall bool `json:"firstInstall,omitempty"`
	// Partial is set if the rollout began before the history did. Started is then when it was first recorded.
	Partial bool `json:"partial,omitempty"`
	// Started is when it began.
	// +optional
	Started metav1.Time `json:"started,omitzero"`
	// Ended is when it got its outcome.
	// +optional
	Ended metav1.Time `json:"ended,omitzero"`
	// Completed is when the revision became stable. It stays after a rollback.
	// +optional
	Completed metav1.Time `json:"completed,omitzero"`
	// Outcome is InProgress, Completed, Halted, RolledBack or Superseded.
	Outcome Outcome `json:"outcome,omitempty"`
	// Reason is the gate that failed it, or what else ended it early.
	Reason Reason `json:"reason,omitempty"`
	// Message says what was seen.
	Message string `json:"message,omitempty"`
	// Gate is the name of the Prometheus or webhook gate that failed it.
	Gate string `json:"gate,omitempty"`
	// Nodes are the first few nodes on which it failed.
	// +listType=atomic
	Nodes []string `json:"nodes,omitempty"`
	// RolledBackTo is the hash of the revision that it was given up for.
	RolledBackTo string `json:"rolledBackTo,omitempty"`
	// Returned is when its nodes were back on that revision.
	// +optional
	Returned metav1.Time `json:"returned,omitzero"`
	// Waves are the waves that it entered, in order.
	// +listType=atomic
	Waves []WaveRecord `json:"waves,omitempty"`
	// DroppedWaves counts those after the first that were left out for lack of room.
	DroppedWaves int32 `json:"droppedWaves,omitempty"`
}

// WaveRecord is one wave of a recorded rollout.
type WaveRecord struct {
	// Name is the wave's name. With eachValueOf, a slash and the label's value follow.
	// +optional
	Name string `json:"name"`
	// Started is when the rollout entered it.
	// +optional
	Started metav1.Time `json:"started,omitzero"`
	// Ended is when the rollout left it, or ended.
	// +optional
	Ended metav1.Time `json:"ended,omitzero"`
	// Passed is set if the rollout went on from it.
	Passed bool `json:"passed,omitempty"`
	// Updated is how many nodes in all ran the revision when it ended.
	Updated int32 `json:"updated,omitempty"`
}

// ActionKind is what someone did to a rollout. Later releases may add more.
// +kubebuilder:validation:MaxLength=32
type ActionKind string

// The values of ActionKind. All but the last are rollcall's commands.
const (
	ActionPromote  ActionKind = "promote"
	ActionPause    ActionKind = "pause"
	ActionResume   ActionKind = "resume"
	ActionAbort    ActionKind = "abort"
	ActionRetry    ActionKind = "retry"
	ActionRollback ActionKind = "rollback"
	// ActionEdit is a change to the policy's spec while a rollout is in progress or halted.
	ActionEdit ActionKind = "edit"
)

// Action records who steered a rollout, and why.
type Action struct {
	// ID tells the action from all others.
	// +kubebuilder:validation:MaxLength=64
	ID string `json:"id,omitempty"`
	// Time is when it was taken, by the clock of whoever recorded it.
	// +optional
	Time metav1.Time `json:"time,omitzero"`
	// Action is promote, pause, resume, abort, retry, rollback or edit.
	Action ActionKind `json:"action,omitempty"`
	// Rollout is the number of the rollout that was the latest then; absent if none was recorded.
	Rollout int64 `json:"rollout,omitempty"`
	// Revision is the hash of the DaemonSet's template then.
	// +kubebuilder:validation:MaxLength=128
	Revision string `json:"revision,omitempty"`
	// User is who took it, as the API server knows them; absent if that is not known.
	// +kubebuilder:validation:MaxLength=512
	User string `json:"user,omitempty"`
	// Verified is set if the API server would have refused another user's name. The controller checks that before it moves the action.
	Verified bool `json:"verified,omitempty"`
	// Reason is what the user gave as --reason.
	// +kubebuilder:validation:MaxLength=512
	Reason string `json:"reason,omitempty"`
	// Detail says what the action did.
	// +kubebuilder:validation:MaxLength=256
	Detail string `json:"detail,omitempty"`
}

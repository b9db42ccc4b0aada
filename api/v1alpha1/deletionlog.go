package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// DeletionLogFormat is the format that this release writes. It rises only with a change that older readers would
// misread; new fields and new values of existing ones do not raise it.
const DeletionLogFormat = 1

// CheckpointName is the name of the DeletionLog that holds the checkpoint.
const CheckpointName = "checkpoint"

// DeletionLog is one page of the record of why a namespace's daemon pods were deleted. It has no owner, so it outlives
// pods, nodes and DaemonSets. Read it with `rollcall deletions`.
//
// +kubebuilder:object:root=true
// +kubebuilder:printcolumn:name="Format",type=integer,JSONPath=`.format`
// +kubebuilder:printcolumn:name="Written",type=date,JSONPath=`.written`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type DeletionLog struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Format is the version of the stored format. A reader skips a page whose format it does not know.
	// +kubebuilder:validation:Minimum=1
	Format int32 `json:"format"`
	// Began is when a controller first kept the record. Nothing is known of earlier deletions.
	// +optional
	Began metav1.Time `json:"began,omitzero"`
	// Written is when a controller last added to this page.
	// +optional
	Written metav1.Time `json:"written,omitzero"`
	// Deletions are the page's records.
	// +listType=atomic
	Deletions []Deletion `json:"deletions,omitempty"`
	// Gaps are times when no controller is known to have been watching.
	// +listType=atomic
	Gaps []Gap `json:"gaps,omitempty"`
	// Dropped accounts for the records that are no longer kept.
	// +listType=atomic
	Dropped []Dropped `json:"dropped,omitempty"`
	// Checkpoint is set only in the one DeletionLog named "checkpoint", in the namespace of the controller's Lease.
	Checkpoint *Checkpoint `json:"checkpoint,omitempty"`
}

// DeletionLogList is a list of pages.
//
// +kubebuilder:object:root=true
type DeletionLogList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []DeletionLog `json:"items"`
}

// Deletion records why one pod was deleted.
type Deletion struct {
	// Time is when the deletion was requested. If nobody saw that, it is when the pod was known to be gone.
	Time metav1.Time `json:"time"`
	// DaemonSet is the name of the pod's owner.
	DaemonSet string `json:"daemonSet"`
	// Pod is the pod's name.
	Pod string `json:"pod"`
	// PodUID identifies the record: a pod has only one.
	PodUID types.UID `json:"podUID,omitempty"`
	// PodCreated is when the pod was created.
	// +optional
	PodCreated metav1.Time `json:"podCreated,omitzero"`
	// Node is the node that the pod was bound or pinned to.
	// +optional
	Node string `json:"node"`
	// Revision is the hash of the pod's revision.
	Revision string `json:"revision,omitempty"`
	// Cause is one word, such as Rollout, Evicted or Unknown. Later releases may add more.
	Cause string `json:"cause"`
	// Detail gives the facts behind the cause, for people.
	// +optional
	Detail string `json:"detail"`
	// Inferred is set when the cause was deduced, and clear when rollcall made the deletion and knew why.
	// +optional
	Inferred bool `json:"inferred"`
	// NewRevision is the hash of the revision that was to take the pod's place, for Rollout and Rollback.
	NewRevision string `json:"newRevision,omitempty"`
	// Label is the key of the node label that no longer fitted, for Placement.
	Label string `json:"label,omitempty"`
	// Taint is the taint that was not tolerated, as key=value:effect, for Taint.
	Taint string `json:"taint,omitempty"`
	// Changed is Node or Template, for Placement and Taint; absent if that could not be told.
	Changed Change `json:"changed,omitempty"`
}

// Change is the side that changed when a pod and its node stopped fitting each other.
type Change string

// The values of Change.
const (
	ChangedNode     Change = "Node"
	ChangedTemplate Change = "Template"
)

// Gap is a time when no controller is known to have been watching.
type Gap struct {
	// From is when a controller was last known to be watching.
	From metav1.Time `json:"from"`
	// To is when one was watching again.
	To metav1.Time `json:"to"`
	// Recovery is how much of that time the API server's history still held: Full, Partial or None.
	Recovery Recovery `json:"recovery"`
}

// Recovery is how much of a gap could be made up for.
type Recovery string

// The values of Recovery.
const (
	// RecoveryFull means that every deletion of the gap is recorded.
	RecoveryFull Recovery = "Full"
	// RecoveryPartial means that pods which were both created and deleted within the gap may be missing.
	RecoveryPartial Recovery = "Partial"
	// RecoveryNone means that any deletion of the gap may be missing.
	RecoveryNone Recovery = "None"
)

// Dropped counts records that were dropped for one reason.
type Dropped struct {
	// Reason is Age, Count, Flapping or Unwritten.
	Reason DropReason `json:"reason"`
	// Count is how many records were dropped.
	Count int64 `json:"count"`
	// Newest is the time of the newest of them.
	Newest metav1.Time `json:"newest"`
	// DaemonSet is the one whose records were dropped for Flapping; absent when several are counted together.
	DaemonSet string `json:"daemonSet,omitempty"`
	// Node is the node whose records were dropped for Flapping; absent when several are counted together.
	Node string `json:"node,omitempty"`
}

// DropReason is why records were dropped.
type DropReason string

// The values of DropReason.
const (
	// DroppedForAge means that the records were older than the controller keeps.
	DroppedForAge DropReason = "Age"
	// DroppedForCount means that the records were the oldest of a namespace that had too many.
	DroppedForCount DropReason = "Count"
	// DroppedForFlapping means that the records were the oldest of a node that had far more than its share.
	DroppedForFlapping DropReason = "Flapping"
	// DroppedUnwritten means that the records were given up, after too many had piled up that could not be written.
	DroppedUnwritten DropReason = "Unwritten"
)

// Checkpoint tells the next controller where to take up the record.
type Checkpoint struct {
	// Time is when the controller was last known to be watching.
	Time metav1.Time `json:"time"`
	// PodVersion is a resource version of pods up to which every deletion is stored.
	PodVersion string `json:"podVersion"`
	// Stopped is set when the controller shut down at Time.
	Stopped bool `json:"stopped,omitempty"`
	// Unwritten are the exceptions to PodVersion: by namespace, the time of the oldest record that could not be written.
	Unwritten map[string]metav1.Time `json:"unwritten,omitempty"`
}

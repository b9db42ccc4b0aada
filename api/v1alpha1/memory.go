package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Memory is what a rollout must not forget. The controller stores a change to it before acting on that change.
type Memory struct {
	// DaemonSetUID identifies the DaemonSet that the fields below are about. A new DaemonSet of the same name keeps
	// only the stable, former and failed revisions.
	DaemonSetUID types.UID `json:"daemonSetUID,omitempty"`
	// Guarded is set while, in companion mode, the guard keeps the stock controller from deleting the pods, so that rollcall
	// replaces and removes them.
	Guarded bool `json:"guarded,omitempty"`

	// StableRevision is the hash of the last revision that passed every wave.
	StableRevision string `json:"stableRevision,omitempty"`
	// StableNeverAvailable is set while no pod of the stable revision has been seen available. It is then just what most nodes ran
	// when the template changed.
	StableNeverAvailable bool `json:"stableNeverAvailable,omitempty"`
	// FormerRevisions are the hashes of earlier stable revisions that are still stored, the latest first. A template that
	// equals the first is a rollback.
	// +listType=atomic
	FormerRevisions []string `json:"formerRevisions,omitempty"`
	// CoverageBefore is how many nodes ran the stable revision when the latest rollout began. A rollback that leaves about as
	// many with a pod is not held by the default removal.limit.
	CoverageBefore int32 `json:"coverageBefore,omitempty"`

	// ProbationStart is when the stable revision passed its last wave, for as long as its probation lasts.
	ProbationStart *metav1.MicroTime `json:"probationStart,omitempty"`
	// Reversion is set when a revision that had become stable was left for an earlier one, until the next rollout.
	Reversion *Reversion `json:"reversion,omitempty"`
	// TargetRevision is the hash of the DaemonSet's template.
	TargetRevision string `json:"targetRevision,omitempty"`
	// Paused is set by `rollcall pause`.
	Paused bool `json:"paused,omitempty"`
	// Progress is how far the rollout of the target has come.
	Progress *Progress `json:"progress,omitempty"`
	// Staging is the account of spec.rollout.firstInstall.
	Staging *Staging `json:"staging,omitempty"`
	// Slots are the nodes whose pod is being replaced. Each counts against maxUnavailable.
	// +listType=atomic
	Slots []Slot `json:"slots,omitempty"`
	// LastSlotTime is when a slot was last given, for minInterval.
	LastSlotTime *metav1.MicroTime `json:"lastSlotTime,omitempty"`
	// Excused lists the nodes that were unwell before the rollout reached them. Their pod fails no gate until the target
	// has been available there.
	// +optional
	Excused NameSet `json:"excused,omitzero"`
	// Displaced lists the nodes that gave up a stable pod for the target, though a taint lets stable schedule no other there.
	// If they go back, their pod tolerates that taint.
	// +optional
	Displaced NameSet `json:"displaced,omitzero"`
	// Undrained lists the nodes that are passed over because their drain did not finish; at most 500.
	// +listType=atomic
	Undrained []UndrainedNode `json:"undrained,omitempty"`
	// NodeRecords are what the gates have counted on updated nodes that have had trouble; at most 100.
	// +listType=atomic
	NodeRecords []NodeRecord `json:"nodeRecords,omitempty"`
	// ToleratedFailures counts the target's results out of bounds, for each Prometheus gate that has a failureLimit.
	// +listType=atomic
	ToleratedFailures []ToleratedFailures `json:"toleratedFailures,omitempty"`
	// Harm is what the gate workloads suspects, and how long the wave has waited for that.
	Harm *Harm `json:"harm,omitempty"`
	// FailedRevisions are the latest revisions that failed. They are not tried again until `rollcall retry`.
	// +listType=atomic
	FailedRevisions []Failure `json:"failedRevisions,omitempty"`
	// AbandonedRevisions are hashes of earlier targets that never became stable and that some pod still runs.
	// +listType=atomic
	AbandonedRevisions []string `json:"abandonedRevisions,omitempty"`
	// StableTrial is how the stable revision last fared on a node in this attempt or its rollback: Passed or Failed.
	StableTrial Trial `json:"stableTrial,omitempty"`
	// Removals is the account of spec.removal.limit.
	// +optional
	Removals Removals `json:"removals,omitzero"`
}

// Reversion records the return to an earlier stable revision.
type Reversion struct {
	// From is the hash of the revision that was left.
	From string `json:"from"`
	// Time is when it was left.
	Time metav1.MicroTime `json:"time"`
}

// ToleratedFailures is how much of one gate's failureLimit a release has used.
type ToleratedFailures struct {
	// Gate is the gate's name.
	Gate string `json:"gate"`
	// Count is how many of its results were out of bounds.
	Count int32 `json:"count"`
	// Time is when the last of them came.
	Time metav1.MicroTime `json:"time"`
}

// NodeRecord is what the gates have counted on one updated node.
type NodeRecord struct {
	// Node is the node's name.
	Node string `json:"node"`
	// NodeUID tells the node from a later one of the same name.
	NodeUID types.UID `json:"nodeUID,omitempty"`
	// UnavailableSince is when progressDeadline began to count.
	UnavailableSince *metav1.MicroTime `json:"unavailableSince,omitempty"`
	// NodeDown is set while the node itself is down.
	NodeDown bool `json:"nodeDown,omitempty"`
	// ShutDown is set while the node is down after an orderly shutdown.
	ShutDown bool `json:"shutDown,omitempty"`
	// Reboots counts the node's reboots that have followed closely on each other.
	Reboots int32 `json:"reboots,omitempty"`
	// LastReboot is when the latest of them was seen.
	LastReboot *metav1.MicroTime `json:"lastReboot,omitempty"`
	// FailedPods counts the target's pods that have failed on the node.
	FailedPods int32 `json:"failedPods,omitempty"`
	// Evicted is set once a pod has been evicted for the node's pressure, which does not count the first time.
	Evicted bool `json:"evicted,omitempty"`
	// LastFailedPod is the UID of the last pod that failed, so that it is counted once.
	LastFailedPod types.UID `json:"lastFailedPod,omitempty"`
	// Pod is the UID of the pod that ignoredRestarts is about.
	Pod types.UID `json:"pod,omitempty"`
	// IgnoredRestarts counts the restarts that do not count against maxRestarts, as they came of a reboot or while the node
	// was excused.
	IgnoredRestarts int32 `json:"ignoredRestarts,omitempty"`
}

// Trial is how a revision fared on a node.
type Trial string

// The values of Trial.
const (
	TrialPassed Trial = "Passed"
	TrialFailed Trial = "Failed"
)

// Progress is one attempt to roll out the target revision. A new template or a retry starts another, which is what
// binds approvals to one revision.
type Progress struct {
	// Wave is the wave in progress. It is absent until waitFor is met.
	Wave *WaveProgress `json:"wave,omitempty"`
	// Passed has the keys of the waves that have passed or were skipped. A wave that is inserted among them is still run.
	// +listType=atomic
	Passed []string `json:"passed,omitempty"`
	// Proven is set once the target has been available on some node for the first wave's soak, with no restart.
	Proven bool `json:"proven,omitempty"`
	// StableWasFailing is set if most pods of the stable revision were failing when this attempt began. The target then has no
	// probation, which would go back to those.
	StableWasFailing bool `json:"stableWasFailing,omitempty"`
	// ExtraNodes counts the nodes that `rollcall promote` has allowed an unproven target beyond the first wave or the budget.
	ExtraNodes int32 `json:"extraNodes,omitempty"`
	// Withdrawn lists the nodes that went back to stable to make room for another: unwell ones, and those that were shut down or
	// are being scaled down. While they stay so, they do not get the target again until it is proven.
	// +optional
	Withdrawn NameSet `json:"withdrawn,omitzero"`
	// RemovalsApproved is set by `rollcall promote --removals`: the target may leave the nodes that it does not admit.
	RemovalsApproved bool `json:"removalsApproved,omitempty"`
	// LostNodes are the first few nodes that went down with the target and did not come back.
	// +listType=atomic
	LostNodes []LostNode `json:"lostNodes,omitempty"`
	// Members are the nodes chosen for the waves that have a count.
	// +listType=atomic
	Members []WaveMembers `json:"members,omitempty"`
	// AdmitsNewNodes is set once the first wave has passed: nodes that only the target admits then begin to get their pod.
	AdmitsNewNodes bool `json:"admitsNewNodes,omitempty"`
	// Promoted is set by `rollcall promote --full`.
	Promoted bool `json:"promoted,omitempty"`
	// Reached lists the nodes that have got the target through a slot. Only the pod webhook needs it, and so it is kept
	// only in companion mode.
	// +optional
	Reached NameSet `json:"reached,omitzero"`
	// Stranded lists the nodes that get the target ahead of their wave, because the stable revision could not start there.
	// +optional
	Stranded NameSet `json:"stranded,omitzero"`
	// TargetForNewSince is set while newNodes: Target is in force. A node that has joined since then gets the target as its first pod.
	TargetForNewSince *metav1.Time `json:"targetForNewSince,omitempty"`
	// SpentPods are pods of the target that had failed before this attempt. They are replaced, not judged.
	// +optional
	SpentPods NameSet `json:"spentPods,omitzero"`
}

// LostNode is a node that went down with the target and did not come back.
type LostNode struct {
	// Node is the node's name.
	Node string `json:"node"`
	// NodeUID tells the node from a later one of the same name.
	NodeUID types.UID `json:"nodeUID,omitempty"`
	// ShutDown is set if it went down in an orderly shutdown.
	ShutDown bool `json:"shutDown,omitempty"`
}

// WaveProgress is the state of the wave in progress.
type WaveProgress struct {
	// Name is the wave's name.
	Name string `json:"name"`
	// Key identifies the wave when the policy's waves are edited: its name or, if it has none, a hash of its fields.
	Key string `json:"key,omitempty"`
	// First is set if no wave had passed when this one began. Its soak then defaults to 2m.
	First bool `json:"first,omitempty"`
	// Value is the label value, in a wave with eachValueOf.
	Value string `json:"value,omitempty"`
	// Pool is how many nodes matched a counted wave when its members were first chosen.
	Pool int32 `json:"pool,omitempty"`
	// Begun is set once a node of this wave has been given a slot.
	Begun bool `json:"begun,omitempty"`
	// SoakStart is when the wave's nodes had all become available.
	SoakStart *metav1.MicroTime `json:"soakStart,omitempty"`
	// Interruptions counts how often the soak has had to start again.
	Interruptions int32 `json:"interruptions,omitempty"`
	// Soaked is set once the soak is over.
	Soaked bool `json:"soaked,omitempty"`
	// Approved is set by `rollcall promote`. The next wave, or under EachNode the next node, uses it up.
	Approved bool `json:"approved,omitempty"`
}

// WaveMembers are the nodes of one counted wave.
type WaveMembers struct {
	// Wave is the wave's key, or its name.
	Wave string `json:"wave"`
	// Nodes are the wave's members.
	// +optional
	Nodes NameSet `json:"nodes,omitzero"`
}

// Slot is one node's permission to have its pod replaced.
type Slot struct {
	// Node is the node's name.
	Node string `json:"node"`
	// NodeUID tells the node from a later one of the same name.
	NodeUID types.UID `json:"nodeUID,omitempty"`
	// Revision is the hash of the revision that the node is to get.
	Revision string `json:"revision"`
	// Since is when the slot was given for that revision.
	Since metav1.MicroTime `json:"since"`
	// Step is the step of the node's update that may act now. Absent, it is Replace. A step that only watches, as Verify
	// does, is not stored.
	Step SlotStep `json:"step,omitempty"`
	// DrainStart is when the slot came to the step Drain, if it began with another.
	// +optional
	DrainStart metav1.MicroTime `json:"drainStart,omitzero"`
	// WaitingFor is what a step before Replace waits for, or what keeps a step from being undone.
	// +optional
	WaitingFor StepWait `json:"waitingFor,omitzero"`
	// Releasing is set when the slot has ended, for as long as undoing its steps takes.
	Releasing bool `json:"releasing,omitempty"`
}

// StepWait is what a step of a node's update waits for.
type StepWait struct {
	// Reason says it in a word, for programs.
	Reason StepReason `json:"reason,omitempty"`
	// Message says it for people, in words that follow "waiting for".
	Message string `json:"message,omitempty"`
}

// StepReason is the kind of a StepWait. Later releases may add more.
type StepReason string

// The values of StepReason that every slot can have.
const (
	// WaitOldPod is the old pod's deletion, or its end.
	WaitOldPod StepReason = "OldPod"
	// WaitNewPod is the new pod's creation, or its becoming available.
	WaitNewPod StepReason = "NewPod"
	// WaitNodeWrite is a change to the node that the API server has refused.
	WaitNodeWrite StepReason = "NodeWrite"
)

// SlotStep names a step in the update of one node. Later releases may add more.
type SlotStep string

// The values of SlotStep.
const (
	// StepReplace deletes the node's outdated pod or, under surge, creates the new one.
	StepReplace SlotStep = "Replace"
	// StepVerify waits until the new pod is available, or fails a gate.
	StepVerify SlotStep = "Verify"
)

// Failure records why a revision was given up.
type Failure struct {
	// Revision is the hash of the revision that failed.
	Revision string `json:"revision"`
	// Reason is the gate that failed, or Aborted.
	Reason Reason `json:"reason"`
	// Gate is the name of the Prometheus or webhook gate that failed, when the reason is MetricOutOfRange or WebhookGateFailed.
	Gate string `json:"gate,omitempty"`
	// Message says what was seen.
	Message string `json:"message,omitempty"`
	// Nodes are the first few nodes on which it was seen.
	// +listType=atomic
	Nodes []string `json:"nodes,omitempty"`
	// Workloads are the first few that suffered, when the reason is WorkloadsHarmed.
	// +listType=atomic
	Workloads []HarmedWorkload `json:"workloads,omitempty"`
	// Time is when it failed.
	Time metav1.MicroTime `json:"time"`
	// FirstInstall is set if it failed as the DaemonSet's first install.
	FirstInstall bool `json:"firstInstall,omitempty"`
	// Aborted is set by `rollcall abort`, which rolls back whatever onFailure says.
	Aborted bool `json:"aborted,omitempty"`
}

// Removals is the account of spec.removal.limit.
type Removals struct {
	// Held is how many removals wait for `rollcall promote --removals`.
	Held int32 `json:"held,omitempty"`
	// ForTemplate is set when those held are the nodes that the target drops. Their approval then lasts for its rollout.
	ForTemplate bool `json:"forTemplate,omitempty"`
	// Approved is how many removals `rollcall promote --removals` has allowed that are yet to be made.
	Approved int32 `json:"approved,omitempty"`
	// Cleared lists the nodes whose pod may be removed now.
	// +optional
	Cleared NameSet `json:"cleared,omitzero"`
	// InGrace lists the nodes that keep their pod for removal.grace; at most 100.
	// +listType=atomic
	InGrace []IneligibleNode `json:"inGrace,omitempty"`
	// Recent lists the removals that count against the limit.
	// +listType=atomic
	Recent []RemovalBatch `json:"recent,omitempty"`
}

// IneligibleNode records since when a node has been ineligible.
type IneligibleNode struct {
	// Node is the node's name.
	Node string `json:"node"`
	// Since is when its grace began.
	Since metav1.MicroTime `json:"since"`
}

// RemovalBatch counts removals made close together.
type RemovalBatch struct {
	// Time is when the last of them was cleared.
	Time metav1.MicroTime `json:"time"`
	// Count is how many there were.
	Count int32 `json:"count"`
}

package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Phase sums up a rollout in one word.
type Phase string

// The values of Phase.
const (
	// PhaseStable means that the template is the stable revision, and every node that can run it does. The condition
	// Ready is true.
	PhaseStable Phase = "Stable"
	// PhaseProgressing means that the rollout is updating nodes, soaking or rolling back. The condition Reconciling is
	// true.
	PhaseProgressing Phase = "Progressing"
	// PhaseWaiting means that the rollout waits for what the reason names, such as an approval or a window. The
	// condition Reconciling is true, or Stalled if the policy cannot be followed or is in a cycle of waitFor.
	PhaseWaiting Phase = "Waiting"
	// PhasePaused means that someone ran `rollcall pause`. The condition Reconciling is true.
	PhasePaused Phase = "Paused"
	// PhaseHalted means that a gate failed and the rollout has stopped where it was, or a rollback cannot go on.
	// The condition Stalled is true.
	PhaseHalted Phase = "Halted"
	// PhaseRolledBack means that the target failed or was aborted, and its nodes are back on the stable revision. The
	// condition Stalled is true.
	PhaseRolledBack Phase = "RolledBack"
)

// Mode is how the controller that follows a policy works with the stock controller.
type Mode string

// The values of Mode.
const (
	ModeReplace   Mode = "Replace"
	ModeCompanion Mode = "Companion"
)

// ConditionLimited is present, and true, when the controller cannot, or may not, do all that the policy asks.
const ConditionLimited = "Limited"

// ConditionGuarded says whether the API server refuses the stock controller's deletions of the DaemonSet's pods. It is
// present in companion mode, on a policy that has any rule.
const ConditionGuarded = "Guarded"

// The types of a policy's conditions, as kstatus reads them.
const (
	ConditionReady       = "Ready"
	ConditionReconciling = "Reconciling"
	ConditionStalled     = "Stalled"
)

// DaemonSetPolicyStatus says where a rollout stands. It also holds all that the controller must remember across a
// restart, in the fields from daemonSetUID on.
type DaemonSetPolicyStatus struct {
	// ObservedGeneration is the policy's generation that this status describes; 0 until a controller has seen it.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// ObservedDaemonSetGeneration is the DaemonSet's generation that this status describes.
	ObservedDaemonSetGeneration int64 `json:"observedDaemonSetGeneration,omitempty"`
	// Phase sums up the rollout in one word: Stable, Progressing, Waiting, Paused, Halted or RolledBack.
	Phase Phase `json:"phase,omitempty"`
	// Reason is a sentence for people that says why the rollout is in its phase, and names the nodes concerned.
	// Programs should read the reason of a condition.
	Reason string `json:"reason,omitempty"`
	// Wave is the name of the wave in progress. With eachValueOf, a slash and the label's value follow.
	Wave string `json:"wave,omitempty"`
	// UnknownGate is the name of the Prometheus or webhook gate that cannot be evaluated, while the reason is GateUnknown.
	UnknownGate string `json:"unknownGate,omitempty"`
	// ChangedConfigMaps names the ConfigMaps that no longer hold what the stable revision has worked with.
	// +listType=atomic
	ChangedConfigMaps []string `json:"changedConfigMaps,omitempty"`
	// Mode is the mode of the controller that wrote this status: Replace or Companion.
	Mode Mode `json:"mode,omitempty"`
	// Webhook is set when, in companion mode, the pod webhook gives nodes the stable revision.
	Webhook bool `json:"webhook,omitempty"`
	// NodeActions is set when the controller may drain, lock and untaint nodes for the DaemonSets of this namespace. It is for
	// readers: the controller goes by its --node-action-namespaces alone.
	NodeActions bool `json:"nodeActions,omitempty"`
	// LockedNodes are the first 50 nodes that wait for another DaemonSet of the exclusionGroup.
	// +listType=atomic
	LockedNodes []LockedNode `json:"lockedNodes,omitempty"`
	// Nodes counts the nodes by state.
	// +optional
	Nodes NodeCounts `json:"nodes,omitzero"`
	// Conditions are Ready, Reconciling and Stalled, as kstatus reads them. Limited is added when the controller
	// cannot, or may not, do all that the policy asks. In companion mode, Guarded says whether the guard protects the DaemonSet.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	Memory `json:",inline"`

	// History is the newest part of what `rollcall history` shows. No decision depends on it.
	// +optional
	History History `json:"history,omitzero"`
}

// NodeCounts counts a DaemonSet's nodes.
type NodeCounts struct {
	// Desired is how many nodes should run a pod of the DaemonSet's template.
	// +optional
	Desired int32 `json:"desired"`
	// Updated is how many of the desired nodes run that template.
	// +optional
	Updated int32 `json:"updated"`
	// Available is how many nodes have a pod that has been Ready for minReadySeconds.
	// +optional
	Available int32 `json:"available"`
	// Starting is how many nodes have a pod that is on its way to being available.
	Starting int32 `json:"starting,omitempty"`
	// Failing is how many nodes have a pod that crashes, lacks its image, fails its probe or was evicted.
	Failing int32 `json:"failing,omitempty"`
	// Unschedulable is how many nodes have a pod that does not fit.
	Unschedulable int32 `json:"unschedulable,omitempty"`
	// NodeDown is how many nodes are not Ready.
	NodeDown int32 `json:"nodeDown,omitempty"`
	// Terminating is how many nodes have only a pod that is shutting down.
	Terminating int32 `json:"terminating,omitempty"`
	// Missing is how many nodes are eligible and have no pod.
	Missing int32 `json:"missing,omitempty"`
	// Misscheduled is how many nodes are ineligible and have a pod.
	Misscheduled int32 `json:"misscheduled,omitempty"`
	// Ineligible is how many nodes are ineligible and have no pod.
	Ineligible int32 `json:"ineligible,omitempty"`
}

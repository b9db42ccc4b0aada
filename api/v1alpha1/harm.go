package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WorkloadsGate says whether a release is judged by how other pods fare beside it.
// +kubebuilder:validation:Enum=Enabled;Disabled
type WorkloadsGate string

// The values of WorkloadsGate.
const (
	WorkloadsEnabled  WorkloadsGate = "Enabled"
	WorkloadsDisabled WorkloadsGate = "Disabled"
)

// NodeConditionType is the type of a node's condition that is true when something is wrong.
//
// +kubebuilder:validation:MaxLength=316
// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`
// +kubebuilder:validation:XValidation:rule="self != 'Ready'",message="Ready is true on a healthy node; progressDeadline already fails one that is not"
type NodeConditionType string

// Harm is what the gate workloads remembers of one attempt at the target, and of its probation.
type Harm struct {
	// Suspects are the first few workloads whose pods may be suffering from the target.
	// +listType=atomic
	Suspects []HarmedWorkload `json:"suspects,omitempty"`
	// Wave is the wave that waitingSince, waitedSeconds and secondNode are about.
	Wave string `json:"wave,omitempty"`
	// WaitingSince is set while the wave waits because harm is suspected.
	WaitingSince *metav1.MicroTime `json:"waitingSince,omitempty"`
	// WaitedSeconds is how long the wave had waited before that. It waits for 3 minutes in all.
	WaitedSeconds int32 `json:"waitedSeconds,omitempty"`
	// SecondNode is the one node that gets the target meanwhile, to show whether the harm recurs.
	SecondNode string `json:"secondNode,omitempty"`
	// DismissedUntil is set once a wait has ended with no recurrence. Harm that began before it keeps no wave waiting.
	DismissedUntil *metav1.MicroTime `json:"dismissedUntil,omitempty"`
	// Retried is when the attempt began, if nodes had the target already. Harm from before then must recur to fail it.
	Retried *metav1.MicroTime `json:"retried,omitempty"`
	// Waived is set by `rollcall promote --full`, and lasts through probation.
	Waived bool `json:"waived,omitempty"`
}

// HarmedWorkload counts the pods of one workload. It does not name the workload, which may be in another namespace:
// `rollcall explain` does, for those who may list its pods.
type HarmedWorkload struct {
	// ID is a hash of the UID of the pods' controller or, if they have none, of one of the pods.
	ID string `json:"id"`
	// Unready counts the pods on updated nodes that stopped being Ready after the update.
	Unready int32 `json:"unready,omitempty"`
	// NotStarted counts the new pods on updated nodes that do not start.
	NotStarted int32 `json:"notStarted,omitempty"`
	// NodeCount is how many nodes those pods are on.
	NodeCount int32 `json:"nodeCount"`
	// Nodes are the first few of them.
	// +listType=atomic
	Nodes []string `json:"nodes,omitempty"`
	// Elsewhere counts the workload's pods on nodes that do not have the target.
	Elsewhere int32 `json:"elsewhere,omitempty"`
	// SufferingElsewhere counts those among them that have begun to suffer in the same time.
	SufferingElsewhere int32 `json:"sufferingElsewhere,omitempty"`
}

package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Drain says which pods are evicted under nodePreparation: Drain. By default those are the ones that
// `kubectl drain --ignore-daemonsets --delete-emptydir-data` evicts.
type Drain struct {
	// PodSelector limits the drain to pods with these labels.
	PodSelector *NodeSelector `json:"podSelector,omitempty"`
	// Resource limits the drain to pods that request it, such as nvidia.com/gpu. With podSelector, a pod must meet both.
	Resource ResourceName `json:"resource,omitempty"`
	// Timeout is how long a drain may take. The node is then uncordoned and passed over, which fails no release. It defaults to 30m.
	// +kubebuilder:validation:XValidation:rule="self.matches('[1-9]')",message="must be longer than 0"
	Timeout Duration `json:"timeout,omitempty"`
	// Force also evicts pods that have no controller, which nothing will create again. Otherwise the drain waits for them to end.
	Force bool `json:"force,omitempty"`
}

// ResourceName names something that a container can request.
//
// +kubebuilder:validation:MaxLength=317
// +kubebuilder:validation:XValidation:rule="self.matches('^(cpu|memory|ephemeral-storage|hugepages-[0-9A-Za-z]+|[a-z0-9]([-a-z0-9.]*[a-z0-9])?/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$')",message="must be a resource's full name, such as nvidia.com/gpu"
type ResourceName string

// StepDrain cordons the node, and evicts its pods.
const StepDrain SlotStep = "Drain"

// What a drain waits for.
const (
	// WaitDisruptionBudget is a PodDisruptionBudget that allows no eviction just now.
	WaitDisruptionBudget StepReason = "DisruptionBudget"
	// WaitEvictionRefused is an eviction that is refused for another reason, or pods that cannot be listed.
	WaitEvictionRefused StepReason = "EvictionRefused"
	// WaitUnmanagedPod is a pod with no controller.
	WaitUnmanagedPod StepReason = "UnmanagedPod"
	// WaitPodsEnding is pods that are yet to end.
	WaitPodsEnding StepReason = "PodsEnding"
	// WaitUncordoned is the pause after someone has lifted rollcall's cordon.
	WaitUncordoned StepReason = "Uncordoned"
)

// UndrainedNode is a node that was passed over because its drain did not finish.
type UndrainedNode struct {
	// Node is the node's name.
	Node string `json:"node"`
	// NodeUID tells the node from a later one of the same name.
	NodeUID types.UID `json:"nodeUID,omitempty"`
	// RetryAfter is when dry runs of its evictions begin. It is drained again once those pass.
	RetryAfter metav1.MicroTime `json:"retryAfter"`
	// WaitingFor is what stands in the way.
	// +optional
	WaitingFor StepWait `json:"waitingFor,omitzero"`
}

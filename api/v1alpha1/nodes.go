package v1alpha1

// ExclusionGroup names DaemonSets, of any namespaces, that never update the same node at once.
//
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:XValidation:rule="self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$')",message="must consist of letters, digits, '-', '_' and '.'"
type ExclusionGroup string

// NewNodes says which revision a node gets that joins during a rollout.
// +kubebuilder:validation:Enum=Stable;Target
type NewNodes string

// The values of NewNodes.
const (
	NewNodesStable NewNodes = "Stable"
	NewNodesTarget NewNodes = "Target"
)

// StartupTaint is the key of a taint with which nodes join.
//
// +kubebuilder:validation:MaxLength=317
// +kubebuilder:validation:XValidation:rule="self.matches('^(([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$')",message="must be a taint's key such as example.com/cni-not-ready, with no value or effect"
// +kubebuilder:validation:XValidation:rule="!self.matches('^((((node|node-role|node[.]cloudprovider)[.])?kubernetes[.]io|node[.]cluster[.]x-k8s[.]io|karpenter[.]sh)/.*|CriticalAddonsOnly|(ToBeDeletedBy|DeletionCandidateOf)ClusterAutoscaler)$')",message="belongs to Kubernetes or to an autoscaler; have nodes join with a taint of your own, such as example.com/cni-not-ready"
type StartupTaint string

// ReasonNodeActionsDenied means that the policy asks to drain, lock or untaint nodes, and the controller's
// --node-action-namespaces does not list its namespace. Only the condition Limited has it.
const ReasonNodeActionsDenied Reason = "NodeActionsDenied"

// ReasonTaintNotTolerated means that the pod does not tolerate spec.startupTaint, which therefore does not wait for it. Only the
// condition Limited has it.
const ReasonTaintNotTolerated Reason = "TaintNotTolerated"

// ReasonAwaitingLock means that the nodes that are next in line are being updated by other DaemonSets of the exclusionGroup.
const ReasonAwaitingLock Reason = "AwaitingLock"

// LockedNode is a node that a rollout would update now, if another DaemonSet of its exclusionGroup were not ahead of it.
type LockedNode struct {
	// Node is the node's name.
	Node string `json:"node"`
	// HeldBy is that DaemonSet, as NAMESPACE/NAME.
	HeldBy string `json:"heldBy"`
}

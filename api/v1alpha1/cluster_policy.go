package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ClusterDaemonSetPolicy gives its rules to every DaemonSet that it selects and that has no DaemonSetPolicy of its own. The
// controller keeps each one's rollout in a DaemonSetPolicy named after the DaemonSet, with the suffix .inherited. The annotation
// rollcall.dev/policy: none on a DaemonSet keeps cluster policies off it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=cdsp
// +kubebuilder:printcolumn:name="Priority",type=integer,JSONPath=`.spec.priority`
// +kubebuilder:printcolumn:name="OnDelete",type=string,JSONPath=`.spec.onDelete`
// +kubebuilder:printcolumn:name="OnFailure",type=string,JSONPath=`.spec.policy.rollout.onFailure`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterDaemonSetPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says which DaemonSets get which rules.
	// +optional
	Spec ClusterDaemonSetPolicySpec `json:"spec,omitzero"`
}

// ClusterDaemonSetPolicyList is a list of cluster policies.
//
// +kubebuilder:object:root=true
type ClusterDaemonSetPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ClusterDaemonSetPolicy `json:"items"`
}

// ClusterDaemonSetPolicySpec selects DaemonSets, and has their rules.
type ClusterDaemonSetPolicySpec struct {
	// NamespaceSelector selects namespaces by their labels. It defaults to all.
	NamespaceSelector *LabelSelector `json:"namespaceSelector,omitempty"`

	// Selector selects DaemonSets by their own labels. It defaults to all.
	Selector *LabelSelector `json:"selector,omitempty"`

	// OnDelete says whether DaemonSets with the update strategy OnDelete are selected too. Skip leaves them out, as their
	// owners have chosen to update them by hand.
	// +kubebuilder:default=Skip
	OnDelete OnDeleteSelection `json:"onDelete,omitempty"`

	// Priority decides between cluster policies that select the same DaemonSet. The highest wins, and then the first by name.
	// +kubebuilder:default=0
	Priority int32 `json:"priority,omitempty"`

	// Policy is the rules, as in a DaemonSetPolicy's spec. A DaemonSet's own policy takes their place, whole.
	// +optional
	Policy DaemonSetPolicySpec `json:"policy,omitzero"`
}

// OnDeleteSelection says whether a cluster policy selects OnDelete DaemonSets.
// +kubebuilder:validation:Enum=Skip;Include
type OnDeleteSelection string

// The values of OnDeleteSelection.
const (
	OnDeleteSkip    OnDeleteSelection = "Skip"
	OnDeleteInclude OnDeleteSelection = "Include"
)

// LabelSelector is a label selector, as elsewhere in Kubernetes.
type LabelSelector NodeSelector

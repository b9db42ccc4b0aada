package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// FirstInstall is how nodes get a pod that they never had.
// +kubebuilder:validation:Enum=Staged;AllAtOnce
type FirstInstall string

// The values of FirstInstall.
const (
	FirstInstallStaged    FirstInstall = "Staged"
	FirstInstallAllAtOnce FirstInstall = "AllAtOnce"
)

// Staging is the account of the nodes that get their first pod in batches: all those of a new DaemonSet, or those that the
// target adds. It lasts until the end of probation.
type Staging struct {
	// First is set for a new DaemonSet, which has no stable revision.
	First bool `json:"first,omitempty"`
	// Admitted lists the nodes of the batches so far.
	// +optional
	Admitted NameSet `json:"admitted,omitzero"`
	// Exempt lists the nodes that got the pod at once, as they may have needed it to become Ready. The failure of a first
	// install does not take it from them.
	// +optional
	Exempt NameSet `json:"exempt,omitzero"`
	// BatchDone is when the pods of the latest batch had started.
	BatchDone *metav1.MicroTime `json:"batchDone,omitempty"`
}

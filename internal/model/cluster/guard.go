package cluster

import (
	"bytes"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// GuardAnnotation marks a pod that the guard keeps the stock controller from deleting. Its value is the DaemonSet's
	// selector, for the command in the guard's message, or GuardLiftedValue.
	GuardAnnotation = "rollcall.dev/guarded"
	// GuardLiftedValue is what a person sets it to, to let the stock controller delete the pod.
	GuardLiftedValue = "false"
	// CreatorAnnotation names the user as whom the stock controller created a pod, if the guard does not know that user.
	CreatorAnnotation = "rollcall.dev/created-by"
	// StockUser is the stock controller's user under --use-service-account-credentials.
	StockUser = "system:serviceaccount:kube-system:daemon-set-controller"
)

// Mark is what a pod's GuardAnnotation says.
type Mark uint8

// The values of Mark.
const (
	Unmarked Mark = iota
	Marked
	// Lifted is a person's word that the stock controller may delete the pod.
	Lifted
)

func markOf(pod *corev1.Pod) Mark {
	switch value, ok := pod.Annotations[GuardAnnotation]; {
	case !ok:
		return Unmarked
	case value == GuardLiftedValue:
		return Lifted
	default:
		return Marked
	}
}

// MarkValue returns the value of GuardAnnotation for the DaemonSet's pods.
func (ds *DaemonSet) MarkValue() string { return ds.Selector.String() }

// CreatedByStock reports whether the stock controller created a pod. Other controllers with the same field manager
// write only metadata and status.
func CreatedByStock(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return slices.Contains(StockManagers, entry.Manager) && entry.FieldsV1 != nil &&
			bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:spec"`))
	})
}

package cluster

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// StockManagers are the field managers of the stock controller: upstream's, and those of distributions that build the
// control plane into one binary.
var StockManagers = []string{"kube-controller-manager", "k3s", "kubelite"}

// StatusWritten returns when one of the field managers last changed an object's status; zero if it owns none of it.
func StatusWritten(entries []metav1.ManagedFieldsEntry, managers ...string) time.Time {
	for _, entry := range entries {
		if entry.Subresource == "status" && entry.Time != nil && slices.Contains(managers, entry.Manager) {
			return entry.Time.Time
		}
	}
	return time.Time{}
}

// Package resourcequota tells which quotas a daemon pod counts against, and by how much.
package resourcequota

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	podresource "k8s.io/component-helpers/resource"
)

// Usage returns how much a pod's own spec uses of a quota's resource, such as requests.cpu.
func Usage(spec *corev1.PodSpec, name string) (resource.Quantity, bool) {
	if name == "pods" || name == "count/pods" {
		return *resource.NewQuantity(1, resource.DecimalSI), true
	}
	pod := &corev1.Pod{Spec: *spec}
	limited, isLimit := strings.CutPrefix(name, "limits.")
	if !isLimit {
		limited = strings.TrimPrefix(name, "requests.")
		if request, ok := podresource.PodRequests(pod, podresource.PodResourcesOptions{})[corev1.ResourceName(limited)]; ok {
			return request, true
		}
	}
	// A request that is not given defaults to the limit.
	limit, ok := podresource.PodLimits(pod, podresource.PodResourcesOptions{})[corev1.ResourceName(limited)]
	return limit, ok
}

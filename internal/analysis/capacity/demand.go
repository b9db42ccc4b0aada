package capacity

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	podresources "k8s.io/component-helpers/resource"
)

// HostPort is a port on a node.
type HostPort struct {
	// IP is empty for every address.
	IP       string
	Port     int32
	Protocol corev1.Protocol
}

// String gives "9100/TCP", after the address if there is one.
func (p HostPort) String() string {
	if p.IP != "" {
		return fmt.Sprintf("%s:%d/%s", p.IP, p.Port, p.Protocol)
	}
	return fmt.Sprintf("%d/%s", p.Port, p.Protocol)
}

func (p HostPort) clashes(o HostPort) bool {
	return p.Port == o.Port && p.Protocol == o.Protocol && (p.IP == o.IP || p.IP == "" || o.IP == "")
}

// HostPorts returns the ports that a pod holds on its node for life. Under hostNetwork that is every declared port.
func HostPorts(spec *corev1.PodSpec) []HostPort {
	var ports []HostPort
	for i, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		sidecar := container.RestartPolicy != nil && *container.RestartPolicy == corev1.ContainerRestartPolicyAlways
		if i < len(spec.InitContainers) && !sidecar {
			continue
		}
		for _, declared := range container.Ports {
			port := HostPort{declared.HostIP, declared.HostPort, cmp.Or(declared.Protocol, corev1.ProtocolTCP)}
			if spec.HostNetwork {
				port.Port = cmp.Or(port.Port, declared.ContainerPort)
			}
			if port.IP == "0.0.0.0" {
				port.IP = ""
			}
			if port.Port > 0 && !slices.Contains(ports, port) {
				ports = append(ports, port)
			}
		}
	}
	return ports
}

// Demand is what a pod takes from its node.
type Demand struct {
	// Requests include the resource "pods", of which each pod takes one.
	Requests corev1.ResourceList
	Ports    []HostPort
}

// NewDemand reads the spec of a pod or a template. A limit without a request counts as one, as it will on the pod.
func NewDemand(spec *corev1.PodSpec) Demand { return DemandOf(&corev1.Pod{Spec: *spec}) }

// DemandOf reads a pod that exists. While it is resized in place, it holds the larger of its old and new requests.
func DemandOf(stored *corev1.Pod) Demand {
	spec, resizing := &stored.Spec, Resizing(stored)
	pod := &corev1.Pod{Spec: *spec, Status: stored.Status}
	pod.Spec.InitContainers, pod.Spec.Containers = RequestLimits(spec.InitContainers), RequestLimits(spec.Containers)
	requests := podresources.PodRequests(pod, podresources.PodResourcesOptions{UseStatusResources: resizing, InPlacePodLevelResourcesVerticalScalingEnabled: resizing})
	if spec.Resources != nil {
		for name, limit := range spec.Resources.Limits {
			if _, requested := requests[name]; !requested {
				requests[name] = limit
			}
		}
	}
	requests[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	return Demand{Requests: requests, Ports: HostPorts(spec)}
}

// Resizing reports whether the kubelet has given a pod other amounts than its spec requests.
func Resizing(pod *corev1.Pod) bool {
	differs := func(wanted, allocated corev1.ResourceList, actual *corev1.ResourceRequirements) bool {
		return (allocated != nil && !maps.EqualFunc(wanted, allocated, resource.Quantity.Equal)) ||
			(actual != nil && actual.Requests != nil && !maps.EqualFunc(wanted, actual.Requests, resource.Quantity.Equal))
	}
	among := func(containers []corev1.Container, statuses []corev1.ContainerStatus) bool {
		for i := range containers {
			for j := range statuses {
				if c, s := &containers[i], &statuses[j]; c.Name == s.Name && differs(c.Resources.Requests, s.AllocatedResources, s.Resources) {
					return true
				}
			}
		}
		return false
	}
	spec, status := &pod.Spec, &pod.Status
	return among(spec.Containers, status.ContainerStatuses) || among(spec.InitContainers, status.InitContainerStatuses) ||
		(spec.Resources != nil && differs(spec.Resources.Requests, status.AllocatedResources, status.Resources))
}

// RequestLimits returns containers in which each limit that has no request is one too, as the API server has it in a pod.
func RequestLimits(containers []corev1.Container) []corev1.Container {
	containers = slices.Clone(containers)
	for i := range containers {
		if resources := &containers[i].Resources; len(resources.Limits) > 0 {
			requests := maps.Clone(resources.Limits)
			maps.Copy(requests, resources.Requests)
			resources.Requests = requests
		}
	}
	return containers
}

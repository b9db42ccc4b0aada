// Package capacity tells whether a pod has room on a node, and if not, what the node lacks. Reports and previews use it
// to foresee the scheduler; no decision about a pod rests on it.
package capacity

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/text"
)

// Shortage is one thing that a node lacks for a pod: a resource, or else a port.
type Shortage struct {
	Resource                corev1.ResourceName
	Want, Free, Allocatable resource.Quantity

	Port HostPort
	// Holder is the pod that has the port.
	Holder *corev1.Pod
}

// String states the shortage with its values.
func (s Shortage) String() string {
	switch {
	case s.Holder != nil:
		return fmt.Sprintf("host port %s is held by pod %s/%s", s.Port, s.Holder.Namespace, s.Holder.Name)
	case s.Resource == corev1.ResourcePods:
		return "the node is at its limit of " + text.Count(int(s.Allocatable.Value()), "pod")
	case s.Allocatable.IsZero():
		return fmt.Sprintf("the pod requests %s %s, but the node has none", amount(s.Want), s.Resource)
	default:
		return fmt.Sprintf("the pod requests %s %s, but the node has %s free of %s", amount(s.Want), s.Resource, amount(s.Free), amount(s.Allocatable))
	}
}

// amount writes large sizes in whole Mi: a node's memory is seldom a round number of them.
func amount(q resource.Quantity) string {
	const mebi = 1 << 20
	if q.Format == resource.BinarySI && q.Value() > 16*mebi {
		return resource.NewQuantity(q.Value()/mebi*mebi, resource.BinarySI).String()
	}
	return q.String()
}

// Index tells whether pods fit a cluster's nodes. Where pods are unseen, it finds too few shortages, never too many.
// It is not safe for concurrent use.
type Index struct {
	allocatable map[string]corev1.ResourceList
	pods        map[string][]*corev1.Pod
	demands     map[*corev1.Pod]Demand
	// claimed are the extended resources that dynamic resource allocation supplies, where a node states none of them.
	claimed sets.Set[corev1.ResourceName]
}

// NewIndex takes a cluster's nodes, the pods of every namespace, and the device classes that are known.
func NewIndex(nodes []*corev1.Node, pods []*corev1.Pod, classes ...*resourcev1.DeviceClass) *Index {
	x := &Index{allocatable: map[string]corev1.ResourceList{}, pods: map[string][]*corev1.Pod{}, demands: map[*corev1.Pod]Demand{}, claimed: sets.New[corev1.ResourceName]()}
	for _, class := range classes {
		if name := class.Spec.ExtendedResourceName; name != nil {
			x.claimed.Insert(corev1.ResourceName(*name))
		}
	}
	for _, node := range nodes {
		x.allocatable[node.Name] = node.Status.Allocatable
	}
	for _, pod := range pods {
		if cluster.OccupiesNode(pod) {
			x.pods[pod.Spec.NodeName] = append(x.pods[pod.Spec.NodeName], pod)
		}
		if claim := pod.Status.ExtendedResourceClaimStatus; claim != nil {
			for _, mapping := range claim.RequestMappings {
				x.claimed.Insert(corev1.ResourceName(mapping.ResourceName))
			}
		}
	}
	return x
}

// PodsOn returns the pods that take up room on a node. The caller must not change the result.
func (x *Index) PodsOn(node string) []*corev1.Pod { return x.pods[node] }

// Shortages returns all that keeps a pod off a node, once the pods that gone names have left; gone may be nil. It does
// not foresee preemption. A node that states no allocatable resources is judged by its ports alone.
func (x *Index) Shortages(demand Demand, node string, gone func(*corev1.Pod) bool) []Shortage {
	pods := x.pods[node]
	if gone != nil {
		pods = slices.DeleteFunc(slices.Clone(pods), gone)
	}
	var shortages []Shortage
	allocatable := x.allocatable[node]
	for _, name := range slices.Sorted(maps.Keys(demand.Requests)) {
		want := demand.Requests[name]
		total, stated := allocatable[name]
		if want.IsZero() || len(allocatable) == 0 || (!stated && name == corev1.ResourcePods) || (total.IsZero() && x.isClaimed(name)) {
			continue
		}
		free := total.DeepCopy()
		for _, pod := range pods {
			free.Sub(x.demand(pod).Requests[name])
		}
		if free.Sign() < 0 {
			free = resource.Quantity{}
		}
		if want.Cmp(free) > 0 {
			shortages = append(shortages, Shortage{Resource: name, Want: want, Free: free, Allocatable: total})
		}
	}
	for _, port := range demand.Ports {
		holds := func(pod *corev1.Pod) bool { return slices.ContainsFunc(x.demand(pod).Ports, port.clashes) }
		if i := slices.IndexFunc(pods, holds); i >= 0 {
			shortages = append(shortages, Shortage{Port: port, Holder: pods[i]})
		}
	}
	return shortages
}

// isClaimed reports whether the scheduler looks for a resource among devices. The index knows nothing of those.
func (x *Index) isClaimed(name corev1.ResourceName) bool {
	return x.claimed.Has(name) || strings.HasPrefix(string(name), resourcev1.ResourceDeviceClassPrefix)
}

func (x *Index) demand(pod *corev1.Pod) Demand {
	demand, known := x.demands[pod]
	if !known {
		demand = DemandOf(pod)
		x.demands[pod] = demand
	}
	return demand
}

package snapshot

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/capacity"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// Trim reduces an object, in place, to the fields that decisions and explanations read. It reports false for an object
// that a snapshot does not need. Live and dumped objects both pass through it.
//
// A field that is added here must not be among those that package dump skips while decoding. Tests with random objects
// check that, and that Trim keeps all that package cluster reads.
func Trim(object metav1.Object) bool {
	switch object := object.(type) {
	case *corev1.Node:
		trimNode(object)
	case *corev1.Namespace:
		*object = corev1.Namespace{ObjectMeta: trimMeta(object.ObjectMeta, NodeSelectorAnnotation, OpenShiftNodeSelectorAnnotation, DefaultTolerationsAnnotation)}
	case *corev1.Pod:
		trimPod(object)
	case *appsv1.ControllerRevision:
		return trimRevision(object)
	case *policyv1.PodDisruptionBudget:
		object.ObjectMeta, object.Status.Conditions, object.Status.DisruptedPods = trimMeta(object.ObjectMeta), nil, nil
	case *corev1.Event:
		return trimEvent(object)
	case *unstructured.Unstructured:
		object.SetManagedFields(nil)
	default:
		return trimPrerequisite(object)
	}
	return true
}

func trimMeta(meta metav1.ObjectMeta, keep ...string) metav1.ObjectMeta {
	all := meta.Annotations
	meta.Annotations, meta.ManagedFields = nil, nil
	for _, key := range keep {
		if value, ok := all[key]; ok {
			metav1.SetMetaDataAnnotation(&meta, key, value)
		}
	}
	return meta
}

func trimNode(node *corev1.Node) {
	info := node.Status.NodeInfo
	*node = corev1.Node{
		ObjectMeta: trimMeta(node.ObjectMeta, slices.Collect(maps.Keys(cluster.MarksOf(node.Annotations)))...),
		Spec:       node.Spec,
		Status: corev1.NodeStatus{
			Conditions: node.Status.Conditions, Allocatable: node.Status.Allocatable,
			NodeInfo: corev1.NodeSystemInfo{
				BootID: info.BootID, OperatingSystem: info.OperatingSystem, Architecture: info.Architecture, OSImage: info.OSImage,
				KernelVersion: info.KernelVersion, ContainerRuntimeVersion: info.ContainerRuntimeVersion, KubeletVersion: info.KubeletVersion,
			},
		},
	}
}

func trimPod(pod *corev1.Pod) {
	spec, status := &pod.Spec, &pod.Status
	var affinity *corev1.Affinity
	if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
		affinity = &corev1.Affinity{NodeAffinity: spec.Affinity.NodeAffinity}
	}
	resizing := capacity.Resizing(pod)
	var allocated corev1.ResourceList
	var actual *corev1.ResourceRequirements
	if resizing {
		allocated, actual = status.AllocatedResources, status.Resources
	}
	*pod = corev1.Pod{
		ObjectMeta: trimMeta(pod.ObjectMeta, corev1.MirrorPodAnnotationKey, cluster.DeletionCauseAnnotation, cluster.GuardAnnotation, cluster.CreatorAnnotation,
			cluster.HelperForAnnotation),
		Spec: corev1.PodSpec{
			NodeName:          spec.NodeName,
			NodeSelector:      spec.NodeSelector,
			Affinity:          affinity,
			Tolerations:       spec.Tolerations,
			SchedulerName:     spec.SchedulerName,
			SchedulingGates:   spec.SchedulingGates,
			ReadinessGates:    spec.ReadinessGates,
			HostNetwork:       spec.HostNetwork,
			Priority:          spec.Priority,
			PriorityClassName: spec.PriorityClassName,
			PreemptionPolicy:  spec.PreemptionPolicy,
			RuntimeClassName:  spec.RuntimeClassName,
			InitContainers:    trimContainers(spec.InitContainers),
			Containers:        trimContainers(spec.Containers),
			Overhead:          spec.Overhead,
			Resources:         spec.Resources,
		},
		Status: corev1.PodStatus{
			Phase:                 status.Phase,
			Reason:                status.Reason,
			Message:               status.Message,
			Conditions:            status.Conditions,
			StartTime:             status.StartTime,
			InitContainerStatuses: trimStatuses(status.InitContainerStatuses, resizing),
			ContainerStatuses:     trimStatuses(status.ContainerStatuses, resizing),
			AllocatedResources:    allocated,
			Resources:             actual,

			ExtendedResourceClaimStatus: status.ExtendedResourceClaimStatus,
		},
	}
}

func trimContainers(containers []corev1.Container) []corev1.Container {
	for i, c := range containers {
		containers[i] = corev1.Container{
			Name:           c.Name,
			Image:          c.Image,
			Resources:      c.Resources,
			Ports:          c.Ports,
			RestartPolicy:  c.RestartPolicy,
			ReadinessProbe: c.ReadinessProbe,
		}
	}
	return containers
}

// trimStatuses keeps the resources only during a resize. At other times they repeat the spec's.
func trimStatuses(statuses []corev1.ContainerStatus, resizing bool) []corev1.ContainerStatus {
	for i, s := range statuses {
		statuses[i] = corev1.ContainerStatus{
			Name:                 s.Name,
			Image:                s.Image,
			Ready:                s.Ready,
			Started:              s.Started,
			RestartCount:         s.RestartCount,
			State:                s.State,
			LastTerminationState: s.LastTerminationState,
		}
		if resizing {
			statuses[i].AllocatedResources, statuses[i].Resources = s.AllocatedResources, s.Resources
		}
	}
	return statuses
}

func trimRevision(revision *appsv1.ControllerRevision) bool {
	if owner := metav1.GetControllerOfNoCopy(revision); owner != nil && owner.Kind != cluster.Kind.Kind && owner.Kind != v1alpha1.PolicyKind.Kind {
		return false
	}
	revision.TypeMeta, revision.ManagedFields = metav1.TypeMeta{}, nil
	// The objects of a dump share equal maps, and are trimmed in parallel.
	revision.Annotations = maps.Clone(revision.Annotations)
	delete(revision.Annotations, corev1.LastAppliedConfigAnnotation)
	// kubectl indents the data in a dump. Controllers write it compact and sorted, and revisions are compared by their bytes.
	var data map[string]any
	if utiljson.Unmarshal(revision.Data.Raw, &data) == nil {
		if raw, err := json.Marshal(data); err == nil {
			revision.Data = runtime.RawExtension{Raw: raw}
		}
	}
	return true
}

func trimEvent(event *corev1.Event) bool {
	if kind := event.InvolvedObject.Kind; kind != cluster.Kind.Kind && kind != "Pod" && kind != "Node" {
		return false
	}
	first := cmp.Or(event.FirstTimestamp, metav1.Time(event.EventTime), event.CreationTimestamp)
	last, count := cmp.Or(event.LastTimestamp, first), max(event.Count, 1)
	if event.Series != nil {
		last, count = metav1.Time(event.Series.LastObservedTime), event.Series.Count
	}
	*event = corev1.Event{
		ObjectMeta:     trimMeta(event.ObjectMeta),
		InvolvedObject: event.InvolvedObject,
		Type:           event.Type,
		Reason:         event.Reason,
		Message:        event.Message,
		FirstTimestamp: first,
		LastTimestamp:  last,
		Count:          count,
	}
	return true
}

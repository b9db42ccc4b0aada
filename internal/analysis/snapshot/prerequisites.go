package snapshot

import (
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The annotations by which a namespace adds to its pods, where the API server has the admission plugins for them.
const (
	NodeSelectorAnnotation          = "scheduler.alpha.kubernetes.io/node-selector"
	DefaultTolerationsAnnotation    = "scheduler.alpha.kubernetes.io/defaultTolerations"
	OpenShiftNodeSelectorAnnotation = "openshift.io/node-selector"
)

// Prerequisites are the objects that admission, the scheduler and the kubelet look up for a new pod. All are optional:
// an empty list may mean that a dump lacks the kind, or that the user may not list it.
type Prerequisites struct {
	PriorityClasses []*schedulingv1.PriorityClass
	RuntimeClasses  []*nodev1.RuntimeClass
	DeviceClasses   []*resourcev1.DeviceClass
	LimitRanges     []*corev1.LimitRange
	ResourceQuotas  []*corev1.ResourceQuota
	// Named are ServiceAccounts, ConfigMaps and Secrets, with only their kind, namespace and name. Those of a live
	// cluster are never listed.
	Named []*metav1.PartialObjectMetadata
}

// NewPrerequisite returns an empty object to decode one of a kind into, or nil if the kind is not among Prerequisites.
func NewPrerequisite(kind schema.GroupKind) (object metav1.Object, namespaced bool) {
	switch kind {
	case schema.GroupKind{Group: schedulingv1.GroupName, Kind: "PriorityClass"}:
		return &schedulingv1.PriorityClass{}, false
	case schema.GroupKind{Group: nodev1.GroupName, Kind: "RuntimeClass"}:
		return &nodev1.RuntimeClass{}, false
	case schema.GroupKind{Group: resourcev1.GroupName, Kind: "DeviceClass"}:
		return &resourcev1.DeviceClass{}, false
	case schema.GroupKind{Kind: "LimitRange"}:
		return &corev1.LimitRange{}, true
	case schema.GroupKind{Kind: "ResourceQuota"}:
		return &corev1.ResourceQuota{}, true
	case schema.GroupKind{Kind: "ServiceAccount"}, schema.GroupKind{Kind: "ConfigMap"}, schema.GroupKind{Kind: "Secret"}:
		return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{Kind: kind.Kind}}, true
	default:
		return nil, false
	}
}

// Add appends an object to the list for its kind, and ignores one that has none.
func (p *Prerequisites) Add(object metav1.Object) {
	switch object := object.(type) {
	case *schedulingv1.PriorityClass:
		p.PriorityClasses = append(p.PriorityClasses, object)
	case *nodev1.RuntimeClass:
		p.RuntimeClasses = append(p.RuntimeClasses, object)
	case *resourcev1.DeviceClass:
		p.DeviceClasses = append(p.DeviceClasses, object)
	case *corev1.LimitRange:
		p.LimitRanges = append(p.LimitRanges, object)
	case *corev1.ResourceQuota:
		p.ResourceQuotas = append(p.ResourceQuotas, object)
	case *metav1.PartialObjectMetadata:
		p.Named = append(p.Named, object)
	}
}

func (p *Prerequisites) sort() {
	sortByName(p.PriorityClasses)
	sortByName(p.RuntimeClasses)
	sortByName(p.DeviceClasses)
	sortByName(p.LimitRanges)
	sortByName(p.ResourceQuotas)
	sortByName(p.Named)
}

// trimPrerequisite is Trim for these kinds. The annotations go, because kubectl keeps a copy of a Secret's data there.
func trimPrerequisite(object metav1.Object) bool {
	switch object := object.(type) {
	case *metav1.PartialObjectMetadata:
		*object = metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{Kind: object.Kind}, ObjectMeta: metav1.ObjectMeta{Namespace: object.Namespace, Name: object.Name}}
	case *schedulingv1.PriorityClass, *nodev1.RuntimeClass, *resourcev1.DeviceClass, *corev1.LimitRange, *corev1.ResourceQuota:
		object.SetAnnotations(nil)
		object.SetManagedFields(nil)
	default:
		return false
	}
	return true
}

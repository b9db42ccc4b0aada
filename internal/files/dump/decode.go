package dump

import (
	"github.com/go-json-experiment/json"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// dumpKinds are the kinds read from a dump, the most frequent first.
var dumpKinds = []struct {
	schema.GroupVersionKind
	decode func(*manifest.Object, json.Options) (metav1.Object, error)
}{
	{corev1.SchemeGroupVersion.WithKind("Pod"), typed[corev1.Pod]},
	{corev1.SchemeGroupVersion.WithKind("Node"), typed[corev1.Node]},
	{corev1.SchemeGroupVersion.WithKind("Event"), typed[corev1.Event]},
	{eventsv1.SchemeGroupVersion.WithKind("Event"), decodeEventsV1},
	{appsv1.SchemeGroupVersion.WithKind("ControllerRevision"), typed[appsv1.ControllerRevision]},
	{cluster.Kind, decodeDaemonSet},
	{v1alpha1.PolicyKind, decodePolicy},
	{v1alpha1.ClusterPolicyKind, decodePolicy},
	{corev1.SchemeGroupVersion.WithKind("Namespace"), typed[corev1.Namespace]},
	{policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget"), typed[policyv1.PodDisruptionBudget]},
	{v1alpha1.DeletionLogKind, decodeDeletionLog},
	{coordinationv1.SchemeGroupVersion.WithKind("Lease"), typed[coordinationv1.Lease]}, // for the dump's time alone
}

func typed[T any, P interface {
	*T
	metav1.Object
}](o *manifest.Object, options json.Options) (metav1.Object, error) {
	object := P(new(T))
	return object, o.Decode(object, options)
}

func decodeEventsV1(o *manifest.Object, _ json.Options) (metav1.Object, error) {
	var event eventsv1.Event
	if err := o.Decode(&event); err != nil {
		return nil, err
	}
	core := &corev1.Event{
		ObjectMeta:     event.ObjectMeta,
		InvolvedObject: event.Regarding,
		Type:           event.Type,
		Reason:         event.Reason,
		Message:        event.Note,
		EventTime:      event.EventTime,
		FirstTimestamp: event.DeprecatedFirstTimestamp,
		LastTimestamp:  event.DeprecatedLastTimestamp,
		Count:          event.DeprecatedCount,
	}
	if event.Series != nil {
		core.Series = &corev1.EventSeries{Count: event.Series.Count, LastObservedTime: event.Series.LastObservedTime}
	}
	return core, nil
}

// decodeDaemonSet takes a stored DaemonSet as it is, unknown fields included. One
// that never was in a cluster is a manifest, so it is checked and defaulted.
func decodeDaemonSet(o *manifest.Object, _ json.Options) (metav1.Object, error) {
	doc, err := o.Document()
	if err != nil {
		return nil, err
	}
	if doc.Object.GetUID() == "" && doc.Object.GetResourceVersion() == "" && doc.Object.Object["status"] == nil {
		if err := manifest.Validate(doc); err != nil {
			return nil, err
		}
		return manifest.Default(doc.Object)
	}
	ds, err := manifest.Lenient[appsv1.DaemonSet](doc)
	switch {
	case err != nil:
		return nil, err
	case ds.Spec.Selector == nil:
		return nil, doc.Refuse(manifest.MissingSelector())
	case len(ds.Spec.Template.Spec.Containers) == 0:
		return nil, doc.Refuse(missing("spec", "template", "spec", "containers"))
	case ds.Name == "":
		return nil, doc.Refuse(missing("metadata", "name"))
	}
	return doc.Object, nil
}

func decodePolicy(o *manifest.Object, _ json.Options) (metav1.Object, error) {
	doc, err := o.Document()
	if err != nil {
		return nil, err
	}
	object, err := manifest.Lenient[metav1.PartialObjectMetadata](doc)
	if err == nil && object.Name == "" {
		err = doc.Refuse(missing("metadata", "name"))
	}
	return doc.Object, err
}

// decodeDeletionLog leaves a page untyped, so that one that cannot be read spoils no other.
func decodeDeletionLog(o *manifest.Object, _ json.Options) (metav1.Object, error) {
	doc, err := o.Document()
	return doc.Object, err
}

func missing(path ...string) manifest.Fault {
	return manifest.Fault{Path: path, Cause: "missing", Fix: "check that the file is not cut off"}
}

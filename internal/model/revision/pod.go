package revision

import (
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
)

const (
	// SuffixLength is how many random characters end a pod's name.
	SuffixLength = 5
	// maxNameLength is the length to which the API server keeps the names that it generates.
	maxNameLength = 63
)

// PodName returns the name that the API server would generate for a daemon pod, with this random suffix. Naming
// pods ourselves makes it safe to repeat a creation whose answer was lost.
func PodName(ds *cluster.DaemonSet, suffix string) string {
	prefix := ds.Name + "-"
	return prefix[:min(len(prefix), maxNameLength-SuffixLength)] + suffix
}

// Pod returns, as JSON, the pod that runs this revision on a node.
func (r *Revision) Pod(ds *cluster.DaemonSet, node, name string) []byte {
	template := &r.Template.Typed
	meta := metav1.ObjectMeta{
		Namespace:       ds.Namespace,
		Name:            name,
		GenerateName:    ds.Name + "-",
		Labels:          r.PodLabels(),
		Annotations:     template.Annotations,
		Finalizers:      template.Finalizers,
		OwnerReferences: []metav1.OwnerReference{ds.OwnerReference()},
	}
	if len(validation.NameIsDNSSubdomain(meta.GenerateName, true)) > 0 {
		meta.GenerateName = ds.Name
	}

	spec := cloneField(r.Template.Raw, "spec")
	spec["tolerations"] = tolerations(&template.Spec, spec)
	affinity := cloneField(spec, "affinity")
	nodeAffinity := cloneField(affinity, "nodeAffinity")
	nodeAffinity["requiredDuringSchedulingIgnoredDuringExecution"] = nodeNameSelector(node)
	affinity["nodeAffinity"], spec["affinity"] = nodeAffinity, affinity

	return encode(map[string]any{"apiVersion": "v1", "kind": "Pod", "metadata": meta, "spec": spec})
}

// PodLabels returns the labels of the revision's pods. Only the current revision's have the generation label,
// because that label is enough for a pod to count as updated.
func (r *Revision) PodLabels() map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, r.Template.Typed.Labels)
	labels[appsv1.ControllerRevisionHashLabelKey] = r.Hash
	if r.Generation != "" {
		labels[cluster.GenerationLabel] = r.Generation
	}
	return labels
}

// cloneField returns a shallow copy of an object's field, or an empty object.
func cloneField(object map[string]any, field string) map[string]any {
	value, _ := object[field].(map[string]any)
	clone := make(map[string]any, len(value)+2)
	maps.Copy(clone, value)
	return clone
}

// tolerations returns the pod's tolerations, keeping the untyped form of those that stay as they are.
func tolerations(typed *corev1.PodSpec, spec map[string]any) []any {
	own, _ := spec["tolerations"].([]any)
	var all []any
	for i, toleration := range placement.Tolerations(typed) {
		if i < len(own) && toleration == typed.Tolerations[i] {
			all = append(all, own[i])
		} else {
			all = append(all, toleration)
		}
	}
	return all
}

func nodeNameSelector(node string) corev1.NodeSelector {
	return corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchFields: []corev1.NodeSelectorRequirement{{
			Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node},
		}},
	}}}
}

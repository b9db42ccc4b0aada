package revision

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"rollcall.dev/rollcall/api/v1alpha1"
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

// SlotPodName returns the name of the pod that a node gets under a slot, where the stock controller may create it too. The
// pod webhook gives that one's pod the same name, so the API server admits only one of the two.
func SlotPodName(ds *cluster.DaemonSet, slot *v1alpha1.Slot) string {
	sum := sha256.Sum256(fmt.Appendln(nil, slot.NodeUID, slot.Revision, slot.Since.UnixMicro()))
	return PodName(ds, rand.SafeEncodeString(string(base64.RawURLEncoding.AppendEncode(nil, sum[:])[:SuffixLength])))
}

// Pod returns, as JSON, the pod that runs this revision on a node.
func (r *Revision) Pod(ds *cluster.DaemonSet, node, name string) []byte {
	return r.pod(ds, node, name, r.Template.Typed.Annotations)
}

// MarkedPod is Pod, with the guard's annotation.
func (r *Revision) MarkedPod(ds *cluster.DaemonSet, node, name string) []byte {
	annotations := map[string]string{}
	maps.Copy(annotations, r.Template.Typed.Annotations)
	annotations[cluster.GuardAnnotation] = ds.MarkValue()
	return r.pod(ds, node, name, annotations)
}

func (r *Revision) pod(ds *cluster.DaemonSet, node, name string, annotations map[string]string) []byte {
	template := &r.Template.Typed
	meta := metav1.ObjectMeta{
		Namespace:       ds.Namespace,
		Name:            name,
		GenerateName:    ds.Name + "-",
		Labels:          r.PodLabels(),
		Annotations:     annotations,
		Finalizers:      template.Finalizers,
		OwnerReferences: []metav1.OwnerReference{ds.OwnerReference()},
	}
	if len(validation.NameIsDNSSubdomain(meta.GenerateName, true)) > 0 {
		meta.GenerateName = ds.Name
	}

	spec := cloneField(r.Template.Raw, "spec")
	if len(r.Config.Copies) > 0 {
		spec = r.Config.Copies.Redirect(spec)
	}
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
	labels[appsv1.ControllerRevisionHashLabelKey] = r.TemplateHash()
	if r.Config.Label != "" {
		labels[cluster.ConfigLabel] = r.Config.Label
	}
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

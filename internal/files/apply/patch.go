// Package apply works out what applying a manifest would store: the patch that kubectl would send, and, for when no
// API server can be asked, the server's answer to it.
package apply

import (
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// restartedAt is what `kubectl rollout restart` adds to a template.
const restartedAt = "kubectl.kubernetes.io/restartedAt"

// Authored returns a copy of an object without the metadata that servers and tools write, which a manifest has when
// it came from `kubectl get`.
func Authored(object *unstructured.Unstructured) *unstructured.Unstructured {
	object = object.DeepCopy()
	delete(object.Object, "status")
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	annotations := object.GetAnnotations()
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	delete(annotations, appsv1.DeprecatedTemplateGeneration)
	if len(annotations) == 0 {
		annotations = nil
	}
	object.SetAnnotations(annotations)
	return object
}

// Recorded reports whether `kubectl apply` has left its record of the last manifest on an object.
func Recorded(live *unstructured.Unstructured) bool {
	return live.GetAnnotations()[corev1.LastAppliedConfigAnnotation] != ""
}

// Earlier returns the manifest that a live object was made from: its fields go if the next manifest lacks them.
// Without kubectl's record, as after Helm or a server-side apply, that is the whole spec but for a restart's mark.
func Earlier(live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if Recorded(live) {
		earlier := &unstructured.Unstructured{}
		if err := utiljson.Unmarshal([]byte(live.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &earlier.Object); err != nil {
			return nil, fmt.Errorf("its annotation %s in the cluster is damaged (%w); remove it", corev1.LastAppliedConfigAnnotation, err)
		}
		return Authored(earlier), nil
	}
	earlier := &unstructured.Unstructured{Object: map[string]any{"spec": live.Object["spec"]}}
	if !isDaemonSet(live) {
		return earlier, nil
	}
	// This also leaves out the fields of a newer Kubernetes, which no manifest that we accept can have set.
	earlier, err := manifest.Default(earlier)
	if err != nil {
		return nil, err
	}
	unstructured.RemoveNestedField(earlier.Object, "spec", "template", "metadata", "annotations", restartedAt)
	return earlier, nil
}

func isDaemonSet(object *unstructured.Unstructured) bool {
	return object.GetKind() == cluster.Kind.Kind
}

// Patch returns what takes a live object from its earlier manifest to the wanted one, and leaves the fields that
// neither has. It is a strategic merge patch for a DaemonSet, and a JSON merge patch for a policy.
func Patch(earlier, wanted, live *unstructured.Unstructured) ([]byte, error) {
	wanted = Authored(wanted)
	// Dropping the last label or annotation must not take along those that others wrote.
	for _, path := range [][]string{{"metadata", "labels"}, {"metadata", "annotations"}, {"spec", "template", "metadata", "annotations"}} {
		_, had, _ := unstructured.NestedFieldNoCopy(earlier.Object, path...)
		if _, has, _ := unstructured.NestedFieldNoCopy(wanted.Object, path...); had && !has && (len(path) == 2 || !Recorded(live)) {
			if err := unstructured.SetNestedField(wanted.Object, map[string]any{}, path...); err != nil {
				return nil, err
			}
		}
	}
	var sides [3][]byte
	for i, object := range []*unstructured.Unstructured{earlier, wanted, live} {
		var err error
		if sides[i], err = json.Marshal(object.Object); err != nil {
			return nil, err
		}
	}
	if !isDaemonSet(live) {
		return jsonmergepatch.CreateThreeWayJSONMergePatch(sides[0], sides[1], sides[2])
	}
	schema, err := strategicpatch.NewPatchMetaFromStruct(appsv1.DaemonSet{})
	if err != nil {
		return nil, err
	}
	return strategicpatch.CreateThreeWayMergePatch(sides[0], sides[1], sides[2], schema, true)
}

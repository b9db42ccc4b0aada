package admission

import (
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// setField returns a patch operation. Unlike replace, add works whether or not the field is there.
func setField(path string, value any) webhook.JSONPatchOp {
	return webhook.JSONPatchOp{Operation: "add", Path: path, Value: value}
}

// metadataPatch gives a pod the decision's name, and its annotations beside some others.
func (d podDecision) metadataPatch(others map[string]string) (patch []webhook.JSONPatchOp) {
	if d.name != "" {
		patch = append(patch, setField("/metadata/name", d.name))
	}
	if len(d.annotations) > 0 {
		patch = append(patch, setField("/metadata/annotations", labels.Merge(others, d.annotations)))
	} else if d.stable != nil {
		patch = append(patch, setField("/metadata/annotations", others))
	}
	return patch
}

// templatePatch returns the patch that gives the admitted pod the labels, annotations, finalizers and spec of another
// pod. Its owner stays.
func (d podDecision) templatePatch(pod []byte) (admission.Response, error) {
	var parts struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     json.RawMessage   `json:"spec"`
	}
	if err := utiljson.Unmarshal(pod, &parts); err != nil {
		return admission.Response{}, fmt.Errorf("read the stable revision's pod: %w", err)
	}
	return admission.Patched("", append(d.metadataPatch(parts.Metadata.Annotations),
		setField("/metadata/labels", parts.Metadata.Labels),
		setField("/metadata/finalizers", parts.Metadata.Finalizers),
		setField("/spec", parts.Spec),
	)...), nil
}

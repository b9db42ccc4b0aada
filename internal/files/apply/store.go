package apply

import (
	"encoding/json"
	"reflect"
	"strconv"

	jsonpatch "github.com/evanphx/json-patch/v5"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/redact"
)

// Store returns the object that an API server with no admission control would store for a manifest. live is nil for
// a new object; otherwise patch is the one from Patch.
func Store(wanted manifest.Document, live *unstructured.Unstructured, patch []byte) (*unstructured.Unstructured, error) {
	stored := Authored(wanted.Object)
	stored.SetUID(types.UID("new-" + stored.GetKind()))
	if live != nil {
		var err error
		if stored, err = patched(live, patch); err != nil {
			return nil, err
		}
	}
	if isDaemonSet(stored) {
		return storeDaemonSet(wanted, stored, live)
	}
	if err := admitPolicy(wanted, stored); err != nil {
		return nil, err
	}
	if live == nil || !reflect.DeepEqual(stored.Object["spec"], live.Object["spec"]) {
		stored.SetGeneration(stored.GetGeneration() + 1)
	}
	return stored, nil
}

func patched(live *unstructured.Unstructured, patch []byte) (*unstructured.Unstructured, error) {
	data, err := json.Marshal(live.Object)
	if err != nil {
		return nil, err
	}
	if isDaemonSet(live) {
		data, err = strategicpatch.StrategicMergePatch(data, patch, appsv1.DaemonSet{})
	} else {
		data, err = jsonpatch.MergePatch(data, patch)
	}
	if err != nil {
		return nil, err
	}
	object := &unstructured.Unstructured{}
	return object, utiljson.Unmarshal(data, &object.Object)
}

// storeDaemonSet compares both sides after the same defaulting, and keeps the live form of whatever is unchanged, so
// that a difference between our defaults and that cluster's never looks like a change.
func storeDaemonSet(wanted manifest.Document, merged, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	stored, err := manifest.Default(merged)
	if err != nil {
		return nil, err
	}
	templateGeneration := int64(0)
	if live != nil {
		before, err := typedSpec(live)
		if err != nil {
			return nil, err
		}
		after, err := typedSpec(merged)
		if err != nil {
			return nil, err
		}
		switch {
		case equality.Semantic.DeepEqual(before, after):
			return withMetadataOf(merged, live), nil
		case !equality.Semantic.DeepEqual(before.Selector, after.Selector):
			return nil, SelectorChanged(wanted, live)
		}
		// A manifest that is valid alone may not be once the fields that it leaves in place are added.
		wanted.Object = stored
		if err := manifest.Validate(wanted); err != nil {
			return nil, err
		}
		if equality.Semantic.DeepEqual(before.Template, after.Template) {
			template, _, _ := unstructured.NestedFieldNoCopy(live.Object, "spec", "template")
			stored.SetGeneration(live.GetGeneration() + 1)
			return stored, unstructured.SetNestedField(stored.Object, template, "spec", "template")
		}
		// The server, too, takes what is no integer as 0.
		templateGeneration, _ = strconv.ParseInt(live.GetAnnotations()[appsv1.DeprecatedTemplateGeneration], 10, 64)
	}
	stored.SetGeneration(stored.GetGeneration() + 1)
	stored.SetAnnotations(labels.Merge(stored.GetAnnotations(), labels.Set{appsv1.DeprecatedTemplateGeneration: strconv.FormatInt(templateGeneration+1, 10)}))
	return stored, nil
}

// withMetadataOf returns a live object with the labels and annotations of another, which raise no generation.
func withMetadataOf(merged, live *unstructured.Unstructured) *unstructured.Unstructured {
	if labels.Equals(merged.GetLabels(), live.GetLabels()) && labels.Equals(merged.GetAnnotations(), live.GetAnnotations()) {
		return live
	}
	stored := live.DeepCopy()
	stored.SetLabels(merged.GetLabels())
	stored.SetAnnotations(merged.GetAnnotations())
	return stored
}

func typedSpec(object *unstructured.Unstructured) (*appsv1.DaemonSetSpec, error) {
	defaulted, err := manifest.Default(object)
	if err != nil {
		return nil, err
	}
	var ds appsv1.DaemonSet
	return &ds.Spec, runtime.DefaultUnstructuredConverter.FromUnstructured(map[string]any{"spec": defaulted.Object["spec"]}, &ds)
}

// KeptByKubectl names the template's fields that stored has lost, but that `kubectl apply` would keep because it has no
// record of the last manifest.
func KeptByKubectl(wanted manifest.Document, live, stored *unstructured.Unstructured) (fields []string) {
	if Recorded(live) {
		return nil
	}
	// Where merging fails without dropping anything, kubectl's apply does too, and keeps nothing.
	patch, err := Patch(&unstructured.Unstructured{Object: map[string]any{}}, wanted.Object, live)
	if err != nil {
		return nil
	}
	merged, err := patched(live, patch)
	if err != nil {
		return nil
	}
	kept, errKept := cluster.NewDaemonSet(merged)
	planned, errPlanned := cluster.NewDaemonSet(stored)
	if errKept != nil || errPlanned != nil {
		return nil
	}
	for _, difference := range explain.Diff(kept.Template, planned.Template, redact.Hide) {
		if difference.To == "" {
			fields = append(fields, difference.Path)
		}
	}
	return fields
}

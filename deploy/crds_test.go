package deploy_test

import (
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/deploy"
)

// A client owns an atomic value whole, so a default inside one makes what is stored differ from what it applied.
func TestNoDefaultIsInsideAnAtomicValue(t *testing.T) {
	defaults := 0
	var visit func(path string, schema *apiextensionsv1.JSONSchemaProps, atomic bool)
	visit = func(path string, schema *apiextensionsv1.JSONSchemaProps, atomic bool) {
		if schema.Default != nil {
			if defaults++; atomic {
				t.Errorf("%s has a default: give it in Go", path)
			}
		}
		for name, field := range schema.Properties {
			visit(path+"."+name, &field, atomic || ptr.Deref(schema.XMapType, "") == "atomic")
		}
		if schema.Items != nil {
			// Argo CD's diff takes every list of a custom resource as atomic, whatever its type.
			visit(path+"[]", schema.Items.Schema, true)
		}
	}
	for _, text := range [][]byte{deploy.PolicyCRD, deploy.ClusterPolicyCRD} {
		var crd apiextensionsv1.CustomResourceDefinition
		if err := yaml.UnmarshalStrict(text, &crd); err != nil {
			t.Fatal(err)
		}
		for _, version := range crd.Spec.Versions {
			visit(crd.Spec.Names.Kind, version.Schema.OpenAPIV3Schema, false)
		}
	}
	if defaults == 0 {
		t.Error("found no default to check")
	}
}

package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	openapierrors "k8s.io/kube-openapi/pkg/validation/errors"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/deploy"
	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/model/policy"
)

// CheckPolicy refuses a policy or a cluster policy that its CRD would, or that the controller could not follow.
func CheckPolicy(wanted manifest.Document) error {
	if isClusterPolicy(wanted.Object) {
		return checkClusterPolicy(wanted)
	}
	typed, err := manifest.Strict[v1alpha1.DaemonSetPolicy](wanted)
	if err != nil {
		return err
	}
	return checkRules(wanted, typed, "spec")
}

func isClusterPolicy(object *unstructured.Unstructured) bool {
	return object.GetKind() == v1alpha1.ClusterPolicyKind.Kind
}

func checkClusterPolicy(wanted manifest.Document) error {
	typed, err := manifest.Strict[v1alpha1.ClusterDaemonSetPolicy](wanted)
	if err != nil {
		return err
	}
	if err := checkRules(wanted, &v1alpha1.DaemonSetPolicy{Spec: typed.Spec.Policy}, "spec.policy"); err != nil {
		return err
	}
	// The controller takes a selector that it cannot parse to select nothing.
	var faults []manifest.Fault
	for i, selector := range []*v1alpha1.LabelSelector{typed.Spec.NamespaceSelector, typed.Spec.Selector} {
		if _, err := metav1.LabelSelectorAsSelector((*metav1.LabelSelector)(selector)); err != nil {
			faults = append(faults, manifest.Fault{Path: manifest.Path{"spec", []string{"namespaceSelector", "selector"}[i]}, Cause: err.Error()})
		}
	}
	return wanted.Refuse(faults...)
}

// checkRules checks a manifest against its CRD, and then the rules that it has at a path.
func checkRules(wanted manifest.Document, typed *v1alpha1.DaemonSetPolicy, path string) error {
	if err := admitPolicy(wanted, wanted.Object.DeepCopy()); err != nil {
		return err
	}
	if problem, ok := errors.AsType[*policy.FieldError](policy.Compile(typed).Problem); ok {
		return wanted.Refuse(manifest.Fault{Path: manifest.ParsePath(path + strings.TrimPrefix(problem.Field, "spec")), Cause: problem.Err.Error()})
	}
	return nil
}

// admitPolicy gives a policy's spec the CRD's defaults, in place, and validates it. Faults are placed in wanted.
func admitPolicy(wanted manifest.Document, object *unstructured.Unstructured) error {
	schemaOf := policySchema
	if isClusterPolicy(object) {
		schemaOf = clusterPolicySchema
	}
	crd, err := schemaOf()
	if err != nil {
		return fmt.Errorf("read the built-in CRD: %w", err)
	}
	if object.Object["spec"] == nil {
		delete(object.Object, "spec")
	}
	// Applying a manifest neither changes nor validates the status.
	withoutStatus := maps.Clone(object.Object)
	delete(withoutStatus, "status")
	return wanted.Refuse(crd.admit(withoutStatus)...)
}

// These come from the CRDs that the chart installs.
var (
	policySchema        = sync.OnceValues(func() (*crdSchema, error) { return parseCRD(deploy.PolicyCRD) })
	clusterPolicySchema = sync.OnceValues(func() (*crdSchema, error) { return parseCRD(deploy.ClusterPolicyCRD) })
)

// crdSchema defaults and validates custom resources with the API server's own code.
type crdSchema struct {
	structural *schema.Structural
	rules      *cel.Validator
}

func parseCRD(data []byte) (*crdSchema, error) {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(data, &crd); err != nil {
		return nil, err
	}
	version, err := apihelpers.GetSchemaForVersion(&crd, v1alpha1.PolicyKind.Version)
	if err != nil {
		return nil, err
	}
	var props apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(version.OpenAPIV3Schema, &props, nil); err != nil {
		return nil, err
	}
	structural, err := schema.NewStructural(&props)
	if err != nil {
		return nil, err
	}
	return &crdSchema{structural, cel.NewValidator(structural, true, celconfig.PerCallLimit)}, nil
}

// admit adds defaults to an object, in place, and returns its faults, sorted by field. The CEL rules assume that the
// OpenAPI schema holds, so they run only if it does.
func (c *crdSchema) admit(object map[string]any) (faults []manifest.Fault) {
	defaulting.PruneNonNullableNullsWithoutDefaults(object, c.structural)
	defaulting.Default(object, c.structural)
	for _, err := range validate.NewSchemaValidator(c.structural.ToKubeOpenAPI(), nil, "", strfmt.Default).Validate(object).Errors {
		faults = append(faults, schemaFault(err))
	}
	if len(faults) == 0 {
		broken, _ := c.rules.Validate(context.Background(), nil, c.structural, object, nil, celconfig.RuntimeCELCostBudget)
		for _, err := range append(listtype.ValidateListSetsAndMaps(nil, c.structural, object), broken...) {
			fault := manifest.Fault{Path: manifest.ParsePath(err.Field), Cause: err.Detail}
			if err.Type == field.ErrorTypeDuplicate {
				fault.Cause = err.ErrorBody()
			}
			faults = append(faults, fault)
		}
	}
	slices.SortStableFunc(faults, func(a, b manifest.Fault) int { return slices.Compare(a.Path, b.Path) })
	return faults
}

func schemaFault(err error) manifest.Fault {
	invalid, ok := errors.AsType[*openapierrors.Validation](err)
	if !ok {
		return manifest.Fault{Path: manifest.Path{"spec"}, Cause: err.Error()}
	}
	fault := manifest.Fault{Path: manifest.ParsePath(invalid.Name), Cause: strings.TrimPrefix(err.Error(), invalid.Name+" in body ")}
	// Of the schema's patterns, only those of percentages refuse a whole number.
	text, _ := invalid.Value.(string)
	if n, err := strconv.Atoi(text); err == nil && n >= 0 && invalid.Code() == openapierrors.PatternFailCode {
		fault.Fix = fmt.Sprintf("write %d without quotes for a count, or %d%% for a share", n, n)
	}
	return fault
}

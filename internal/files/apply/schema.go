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

// CheckPolicy refuses a policy that the CRD would, or that the controller could not follow.
func CheckPolicy(wanted manifest.Document) error {
	typed, err := manifest.Strict[v1alpha1.DaemonSetPolicy](wanted)
	if err != nil {
		return err
	}
	if err := admitPolicy(wanted, wanted.Object.DeepCopy()); err != nil {
		return err
	}
	if problem, ok := errors.AsType[*policy.FieldError](policy.Compile(typed).Problem); ok {
		return wanted.Refuse(manifest.Fault{Path: manifest.ParsePath(problem.Field), Cause: problem.Err.Error()})
	}
	return nil
}

// admitPolicy gives a policy's spec the CRD's defaults, in place, and validates it. Faults are placed in wanted.
func admitPolicy(wanted manifest.Document, object *unstructured.Unstructured) error {
	crd, err := policySchema()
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

// policySchema comes from the CRD that the chart installs.
var policySchema = sync.OnceValues(func() (*crdSchema, error) { return parseCRD(deploy.PolicyCRD) })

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

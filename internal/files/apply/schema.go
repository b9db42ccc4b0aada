package apply

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	openapierrors "k8s.io/kube-openapi/pkg/validation/errors"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/deploy"
	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/model/policy"
)

// policySchema is the schema of a policy's spec, from the CRD that the chart installs.
var policySchema = sync.OnceValues(func() (*spec.Schema, error) {
	var crd struct {
		Spec struct {
			Versions []struct {
				Name   string
				Schema struct{ OpenAPIV3Schema spec.Schema }
			}
		}
	}
	if err := yaml.Unmarshal(deploy.PolicyCRD, &crd); err != nil {
		return nil, fmt.Errorf("read the built-in CRD: %w", err)
	}
	for _, version := range crd.Spec.Versions {
		if schema, ok := version.Schema.OpenAPIV3Schema.Properties["spec"]; ok && version.Name == v1alpha1.PolicyKind.Version {
			return &schema, nil
		}
	}
	return nil, errors.New("the built-in CRD lacks version " + v1alpha1.PolicyKind.Version)
})

// CheckPolicy refuses a policy that the CRD would, or that the controller could not follow.
func CheckPolicy(wanted manifest.Document) error {
	typed, err := manifest.Strict[v1alpha1.DaemonSetPolicy](wanted)
	if err != nil {
		return err
	}
	if err := admitPolicy(wanted, wanted.Object.DeepCopy()); err != nil {
		return err
	}
	if problem := policy.Compile(typed).Problem; problem != nil {
		field, cause, _ := strings.Cut(problem.Error(), ": ")
		return wanted.Refuse(manifest.Fault{Path: manifest.ParsePath(field), Cause: cause})
	}
	return nil
}

// admitPolicy gives a policy the CRD's defaults, in place, and checks it against the CRD's schema and then its rules.
func admitPolicy(wanted manifest.Document, object *unstructured.Unstructured) error {
	schema, err := policySchema()
	if err != nil {
		return err
	}
	value := object.Object["spec"]
	if value == nil {
		delete(object.Object, "spec")
		return nil
	}
	root := manifest.Path{"spec"}
	walk(schema, value, root, fillDefaults)

	var faults []manifest.Fault
	for _, err := range validate.NewSchemaValidator(schema, nil, "spec", strfmt.Default).Validate(value).Errors {
		fault := manifest.Fault{Path: root, Cause: err.Error()}
		if invalid, ok := errors.AsType[*openapierrors.Validation](err); ok {
			fault = manifest.Fault{Path: manifest.ParsePath(invalid.Name), Cause: strings.TrimPrefix(err.Error(), invalid.Name+" in body ")}
			// Of the schema's patterns, only those of percentages refuse a whole number.
			text, _ := invalid.Value.(string)
			if n, err := strconv.Atoi(text); err == nil && n >= 0 && invalid.Code() == openapierrors.PatternFailCode {
				fault.Fix = fmt.Sprintf("write %d without quotes for a count, or %d%% for a share", n, n)
			}
		}
		faults = append(faults, fault)
	}
	if len(faults) > 0 {
		slices.SortFunc(faults, func(a, b manifest.Fault) int { return slices.Compare(a.Path, b.Path) })
		return wanted.Refuse(faults...)
	}
	env, err := cel.NewEnv(cel.Variable("self", cel.DynType))
	if err != nil {
		return err
	}
	walk(schema, value, root, func(schema *spec.Schema, value any, path manifest.Path) {
		faults = append(faults, brokenRules(env, schema, value, path)...)
	})
	return wanted.Refuse(faults...)
}

// walk visits a value and then, in order, all within it that the schema describes.
func walk(schema *spec.Schema, value any, path manifest.Path, visit func(*spec.Schema, any, manifest.Path)) {
	visit(schema, value, path)
	for i := range schema.AllOf {
		visit(&schema.AllOf[i], value, path)
	}
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if field, ok := schema.Properties[key]; ok {
				walk(&field, value[key], append(slices.Clip(path), key), visit)
			}
		}
	case []any:
		for i, item := range value {
			if schema.Items != nil {
				walk(schema.Items.Schema, item, append(slices.Clip(path), strconv.Itoa(i)), visit)
			}
		}
	}
}

func fillDefaults(schema *spec.Schema, value any, _ manifest.Path) {
	fields, ok := value.(map[string]any)
	if !ok {
		return
	}
	maps.DeleteFunc(fields, func(_ string, field any) bool { return field == nil })
	for key, field := range schema.Properties {
		if _, set := fields[key]; set || field.Default == nil {
			continue
		}
		fields[key] = runtime.DeepCopyJSONValue(field.Default)
		if number, ok := field.Default.(float64); ok {
			fields[key] = int64(number)
		}
	}
}

func brokenRules(env *cel.Env, schema *spec.Schema, value any, path manifest.Path) (faults []manifest.Fault) {
	if items, ok := value.([]any); ok {
		faults = duplicateKeys(schema, items, path)
	}
	var rules []struct{ Rule, Message, FieldPath string }
	if err := schema.Extensions.GetObject("x-kubernetes-validations", &rules); err != nil {
		return []manifest.Fault{{Path: path, Cause: "the built-in CRD's rules cannot be read: " + err.Error()}}
	}
	for _, rule := range rules {
		// A rule that cannot be evaluated is broken too, as on the server.
		if holds, err := evaluate(env, rule.Rule, value); err != nil || !holds {
			faults = append(faults, manifest.Fault{Path: slices.Concat(path, manifest.ParsePath(rule.FieldPath)), Cause: rule.Message})
		}
	}
	return faults
}

func evaluate(env *cel.Env, rule string, self any) (bool, error) {
	ast, issues := env.Parse(rule)
	if err := issues.Err(); err != nil {
		return false, err
	}
	program, err := env.Program(ast)
	if err != nil {
		return false, err
	}
	result, _, err := program.Eval(map[string]any{"self": self})
	return err == nil && result.Value() == true, err
}

// duplicateKeys checks a list that the CRD declares to be a map.
func duplicateKeys(schema *spec.Schema, items []any, path manifest.Path) (faults []manifest.Fault) {
	keys, _ := schema.Extensions.GetStringSlice("x-kubernetes-list-map-keys")
	seen := map[string]bool{}
	for i, item := range items {
		fields, _ := item.(map[string]any)
		var identity []string
		for _, key := range keys {
			identity = append(identity, fmt.Sprintf("%s %q", key, fields[key]))
		}
		name := strings.Join(identity, " and ")
		if name != "" && seen[name] {
			faults = append(faults, manifest.Fault{Path: append(slices.Clip(path), strconv.Itoa(i)), Cause: "an earlier entry has " + name + " too"})
		}
		seen[name] = true
	}
	return faults
}

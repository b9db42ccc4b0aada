package manifest

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"rollcall.dev/rollcall/internal/model/redact"
)

// Validate checks a DaemonSet manifest strictly, and makes those of the API
// server's checks that bear on which pods run where. The server makes more.
func Validate(d Document) error {
	if err := d.Refuse(unrenderedFields(nil, d.Object.Object)...); err != nil {
		return err
	}
	ds, err := Strict[appsv1.DaemonSet](d)
	if err != nil {
		return err
	}
	defaultDaemonSet(&ds.Spec)
	var v validator
	v.metadata(&ds.ObjectMeta)
	v.selector(&ds.Spec)
	v.strategy(&ds.Spec)
	v.pod(Path{"spec", "template", "spec"}, &ds.Spec.Template.Spec)
	return d.Refuse(v.faults...)
}

// unrenderedFields finds template actions in quotes, which parse as YAML.
func unrenderedFields(path Path, value any) (faults []Fault) {
	if len(path) > 20 {
		return nil // deeper than any field of a DaemonSet
	}
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if key != "annotations" {
				faults = append(faults, unrenderedFields(path.with(key), value[key])...)
			}
		}
	case []any:
		for i, item := range value {
			faults = append(faults, unrenderedFields(path.with(strconv.Itoa(i)), item)...)
		}
	case string:
		if strings.Contains(value, "{{") && (helmAction.MatchString(value) || path[len(path)-1] == "image") {
			if redact.Covers(redact.Path(path)) {
				value = helmAction.FindString(value)
			}
			return []Fault{{path, "an unrendered Helm template: " + excerpt(value), fixRender}}
		}
	}
	return faults
}

type validator struct{ faults []Fault }

func (v *validator) add(path Path, cause, fix string) {
	v.faults = append(v.faults, Fault{path, cause, fix})
}

// syntax records what one of apimachinery's checks says about a value.
func (v *validator) syntax(path Path, value string, complaints []string) {
	if len(complaints) > 0 {
		rule, _, _ := strings.Cut(complaints[0], " (e.g.")
		v.add(path, "invalid value "+excerpt(value), rule)
	}
}

// fieldErrors records errors whose own paths lie under path.
func (v *validator) fieldErrors(path Path, errs ...*field.Error) {
	for _, err := range errs {
		v.add(path.with(ParsePath(err.Field)...), err.ErrorBody(), "")
	}
}

func oneOf[T ~string](v *validator, path Path, value T, allowed ...T) {
	if slices.Contains(allowed, value) {
		return
	}
	var names []string
	for _, name := range allowed {
		if name != "" {
			names = append(names, string(name))
		}
	}
	v.add(path, "unsupported value "+excerpt(string(value)), "use "+strings.Join(names, " or "))
}

func (v *validator) notNegative(path Path, n int32) {
	if n < 0 {
		v.add(path, fmt.Sprintf("%d is negative", n), "use 0 or more")
	}
}

func (v *validator) metadata(meta *metav1.ObjectMeta) {
	if meta.Name == "" {
		v.add(Path{"metadata", "name"}, "missing", "give the object a name")
	} else {
		v.syntax(Path{"metadata", "name"}, meta.Name, validation.IsDNS1123Subdomain(meta.Name))
	}
	if meta.Namespace != "" {
		v.syntax(Path{"metadata", "namespace"}, meta.Namespace, validation.IsDNS1123Label(meta.Namespace))
	}
	v.labels(Path{"metadata", "labels"}, meta.Labels)
}

func (v *validator) labels(path Path, set map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(set)) {
		v.syntax(path.with(key), key, validation.IsQualifiedName(key))
		v.syntax(path.with(key), set[key], validation.IsValidLabelValue(set[key]))
	}
}

// MissingSelector is the fault of a DaemonSet that selects no pods.
func MissingSelector() Fault {
	return Fault{Path{"spec", "selector"}, "missing or empty, but apps/v1 requires a selector", "set spec.selector.matchLabels to the template's labels"}
}

func (v *validator) selector(spec *appsv1.DaemonSetSpec) {
	path, labelsPath := Path{"spec", "selector"}, Path{"spec", "template", "metadata", "labels"}
	v.labels(labelsPath, spec.Template.Labels)
	if spec.Selector == nil || len(spec.Selector.MatchLabels)+len(spec.Selector.MatchExpressions) == 0 {
		v.faults = append(v.faults, MissingSelector())
		return
	}
	v.fieldErrors(path, metavalidation.ValidateLabelSelector(spec.Selector, metavalidation.LabelSelectorValidationOptions{}, nil)...)
	have := labels.Set(spec.Template.Labels)
	if selector, err := metav1.LabelSelectorAsSelector(spec.Selector); err == nil && !selector.Matches(have) {
		v.add(path, fmt.Sprintf("%q does not match the template's labels %q", selector, have), "make the two agree")
	}
}

func (v *validator) strategy(spec *appsv1.DaemonSetSpec) {
	v.notNegative(Path{"spec", "minReadySeconds"}, spec.MinReadySeconds)
	v.notNegative(Path{"spec", "revisionHistoryLimit"}, *spec.RevisionHistoryLimit)
	path, strategy := Path{"spec", "updateStrategy"}, spec.UpdateStrategy
	oneOf(v, path.with("type"), strategy.Type, appsv1.RollingUpdateDaemonSetStrategyType, appsv1.OnDeleteDaemonSetStrategyType)
	if strategy.Type != appsv1.RollingUpdateDaemonSetStrategyType {
		return
	}
	path = path.with("rollingUpdate")
	unavailable := v.budget(path.with("maxUnavailable"), strategy.RollingUpdate.MaxUnavailable)
	surge := v.budget(path.with("maxSurge"), strategy.RollingUpdate.MaxSurge)
	switch {
	case unavailable > 0 && surge > 0:
		v.add(path.with("maxSurge"), "cannot be used while maxUnavailable (1 by default) is above 0", "set maxUnavailable: 0")
	case unavailable == 0 && surge == 0:
		v.add(path.with("maxUnavailable"), "cannot be 0 while maxSurge is 0", "raise one of the two")
	}
}

// budget gives the number in a count or percentage, or -1 after a fault.
func (v *validator) budget(path Path, value *intstr.IntOrString) int {
	if value.Type == intstr.Int && value.IntVal >= 0 {
		return int(value.IntVal)
	}
	if percent, err := strconv.Atoi(strings.TrimSuffix(value.StrVal, "%")); err == nil && percent <= 100 && len(validation.IsValidPercent(value.StrVal)) == 0 {
		return percent
	}
	v.add(path, "invalid value "+excerpt(value.String()), "use a count without quotes, or a percentage from 0% to 100%")
	return -1
}

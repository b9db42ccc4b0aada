package main

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/api/v1alpha1"
)

// kindWriter describes a kind. The schema says what the API server enforces; the Go types give the order of the fields,
// and tell when two objects are of one type.
type kindWriter struct {
	*page

	types map[string]apiType
	// headings has the section of each struct type that has one, and listed the enums that are to get one.
	headings map[reflect.Type]string
	listed   []string
}

// object is a struct type at the place where it is first met.
type object struct {
	path   string
	goType reflect.Type
	schema *apiextensionsv1.JSONSchemaProps
}

// kindPage describes the kind of a CRD.
func kindPage(crd []byte, goType reflect.Type, types map[string]apiType, seeAlso string) (*page, error) {
	var definition apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(crd, &definition); err != nil {
		return nil, fmt.Errorf("read the CRD of %s: %w", goType.Name(), err)
	}
	spec := definition.Spec
	if len(spec.Versions) != 1 {
		return nil, fmt.Errorf("the CRD of %s has %d versions, and the reference can describe only one", goType.Name(), len(spec.Versions))
	}
	root := spec.Versions[0].Schema.OpenAPIV3Schema
	w := &kindWriter{page: newPage(goType.Name()+" reference", "the comments and markers in api/"), types: types, headings: map[reflect.Type]string{}}
	w.add(prose(root.Description) + " " + seeAlso)
	w.table([]string{"API version", "Scope", "Short names"},
		[][]string{{code(v1alpha1.GroupVersion.String()), string(spec.Scope), codeList(spec.Names.ShortNames)}})
	if err := w.describe(object{goType: goType, schema: root}); err != nil {
		return nil, err
	}
	for _, name := range w.listed {
		w.add("## " + valuesHeading(name))
		w.add(prose(types[name].doc))
		var rows [][]string
		for _, value := range types[name].values {
			rows = append(rows, []string{code(value.text), prose(value.meaning)})
		}
		w.table([]string{"Value", "Meaning"}, rows)
	}
	return w.page, nil
}

// describe adds the table of an object's fields, and then a section for each object within it that has none yet.
func (w *kindWriter) describe(o object) error {
	var rows [][]string
	var inner []object
	for _, field := range reflect.VisibleFields(o.goType) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous || isMeta(o.goType.Field(field.Index[0]).Type) {
			continue
		}
		s := new(o.schema.Properties[name])
		if s.Description == "" {
			return fmt.Errorf("%s.%s has no description in the CRD; give it a comment, and run make generate", o.goType.Name(), field.Name)
		}
		kind := w.typeOf(object{strings.TrimPrefix(o.path+"."+name, "."), field.Type, s}, &inner)
		limits := w.limits(field.Type, s)
		if slices.Contains(o.schema.Required, name) {
			limits = slices.Insert(limits, 0, "required")
		}
		preset, meaning := defaultAndMeaning(s)
		rows = append(rows, []string{code(name), kind, preset, meaning, capitalize(strings.Join(limits, "; "))})
	}
	w.table([]string{"Field", "Type", "Default", "Meaning", "Allowed"}, rows)
	if len(o.schema.XValidations) > 0 {
		rows = nil
		for _, r := range o.schema.XValidations {
			rows = append(rows, []string{code(strings.TrimPrefix(r.FieldPath, ".")), capitalize(prose(r.Message))})
		}
		w.table([]string{"Field", "Further rule"}, rows)
	}
	for _, o := range inner {
		w.add("## " + w.headings[o.goType])
		intro, _, _ := strings.Cut(w.types[o.goType.Name()].doc, "\n\n")
		if intro != "" {
			w.add(prose(intro))
		}
		if err := w.describe(o); err != nil {
			return err
		}
	}
	return nil
}

func isMeta(t reflect.Type) bool {
	return t == reflect.TypeFor[metav1.TypeMeta]() || t == reflect.TypeFor[metav1.ObjectMeta]()
}

// typeOf names a value's type. An object of a type that is new to the page is added to inner.
func (w *kindWriter) typeOf(o object, inner *[]object) string {
	if o.goType.Kind() == reflect.Pointer {
		o.goType = o.goType.Elem()
	}
	switch s, name := o.schema, o.goType.Name(); {
	case s.XIntOrString:
		return "count or percentage"
	case s.Items != nil:
		return "list of " + w.typeOf(object{o.path + "[]", o.goType.Elem(), s.Items.Schema}, inner)
	case s.AdditionalProperties != nil:
		return "map of " + w.typeOf(object{o.path + ".*", o.goType.Elem(), s.AdditionalProperties.Schema}, inner)
	case o.goType == reflect.TypeFor[metav1.Condition]():
		return "Kubernetes' Condition, with a " + w.list(reflect.TypeFor[v1alpha1.Reason]().Name())
	case o.goType == reflect.TypeFor[v1alpha1.DaemonSetPolicySpec]() && o.path != "spec":
		return "[" + name + "](daemonsetpolicy.md#spec)"
	case s.Properties != nil:
		if _, known := w.headings[o.goType]; !known {
			w.headings[o.goType] = code(o.path)
			*inner = append(*inner, o)
		}
		return link(name, w.headings[o.goType])
	case w.types[name].explained():
		return w.list(name)
	case s.Format == "date-time":
		return "time"
	case s.Format == "byte":
		return "base64"
	default:
		return s.Type
	}
}

// list returns a link to the section that explains an enum's values, and sees to it that there is one.
func (w *kindWriter) list(name string) string {
	if !slices.Contains(w.listed, name) {
		w.listed = append(w.listed, name)
	}
	return link(name, valuesHeading(name))
}

func valuesHeading(name string) string { return "Values of " + name }

// limits puts a schema's constraints into words.
func (w *kindWriter) limits(goType reflect.Type, s *apiextensionsv1.JSONSchemaProps) (limits []string) {
	var values []string
	for _, value := range s.Enum {
		values = append(values, unquote(&value))
	}
	if e := w.types[goType.Name()]; values == nil && !e.explained() {
		for _, value := range e.values {
			values = append(values, value.text)
		}
	}
	if len(values) > 0 {
		limits = append(limits, codeList(values))
	}
	for _, part := range append([]apiextensionsv1.JSONSchemaProps{*s}, s.AllOf...) {
		for _, r := range part.XValidations {
			if r.FieldPath == "" {
				limits = append(limits, prose(r.Message))
			}
		}
	}
	// A count or percentage has a rule whose message covers its pattern.
	if s.Pattern != "" && !s.XIntOrString {
		limits = append(limits, "must match "+code(s.Pattern))
	}
	limits = slices.Concat(limits, bound("at least %v", s.Minimum), bound("at most %v", s.Maximum),
		bound("length at least %v", s.MinLength), bound("length at most %v", s.MaxLength), bound("at most %v items", s.MaxItems))
	if len(s.XListMapKeys) > 0 {
		limits = append(limits, "no two with the same "+codeList(s.XListMapKeys))
	}
	return limits
}

func bound[N int64 | float64](format string, value *N) []string {
	if value == nil {
		return nil
	}
	return []string{fmt.Sprintf(format, *value)}
}

var (
	// subject is how a Go comment begins: with the name of its field.
	subject = regexp.MustCompile(`^\w+,? (is |are )?`)
	// defaultInWords gives a default that the controller applies, and the schema therefore lacks.
	defaultInWords = regexp.MustCompile(` It defaults to (.*?)\.( |$)`)
)

// defaultAndMeaning leaves out the default of an object, which only brings the defaults of its fields into play.
func defaultAndMeaning(s *apiextensionsv1.JSONSchemaProps) (preset, meaning string) {
	meaning, _, _ = strings.Cut(s.Description, "\n\n")
	meaning = capitalize(subject.ReplaceAllString(prose(meaning), ""))
	if stated := defaultInWords.FindStringSubmatch(meaning); stated != nil {
		return stated[1], strings.Replace(meaning, stated[0], stated[2], 1)
	}
	if s.Default != nil && s.Properties == nil {
		preset = code(unquote(s.Default))
	}
	return preset, meaning
}

func unquote(value *apiextensionsv1.JSON) string { return strings.Trim(string(value.Raw), `"`) }

func codeList(words []string) string {
	if len(words) == 0 {
		return "none"
	}
	return code(strings.Join(words, "`, `"))
}

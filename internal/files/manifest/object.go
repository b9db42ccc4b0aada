package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/width"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/text"
)

// Object is one object of the input, not yet decoded. Its type is filled in
// from its list where it has none. Call at most one of Decode and Document.
type Object struct {
	metav1.TypeMeta

	document *document
	start    int
	decoded  bool
}

// Place is where the object starts. It is slow: keep it for messages.
func (o *Object) Place() Place { return o.document.placeOf(o.start, nil) }

func (o *Object) refusal(cause, fix string) error {
	return &Error{Place: o.Place(), Cause: cause, Fix: fix}
}

// Is reports whether the object has that type. What was clearly meant to have
// it (a removed API version, a misspelt kind) is an error, not another kind.
func (o *Object) Is(want schema.GroupVersionKind) (bool, error) {
	misspelt := o.Kind != want.Kind
	// An input method may have typed it in full-width letters, and no real kind has punctuation or space around it.
	kind := strings.TrimFunc(width.Narrow.String(o.Kind), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	if misspelt && !strings.EqualFold(kind, want.Kind) && (len(want.Kind) < 9 || !near(kind, want.Kind)) {
		return false, nil
	}
	version := want.GroupVersion().String()
	group, _, _ := strings.Cut(o.APIVersion, "/")
	var fault Fault
	switch {
	case !misspelt && o.APIVersion == version:
		return true, nil
	case strings.Contains(group, ".") && !near(group, want.Group):
		return false, nil // a namesake, such as OpenKruise's DaemonSet
	case misspelt:
		fault = Fault{Path{"kind"}, "unknown kind " + excerpt(o.Kind), fmt.Sprintf("did you mean %q?", want.Kind)}
	case want == cluster.Kind && (o.APIVersion == "extensions/v1beta1" || o.APIVersion == "apps/v1beta2"):
		fault = Fault{Path{"apiVersion"}, "the " + o.APIVersion + " DaemonSet was removed in Kubernetes 1.16", "use apps/v1, which also needs spec.selector"}
	default:
		fault = Fault{Path{"apiVersion"}, fmt.Sprintf("there is no %s in API version %s", want.Kind, excerpt(o.APIVersion)), "use " + version}
	}
	return false, &Error{Place: o.document.placeOf(o.start, fault.Path), Cause: fault.Cause, Fix: fault.Fix}
}

// near reports whether a is b but for case and a slip or two.
func near(a, b string) bool {
	return max(len(a)-len(b), len(b)-len(a)) <= 2 && distance(a, b) <= 2
}

func distance(a, b string) int {
	return levenshtein.ComputeDistance(strings.ToLower(a), strings.ToLower(b))
}

// Decode fills a Go value, and ignores the fields that it lacks.
func (o *Object) Decode(into metav1.Object, options ...json.Options) error {
	o.decoded = true
	err := json.UnmarshalDecode(o.document.decoder, into, options...)
	if _, syntax := errors.AsType[*jsontext.SyntacticError](err); syntax {
		return err
	}
	if err != nil {
		return o.mismatch(into, err)
	}
	if into.GetName() == "" {
		return o.refusal("the "+o.Kind+" has no metadata.name", "check that the file is whole")
	}
	return nil
}

// mismatch explains why the object did not fit a Go value.
func (o *Object) mismatch(into metav1.Object, cause error) error {
	if raw, err := jsontext.NewDecoder(bytes.NewBuffer(o.document.json[o.start:])).ReadValue(); err == nil {
		if doc, err := o.parse(raw); err == nil {
			if err := doc.Refuse(checker{lenient: true}.check(doc.Object.Object, reflect.TypeOf(into))...); err != nil {
				return err
			}
		}
	}
	return &Error{Place: o.Place(), Cause: fmt.Sprintf("not a valid %s: %v", o.Kind, cause), Fix: fixCutOff, Err: cause}
}

// Document decodes the object untyped, so that every field survives.
func (o *Object) Document() (Document, error) {
	o.decoded = true
	raw, err := o.document.decoder.ReadValue()
	if err != nil {
		return Document{}, err
	}
	return o.parse(raw)
}

func (o *Object) parse(raw []byte) (Document, error) {
	object := new(unstructured.Unstructured)
	if err := utiljson.Unmarshal(raw, &object.Object); err != nil {
		return Document{}, o.refusal(fmt.Sprintf("not a valid %s: %v", o.Kind, err), "correct that value")
	}
	object.SetAPIVersion(o.APIVersion)
	object.SetKind(o.Kind)
	return Document{Object: object, document: o.document, start: o.start}, nil
}

// Document is an untyped object that can point at its fields in its file. It
// keeps that file in memory.
type Document struct {
	Object *unstructured.Unstructured
	// NamespaceAssumed is set by Load when the file named no namespace.
	NamespaceAssumed bool

	document *document
	start    int
}

// Name returns the object's namespace and name, which a DaemonSet and its policy share.
func (d Document) Name() types.NamespacedName {
	return types.NamespacedName{Namespace: d.Object.GetNamespace(), Name: d.Object.GetName()}
}

// Place is where the object starts.
func (d Document) Place() Place { return d.document.placeOf(d.start, nil) }

// Refuse gives one line for each fault, with its place; nil without faults.
func (d Document) Refuse(faults ...Fault) error {
	const most = 10
	subject := strings.TrimSpace(d.Object.GetKind() + " " + text.Truncate(d.Object.GetName(), 80))
	var errs []error
	for _, fault := range faults[:min(len(faults), most)] {
		errs = append(errs, &Error{
			Place: d.document.placeOf(d.start, fault.Path),
			Cause: fmt.Sprintf("%s: %s: %s", subject, text.Truncate(fault.Path.String(), 200), fault.Cause),
			Fix:   fault.Fix,
		})
	}
	if len(faults) > most {
		errs = append(errs, &Error{Place: d.Place(), Cause: fmt.Sprintf("%s: and %d more", subject, len(faults)-most)})
	}
	return errors.Join(errs...)
}

package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/text"
)

// Object is one object of the input, not yet decoded.
type Object struct {
	metav1.TypeMeta
	origin

	json []byte // valid, and without duplicate keys
}

// validKind matches what the API server allows as a kind.
var validKind = regexp.MustCompile(`^[A-Za-z]([-A-Za-z0-9]*[A-Za-z0-9])?$`)

// checkType refuses an object that would otherwise be passed over as one of some other kind.
func (o *Object) checkType() error {
	const fix = "check the spelling of apiVersion and kind, and that the file is whole and is a Kubernetes manifest"
	switch {
	case o.Kind == "" && o.isJSONPatch():
		return o.refusal("a JSON patch, and no object", fixPatch)
	case o.Kind == "":
		return o.refusal("the object has no kind", fix)
	case o.APIVersion == "":
		return o.refusal("the object has no apiVersion", fix)
	case !validKind.MatchString(o.Kind):
		return o.refusal("invalid kind "+excerpt(o.Kind), "write it in ASCII letters and digits only", "kind")
	}
	return nil
}

func (o *Object) isList() bool { return strings.HasSuffix(o.Kind, "List") }

// inherit fills in what the object lacks of its type, if it is an item of a typed list such as a PodList.
func (o *Object) inherit(list metav1.TypeMeta) {
	kind := strings.TrimSuffix(list.Kind, "List")
	if o.Kind = cmp.Or(o.Kind, kind); o.Kind == kind && kind != "" {
		o.APIVersion = cmp.Or(o.APIVersion, list.APIVersion)
	}
}

// Is reports whether the object has that type. What was clearly meant to have
// it (a removed API version, a misspelt kind) is an error, not another kind.
func (o *Object) Is(want schema.GroupVersionKind) (bool, error) {
	misspelt := o.Kind != want.Kind
	if misspelt && !strings.EqualFold(o.Kind, want.Kind) && (len(want.Kind) < 9 || !near(o.Kind, want.Kind)) {
		return false, nil
	}
	version := want.GroupVersion().String()
	group, _, _ := strings.Cut(o.APIVersion, "/")
	switch {
	case !misspelt && o.APIVersion == version:
		return true, nil
	case strings.Contains(group, ".") && !near(group, want.Group):
		return false, nil // a namesake, such as OpenKruise's DaemonSet
	case misspelt:
		return false, o.refusal("unknown kind "+excerpt(o.Kind), fmt.Sprintf("did you mean %q?", want.Kind), "kind")
	case want == cluster.Kind && (o.APIVersion == "extensions/v1beta1" || o.APIVersion == "apps/v1beta2"):
		return false, o.refusal("the "+o.APIVersion+" DaemonSet was removed in Kubernetes 1.16", "use apps/v1, which also needs spec.selector", "apiVersion")
	default:
		return false, o.refusal(fmt.Sprintf("there is no %s in API version %s", want.Kind, excerpt(o.APIVersion)), "use "+version, "apiVersion")
	}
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
	if err := json.Unmarshal(o.json, into, jsontext.AllowDuplicateNames(true), json.JoinOptions(options...)); err != nil {
		doc, docErr := o.Document()
		if docErr != nil {
			return docErr
		}
		return doc.mismatch(checker{lenient: true}, reflect.TypeOf(into), err)
	}
	if into.GetName() == "" {
		return o.refusal("the "+o.Kind+" has no metadata.name", "check that the file is whole")
	}
	return nil
}

// Document decodes the object untyped, so that every field survives.
func (o *Object) Document() (Document, error) {
	object := new(unstructured.Unstructured)
	if err := utiljson.Unmarshal(o.json, &object.Object); err != nil {
		return Document{}, o.refusal(fmt.Sprintf("not a valid %s: %v", o.Kind, err), "correct that value")
	}
	object.SetAPIVersion(o.APIVersion)
	object.SetKind(o.Kind)
	return Document{Object: object, origin: o.origin}, nil
}

// Document is an untyped object that can point at its fields in its file. It keeps their text in memory.
type Document struct {
	origin

	Object *unstructured.Unstructured
	// NamespaceAssumed is set by Load when the file named no namespace.
	NamespaceAssumed bool
}

// Name returns the object's namespace and name, which a DaemonSet and its policy share.
func (d Document) Name() types.NamespacedName {
	return types.NamespacedName{Namespace: d.Object.GetNamespace(), Name: d.Object.GetName()}
}

// Refuse gives one line for each fault, with its place; nil without faults.
func (d Document) Refuse(faults ...Fault) error {
	const most = 10
	subject := strings.TrimSpace(d.Object.GetKind() + " " + text.Truncate(d.Object.GetName(), 80))
	var errs []error
	for _, fault := range faults[:min(len(faults), most)] {
		errs = append(errs, &Error{
			Place: d.placeOf(fault.Path),
			Cause: fmt.Sprintf("%s: %s: %s", subject, text.Truncate(fault.Path.String(), 200), fault.Cause),
			Fix:   fault.Fix,
		})
	}
	if len(faults) > most {
		errs = append(errs, &Error{Place: d.Place(), Cause: fmt.Sprintf("%s: and %d more", subject, len(faults)-most)})
	}
	return errors.Join(errs...)
}

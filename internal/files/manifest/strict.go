package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	kjson "sigs.k8s.io/json"

	"rollcall.dev/rollcall/internal/model/redact"
	"rollcall.dev/rollcall/internal/text"
)

// Strict decodes a document into the Go type T. It refuses every field that T
// lacks, with the likely intended one, and every value of the wrong type.
func Strict[T any](d Document) (*T, error) { return decode[T](d, checker{}) }

// Lenient is Strict that ignores unknown fields, for objects from a cluster
// which may be newer than T.
func Lenient[T any](d Document) (*T, error) { return decode[T](d, checker{lenient: true}) }

func decode[T any](d Document, c checker) (*T, error) {
	typed := new(T)
	var unknown []error
	data, err := json.Marshal(d.Object.Object)
	if err == nil {
		unknown, err = kjson.UnmarshalStrict(data, typed, kjson.DisallowUnknownFields)
	}
	if err == nil && !c.lenient {
		err = errors.Join(unknown...)
	}
	if err != nil {
		return nil, d.mismatch(c, reflect.TypeFor[T](), err)
	}
	return typed, nil
}

// mismatch explains a decoder's refusal to fill the Go type t. Decoders stop at the first value of a wrong type, and
// name no fix, so the checker lists the faults.
func (d Document) mismatch(c checker, t reflect.Type, err error) error {
	if faults := c.check(d.Object.Object, t); len(faults) > 0 {
		return d.Refuse(faults...)
	}
	return &Error{Place: d.Place(), Cause: fmt.Sprintf("not a valid %s: %v", d.Object.GetKind(), err), Err: err}
}

// recode passes a value through JSON, as a request to the API server does.
func recode(from, into any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return utiljson.Unmarshal(data, into)
}

// checker compares untyped JSON with a Go type.
type checker struct {
	lenient bool
	path    Path
	parents []reflect.Type // the structs around path
}

func (c checker) at(step string) checker {
	c.path = c.path.with(step)
	return c
}

func (c checker) check(value any, t reflect.Type) []Fault {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if value == nil || t.Kind() == reflect.Interface {
		return nil
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) || t == reflect.TypeFor[[]byte]() {
		return c.custom(value, t)
	}
	var faults []Fault
	switch kind := t.Kind(); kind {
	case reflect.Struct, reflect.Map:
		members, ok := value.(map[string]any)
		if !ok {
			return c.wrongType("a mapping", value, `write "key: value" lines, with no "- " before them`)
		}
		return c.members(members, t)
	case reflect.Slice:
		items, ok := value.([]any)
		if !ok {
			return c.wrongType("a list", value, `start each entry with "- "`)
		}
		for i, item := range items {
			faults = append(faults, c.at(strconv.Itoa(i)).check(item, t.Elem())...)
		}
	case reflect.String, reflect.Bool:
		if reflect.TypeOf(value).Kind() == kind {
			return nil
		}
		if kind == reflect.Bool {
			return c.wrongType("true or false", value, "write it without quotes")
		}
		return c.wrongType("a string", value, "put it in quotes (YAML reads a bare yes, no, on, off or number as a value of its own)")
	default:
		if recode(value, reflect.New(t).Interface()) != nil {
			want := "a number"
			if reflect.Zero(t).CanInt() {
				want = fmt.Sprintf("a whole number up to %d", int64(math.MaxInt64)>>(64-t.Bits()))
			}
			return c.wrongType(want, value, "write it without quotes or units")
		}
	}
	return faults
}

// custom checks a type that parses itself: quantities, times, percentages.
func (c checker) custom(value any, t reflect.Type) []Fault {
	err := recode(value, reflect.New(t).Interface())
	switch {
	case err == nil:
		return nil
	case t == reflect.TypeFor[resource.Quantity]():
		return c.wrongType("a quantity", value, "write it like 500m, 2 or 128Mi")
	case t == reflect.TypeFor[metav1.Time]():
		return c.wrongType("an RFC 3339 time", value, "write it like 2026-01-31T08:00:00Z")
	default:
		return c.wrongType("a valid "+t.Name(), value, text.Truncate(err.Error(), 120))
	}
}

func (c checker) members(members map[string]any, t reflect.Type) (faults []Fault) {
	keys := slices.Sorted(maps.Keys(members))
	if t.Kind() == reflect.Map {
		for _, key := range keys {
			faults = append(faults, c.at(key).check(members[key], t.Elem())...)
		}
		return faults
	}
	fields := fieldsOf(t)
	inner := c
	inner.parents = append(slices.Clip(c.parents), t)
	for _, key := range keys {
		if field, known := fields[key]; known {
			faults = append(faults, inner.at(key).check(members[key], field)...)
		} else if !c.lenient {
			faults = append(faults, Fault{c.path.with(key), "unknown field", c.suggest(key, fields)})
		}
	}
	return faults
}

// suggest guesses what an unknown key was meant to be.
func (c checker) suggest(key string, fields map[string]reflect.Type) string {
	names := slices.Sorted(maps.Keys(fields))
	key = text.Truncate(key, 100)
	best, least := "", min(len(key)/3, 3)+1
	for _, name := range names {
		if d := distance(key, name); d < least {
			best, least = name, d
		}
	}
	if best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	for _, parent := range slices.Backward(c.parents) {
		if fieldsOf(parent)[key] != nil {
			return "it belongs further out: indent it less"
		}
	}
	if path := below(key, fields, 2); path != nil {
		return "did you mean " + c.path.with(path...).String() + "?"
	}
	return "remove it, or upgrade rollcall if the field is new"
}

// below finds a field of that name at most some levels further in.
func below(key string, fields map[string]reflect.Type, levels int) Path {
	if fields[key] != nil {
		return Path{key}
	}
	if levels == 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if path := below(key, fieldsOf(fields[name]), levels-1); path != nil {
			return Path{name}.with(path...)
		}
	}
	return nil
}

// fieldsOf gives a struct's fields by their JSON names; nil for other types.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous:
			maps.Copy(fields, fieldsOf(field.Type))
		case name == "" && field.IsExported():
			fields[field.Name] = field.Type
		case name != "" && name != "-":
			fields[name] = field.Type
		}
	}
	return fields
}

func (c checker) wrongType(want string, value any, fix string) []Fault {
	found, secret := fmt.Sprint(value), redact.Covers(redact.Path(c.path))
	switch value := value.(type) {
	case string:
		if found = excerpt(value); secret {
			found = "a string"
		}
	case int64, float64:
		if secret {
			found = "a number"
		}
	case map[string]any:
		found = "a mapping"
	case []any:
		found = "a list"
	}
	return []Fault{{c.path, fmt.Sprintf("must be %s, not %s", want, found), fix}}
}

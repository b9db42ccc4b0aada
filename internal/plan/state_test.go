package plan_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/view"
)

// The parts of the planner keep their state to themselves, so these tests read it by reflection. A new part, or a new
// field of one, is then covered without a change here.

var planPackages = reflect.TypeFor[plan.Planner]().PkgPath()

// stateOf spells out the state of a planner's parts, one value a line. Of the objects that they point to, which are
// inputs, it gives only the name or the hash.
func stateOf(p *plan.Planner) string {
	s := &stateWriter{seen: map[uintptr]bool{}}
	s.write(make([]byte, 0, 256), reflect.ValueOf(p))
	return s.out.String() + fmt.Sprint(p.Counts())
}

type stateWriter struct {
	out strings.Builder
	// seen has the pointers on the way to the present value, and the view that every node points back to.
	seen map[uintptr]bool
}

func (s *stateWriter) write(path []byte, v reflect.Value) {
	below := func(name string) []byte { return append(append(path, '.'), name...) }
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() && !s.seen[v.Pointer()] {
			s.seen[v.Pointer()] = true
			s.write(path, v.Elem())
			s.seen[v.Pointer()] = v.Type() == reflect.TypeFor[*view.DaemonSet]()
		}
	case reflect.Struct:
		for _, field := range fieldsOf(v.Type()) {
			s.write(below(field.Name), v.FieldByIndex(field.Index))
		}
	case reflect.Slice:
		for i := range v.Len() {
			s.write(below(strconv.Itoa(i)), v.Index(i))
		}
	case reflect.Map:
		values := map[string]reflect.Value{}
		for key, value := range v.Seq2() {
			values[fmt.Sprint(key)] = value
		}
		for _, key := range slices.Sorted(maps.Keys(values)) {
			fmt.Fprintf(&s.out, "%s\n", below(key))
			s.write(below(key), values[key])
		}
	case reflect.Array, reflect.Interface, reflect.Func:
		// An index's trees follow from its items, and its own test shows that.
	default:
		if !v.IsZero() {
			fmt.Fprintf(&s.out, "%s=%v\n", path, v)
		}
	}
}

var knownFields sync.Map

// fieldsOf returns the fields of a struct that stateOf spells out.
func fieldsOf(t reflect.Type) (fields []reflect.StructField) {
	if known, ok := knownFields.Load(t); ok {
		return known.([]reflect.StructField)
	}
	identifying := []string{"Name", "Hash", "Outcome", "Index", "Value", "wall", "ext"}
	for field := range t.Fields() {
		if own := strings.HasPrefix(t.PkgPath(), planPackages); (own && field.Name != "visits") || slices.Contains(identifying, field.Name) {
			fields = append(fields, field)
		}
	}
	knownFields.Store(t, fields)
	return fields
}

// visitsOf returns how many nodes a planner has visited: the sum of the counters that its fleet and its indexes keep.
func visitsOf(p *plan.Planner) int { return sumVisits(reflect.ValueOf(p), map[uintptr]bool{}) }

func sumVisits(v reflect.Value, seen map[uintptr]bool) (visits int) {
	if v.Kind() == reflect.Pointer && !v.IsNil() && !seen[v.Pointer()] {
		seen[v.Pointer()] = true
		return sumVisits(v.Elem(), seen)
	}
	if v.Kind() != reflect.Struct || (!strings.HasPrefix(v.Type().PkgPath(), planPackages) && v.Type() != reflect.TypeFor[fleet.Fleet]()) {
		return 0
	}
	for field, value := range v.Fields() {
		if field.Name == "visits" {
			visits += int(value.Int())
		}
		visits += sumVisits(value, seen)
	}
	return visits
}

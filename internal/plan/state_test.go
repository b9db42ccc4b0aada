package plan_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/plan"
)

// The parts of the planner keep their state to themselves, so these tests read it by reflection. A new part, or a new
// field of one, is then covered without a change here.

var planPackages = reflect.TypeFor[plan.Planner]().PkgPath()

// stateOf spells out the state of a planner's parts, one value a line. Of the objects that they point to, which are
// inputs, it gives only the name or the hash.
func stateOf(p *plan.Planner) []string {
	s := &stateWriter{seen: map[uintptr]bool{}}
	s.write("planner", reflect.ValueOf(p))
	return append(s.lines, fmt.Sprint(p.Counts()))
}

type stateWriter struct {
	lines []string
	// seen has the pointers on the way to the present value, and the view that every node points back to.
	seen map[uintptr]bool
}

func (s *stateWriter) write(path string, v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() && !s.seen[v.Pointer()] {
			s.seen[v.Pointer()] = true
			s.write(path, v.Elem())
			s.seen[v.Pointer()] = v.Type().Elem().Name() == "DaemonSet"
		}
	case reflect.Struct:
		s.writeStruct(path, v)
	case reflect.Slice:
		for i := range v.Len() {
			s.write(fmt.Sprint(path, ".", i), v.Index(i))
		}
	case reflect.Map:
		values := map[string]reflect.Value{}
		for key, value := range v.Seq2() {
			values[fmt.Sprint(key)] = value
		}
		for _, key := range slices.Sorted(maps.Keys(values)) {
			s.lines = append(s.lines, path+"."+key)
			s.write(path+"."+key, values[key])
		}
	case reflect.Array, reflect.Interface, reflect.Func:
		// An index's trees follow from its items, and its own test shows that.
	default:
		if !v.IsZero() {
			s.lines = append(s.lines, fmt.Sprint(path, "=", v))
		}
	}
}

func (s *stateWriter) writeStruct(path string, v reflect.Value) {
	switch t := v.Type(); {
	case t == reflect.TypeFor[time.Time]():
		s.write(path+".wall", v.Field(0))
		s.write(path+".ext", v.Field(1))
	case strings.HasPrefix(t.PkgPath(), planPackages):
		for field, value := range v.Fields() {
			if field.Name != "visits" {
				s.write(path+"."+field.Name, value)
			}
		}
	default:
		for _, name := range []string{"Name", "Hash", "Outcome", "Index", "Value"} {
			if field := v.FieldByName(name); field.IsValid() {
				s.write(path+"."+name, field)
			}
		}
	}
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

package explain

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/redact"
)

// Difference is one field in which two templates differ.
type Difference struct {
	// Path starts at the template, and names list items where it can: spec.containers[agent].image.
	Path string `json:"path"`
	// From and To are JSON, but for plain strings. One is empty where the field is absent.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Hidden is set if either has a placeholder for a value.
	Hidden bool `json:"hidden,omitempty"`
}

// String gives "path: from -> to".
func (d Difference) String() string {
	switch {
	case d.From == "":
		return d.Path + ": added " + d.To
	case d.To == "":
		return d.Path + ": removed " + d.From
	default:
		return d.Path + ": " + d.From + " -> " + d.To
	}
}

// Diff returns every field in which two templates differ. Null is the same as absent.
func Diff(from, to *cluster.Template, values redact.Mode) []Difference {
	return field{values: values}.diffMaps(from.Raw, to.Raw)
}

// field is a place in a template that is being compared.
type field struct {
	// name is the Path of a Difference.
	name   string
	path   redact.Path
	values redact.Mode
}

func (f field) member(key string) field {
	if strings.ContainsAny(key, "./") {
		return field{f.name + "[" + key + "]", f.path.With(key), f.values}
	}
	return field{strings.TrimPrefix(f.name+"."+key, "."), f.path.With(key), f.values}
}

// item is the list's item of a name. What is hidden does not depend on its index.
func (f field) item(name string) field {
	return field{f.name + "[" + name + "]", f.path.With("0"), f.values}
}

func (f field) diff(from, to any) []Difference {
	fromMap, fromIsMap := from.(map[string]any)
	toMap, toIsMap := to.(map[string]any)
	if (fromIsMap || from == nil) && (toIsMap || to == nil) && len(fromMap)+len(toMap) > 0 {
		return f.diffMaps(fromMap, toMap)
	}
	fromNames, fromItems := named(from)
	toNames, toItems := named(to)
	if fromItems != nil && toItems != nil && len(fromNames)+len(toNames) > 0 {
		return f.diffNamed(fromNames, toNames, fromItems, toItems)
	}
	return f.diffWhole(from, to)
}

func (f field) diffWhole(from, to any) []Difference {
	was, is := show(from), show(to)
	if was == is {
		return nil
	}
	from, to = f.values.Change(f.path, from, to)
	d := Difference{Path: f.name, From: show(from), To: show(to)}
	d.Hidden = d.From != was || d.To != is
	return []Difference{d}
}

func (f field) diffMaps(from, to map[string]any) (found []Difference) {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(from)), maps.Keys(to))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		found = append(found, f.member(key).diff(from[key], to[key])...)
	}
	return found
}

func (f field) diffNamed(fromNames, toNames []string, from, to map[string]any) (found []Difference) {
	var keptBefore, keptAfter []string
	for _, name := range fromNames {
		if to[name] == nil {
			found = append(found, f.item(name).diffWhole(from[name], nil)...)
			continue
		}
		keptBefore = append(keptBefore, name)
		found = append(found, f.item(name).diff(from[name], to[name])...)
	}
	for _, name := range toNames {
		if from[name] == nil {
			found = append(found, f.item(name).diffWhole(nil, to[name])...)
			continue
		}
		keptAfter = append(keptAfter, name)
	}
	if !slices.Equal(keptBefore, keptAfter) {
		found = append(found, Difference{Path: f.name + " (order)", From: strings.Join(keptBefore, ", "), To: strings.Join(keptAfter, ", ")})
	}
	return found
}

// named indexes a list whose items have distinct names. For anything else but nil, items is nil.
func named(value any) (names []string, items map[string]any) {
	list, isList := value.([]any)
	if !isList && value != nil {
		return nil, nil
	}
	items = map[string]any{}
	for _, item := range list {
		fields, _ := item.(map[string]any)
		name, _ := fields["name"].(string)
		if name == "" || items[name] != nil {
			return nil, nil
		}
		names, items[name] = append(names, name), item
	}
	return names, items
}

func show(value any) string {
	if value == nil {
		return ""
	}
	if text, ok := value.(string); ok && text != "" {
		return text
	}
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return fmt.Sprint(value)
	}
	return strings.TrimSuffix(out.String(), "\n")
}

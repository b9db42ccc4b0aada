package explain

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rollcall.dev/rollcall/internal/model/cluster"
)

// Difference is one field in which two templates differ.
type Difference struct {
	// Path starts at the template, and names list items where it can: spec.containers[agent].image.
	Path string `json:"path"`
	// From and To are JSON, but for plain strings. One is empty where the field is absent.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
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
func Diff(from, to *cluster.Template) []Difference { return diffMaps("", from.Raw, to.Raw) }

func diff(path string, from, to any) []Difference {
	fromMap, fromIsMap := from.(map[string]any)
	toMap, toIsMap := to.(map[string]any)
	if (fromIsMap || from == nil) && (toIsMap || to == nil) && len(fromMap)+len(toMap) > 0 {
		return diffMaps(path, fromMap, toMap)
	}
	fromNames, fromItems := named(from)
	toNames, toItems := named(to)
	if fromItems != nil && toItems != nil && len(fromNames)+len(toNames) > 0 {
		return diffNamed(path, fromNames, toNames, fromItems, toItems)
	}
	return diffWhole(path, from, to)
}

func diffWhole(path string, from, to any) []Difference {
	if d := (Difference{path, show(from), show(to)}); d.From != d.To {
		return []Difference{d}
	}
	return nil
}

func diffMaps(path string, from, to map[string]any) (found []Difference) {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(from)), maps.Keys(to))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		field := strings.TrimPrefix(path+"."+key, ".")
		if strings.ContainsAny(key, "./") {
			field = path + "[" + key + "]"
		}
		found = append(found, diff(field, from[key], to[key])...)
	}
	return found
}

func diffNamed(path string, fromNames, toNames []string, from, to map[string]any) (found []Difference) {
	var keptBefore, keptAfter []string
	for _, name := range fromNames {
		if to[name] == nil {
			found = append(found, diffWhole(path+"["+name+"]", from[name], nil)...)
			continue
		}
		keptBefore = append(keptBefore, name)
		found = append(found, diff(path+"["+name+"]", from[name], to[name])...)
	}
	for _, name := range toNames {
		if from[name] == nil {
			found = append(found, diffWhole(path+"["+name+"]", nil, to[name])...)
			continue
		}
		keptAfter = append(keptAfter, name)
	}
	if !slices.Equal(keptBefore, keptAfter) {
		found = append(found, Difference{path + " (order)", strings.Join(keptBefore, ", "), strings.Join(keptAfter, ", ")})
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

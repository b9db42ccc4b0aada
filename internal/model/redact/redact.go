// Package redact decides which values of a pod template may be secret, and hides them: in a template's own fields, and
// in messages that quote them. It works on untyped JSON, from a template, a pod or a whole DaemonSet.
package redact

import (
	"regexp"
	"slices"
	"strconv"
)

// Mode says whether values are hidden. The zero value hides them.
type Mode bool

// The values of Mode.
const (
	Hide Mode = false
	Show Mode = true
)

const (
	// Placeholder stands for a value.
	Placeholder = "(hidden)"
	// newPlaceholder stands for a value that the field did not hold before.
	newPlaceholder = "(hidden, new)"
)

// Path leads to a field: keys, and list indexes in decimal.
type Path []string

// With returns the path one step further.
func (p Path) With(step string) Path { return append(slices.Clip(p), step) }

// anyStep matches any key or index.
const anyStep = "*"

// field is a kind of string that may be secret.
type field struct {
	// end is how its path ends.
	end Path
	// commandLine is set for the words of a command, in which a flag's name is no secret.
	commandLine bool
}

var fields = []field{
	{end: Path{"annotations", anyStep}},
	{end: Path{"env", anyStep, "value"}},
	{end: Path{"httpHeaders", anyStep, "value"}},
	// Probes and lifecycle hooks have commands too.
	{end: Path{"command", anyStep}, commandLine: true},
	{end: Path{"args", anyStep}, commandLine: true},
}

// flagName matches the part of a word that names a flag. After one dash it takes less, as in -pSECRET the value follows
// with nothing between.
var flagName = regexp.MustCompile(`^(?:(--[a-z][a-zA-Z0-9._-]*=|-[a-z][a-z._-]*=)[^=]|(--[a-z][a-zA-Z0-9._-]*=?|--?|-[a-zA-Z])$)`)

// split divides the string at a path into a start that may be shown and a rest that may not.
func split(path Path, text string) (shown, hidden string) {
	i := slices.IndexFunc(fields, func(f field) bool {
		return len(path) >= len(f.end) &&
			slices.EqualFunc(f.end, path[len(path)-len(f.end):], func(want, step string) bool { return want == anyStep || want == step })
	})
	if i < 0 {
		return text, ""
	}
	if name := flagName.FindStringSubmatch(text); name != nil && fields[i].commandLine {
		shown = name[1] + name[2]
	}
	return shown, text[len(shown):]
}

// Covers reports whether a path leads to or into a field that may hold a secret. It is for input of the wrong shape.
func Covers(path Path) bool {
	return slices.ContainsFunc(fields, func(f field) bool { return slices.Contains(path, f.end[0]) })
}

// String is one string of an object, in two parts.
type String struct {
	Path          Path
	Shown, Hidden string
}

// Strings returns every string in the value at a path, in no particular order but for that of lists.
func Strings(path Path, value any) (all []String) {
	rewrite(path, value, func(s String) string { all = append(all, s); return "" })
	return all
}

// rewrite returns a copy of the value at a path, with each string replaced.
func rewrite(path Path, value any, replace func(String) string) any {
	switch value := value.(type) {
	case map[string]any:
		copied := make(map[string]any, len(value))
		for key, member := range value {
			copied[key] = rewrite(path.With(key), member, replace)
		}
		return copied
	case []any:
		copied := make([]any, len(value))
		for i, item := range value {
			copied[i] = rewrite(path.With(strconv.Itoa(i)), item, replace)
		}
		return copied
	case string:
		shown, hidden := split(path, value)
		return replace(String{path, shown, hidden})
	default:
		return value
	}
}

// Change returns the two sides of a change to the value at a path, as they may be shown. A side is nil where the field
// is absent. The placeholders tell which values are new.
func (m Mode) Change(path Path, from, to any) (shownFrom, shownTo any) {
	if m == Show {
		return from, to
	}
	earlier := map[string]bool{}
	shownFrom = rewrite(path, from, func(s String) string {
		earlier[s.Shown+s.Hidden] = true
		return s.masked(Placeholder)
	})
	return shownFrom, rewrite(path, to, func(s String) string {
		if from != nil && !earlier[s.Shown+s.Hidden] {
			return s.masked(newPlaceholder)
		}
		return s.masked(Placeholder)
	})
}

func (s String) masked(placeholder string) string {
	if s.Hidden == "" {
		return s.Shown
	}
	return s.Shown + placeholder
}

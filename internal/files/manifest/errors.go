package manifest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rollcall.dev/rollcall/internal/model/redact"
	"rollcall.dev/rollcall/internal/text"
)

// Place is a position in the input.
type Place struct {
	File string // "stdin" for standard input
	Line int    // from 1; 0 means the file as a whole
}

// String gives "file:line", safe for a terminal.
func (p Place) String() string {
	if p.Line == 0 {
		return text.Safe(p.File)
	}
	return text.Safe(p.File) + ":" + strconv.Itoa(p.Line)
}

// Error is a refusal of input. Its message is one line, safe for a terminal.
// Several faults of one object are joined with errors.Join.
type Error struct {
	Place Place
	Cause string
	Fix   string
	Err   error // the underlying error, if any
}

func (e *Error) Error() string {
	message := e.Place.String() + ": " + text.Safe(text.Truncate(e.Cause, 600))
	if e.Fix != "" {
		message += "; " + text.Safe(e.Fix)
	}
	return message
}

func (e *Error) Unwrap() error { return e.Err }

// Path leads from an object to a field: keys, and list indexes in decimal.
type Path []string

// ParsePath splits a field's name as the API server writes it, such as spec.containers[0].name.
func ParsePath(field string) Path {
	return strings.FieldsFunc(field, func(r rune) bool { return r == '.' || r == '[' || r == ']' })
}

func (p Path) with(steps ...string) Path {
	return append(slices.Clip(p), steps...)
}

// String gives the path as the API server writes it: spec.containers[0].name.
func (p Path) String() string {
	var out strings.Builder
	for i, step := range p {
		if _, err := strconv.Atoi(step); err == nil || strings.ContainsAny(step, "./") {
			fmt.Fprintf(&out, "[%s]", step)
			continue
		}
		if i > 0 {
			out.WriteByte('.')
		}
		out.WriteString(step)
	}
	return out.String()
}

// Fault is something wrong with one field of an object.
type Fault struct {
	Path       Path
	Cause, Fix string
}

// excerpt quotes the start of some input.
func excerpt(input string) string {
	return strconv.Quote(text.Truncate(input, 60))
}

// lineExcerpt is excerpt without the indentation, the line break and any value.
func lineExcerpt(line string) string { return excerpt(redact.Line(strings.Trim(line, " \t\r\n"))) }

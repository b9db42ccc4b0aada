package manifest

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	fixCutOff = "copy or dump it again"
	fixRender = "render it with helm template first, and pass the output"
)

var (
	yamlMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:unmarshal errors:\s*)?(?:line (\d+): )?(.*)$`)
	// helmAction leaves out the templates that rendered manifests carry for Prometheus, Vault and the like.
	helmAction = regexp.MustCompile(`\{\{[^}]*(\.(Values|Release|Chart|Capabilities)\b|\b(include "|toYaml ))`)
	tabIndent  = regexp.MustCompile(`^[ -]*\t\s*\S`)
)

// jsonSyntaxError words the parser's error, which is at the start of rest.
func jsonSyntaxError(rest span, err *jsontext.SyntacticError) error {
	refusal := &Error{Place: rest.placeOfLine(1), Err: err}
	switch line := rest.lineText(1); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		refusal.Cause, refusal.Fix = "the file is cut off in the middle of a JSON value", fixCutOff
	case errors.Is(err, jsontext.ErrDuplicateName):
		refusal.Cause, refusal.Fix = "duplicate key "+excerpt(err.JSONPointer.LastToken()), "keep one of the two"
	case helmAction.MatchString("{" + line): // the parser may have accepted the first brace
		return unrendered(refusal.Place, line)
	default:
		refusal.Cause = "invalid JSON: " + err.Err.Error() + ", at " + lineExcerpt(line)
		refusal.Fix = "correct it, or dump it again without other output mixed in"
	}
	return refusal
}

// yamlSyntaxError passes on the parser's message, except for the causes that it does not name: a template, a tab, and
// a file that is cut off.
func yamlSyntaxError(doc span, err error) error {
	parts := yamlMessage.FindStringSubmatch(err.Error())
	reported, _ := strconv.Atoi(parts[1])
	reported, problem := max(reported, 1), parts[2]
	last := bytes.Count(doc.text, []byte("\n")) + 1

	if number, line := doc.find(1, func(line []byte) bool { return helmAction.Match(line) && !separator.Match(line) }); number > 0 {
		return unrendered(doc.placeOfLine(number), line)
	}
	refusal := &Error{Place: doc.placeOfLine(min(reported, last)), Err: err}
	switch tab, _ := doc.find(reported, tabIndent.Match); {
	case tab > 0 && strings.Contains(problem, "tab character"), tab == reported && strings.Contains(problem, "cannot start any token"):
		refusal.Place, refusal.Cause, refusal.Fix = doc.placeOfLine(tab), "a tab in the indentation, which YAML forbids", "indent with spaces"
	case strings.Contains(problem, "end of stream"), parts[1] != "" && reported >= last-1 && !bytes.HasSuffix(doc.text, []byte("\n")):
		refusal.Cause, refusal.Fix = "the file is cut off, or a quote or bracket is not closed ("+problem+")", "close it, or "+fixCutOff
	default:
		refusal.Cause = "invalid YAML: " + problem + ", at or after " + lineExcerpt(doc.lineText(reported))
		refusal.Fix = "check the text from there on"
	}
	return refusal
}

func unrendered(place Place, line string) error {
	return &Error{Place: place, Cause: "an unrendered Helm template: " + lineExcerpt(line), Fix: fixRender}
}

// find gives the first matching line from a line on, or 0. Like the YAML parser, it counts from 1 in the span.
func (s span) find(from int, match func(line []byte) bool) (number int, text string) {
	for line := range bytes.Lines(s.text) {
		if number++; number >= from && match(line) {
			return number, string(line)
		}
	}
	return 0, ""
}

func (s span) lineText(number int) string {
	_, text := s.find(number, func([]byte) bool { return true })
	return text
}

package manifest

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	yamlMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	// helmAction leaves out the templates that rendered manifests carry for
	// Prometheus, Vault and the like.
	helmAction   = regexp.MustCompile(`\{\{[^}]*(\.(Values|Release|Chart|Capabilities)\b|\b(include "|toYaml ))`)
	tabIndent    = regexp.MustCompile(`^[ -]*\t\s*\S`)
	unknownAlias = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
)

// strays are lines that come with copying and merging. The patterns keep out of
// indented text, where a block scalar may hold anything.
var strays = []struct {
	pattern    *regexp.Regexp
	cause, fix string
}{
	{regexp.MustCompile(`^(<{7}|>{7}) `), "an unresolved merge conflict", "resolve it"},
	{regexp.MustCompile(`\r---\r`), "lines that end in a carriage return alone", "save the file with LF or CRLF line ends"},
	{regexp.MustCompile("^```"), "a Markdown code fence", "remove the lines with ```"},
	{regexp.MustCompile(`^/[/*]`), "a comment that neither JSON nor YAML allows", "remove it, or begin each of its lines with #"},
	{regexp.MustCompile(`^([\w.]+:)?\x{a0}`), "a no-break space, as copied from a web page", "replace each with a plain space"},
}

// diagnose turns a YAML parser's complaint into its likely cause.
func diagnose(s span, err error) error {
	parts := yamlMessage.FindStringSubmatch(err.Error())
	reported, _ := strconv.Atoi(parts[1])
	reported = max(reported, 1)
	problem := parts[2]
	at := func(number int) Place { return Place{File: s.file, Line: s.line + number - 1} }
	refuse := func(number int, cause, fix string) error {
		return &Error{Place: at(number), Cause: cause, Fix: fix, Err: err}
	}

	switch {
	case strings.Contains(problem, "max depth"):
		return tooDeep(at(reported))
	case strings.Contains(problem, "excessive aliasing"):
		return tooManyAliases(at(1))
	}
	if number, line := s.find(1, func(line []byte) bool { return helmAction.Match(line) && !filler.Match(line) }); number > 0 {
		return unrendered(at(number), line)
	}
	for _, stray := range strays {
		if number, _ := s.find(1, stray.pattern.Match); number > 0 {
			return refuse(number, stray.cause, stray.fix)
		}
	}
	if number, line := s.find(1, notText); number > 0 {
		return refuse(number, "a control character or text that is not UTF-8, in "+lineExcerpt(line), "save the file as UTF-8, without colours")
	}
	if strings.Contains(problem, "tab character") || strings.Contains(problem, "cannot start any token") {
		if number, _ := s.find(reported, tabIndent.Match); number > 0 && (number == reported || strings.Contains(problem, "tab character")) {
			return refuse(number, "a tab in the indentation, which YAML forbids", "indent with spaces")
		}
	}
	if alias := unknownAlias.FindStringSubmatch(problem); alias != nil {
		number, _ := s.find(1, func(line []byte) bool { return bytes.Contains(line, []byte("*"+alias[1])) })
		return refuse(max(number, 1), "the alias "+excerpt("*"+alias[1])+" has no anchor", "define it earlier in the same object, or quote the value")
	}
	if number, line := s.find(reported, func(line []byte) bool { return bytes.Contains(line, []byte("{{")) }); number > 0 && number <= reported+1 {
		return unrendered(at(number), line)
	}
	last := bytes.Count(s.text, []byte("\n")) + 1
	if strings.Contains(problem, "end of stream") || !bytes.HasSuffix(s.text, []byte("\n")) && reported >= last-1 {
		return refuse(min(reported, last), "the file is cut off, or a quote or bracket is not closed ("+problem+")", "close it, or "+fixCutOff)
	}
	return refuse(reported, "invalid YAML: "+problem+", at or after "+lineExcerpt(s.lineText(reported)), "check the indentation and quotes from there on")
}

func unrendered(place Place, line string) error {
	return &Error{Place: place, Cause: "an unrendered Helm template: " + lineExcerpt(line), Fix: fixRender}
}

const fixRender = "render it with helm template first, and pass the output"

func notText(line []byte) bool {
	return !utf8.Valid(line) || bytes.ContainsFunc(line, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) })
}

// find gives the first matching line from a line on, counted from 1, or 0.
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

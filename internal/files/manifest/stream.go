package manifest

import (
	"bytes"
	"regexp"
)

// span is a stretch of a file.
type span struct {
	file string
	text []byte
	line int // of text[0]
}

func (s span) placeAt(offset int) Place {
	return Place{File: s.file, Line: s.line + bytes.Count(s.text[:min(offset, len(s.text))], []byte("\n"))}
}

// cut splits the span after n bytes.
func (s span) cut(n int) (head, tail span) {
	return span{s.file, s.text[:n], s.line}, span{s.file, s.text[n:], s.placeAt(n).Line}
}

const (
	logStart  = "==== START logs for "
	logEnd    = "==== END logs for "
	bom       = "\ufeff"
	fixCutOff = "copy or dump it again"
	// restOfLine matches up to any of YAML's line breaks. Lines are split at LF alone, so text may follow another.
	restOfLine = `[^\n\r\x{85}\x{2028}\x{2029}]*`
)

var (
	// jsonStart tells JSON from YAML's flow style, whose keys are unquoted.
	jsonStart = regexp.MustCompile(`^\s*(\[\s*)?\{\s*("|//|$)`)
	// filler is a line between documents: blank, a comment, a marker or a directive.
	filler = regexp.MustCompile(`^((---|\.\.\.)(\s+#` + restOfLine + `)?|\s*#` + restOfLine + `|%YAML ` + restOfLine + `)?\s*$`)
)

// walkText reads a file's parts in turn: JSON values, YAML documents, and the
// container logs that `kubectl cluster-info dump` puts between them.
func walkText(rest span, visit func(*Object) error) error {
	for len(rest.text) > 0 {
		var used int
		var err error
		switch line := firstLine(rest.text); {
		case bytes.HasPrefix(line, []byte(bom)): // files joined with cat
			used = len(bom)
		case filler.Match(line):
			used = len(line)
		case bytes.HasPrefix(line, []byte(logStart)):
			used, err = skipLog(rest)
		case jsonStart.Match(rest.text):
			used, err = (&document{source: rest, json: rest.text}).walk(visit)
		default:
			used = yamlLength(rest.text)
			err = walkYAML(span{rest.file, rest.text[:used], rest.line}, visit)
		}
		if err != nil {
			return err
		}
		_, rest = rest.cut(used)
	}
	return nil
}

func firstLine(text []byte) []byte {
	if end := bytes.IndexByte(text, '\n'); end >= 0 {
		return text[:end+1]
	}
	return text
}

// skipLog gives the length of the log section that s starts with. The end
// marker is not on a line of its own when the log lacks a last line break.
func skipLog(s span) (int, error) {
	subject := bytes.TrimSpace(firstLine(s.text)[len(logStart):])
	marker := append([]byte(logEnd), subject...)
	end := bytes.Index(s.text, marker)
	if end < 0 {
		return 0, &Error{Place: s.placeAt(0), Cause: "the file is cut off in the container log that starts here", Fix: fixCutOff}
	}
	return end + len(marker), nil
}

// yamlLength gives the length of the YAML document that text starts with.
func yamlLength(text []byte) int {
	length := 0
	for line := range bytes.Lines(text) {
		if length > 0 && endsDocument(bytes.TrimPrefix(line, []byte(bom))) {
			break
		}
		length += len(line)
	}
	return length
}

func endsDocument(line []byte) bool {
	if bytes.HasPrefix(line, []byte("---")) || bytes.HasPrefix(line, []byte("...")) {
		return len(line) == 3 || line[3] <= ' '
	}
	return bytes.HasPrefix(line, []byte(logStart))
}

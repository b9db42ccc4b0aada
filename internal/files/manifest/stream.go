package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// span is a stretch of a file.
type span struct {
	file string
	text []byte
	line int // of text[0]
}

// placeOfLine counts from 1 in the span, as the YAML parser does.
func (s span) placeOfLine(number int) Place { return Place{File: s.file, Line: s.line + number - 1} }

// stream is a file that is being read. Its span is the text that has been read and not yet taken.
type stream struct {
	span

	unread *io.LimitedReader // nil once the file has ended
}

// Read reads on in the file. The text also stays in the span, until it is taken.
func (s *stream) Read(p []byte) (int, error) {
	if s.unread == nil {
		return 0, io.EOF
	}
	n, err := s.unread.Read(p)
	if cap(s.text)-len(s.text) < n {
		s.text = slices.Grow(s.text, 1<<20) // or nearly every read would allocate
	}
	s.text = append(s.text, p[:n]...)
	switch {
	case s.unread.N == 0:
		err = tooLarge(s.file)
	case errors.Is(err, io.EOF):
		s.unread = nil
	case err != nil:
		err = unreadable(s.file, err)
	}
	return n, err
}

// fill reads until the span has n bytes or the file ends.
func (s *stream) fill(n int) error {
	_, err := io.Copy(io.Discard, io.LimitReader(s, int64(n-len(s.text))))
	return err
}

// take removes the first n bytes from the span. Further reading does not overwrite them.
func (s *stream) take(n int) span {
	head := span{s.file, s.text[:n], s.line}
	s.span = span{s.file, s.text[n:], s.line + bytes.Count(head.text, []byte("\n"))}
	return head
}

// The lines around each container's log in the output of `kubectl cluster-info dump`.
const (
	logStart = "==== START logs for "
	logEnd   = "==== END logs for "
)

// byteOrderMark starts a file that was saved on Windows, and so each part of such files that were concatenated.
const byteOrderMark = "\ufeff"

var (
	// jsonStart tells JSON from YAML's flow style, whose keys are unquoted.
	jsonStart = regexp.MustCompile(`^\s*(\[\s*)?\{\s*("|$)`)
	// separator matches the usual lines between documents: blank, a marker, a directive or a comment. Comments that are
	// not ASCII are left to the YAML parser, which knows more line breaks than LF.
	separator = regexp.MustCompile(`^(---|\.\.\.|%YAML [\d.]+)?\s*(#[[:print:]]*)?\s*$`)
)

// walkStream visits the objects of a file that holds JSON values, YAML documents and container logs, in any order. JSON is
// streamed. From the first text of another kind on, the rest of the file is held in memory.
func walkStream(name string, r io.Reader, visit visitor) error {
	utf8 := transform.NewReader(bufio.NewReaderSize(r, 64<<10), unicode.BOMOverride(transform.Nop))
	s := &stream{span{file: name, line: 1}, &io.LimitedReader{R: utf8, N: maxFileBytes + 1}}
	for {
		err := s.fill(1 << 10)
		switch line := firstLine(s.text); {
		case err != nil || len(line) == 0:
			return err
		case bytes.HasPrefix(line, []byte(byteOrderMark)):
			s.take(len(byteOrderMark))
		case jsonStart.Match(s.text):
			err = walkJSON(s, nil, visit)
		case s.unread != nil:
			err = s.fill(maxFileBytes + 1)
		case separator.Match(line):
			s.take(len(line))
		case bytes.HasPrefix(line, []byte(logStart)):
			err = s.skipLog()
		default:
			err = walkYAML(s.take(yamlLength(s.text)), visit)
		}
		if err != nil {
			return err
		}
	}
}

func firstLine(text []byte) []byte {
	if end := bytes.IndexByte(text, '\n'); end >= 0 {
		return text[:end+1]
	}
	return text
}

// skipLog takes the container log that the span starts with. The end marker is not on a line of its own when the log
// lacks a last line break.
func (s *stream) skipLog() error {
	marker := append([]byte(logEnd), bytes.TrimSpace(firstLine(s.text)[len(logStart):])...)
	end := bytes.Index(s.text, marker)
	if end < 0 {
		return &Error{Place: s.placeOfLine(1), Cause: "the file is cut off in the container log that starts here", Fix: fixCutOff}
	}
	s.take(end + len(marker))
	return nil
}

// yamlLength gives the length of the YAML document that text starts with.
func yamlLength(text []byte) int {
	length := 0
	for line := range bytes.Lines(text) {
		start := bytes.TrimPrefix(line, []byte(byteOrderMark))
		marker := bytes.HasPrefix(start, []byte("---")) || bytes.HasPrefix(start, []byte("..."))
		if length > 0 && (marker && (len(start) == 3 || start[3] <= ' ') || bytes.HasPrefix(line, []byte(logStart))) {
			break
		}
		length += len(line)
	}
	return length
}

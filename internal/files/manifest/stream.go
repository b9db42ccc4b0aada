package manifest

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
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

	unread io.Reader // nil once the file has ended
	// read counts the bytes so far, and expanded those that aliases have added to them.
	read, expanded int64
	failure        error
}

// Read reads on in the file. The text also stays in the span, until it is taken.
func (s *stream) Read(p []byte) (int, error) {
	if s.unread == nil {
		return 0, cmp.Or(s.failure, io.EOF)
	}
	n, err := s.unread.Read(p[:min(len(p), 1<<20)])
	if s.read += int64(n); cap(s.text)-len(s.text) < n {
		s.text = slices.Grow(s.text, int(min(s.read, 1<<20))) // or nearly every read would allocate
	}
	s.text = append(s.text, p[:n]...)
	switch {
	case s.read > maxFileBytes:
		s.failure = tooLarge(s.file)
	case len(s.text) > maxValueBytes:
		s.failure = &Error{Place: s.placeOfLine(1), Cause: fmt.Sprintf("larger than the limit of %d MiB for one object", maxValueBytes>>20), Fix: "check that this is the right file"}
	case err == nil:
		return n, nil
	case !errors.Is(err, io.EOF):
		s.failure = unreadable(s.file, err)
	}
	s.unread = nil
	return n, cmp.Or(s.failure, io.EOF)
}

// lineAt returns the line that starts at an offset in the span. It is empty at the end of the file.
func (s *stream) lineAt(offset int) ([]byte, error) {
	for searched := offset; ; {
		if end := bytes.IndexByte(s.text[searched:], '\n'); end >= 0 {
			return s.text[offset : searched+end+1], nil
		}
		if searched = len(s.text); s.unread == nil {
			return s.text[offset:], s.failure
		}
		if err := s.fill(searched + readAhead); err != nil {
			return nil, err
		}
	}
}

const readAhead = 64 << 10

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

// archiveStart matches the first bytes of gzip, zip, zstd, xz, bzip2 and tar, written in hexadecimal.
var archiveStart = regexp.MustCompile(`^(1f8b|504b0304|28b52ffd|fd377a585a|425a683.314159|.{512}007573746172)`)

func compressed(name string) error {
	return &Error{Place: Place{File: name}, Cause: "a compressed file or an archive", Fix: "unpack it, and pass the file or folder that it holds"}
}

func asUTF8(r io.Reader) io.Reader {
	return transform.NewReader(bufio.NewReaderSize(r, readAhead), unicode.BOMOverride(transform.Nop))
}

// walkStream visits the objects of a file that holds JSON values, YAML documents and container logs, in any order. It holds
// one object or short list in memory at a time.
func walkStream(name string, r io.Reader, visit visitor) error {
	s := &stream{span: span{file: name, line: 1}, unread: asUTF8(r)}
	for {
		err := s.fill(1 << 10)
		blank := s.text[:len(s.text)-len(bytes.TrimLeft(s.text, " \t\r\n"))]
		switch blankLines := bytes.LastIndexByte(blank, '\n') + 1; {
		case err != nil || len(s.text) == 0:
			return err
		case s.read == int64(len(s.text)) && archiveStart.MatchString(hex.EncodeToString(s.text)):
			return compressed(name)
		case blankLines > 0:
			s.take(blankLines)
		case bytes.HasPrefix(s.text, []byte(byteOrderMark)):
			s.take(len(byteOrderMark))
		case jsonStart.Match(s.text):
			err = walkJSON(s, nil, visit)
		default:
			err = s.walkLines(visit)
		}
		if err != nil {
			return err
		}
	}
}

// walkLines takes the separator, container log or YAML document that the span starts with.
func (s *stream) walkLines(visit visitor) error {
	switch line, err := s.lineAt(0); {
	case err != nil:
		return err
	case separator.Match(line):
		s.take(len(line))
		return nil
	case bytes.HasPrefix(line, []byte(logStart)):
		return s.skipLog(append([]byte(logEnd), bytes.TrimSpace(line[len(logStart):])...))
	default:
		return s.walkYAML(visit)
	}
}

// skipLog takes a container log up to its end marker, which is not on a line of its own when the log lacks a last line break.
func (s *stream) skipLog(marker []byte) error {
	for start := s.placeOfLine(1); ; {
		if end := bytes.Index(s.text, marker); end >= 0 {
			s.take(end + len(marker))
			return nil
		}
		if s.unread == nil {
			return &Error{Place: start, Cause: "the file is cut off in the container log that starts here", Fix: fixCutOff}
		}
		s.take(max(len(s.text)-len(marker), 0))
		if err := s.fill(len(s.text) + readAhead); err != nil {
			return err
		}
	}
}

// endsYAML reports whether a line that is not the first of a YAML document lies past its end.
func endsYAML(line []byte) bool {
	start := bytes.TrimPrefix(line, []byte(byteOrderMark))
	marker := bytes.HasPrefix(start, []byte("---")) || bytes.HasPrefix(start, []byte("..."))
	return len(line) == 0 || (marker && (len(start) == 3 || start[3] <= ' ')) || bytes.HasPrefix(line, []byte(logStart))
}

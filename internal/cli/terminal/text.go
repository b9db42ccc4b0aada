package terminal

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"rollcall.dev/rollcall/internal/text"
)

// Style is what a piece of text means to the reader. Colour only repeats what the words say.
type Style uint8

// The values of Style.
const (
	Plain Style = iota
	Bold
	Faint
	Good
	Busy
	Warn
	Bad
)

// The basic colours follow the terminal's theme, so its background need not be known.
var looks = map[Style]ansi.Style{
	Bold:  ansi.Style{}.Bold(),
	Faint: ansi.Style{}.Faint(),
	Good:  ansi.Style{}.ForegroundColor(ansi.Green),
	Busy:  ansi.Style{}.ForegroundColor(ansi.Cyan),
	Warn:  ansi.Style{}.ForegroundColor(ansi.Yellow),
	Bad:   ansi.Style{}.Bold().ForegroundColor(ansi.Red),
}

// Span is text of one style. Only a Style makes one, and makes it Safe.
type Span struct {
	text  string
	style Style
}

// Text returns content in the style.
func (s Style) Text(content string) Span { return Span{text.Safe(content), s} }

// Textf returns formatted text in the style.
func (s Style) Textf(format string, args ...any) Span { return s.Text(fmt.Sprintf(format, args...)) }

// Width is how many columns the spans take.
func Width(spans ...Span) (width int) {
	for _, span := range spans {
		width += ansi.StringWidth(span.text)
	}
	return width
}

// Pad returns the span with spaces added to fill width.
func (s Span) Pad(width int) Span {
	s.text += strings.Repeat(" ", max(0, width-Width(s)))
	return s
}

// Clip returns the span cut to width, with an ellipsis if it lost something.
func (s Span) Clip(width int) Span {
	s.text = ansi.Truncate(s.text, width, "…")
	return s
}

// wrap breaks at spaces only, and not within a command. Libraries also break at hyphens, which splits names that people
// copy and search for.
func wrap(spans []Span, width int) [][]Span {
	var lines [][]Span
	var line, word []Span
	used := 0
	endWord := func() {
		size := Width(word...)
		if used > 0 && used+size > width {
			lines, line, used = append(lines, line), nil, 0
		}
		line, word, used = append(line, word...), nil, used+size
	}
	for _, span := range spans {
		for i, part := range text.Words(span.text) {
			if i > 0 {
				endWord()
				line, used = append(line, Span{" ", span.style}), used+1
			}
			if part != "" {
				word = append(word, Span{part, span.style})
			}
		}
	}
	endWord()
	if len(lines) > 0 && len(line) == 0 {
		return lines
	}
	return append(lines, line)
}

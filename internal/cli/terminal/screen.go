// Package terminal lays out and colours text for a person's terminal.
package terminal

import (
	"io"
	"os"
	"strconv"

	"golang.org/x/term"
)

const (
	defaultWidth  = 80
	defaultHeight = 24
	minWidth      = 40
)

// Screen is where text is shown.
type Screen struct {
	Width, Height int
	// Bounded is set when Width is known rather than assumed. Otherwise a table's rows stay on one line, for grep.
	Bounded bool
	// Interactive is set for a terminal that can be redrawn.
	Interactive bool
	Color       bool
}

// Detect describes what out leads to, without sending it anything. It honours COLUMNS, NO_COLOR and TERM=dumb.
func Detect(out io.Writer) Screen {
	s := Screen{Width: defaultWidth, Height: defaultHeight}
	if columns, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil && columns > 0 {
		s.Width, s.Bounded = columns, true
	}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		if width, height, err := term.GetSize(int(file.Fd())); err == nil && width > 0 && height > 0 {
			s.Width, s.Height, s.Bounded = width, height, true
		}
		s.Interactive = os.Getenv("TERM") != "dumb"
		s.Color = s.Interactive && os.Getenv("NO_COLOR") == ""
	}
	s.Width = max(s.Width, minWidth)
	return s
}

package terminal

import (
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"
)

// Display shows one page after another on an interactive terminal. It uses the alternate screen, which survives a
// resize and leaves the scrollback alone.
type Display struct {
	out io.Writer
	// mutex lets another goroutine close the display.
	mutex sync.Mutex
	shown string
}

// NewDisplay returns a display that has not touched the terminal yet.
func NewDisplay(out io.Writer) *Display { return &Display{out: out} }

// Show replaces what is shown, cut to the page's screen.
func (d *Display) Show(page *Page) error {
	lines := slices.Clone(page.Lines())
	if len(lines) > page.Height {
		cut := page.Page()
		cut.Line(Faint.Textf("(%d more lines)", len(lines)-page.Height+1))
		lines = append(lines[:page.Height-1], cut.Lines()...)
	}
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, page.Width, "…")
	}
	frame := ansi.CursorHomePosition + ansi.EraseScreenBelow + strings.Join(lines, "\r\n")
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if frame == d.shown {
		return nil
	}
	enter := ""
	if d.shown == "" {
		enter = ansi.SetModeAltScreenSaveCursor + ansi.HideCursor
	}
	d.shown = frame
	_, err := io.WriteString(d.out, enter+ansi.SetModeSynchronizedOutput+d.shown+ansi.ResetModeSynchronizedOutput)
	return err
}

// Close gives the terminal back as it was. It may be called twice.
func (d *Display) Close() error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.shown == "" {
		return nil
	}
	d.shown = ""
	_, err := io.WriteString(d.out, ansi.ShowCursor+ansi.ResetModeAltScreenSaveCursor)
	return err
}

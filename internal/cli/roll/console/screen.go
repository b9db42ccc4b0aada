// Package console shows a roll or a restart in a terminal: its plan, progress, questions and result.
package console

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/cli/render"
	"rollcall.dev/rollcall/internal/cli/roll"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/text"
)

const (
	// footerNodes is how many replacements the footer lists.
	footerNodes = 5
	// redrawInterval is the least time between two drawings of the footer.
	redrawInterval = 100 * time.Millisecond
)

// Screen is a roll.Screen that writes a log which stays in the scrollback. On a terminal, a live footer follows it.
type Screen struct {
	out   io.Writer
	in    *bufio.Reader
	ds    types.NamespacedName
	clock clock.PassiveClock

	mutex  sync.Mutex
	latest *roll.Progress
	// footerLines is how many lines are to be erased before the next write.
	footerLines int
	lastDrawn   time.Time
	// question is waiting for an answer, on the last line; empty if there is none.
	question string
}

// NewScreen returns a screen that takes its answers from in. Close it before writing anything else to out.
func NewScreen(in io.Reader, out io.Writer, ds types.NamespacedName, clock clock.PassiveClock) *Screen {
	return &Screen{out: out, in: bufio.NewReader(in), ds: ds, clock: clock}
}

// Log implements roll.Screen.
func (s *Screen) Log(level roll.Level, text string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	page := terminal.Detect(s.out).Page()
	if s.question != "" {
		page.Line()
	}
	line := []terminal.Span{terminal.Plain.Text(text)}
	switch level {
	case roll.Success:
		line[0] = terminal.Good.Text(text)
	case roll.Warning:
		line = append([]terminal.Span{terminal.Warn.Text("warning: ")}, line...)
	case roll.Note:
	}
	page.Message(terminal.Faint.Text(s.clock.Now().Format(time.TimeOnly)+" "), line...)
	s.write(page.String())
}

// Show implements roll.Screen.
func (s *Screen) Show(progress roll.Progress) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.latest = &progress; s.question == "" && s.clock.Since(s.lastDrawn) >= redrawInterval {
		s.write("")
	}
}

// write erases the footer, prints text, and then prints the open question or a new footer.
func (s *Screen) write(text string) {
	if s.footerLines > 0 {
		text = "\r" + ansi.CursorUp(s.footerLines) + ansi.EraseScreenBelow + text
	}
	s.footerLines, s.lastDrawn = 0, s.clock.Now()
	switch page := terminal.Detect(s.out).Page(); {
	case s.question != "":
		page.Wrap(terminal.Bold.Text(s.question), terminal.Plain.Text(" [y/N]"))
		text += strings.TrimSuffix(page.String(), "\n") + " "
	case page.Interactive && s.latest != nil:
		s.renderFooter(page)
		for _, line := range page.Lines()[:min(len(page.Lines()), page.Height-1)] {
			text += ansi.Truncate(line, page.Width, "…") + "\n"
			s.footerLines++
		}
	}
	_, _ = io.WriteString(s.out, text) // A closed output must not stop a roll.
}

func (s *Screen) renderFooter(page *terminal.Page) {
	p := s.latest
	page.Line()
	render.Live(page, &explain.Report{
		Namespace: s.ds.Namespace, Name: s.ds.Name, Phase: p.Phase, Healthy: true, Awaits: p.Activity,
		Desired: int(p.Nodes.Desired), Available: int(p.Nodes.Available), Updated: int(p.Nodes.Updated),
	})
	var rows [][]terminal.Span
	for _, r := range p.UnderWay[:min(len(p.UnderWay), footerNodes)] {
		rows = append(rows, []terminal.Span{terminal.Busy.Text(r.Node), terminal.Faint.Text(text.Duration(s.clock.Since(r.Since).Round(time.Second))), terminal.Plain.Text(r.State)})
	}
	page.Table(2, nil, rows)
	if rest := len(p.UnderWay) - len(rows); rest > 0 {
		page.Line(terminal.Faint.Textf("  and %d more", rest))
	}
}

// Ask implements roll.Screen. Only y or yes means yes. An empty line, n or no means no, and other input asks again.
func (s *Screen) Ask(question string) <-chan bool {
	s.setQuestion(question)
	reply := make(chan bool, 1)
	go func() {
		for {
			line, err := s.in.ReadString('\n')
			word := strings.ToLower(strings.TrimSpace(line))
			if yes := word == "y" || word == "yes"; yes || word == "" || word == "n" || word == "no" || err != nil {
				if err == nil {
					s.setQuestion("")
				}
				reply <- yes && err == nil
				return
			}
			s.setQuestion("Answer y or n.")
		}
	}()
	return reply
}

func (s *Screen) setQuestion(question string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.question = question
	s.write("")
}

// Close leaves the cursor on an empty line under the log.
func (s *Screen) Close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.question != "" {
		_, _ = fmt.Fprintln(s.out)
	}
	s.latest, s.question = nil, ""
	s.write("")
}

package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/cli/render"
	"rollcall.dev/rollcall/internal/cli/terminal"
)

const staleWarning = "showing the last known state, and trying again: "

// statusPrinter prints what changes under --watch and --wait.
type statusPrinter struct {
	*app

	flags *statusFlags
	// display is nil unless a terminal is redrawn on each change.
	display *terminal.Display
	// printed is the latest output for each key, which is not repeated.
	printed map[string]string
}

// statusFrame is the status at one time.
type statusFrame struct {
	warnings []string
	reports  []*explain.Report
	unseen   snapshot.Unseen
	// layOut draws it for a display.
	layOut func(*terminal.Page)
}

func (a *app) newStatusPrinter(f *statusFlags) *statusPrinter {
	p := &statusPrinter{app: a, flags: f, printed: map[string]string{}}
	if f.watch && !f.format.structured() && terminal.Detect(a.Out).Interactive {
		p.display = terminal.NewDisplay(a.Out)
	}
	return p
}

func (p *statusPrinter) closeDisplay() error {
	if p.display == nil {
		return nil
	}
	return p.display.Close()
}

// changed stores the output for a key, and reports whether it differs from the previous one.
func (p *statusPrinter) changed(key, output string) bool {
	previous := p.printed[key]
	p.printed[key] = output
	return previous != output
}

func (p *statusPrinter) showChanges(frame statusFrame) error {
	if p.display != nil {
		page := terminal.Detect(p.Out).Page()
		for _, warning := range frame.warnings {
			page.Hang(terminal.Warn.Text("warning: "), terminal.Plain.Text(warning))
		}
		frame.layOut(page)
		return p.display.Show(page)
	}
	if p.changed("warnings", strings.Join(frame.warnings, "\n")) {
		for _, warning := range frame.warnings {
			p.warn(warning)
		}
	}
	if p.flags.watch && p.flags.format.structured() {
		return p.showDocument(frame)
	}
	// For --watch the lines are the data; for --wait they are progress.
	out := p.ErrOut
	if p.flags.watch {
		out = p.Out
	}
	for _, r := range frame.reports {
		if line := render.Progress(r); p.changed(r.Title(), line) {
			if _, err := fmt.Fprintln(out, time.Now().Format(time.TimeOnly), line+render.Remaining(r)); err != nil {
				return err
			}
		}
	}
	return nil
}

// showDocument prints the whole status whenever more than the estimate has changed.
func (p *statusPrinter) showDocument(frame statusFrame) error {
	items := statusItems(frame.reports, "")
	for _, item := range items {
		item.SecondsRemaining = 0
	}
	state, err := json.Marshal(items)
	if err != nil || !p.changed("document", string(state)) {
		return err
	}
	if p.flags.format == formatYAML {
		if _, err := io.WriteString(p.Out, "---\n"); err != nil {
			return err
		}
	}
	return p.printData(p.flags.format, newItemList(statusItems(frame.reports, p.connection.contextName()), frame.unseen))
}

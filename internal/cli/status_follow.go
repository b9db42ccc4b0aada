package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/cli/render"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/kube/live"
	"rollcall.dev/rollcall/internal/text"
)

const (
	// tickInterval is how often a quiet cluster is evaluated again: time alone makes pods available, or overdue.
	tickInterval = time.Second
	// minListTime is how long listing the cluster may take, however short --timeout is.
	minListTime = 15 * time.Second
)

// statusWatch carries out --watch and --wait.
type statusWatch struct {
	*app

	flags *statusFlags
	sel   selection
	// display is nil unless a terminal is redrawn on each change.
	display *terminal.Display
	// last holds the latest reports; lost is why there are no newer ones.
	last reportSet
	lost error
	// printed is the latest output for each key, which is not repeated.
	printed map[string]string
}

var errTimedOut = errors.New("timed out")

func (a *app) followStatus(ctx context.Context, flags *statusFlags, sel selection) error {
	f := &statusWatch{app: a, flags: flags, sel: sel, printed: map[string]string{}}
	if flags.watch && !flags.format.structured() && terminal.Detect(a.Out).Interactive {
		f.display = terminal.NewDisplay(a.Out)
		// The process may end before the evaluation that is under way does.
		defer context.AfterFunc(ctx, func() { _ = f.display.Close() })()
	}
	err := f.follow(ctx)
	if f.display != nil {
		if err := f.display.Close(); err != nil {
			return err
		}
	}
	return f.conclude(ctx, err)
}

func (f *statusWatch) conclude(ctx context.Context, end error) error {
	timedOut := errors.Is(end, errTimedOut)
	switch {
	case ctx.Err() != nil && (f.flags.wait || f.last.snapshot == nil):
		return errors.New("interrupted; any rollout goes on")
	case ctx.Err() == nil && end != nil && !timedOut:
		return end
	case timedOut && f.lost != nil:
		return fmt.Errorf("timed out with the cluster out of reach: %w", f.lost)
	}
	// The display disappears with the alternate screen, so its last state is printed again,
	// unless the reasons of a failed wait follow.
	if f.display != nil && (!f.flags.wait || f.last.done()) {
		if err := f.printPage(func(page *terminal.Page) { renderStatus(page, f.flags, f.last, render.Live) }); err != nil {
			return err
		}
	}
	switch {
	case f.flags.wait:
		return f.concludeWait(f.flags, f.last, "timed out after "+text.Duration(f.flags.timeout))
	case timedOut:
		return f.last.checkHealthy()
	default:
		return nil
	}
}

// follow shows the status after each change. It returns nil when --wait has its answer.
func (f *statusWatch) follow(ctx context.Context) error {
	config, err := f.connection.config()
	if err != nil {
		return err
	}
	running, stop := f.withTimeout(ctx, 0, errTimedOut)
	defer stop()
	noAnswer := fmt.Errorf("the API server at %s did not answer within --timeout", f.connection.host)
	listing, stop := f.withTimeout(ctx, minListTime, noAnswer)
	defer stop()
	scope := narrowScope(f.sel)
	watcher, err := live.Watch(listing, config, scope)
	if err != nil {
		return cmp.Or(context.Cause(listing), err)
	}
	defer watcher.Stop()
	for update := watcher.Current(); ; {
		if err := f.evaluate(ctx, update); err != nil {
			return err
		}
		if f.last.needsAllPods(scope) {
			listing, stop := f.withTimeout(ctx, minListTime, noAnswer)
			defer stop()
			select {
			case <-listing.Done():
				return context.Cause(listing)
			case <-watcher.Widen():
				scope.NamespacePodsOnly, update = false, watcher.Current()
				continue
			}
		}
		if err := f.show(); err != nil {
			return err
		}
		if f.flags.wait && f.lost == nil && (f.last.done() || f.last.any((*explain.Report).Failed)) {
			return nil
		}
		tick, stopTick := context.WithTimeout(running, tickInterval)
		if next, ok := watcher.Next(tick); ok {
			update = next
		}
		if stopTick(); running.Err() != nil {
			return context.Cause(running)
		}
	}
}

// withTimeout returns a context that ends with the cause after --timeout, if that is set, and no sooner than least.
func (f *statusWatch) withTimeout(ctx context.Context, least time.Duration, cause error) (context.Context, func()) {
	if f.flags.timeout == 0 {
		return ctx, func() {}
	}
	return context.WithTimeoutCause(ctx, max(f.flags.timeout, least), cause)
}

// evaluate makes the reports for an update, and stores them in last.
func (f *statusWatch) evaluate(ctx context.Context, update live.Update) error {
	s := update.Snapshot
	switch {
	case len(f.sel.of(s)) > 0:
	case f.sel.name != "" && f.last.snapshot == nil:
		return f.notFound(ctx, f.sel, daemonSetsOf(s))
	case f.sel.name != "":
		return refusal{fmt.Sprintf("DaemonSet %q was deleted", f.sel.name)}
	case f.flags.wait:
		return nothingToWaitFor(f.sel)
	}
	now := time.Now()
	if f.lost = update.Lost; f.lost != nil {
		// Stale data is evaluated as of when it was read, or pods would seem overdue.
		now = s.Time
	}
	r, err := f.newReportSet(s, f.sel, now)
	if err == nil {
		f.last = r
	}
	return err
}

// changed stores the output for a key, and reports whether it differs from the previous one.
func (f *statusWatch) changed(key, output string) bool {
	previous := f.printed[key]
	f.printed[key] = output
	return previous != output
}

func (f *statusWatch) warnings() (warnings []string) {
	if f.lost != nil {
		warnings = append(warnings, "showing the last known state, and trying again: "+f.connection.describeError(f.lost).Error())
	}
	for _, gap := range f.last.unseen() {
		warnings = append(warnings, gap.String())
	}
	return warnings
}

func (f *statusWatch) show() error {
	warnings := f.warnings()
	if f.display != nil {
		page := terminal.Detect(f.Out).Page()
		for _, warning := range warnings {
			page.Hang(terminal.Warn.Text("warning: "), terminal.Plain.Text(warning))
		}
		if len(f.last.reports) == 0 {
			page.Wrap(terminal.Plain.Text("No DaemonSets " + f.sel.where() + " yet."))
		}
		renderStatus(page, f.flags, f.last, render.Live)
		return f.display.Show(page)
	}
	if f.changed("warnings", strings.Join(warnings, "\n")) {
		for _, warning := range warnings {
			f.warn(warning)
		}
	}
	if f.flags.watch && f.flags.format.structured() {
		return f.showDocument()
	}
	// For --watch the lines are the data; for --wait they are progress.
	out := f.ErrOut
	if f.flags.watch {
		out = f.Out
	}
	for _, r := range f.last.reports {
		if line := render.Progress(r); f.changed(r.Namespace+"/"+r.Name, line) {
			if _, err := fmt.Fprintln(out, time.Now().Format(time.TimeOnly), line+render.Remaining(r)); err != nil {
				return err
			}
		}
	}
	return nil
}

// showDocument prints the whole status whenever more than the estimate has changed.
func (f *statusWatch) showDocument() error {
	items := statusItems(f.last)
	for _, item := range items {
		item.SecondsRemaining = 0
	}
	state, err := json.Marshal(items)
	if err != nil || !f.changed("document", string(state)) {
		return err
	}
	if f.flags.format == formatYAML {
		if _, err := io.WriteString(f.Out, "---\n"); err != nil {
			return err
		}
	}
	return f.printStatus(f.flags, f.last)
}

package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/cli/view"
	"rollcall.dev/rollcall/internal/kube/live"
)

const (
	// refreshInterval is the least time between two readings of a cluster that is changing.
	refreshInterval = 250 * time.Millisecond
	// tickInterval is how often a quiet cluster is judged again: time alone makes pods available, or overdue.
	tickInterval = time.Second
	// firstReadingTime is what the first reading gets, however short the timeout.
	firstReadingTime = 15 * time.Second
)

// follower carries out --watch and --wait.
type follower struct {
	*app

	flags *statusFlags
	sel   selection
	// display is nil unless the view is live.
	display *terminal.Display
	// last is the latest reading; lost is why there is no newer one.
	last reading
	lost error
	// said is the latest output about each subject, which is not repeated.
	said map[string]string
}

var (
	errTimedOut = errors.New("timed out")
	errOutgrown = errors.New("the scope is too narrow")
)

func (a *app) followStatus(ctx context.Context, flags *statusFlags, sel selection) error {
	f := &follower{app: a, flags: flags, sel: sel, said: map[string]string{}}
	if flags.watch && !flags.format.structured() && terminal.Detect(a.Out).Interactive {
		f.display = terminal.NewDisplay(a.Out)
	}
	var deadline <-chan time.Time
	if flags.timeout > 0 {
		deadline = time.After(flags.timeout)
	}
	scope := narrowScope(sel)
	err := f.follow(ctx, scope, deadline)
	if errors.Is(err, errOutgrown) {
		scope.NamespacePodsOnly = false
		err = f.follow(ctx, scope, deadline)
	}
	if f.display != nil {
		if err := f.display.Close(); err != nil {
			return err
		}
	}
	return f.conclude(ctx, err)
}

func (f *follower) conclude(ctx context.Context, end error) error {
	timedOut := errors.Is(end, errTimedOut)
	switch {
	case ctx.Err() != nil && (f.flags.wait || f.last.snapshot == nil):
		return errors.New("interrupted; any rollout goes on")
	case ctx.Err() == nil && end != nil && !timedOut:
		return end
	case timedOut && f.lost != nil:
		return fmt.Errorf("timed out with the cluster out of reach: %w", f.lost)
	}
	// The live view goes with the alternate screen. Its last state stays, unless the reasons of a failed wait follow.
	if f.display != nil && (!f.flags.wait || f.last.done()) {
		page := f.page()
		layOutStatus(page, f.flags, f.sel, f.last, view.Live)
		if err := page.Print(f.Out); err != nil {
			return err
		}
	}
	switch {
	case f.flags.wait:
		return f.concludeWait(f.flags, f.sel, f.last, "timed out after "+explain.Duration(f.flags.timeout))
	case timedOut:
		return f.last.health()
	default:
		return nil
	}
}

// follow shows one reading after another. It returns nil when --wait has its answer.
func (f *follower) follow(ctx context.Context, scope snapshot.Scope, deadline <-chan time.Time) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	updates, err := f.open(ctx, cancel, scope)
	if err != nil {
		return err
	}
	update := <-updates
	for {
		if err := f.take(ctx, update); err != nil {
			return err
		}
		if f.last.outgrows(scope) {
			return errOutgrown
		}
		if err := f.show(); err != nil {
			return err
		}
		if f.flags.wait && f.lost == nil && (f.last.done() || f.last.any((*explain.Report).Failed)) {
			return nil
		}
		select {
		case <-deadline:
			return errTimedOut
		case <-time.After(tickInterval):
		case next, open := <-updates:
			if !open {
				return ctx.Err()
			}
			update = next
		}
	}
}

func (f *follower) open(ctx context.Context, cancel func(), scope snapshot.Scope) (<-chan live.Update, error) {
	config, err := f.connection.config()
	if err != nil {
		return nil, err
	}
	if f.flags.timeout == 0 {
		return live.Watch(ctx, config, scope, refreshInterval)
	}
	patience := time.AfterFunc(max(f.flags.timeout, firstReadingTime), cancel)
	updates, err := live.Watch(ctx, config, scope, refreshInterval)
	if !patience.Stop() {
		return nil, fmt.Errorf("the API server at %s did not answer within --timeout", withoutPassword(config.Host))
	}
	return updates, err
}

func (f *follower) take(ctx context.Context, update live.Update) error {
	s := update.Snapshot
	found := f.sel.of(s)
	switch {
	case len(found) > 0:
	case f.sel.name != "" && f.last.snapshot == nil:
		return f.notFound(ctx, f.sel, daemonSetsOf(s))
	case f.sel.name != "":
		return refusal{fmt.Sprintf("DaemonSet %q was deleted", f.sel.name)}
	case f.flags.wait:
		return nothingToWaitFor(f.sel)
	}
	now := time.Now()
	if f.lost = update.Lost; f.lost != nil {
		// What was last seen is not judged by a later time.
		now = s.Time
	}
	r, err := newReading(s, found, now)
	if err == nil {
		f.last = r
	}
	return err
}

// news reports whether text is not what was last said about a subject.
func (f *follower) news(subject, text string) bool {
	changed := f.said[subject] != text
	f.said[subject] = text
	return changed
}

func (f *follower) warnings() (warnings []string) {
	if f.lost != nil {
		warnings = append(warnings, "showing the last known state, and trying again: "+f.connection.explain(f.lost).Error())
	}
	for _, gap := range unseenIn(f.last.snapshot, f.sel.namespace) {
		warnings = append(warnings, gap.String())
	}
	return warnings
}

func (f *follower) show() error {
	warnings := f.warnings()
	if f.display != nil {
		page := f.page()
		for _, warning := range warnings {
			page.Hang(terminal.Warn.Text("warning: "), terminal.Plain.Text(warning))
		}
		if len(f.last.reports) == 0 {
			page.Wrap(terminal.Plain.Text("No DaemonSets " + f.sel.where() + " yet."))
		}
		layOutStatus(page, f.flags, f.sel, f.last, view.Live)
		return f.display.Show(page)
	}
	if f.news("warnings", strings.Join(warnings, "\n")) {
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
		if line := view.Progress(r); f.news(r.Namespace+"/"+r.Name, line) {
			if _, err := fmt.Fprintln(out, time.Now().Format(time.TimeOnly), line+view.Remaining(r)); err != nil {
				return err
			}
		}
	}
	return nil
}

// showDocument prints the whole status whenever more than the estimate has changed.
func (f *follower) showDocument() error {
	items := statusItems(f.last)
	for _, item := range items {
		item.SecondsRemaining = 0
	}
	state, err := json.Marshal(items)
	if err != nil || !f.news("document", string(state)) {
		return err
	}
	if f.flags.format == formatYAML {
		if _, err := io.WriteString(f.Out, "---\n"); err != nil {
			return err
		}
	}
	return f.printStatus(f.flags, f.sel, f.last)
}

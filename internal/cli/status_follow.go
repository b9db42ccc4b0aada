package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	// last holds the latest reports; lost is why there are no newer ones.
	last reportSet
	lost error
}

var errTimedOut = errors.New("timed out")

func (a *app) followStatus(ctx context.Context, flags *statusFlags, sel selection) error {
	f, printer := &statusWatch{app: a, flags: flags, sel: sel}, a.newStatusPrinter(flags)
	// The process may end before the evaluation that is under way does.
	defer context.AfterFunc(ctx, func() { _ = printer.closeDisplay() })()
	end := f.follow(ctx, func() error { return printer.showChanges(f.frame()) })
	if err := printer.closeDisplay(); err != nil {
		return err
	}
	return f.conclude(ctx, end, printer.display != nil)
}

func (f *statusWatch) conclude(ctx context.Context, end error, displayed bool) error {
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
	if displayed && (!f.flags.wait || f.last.done()) {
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

// follow calls show after each change. It returns nil when --wait has its answer.
func (f *statusWatch) follow(ctx context.Context, show func() error) error {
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
		if err := show(); err != nil {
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

func (f *statusWatch) frame() statusFrame {
	frame := statusFrame{reports: f.last.reports, unseen: f.last.unseen(), layOut: func(page *terminal.Page) {
		if len(f.last.reports) == 0 {
			page.Wrap(terminal.Plain.Text("No DaemonSets " + f.sel.where() + " yet."))
		}
		renderStatus(page, f.flags, f.last, render.Live)
	}}
	if f.lost != nil {
		frame.warnings = append(frame.warnings, staleWarning+f.connection.describeError(f.lost).Error())
	}
	for _, gap := range frame.unseen {
		frame.warnings = append(frame.warnings, gap.String())
	}
	return frame
}

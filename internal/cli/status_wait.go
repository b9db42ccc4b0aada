package cli

import (
	"fmt"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/cli/render"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/text"
)

func (r reportSet) done() bool {
	return !r.any(func(report *explain.Report) bool { return !report.Done })
}

// nothingToWaitFor is an error, or a mistyped label would let a pipeline pass.
func nothingToWaitFor(sel selection) error {
	return fmt.Errorf("nothing to wait for: no DaemonSets found %s", sel.where())
}

// concludeWait prints the answer of --wait. Unless all is done or a rollout has failed, why says what ended the wait.
func (a *app) concludeWait(f *statusFlags, r reportSet, why string) error {
	page := terminal.Detect(a.Out).Page()
	var failed, unfinished []string
	for _, report := range r.reports {
		if report.Done {
			render.Success(page, report)
		}
	}
	for _, report := range r.reports {
		if report.Done {
			continue
		}
		render.Failure(page, report)
		unfinished = append(unfinished, render.Progress(report))
		if report.Failed() {
			failed = append(failed, render.Progress(report))
		}
	}
	var err error
	switch {
	case !f.format.structured():
		err = page.Print(a.Out)
	case !f.watch:
		err = a.printStatus(f, r)
	}
	switch {
	case err != nil:
		return err
	case len(failed) > 0:
		return refusal{"the rollout failed: " + firstOf(failed)}
	case len(unfinished) > 0:
		return refusal{why + ": " + firstOf(unfinished)}
	default:
		return nil
	}
}

func firstOf(lines []string) string {
	if len(lines) == 1 {
		return lines[0]
	}
	return lines[0] + "; and " + text.Count(len(lines)-1, "other DaemonSet")
}

package cli

import (
	"context"
	"slices"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/cli/render"
	"rollcall.dev/rollcall/internal/cli/terminal"
)

// contextsView prints the status of several clusters.
type contextsView struct {
	*statusPrinter

	// unwatch stops closing the display on an interrupt.
	unwatch func() bool
}

func (a *app) newContextsView(ctx context.Context, f *statusFlags) contextsView {
	printer := a.newStatusPrinter(f)
	return contextsView{printer, context.AfterFunc(ctx, func() { _ = printer.closeDisplay() })}
}

func (v contextsView) close() error {
	v.unwatch()
	return v.closeDisplay()
}

// show prints what has changed under --wait or --watch.
func (v contextsView) show(all contextStatuses) error {
	if !v.flags.wait && !v.flags.watch {
		return nil
	}
	// A document that lacked a cluster would read as if that had no DaemonSets.
	if v.flags.format.structured() && v.flags.watch && slices.ContainsFunc(all, func(s contextStatus) bool { return !s.read && !s.ended }) {
		return nil
	}
	return v.showChanges(statusFrame{all.warnings(), all.rows(), all.unseen(), func(page *terminal.Page) { v.table(page, all) }})
}

func (v contextsView) table(page *terminal.Page, all contextStatuses) {
	var rows []*explain.Report
	for _, s := range all {
		switch {
		case len(s.rows()) > 0:
			rows = append(rows, s.rows()...)
		case s.read:
			rows = append(rows, explain.Unanswered(s.name, s.sel.namespace, "", "", "no DaemonSets "+s.sel.where()))
		default:
			rows = append(rows, explain.Unanswered(s.name, s.sel.namespace, s.sel.name, "", "no answer yet"))
		}
	}
	elsewhere := func(r *explain.Report) bool { return r.Namespace != rows[0].Namespace }
	render.List(page, rows, v.flags.allNamespaces || slices.ContainsFunc(rows, elsewhere), v.flags.format == formatWide)
}

// conclude prints the answer, unless --watch has already printed it.
func (v contextsView) conclude(all contextStatuses) error {
	f := v.flags
	if f.watch && (f.format.structured() || (v.display == nil && !f.wait)) {
		return nil
	}
	if !f.wait && !f.watch {
		for _, warning := range all.warnings() {
			v.warn(warning)
		}
	}
	return v.printAnswer(f.format, newItemList(statusItems(all.rows(), ""), all.unseen()), func(page *terminal.Page) {
		v.table(page, all)
		for _, r := range all.rows() {
			if f.wait && !r.Done && !r.Unanswered() {
				page.Gap()
				render.Failure(page, r)
			}
		}
	})
}

func (all contextStatuses) warnings() (warnings []string) {
	for _, s := range all {
		if s.lost != nil && !s.ended {
			warnings = append(warnings, s.name+": "+staleWarning+s.lost.Error())
		}
		for _, gap := range s.unseen {
			warnings = append(warnings, s.name+": "+gap.String())
		}
	}
	return warnings
}

func (all contextStatuses) unseen() (unseen snapshot.Unseen) {
	for _, s := range all {
		for _, gap := range s.unseen {
			gap.Context = s.name
			unseen = append(unseen, gap)
		}
	}
	return unseen
}

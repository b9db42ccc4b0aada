package cli

import (
	"context"
	"slices"
	"time"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
)

// reportSet holds the reports on the selected DaemonSets, and the snapshot that they were made from.
type reportSet struct {
	sel      selection
	snapshot *snapshot.Snapshot
	reports  []*explain.Report
}

func (a *app) newReportSet(s *snapshot.Snapshot, sel selection, now time.Time) (reportSet, error) {
	r, c := reportSet{sel: sel, snapshot: s}, explain.NewCluster(s, now)
	c.Values = a.values
	for _, ds := range sel.of(s) {
		report, err := c.Report(ds)
		if err != nil {
			return reportSet{}, err
		}
		report.Connect(a.suggested())
		r.reports = append(r.reports, report)
	}
	return r, nil
}

func (r reportSet) unseen() snapshot.Unseen { return unseenIn(r.snapshot, r.sel.namespace) }

func (r reportSet) any(test func(*explain.Report) bool) bool {
	return slices.ContainsFunc(r.reports, test)
}

// narrowScope leaves out the pods of other namespaces. Listing those is costly, and few reports need them.
func narrowScope(sel selection) snapshot.Scope {
	return snapshot.Scope{Namespace: sel.namespace, NamespacePodsOnly: sel.namespace != "" && !sel.dumped}
}

// needsAllPods reports whether the reports must be made again with the pods of all namespaces.
func (r reportSet) needsAllPods(scope snapshot.Scope) bool {
	return scope.NamespacePodsOnly && r.any(func(report *explain.Report) bool { return report.NeedsAllPods })
}

// report reads the cluster or the dump once.
func (a *app) report(ctx context.Context, in *input, sel selection) (reportSet, error) {
	for scope := narrowScope(sel); ; scope.NamespacePodsOnly = false {
		s, err := a.read(ctx, in, scope)
		if err != nil {
			return reportSet{}, err
		}
		if err := a.checkExists(ctx, s, sel); err != nil {
			return reportSet{}, err
		}
		if r, err := a.newReportSet(s, sel, s.Time); err != nil || !r.needsAllPods(scope) {
			return r, err
		}
	}
}

func (a *app) sayNoneFound(sel selection) {
	hint := ""
	if sel.namespace != "" {
		hint = "; -A looks in all"
	}
	a.say("No DaemonSets found " + sel.where() + hint + ".")
}

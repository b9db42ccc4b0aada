package cli

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
)

// reading is the selected DaemonSets at one time.
type reading struct {
	snapshot *snapshot.Snapshot
	reports  []*explain.Report
}

func newReading(s *snapshot.Snapshot, daemonSets []*unstructured.Unstructured, now time.Time) (reading, error) {
	r, c := reading{snapshot: s}, explain.NewCluster(s, now)
	for _, ds := range daemonSets {
		report, err := c.Report(ds)
		if err != nil {
			return reading{}, err
		}
		r.reports = append(r.reports, report)
	}
	return r, nil
}

func (r reading) any(holds func(*explain.Report) bool) bool {
	return slices.ContainsFunc(r.reports, holds)
}

// narrowScope spares the API server a list of every pod, which only a fault's explanation needs.
func narrowScope(sel selection) snapshot.Scope {
	return snapshot.Scope{Namespace: sel.namespace, NamespacePodsOnly: sel.namespace != "" && !sel.dumped}
}

// needsAllPods reports whether the reading must be taken again with the pods of all namespaces.
func (r reading) needsAllPods(scope snapshot.Scope) bool {
	return scope.NamespacePodsOnly && r.any(func(report *explain.Report) bool { return report.NeedsAllPods })
}

// report reads the cluster or the dump once.
func (a *app) report(ctx context.Context, in *input, sel selection) (reading, error) {
	for scope := narrowScope(sel); ; scope.NamespacePodsOnly = false {
		s, err := a.read(ctx, in, scope)
		if err != nil {
			return reading{}, err
		}
		found, err := a.find(ctx, s, sel)
		if err != nil {
			return reading{}, err
		}
		if r, err := newReading(s, found, s.Time); err != nil || !r.needsAllPods(scope) {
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

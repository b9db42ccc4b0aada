package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/cli/render"
	"rollcall.dev/rollcall/internal/text"
)

// deletionReport is what could be read about the deletions in a namespace, or in all.
type deletionReport struct {
	snapshot *snapshot.Snapshot
	log      *ledger.Log
	// unrecorded are the namespaces that have no record, so that only events and pods show their deletions.
	unrecorded []string
	dumped     bool
	// unseen are the parts of the cluster that could not be read, and that matter to the answer.
	unseen snapshot.Unseen
}

func (a *app) readDeletions(ctx context.Context, in *input, namespace string) (*deletionReport, error) {
	s, err := a.read(ctx, in, snapshot.Scope{Namespace: namespace, NamespacePodsOnly: namespace != "", AboutDeletions: true})
	if err != nil {
		return nil, err
	}
	report := &deletionReport{snapshot: s, log: ledger.Read(s, namespace), dumped: in.dumped()}
	unseen := func(part snapshot.Part) bool { return s.Unseen.Has(part, namespace) }
	if len(report.log.Began)+len(report.log.Unreadable) == 0 && unseen(snapshot.Events) && unseen(snapshot.Pods) && (report.dumped || unseen(snapshot.DeletionLogs)) {
		if report.dumped {
			return nil, errors.New("the dump has no deletion record, events or pods; take one with: kubectl get deletionlogs,ds,pods,events -A -o json")
		}
		i := slices.IndexFunc(s.Unseen, func(gap snapshot.Gap) bool { return gap.Part == snapshot.DeletionLogs })
		return nil, fmt.Errorf("nothing about deletions can be read: %s; ask for it, or read a dump with --from", s.Unseen[i].Reason)
	}
	report.log.AddUnrecorded(s, namespace)
	report.unrecorded = report.log.Unrecorded(s, namespace)
	report.unseen = slices.DeleteFunc(unseenIn(s, namespace), func(gap snapshot.Gap) bool {
		return gap.Part != snapshot.DeletionLogs && (!report.lacksRecord() || (gap.Part != snapshot.Events && gap.Part != snapshot.Pods))
	})
	return report, nil
}

// lacksRecord reports whether only events and pods show some of the deletions.
func (report *deletionReport) lacksRecord() bool {
	return len(report.unrecorded) > 0 || (len(report.log.Began) == 0 && report.snapshot.Unseen.Has(snapshot.DaemonSets, ""))
}

// recentDeletions returns the deletions that explain mentions.
func (a *app) recentDeletions(s *snapshot.Snapshot, namespace string) []ledger.Entry {
	log := ledger.Read(s, namespace)
	a.warnUnreadable(log)
	log.AddUnrecorded(s, namespace)
	return log.Only(ledger.Filter{Since: s.Time.Add(-explain.RecentTime)}).Deletions
}

func (a *app) warnUnreadable(log *ledger.Log) {
	for _, err := range log.Unreadable {
		a.warn("skipped a page: " + err.Error())
	}
}

func (a *app) warnIfPartial(report *deletionReport) {
	a.warnUnreadable(report.log)
	a.warnUnseen(report.unseen)
	if !report.lacksRecord() {
		return
	}
	const source = "this is partial, " + render.UnrecordedSource
	where := "namespace " + text.Names(report.unrecorded, 60)
	if len(report.unrecorded) == 0 {
		where = "any namespace"
	}
	switch {
	case report.snapshot.Unseen.Has(snapshot.DeletionLogs, ""):
		a.warn(source)
	case report.dumped:
		a.warn(source + ": the dump has no deletion record of " + where)
	default:
		a.warn(source + ": no rollcall controller has kept a record of " + where)
	}
}

// listing is the structured output of deletions and why: the items, and beside them what the record lacks.
type listing[T any] struct {
	Items      []T                 `json:"items"`
	Summary    []ledger.CauseCount `json:"summary,omitzero"`
	Partial    bool                `json:"partial"`
	Gaps       []ledger.Gap        `json:"gaps,omitempty"`
	Dropped    []ledger.Dropped    `json:"dropped,omitempty"`
	Unreadable []string            `json:"unreadable,omitempty"`
	Unseen     snapshot.Unseen     `json:"unseen,omitempty"`
}

func newListing[T any](report *deletionReport, items []T) listing[T] {
	partial := report.lacksRecord() || slices.ContainsFunc(report.log.Deletions, func(e ledger.Entry) bool { return e.Partial })
	l := listing[T]{Items: append([]T{}, items...), Partial: partial, Unseen: report.unseen}
	for _, err := range report.log.Unreadable {
		l.Unreadable = append(l.Unreadable, err.Error())
	}
	return l
}

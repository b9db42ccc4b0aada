package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/cli/view"
	"rollcall.dev/rollcall/internal/text"
)

// testimony is what could be learned of the deletions in a namespace, or in all.
type testimony struct {
	snapshot *snapshot.Snapshot
	record   *ledger.Record
	// unrecorded are the namespaces that were pieced together for want of any record.
	unrecorded []string
	dumped     bool
	// unseen are the snapshot's gaps that bear on the answer.
	unseen snapshot.Unseen
}

func (a *app) readTestimony(ctx context.Context, in *input, namespace string) (*testimony, error) {
	s, err := a.read(ctx, in, snapshot.Scope{Namespace: namespace, NamespacePodsOnly: namespace != "", AboutDeletions: true})
	if err != nil {
		return nil, err
	}
	t := &testimony{snapshot: s, record: ledger.Read(s, namespace), dumped: in.dumped()}
	blind := func(part snapshot.Part) bool { return s.Unseen.Has(part, namespace) }
	if len(t.record.Began)+len(t.record.Unreadable) == 0 && blind(snapshot.Events) && blind(snapshot.Pods) && (t.dumped || blind(snapshot.DeletionLogs)) {
		if t.dumped {
			return nil, errors.New("the dump has no deletion record, events or pods; take one with: " + deletionsDump)
		}
		return nil, fmt.Errorf("nothing about deletions can be read: %s; ask for it, or read a dump with --from", reasonFor(s.Unseen, snapshot.DeletionLogs))
	}
	t.record.Complete(s, namespace)
	t.unrecorded = t.record.Unrecorded(s, namespace)
	t.unseen = slices.DeleteFunc(unseenIn(s, namespace), func(gap snapshot.Gap) bool {
		return gap.Part != snapshot.DeletionLogs && (len(t.unrecorded) == 0 || (gap.Part != snapshot.Events && gap.Part != snapshot.Pods))
	})
	return t, nil
}

const deletionsDump = "kubectl get deletionlogs,ds,pods,events -A -o json"

func reasonFor(unseen snapshot.Unseen, part snapshot.Part) string {
	return unseen[slices.IndexFunc(unseen, func(gap snapshot.Gap) bool { return gap.Part == part })].Reason
}

func (t *testimony) partial() bool {
	return len(t.unrecorded) > 0 || slices.ContainsFunc(t.record.Deletions, func(e ledger.Entry) bool { return e.Partial })
}

// recentDeletions returns the deletions that explain mentions.
func (a *app) recentDeletions(s *snapshot.Snapshot, namespace string) []ledger.Entry {
	record := ledger.Read(s, namespace)
	a.warnUnreadable(record)
	record.Complete(s, namespace)
	return record.Only(ledger.Filter{Since: s.Time.Add(-explain.RecentTime)}).Deletions
}

func (a *app) warnUnreadable(record *ledger.Record) {
	for _, err := range record.Unreadable {
		a.warn("skipped a page: " + err.Error())
	}
}

func (a *app) warnOf(t *testimony) {
	a.warnUnreadable(t.record)
	for _, gap := range t.unseen {
		a.warn(gap.String())
	}
	if len(t.unrecorded) == 0 {
		return
	}
	const source = "this is partial, " + view.PiecedTogether
	where := "namespace " + text.Names(t.unrecorded, 60)
	switch {
	case t.snapshot.Unseen.Has(snapshot.DeletionLogs, ""):
		a.warn(source)
	case t.dumped:
		a.warn(source + ": the dump has no deletion record of " + where)
	default:
		a.warn(source + ": no rollcall controller has kept a record of " + where)
	}
}

// listing is the structured output of deletions and why: the items, and beside them what the record lacks.
type listing[T any] struct {
	Items      []T              `json:"items"`
	Summary    []ledger.Tally   `json:"summary,omitzero"`
	Partial    bool             `json:"partial"`
	Gaps       []ledger.Gap     `json:"gaps,omitempty"`
	Dropped    []ledger.Dropped `json:"dropped,omitempty"`
	Unreadable []string         `json:"unreadable,omitempty"`
	Unseen     snapshot.Unseen  `json:"unseen,omitempty"`
}

func newListing[T any](t *testimony, items []T) listing[T] {
	l := listing[T]{Items: append([]T{}, items...), Partial: t.partial(), Unseen: t.unseen}
	for _, err := range t.record.Unreadable {
		l.Unreadable = append(l.Unreadable, err.Error())
	}
	return l
}

package ledger

import (
	"cmp"
	"slices"
	"time"
)

// Filter chooses among deletions. Its zero value keeps all.
type Filter struct {
	// DaemonSet reports whether a DaemonSet is wanted; nil for all.
	DaemonSet func(namespace, name string) bool
	Nodes     []string
	Causes    []string
	Since     time.Time
	// Unexpected leaves out the causes that follow from a deliberate change.
	Unexpected bool
}

// Only returns the part of the log that a filter keeps, with the gaps and notices that bear on that part.
func (l *Log) Only(f Filter) *Log {
	about := func(namespace, daemonSet, node string) bool {
		return (f.DaemonSet == nil || f.DaemonSet(namespace, daemonSet)) && (len(f.Nodes) == 0 || slices.Contains(f.Nodes, node))
	}
	part := *l
	part.Deletions = slices.DeleteFunc(slices.Clone(l.Deletions), func(e Entry) bool {
		return !about(e.Namespace, e.DaemonSet, e.Node) || e.Time.Time.Before(f.Since) ||
			(len(f.Causes) > 0 && !slices.Contains(f.Causes, e.Cause)) || (f.Unexpected && Expected(e.Cause))
	})
	part.Gaps = slices.DeleteFunc(slices.Clone(l.Gaps), func(gap Gap) bool { return !gap.To.IsZero() && gap.To.Time.Before(f.Since) })
	part.Dropped = slices.DeleteFunc(slices.Clone(l.Dropped), func(d Dropped) bool {
		return d.Newest.Time.Before(f.Since) || (d.DaemonSet != "" && !about(d.Namespace, d.DaemonSet, d.Node))
	})
	return &part
}

// CauseCount is how many deletions have one cause.
type CauseCount struct {
	Cause    string `json:"cause"`
	Count    int    `json:"count"`
	Expected bool   `json:"expected"`
}

// Summary counts the deletions by cause, the most common first.
func (l *Log) Summary() []CauseCount {
	counts := map[string]int{}
	for _, entry := range l.Deletions {
		counts[entry.Cause]++
	}
	summary := []CauseCount{}
	for cause, count := range counts {
		summary = append(summary, CauseCount{cause, count, Expected(cause)})
	}
	slices.SortFunc(summary, func(a, b CauseCount) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Cause, b.Cause)) })
	return summary
}

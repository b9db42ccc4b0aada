package ledger

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
)

const (
	// fairShare is how many records of one DaemonSet on one node never count as flapping.
	fairShare = 10
	// maxGaps and maxNotices bound what a namespace keeps beside its records; past them, entries are merged.
	maxGaps    = 100
	maxNotices = 20
)

// Limits bound what is kept for each namespace.
type Limits struct {
	Age   time.Duration
	Count int
}

// DefaultLimits hold four rollouts over 5,000 nodes.
var DefaultLimits = Limits{Age: 7 * 24 * time.Hour, Count: 20000}

// Pruning is the writes that bring a namespace's pages within the limits. Make the updates first: an interruption then
// leaves some records stored twice, which readers and the next pruning put right, and loses none.
type Pruning struct {
	Update, Delete []*v1alpha1.DeletionLog
	// Dropped counts the records that go.
	Dropped map[v1alpha1.DropReason]int
}

// Apply returns the pages as they are once the writes are made.
func (p Pruning) Apply(pages []*v1alpha1.DeletionLog) []*v1alpha1.DeletionLog {
	written := slices.Concat(p.Update, p.Delete)
	return append(slices.DeleteFunc(slices.Clone(pages), func(page *v1alpha1.DeletionLog) bool {
		return slices.ContainsFunc(written, func(o *v1alpha1.DeletionLog) bool { return o.Name == page.Name })
	}), p.Update...)
}

// Prune drops what is past the limits, notes what it dropped, and joins pages that have become small. It leaves alone
// pages that it cannot read or that no controller made.
func Prune(stored []*v1alpha1.DeletionLog, limits Limits, now time.Time) Pruning {
	pages := ownPages(stored)
	var records []v1alpha1.Deletion
	var homes []int
	known := seen{}
	edited, changed := make([]*v1alpha1.DeletionLog, len(pages)), make([]bool, len(pages))
	for i, page := range pages {
		for _, record := range page.Deletions {
			if !known.again(record) {
				records, homes = append(records, record), append(homes, i)
			}
		}
		edited[i] = new(*page)
		edited[i].Deletions, edited[i].Dropped = nil, slices.Clone(page.Dropped)
	}
	pruning := Pruning{Dropped: map[v1alpha1.DropReason]int{}}
	for i, reason := range judge(records, limits, now) {
		if page := edited[homes[i]]; reason == "" {
			page.Deletions = append(page.Deletions, records[i])
		} else {
			page.Dropped = account(page.Dropped, dropOf(records[i], reason))
			pruning.Dropped[reason]++
		}
	}
	pruneGaps(edited, now.Add(-limits.Age))
	for i, page := range edited {
		changed[i] = changed[i] || len(page.Deletions) != len(pages[i].Deletions) || !slices.Equal(page.Gaps, pages[i].Gaps)
		if i+1 < len(edited) && changed[i] && len(page.Deletions)+len(edited[i+1].Deletions) <= PageSize {
			next := edited[i+1]
			next.Deletions, next.Gaps = slices.Concat(page.Deletions, next.Deletions), slices.Concat(page.Gaps, next.Gaps)
			next.Dropped, changed[i+1] = account(page.Dropped, next.Dropped...), true
			pruning.Delete = append(pruning.Delete, pages[i])
		} else if changed[i] {
			page.Dropped = expireNotices(page.Dropped, now.Add(-limits.Age))
			pruning.Update = append(pruning.Update, page)
		}
	}
	return pruning
}

// judge returns for each record why it is dropped, or "". Past the count it frees a tenth, so that this is rare: first
// from the nodes that have the most records, and only then the oldest of all.
func judge(records []v1alpha1.Deletion, limits Limits, now time.Time) []v1alpha1.DropReason {
	verdicts := make([]v1alpha1.DropReason, len(records))
	var kept []int
	for i, record := range records {
		if now.Sub(record.Time.Time) > limits.Age {
			verdicts[i] = v1alpha1.DroppedForAge
		} else {
			kept = append(kept, i)
		}
	}
	if len(kept) <= limits.Count {
		return verdicts
	}
	slices.SortStableFunc(kept, func(a, b int) int { return records[a].Time.Compare(records[b].Time.Time) })
	type place struct{ daemonSet, node string }
	counts := map[place]int{}
	for _, i := range kept {
		counts[place{records[i].DaemonSet, records[i].Node}]++
	}
	// The share is the most that a node can keep with the rest still fitting.
	room := limits.Count - limits.Count/10
	share := fairShare + sort.Search(len(kept), func(extra int) bool {
		total := 0
		for _, count := range counts {
			total += min(count, fairShare+extra+1)
		}
		return total > room
	})
	kept = slices.DeleteFunc(kept, func(i int) bool {
		at := place{records[i].DaemonSet, records[i].Node}
		if counts[at] > share {
			counts[at]--
			verdicts[i] = v1alpha1.DroppedForFlapping
		}
		return verdicts[i] != ""
	})
	for _, i := range kept[:max(0, len(kept)-room)] {
		verdicts[i] = v1alpha1.DroppedForCount
	}
	return verdicts
}

// pruneGaps drops the gaps that ended before a time. Of too many, it merges the older half into one.
func pruneGaps(pages []*v1alpha1.DeletionLog, horizon time.Time) {
	total := 0
	for _, page := range pages {
		page.Gaps = slices.DeleteFunc(slices.Clone(page.Gaps), func(gap v1alpha1.Gap) bool { return gap.To.Time.Before(horizon) })
		total += len(page.Gaps)
	}
	if total <= maxGaps {
		return
	}
	var merged *v1alpha1.Gap
	for _, page := range pages {
		var kept []v1alpha1.Gap
		for _, gap := range page.Gaps {
			if total--; total < maxGaps/2-1 {
				kept = append(kept, gap)
				continue
			}
			if merged != nil {
				if gap.From = merged.From; gap.Recovery == v1alpha1.RecoveryFull || merged.Recovery == v1alpha1.RecoveryNone {
					gap.Recovery = merged.Recovery
				}
			}
			if merged = &gap; total == maxGaps/2-1 {
				kept = append(kept, gap)
			}
		}
		page.Gaps = kept
	}
}

func dropOf(record v1alpha1.Deletion, reason v1alpha1.DropReason) v1alpha1.Dropped {
	dropped := v1alpha1.Dropped{Reason: reason, Count: 1, Newest: record.Time}
	if reason == v1alpha1.DroppedForFlapping {
		dropped.DaemonSet, dropped.Node = record.DaemonSet, record.Node
	}
	return dropped
}

// account adds to notices, in place. Once there are many, further nodes are counted without their names.
func account(notices []v1alpha1.Dropped, more ...v1alpha1.Dropped) []v1alpha1.Dropped {
	for _, d := range more {
		same := func(o v1alpha1.Dropped) bool {
			return o.Reason == d.Reason && o.DaemonSet == d.DaemonSet && o.Node == d.Node
		}
		if len(notices) >= maxNotices && !slices.ContainsFunc(notices, same) {
			d.DaemonSet, d.Node = "", ""
		}
		i := slices.IndexFunc(notices, same)
		if i < 0 {
			notices = append(notices, d)
			continue
		}
		if notices[i].Count += d.Count; notices[i].Newest.Before(&d.Newest) {
			notices[i].Newest = d.Newest
		}
	}
	return notices
}

// expireNotices counts under Age what would have gone for its age by now.
func expireNotices(notices []v1alpha1.Dropped, horizon time.Time) (kept []v1alpha1.Dropped) {
	for _, d := range notices {
		if d.Newest.Time.Before(horizon) {
			d = v1alpha1.Dropped{Reason: v1alpha1.DroppedForAge, Count: d.Count, Newest: d.Newest}
		}
		kept = account(kept, d)
	}
	slices.SortStableFunc(kept, func(a, b v1alpha1.Dropped) int { return cmp.Compare(a.Reason, b.Reason) })
	return kept
}

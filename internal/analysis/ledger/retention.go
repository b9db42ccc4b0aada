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
	// maxGaps and maxNotices bound a namespace's gaps and its notices of dropped records. Past them, entries are merged.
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
	var pageOf []int
	known := podSet{}
	edited, changed := make([]*v1alpha1.DeletionLog, len(pages)), make([]bool, len(pages))
	for i, page := range pages {
		for _, record := range page.Deletions {
			if !known.repeats(record) {
				records, pageOf = append(records, record), append(pageOf, i)
			}
		}
		edited[i] = new(*page)
		edited[i].Deletions, edited[i].Dropped = nil, slices.Clone(page.Dropped)
	}
	pruning := Pruning{Dropped: map[v1alpha1.DropReason]int{}}
	for i, reason := range dropReasons(records, limits, now) {
		if page := edited[pageOf[i]]; reason == "" {
			page.Deletions = append(page.Deletions, records[i])
		} else {
			page.Dropped = addDropped(page.Dropped, dropOf(records[i], reason))
			pruning.Dropped[reason]++
		}
	}
	pruneGaps(edited, now.Add(-limits.Age))
	for i, page := range edited {
		changed[i] = changed[i] || len(page.Deletions) != len(pages[i].Deletions) || !slices.Equal(page.Gaps, pages[i].Gaps)
		if i+1 < len(edited) && changed[i] && len(page.Deletions)+len(edited[i+1].Deletions) <= PageSize {
			next := edited[i+1]
			next.Deletions, next.Gaps = slices.Concat(page.Deletions, next.Deletions), slices.Concat(page.Gaps, next.Gaps)
			next.Dropped, changed[i+1] = addDropped(page.Dropped, next.Dropped...), true
			pruning.Delete = append(pruning.Delete, pages[i])
		} else if changed[i] {
			page.Dropped = expireNotices(page.Dropped, now.Add(-limits.Age))
			pruning.Update = append(pruning.Update, page)
		}
	}
	return pruning
}

// dropReasons returns for each record why it is dropped, or "". Past the count it frees a tenth, so that this is rare: first
// from the nodes that have the most records, and only then the oldest of all.
func dropReasons(records []v1alpha1.Deletion, limits Limits, now time.Time) []v1alpha1.DropReason {
	reasons := make([]v1alpha1.DropReason, len(records))
	var kept []int
	for i, record := range records {
		if now.Sub(record.Time.Time) > limits.Age {
			reasons[i] = v1alpha1.DroppedForAge
		} else {
			kept = append(kept, i)
		}
	}
	if len(kept) <= limits.Count {
		return reasons
	}
	slices.SortStableFunc(kept, func(a, b int) int { return records[a].Time.Compare(records[b].Time.Time) })
	type daemonSetOnNode struct{ daemonSet, node string }
	counts := map[daemonSetOnNode]int{}
	for _, i := range kept {
		counts[daemonSetOnNode{records[i].DaemonSet, records[i].Node}]++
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
		at := daemonSetOnNode{records[i].DaemonSet, records[i].Node}
		if counts[at] > share {
			counts[at]--
			reasons[i] = v1alpha1.DroppedForFlapping
		}
		return reasons[i] != ""
	})
	for _, i := range kept[:max(0, len(kept)-room)] {
		reasons[i] = v1alpha1.DroppedForCount
	}
	return reasons
}

// pruneGaps drops the gaps that ended before a time. Of too many, it merges the older half into one.
func pruneGaps(pages []*v1alpha1.DeletionLog, cutoff time.Time) {
	total := 0
	for _, page := range pages {
		page.Gaps = slices.DeleteFunc(slices.Clone(page.Gaps), func(gap v1alpha1.Gap) bool { return gap.To.Time.Before(cutoff) })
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

// addDropped adds to notices, in place. Once there are many, further nodes are counted without their names.
func addDropped(notices []v1alpha1.Dropped, more ...v1alpha1.Dropped) []v1alpha1.Dropped {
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

// expireNotices moves to the reason Age the notices of records that would be too old by now.
func expireNotices(notices []v1alpha1.Dropped, cutoff time.Time) (kept []v1alpha1.Dropped) {
	for _, d := range notices {
		if d.Newest.Time.Before(cutoff) {
			d = v1alpha1.Dropped{Reason: v1alpha1.DroppedForAge, Count: d.Count, Newest: d.Newest}
		}
		kept = addDropped(kept, d)
	}
	slices.SortStableFunc(kept, func(a, b v1alpha1.Dropped) int { return cmp.Compare(a.Reason, b.Reason) })
	return kept
}

package ledger

import (
	"slices"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
)

const (
	// quietPeriod is how long deletions must pause before less than a page is written, and writeInterval is the least
	// time between two such writes. Together they show a lone deletion soon, and keep a rollout's in batches.
	quietPeriod   = time.Second
	writeInterval = 10 * time.Second
	// firstRetry and lastRetry bound the back-off after a write has failed.
	firstRetry = time.Second
	lastRetry  = 15 * time.Second
)

// PageWriter decides what to write to one namespace's pages, and when. It holds the newest page, totals of the rest, and
// what is yet to be written. Ask it for the Next page, write that, and tell it whether the write was Stored or Failed.
type PageWriter struct {
	namespace string
	limits    Limits

	// These describe what is stored. They hold only while loaded is set.
	loaded     bool
	newest     *v1alpha1.DeletionLog
	lastNumber int
	count      int
	gaps       int
	oldest     time.Time

	// These are yet to be written.
	pending      []v1alpha1.Deletion
	pendingGaps  []v1alpha1.Gap
	pendingDrops []v1alpha1.Dropped
	// inPage is how many pending records the page from Next holds.
	inPage int

	added, written time.Time
	// failing is when writes began to fail, and retry when to try again; both zero while they succeed.
	failing, retry time.Time
}

// NewPageWriter returns a namespace's writer, which is yet to Load its pages.
func NewPageWriter(namespace string, limits Limits, now time.Time) *PageWriter {
	return &PageWriter{namespace: namespace, limits: limits, added: now}
}

// Add queues a record. If too many have piled up, some are dropped, and it returns how many. After one that may repeat
// a stored record, the pages must be loaded again.
func (w *PageWriter) Add(entry Entry, now time.Time) (dropped int) {
	w.pending, w.added, w.loaded = append(w.pending, entry.Deletion), now, w.loaded && !entry.MayRepeat
	if limit := max(w.limits.Count, PageSize); len(w.pending) > limit && !w.failing.IsZero() {
		reasons := dropReasons(w.pending, Limits{Age: w.limits.Age, Count: limit}, now)
		var kept []v1alpha1.Deletion
		for i, record := range w.pending {
			if reasons[i] == "" {
				kept = append(kept, record)
			} else {
				w.pendingDrops = addDropped(w.pendingDrops, dropOf(record, v1alpha1.DroppedUnwritten))
			}
		}
		w.pending, dropped = kept, len(w.pending)-len(kept)
	}
	return dropped
}

// AddGap queues a gap. One without a start reaches back to the last write, if there was any. The pages must be loaded
// again, as records from a gap may be stored already.
func (w *PageWriter) AddGap(gap v1alpha1.Gap) {
	gap.From, gap.To = storedTime(gap.From.Time), storedTime(gap.To.Time)
	w.pendingGaps, w.loaded = append(w.pendingGaps, gap), false
	// While nothing can be written, extend the latest gap, so that their number is bounded.
	if n := len(w.pendingGaps); n > maxGaps && gap.Recovery == w.pendingGaps[n-2].Recovery {
		w.pendingGaps[n-2].To, w.pendingGaps = gap.To, w.pendingGaps[:n-1]
	}
}

// Empty reports whether there is nothing to write, now or when records expire.
func (w *PageWriter) Empty() bool { return w.Idle() && w.oldest.IsZero() }

// Pending returns how many records are yet to be written.
func (w *PageWriter) Pending() int { return len(w.pending) }

// Loaded reports whether the writer knows what is stored. If not, it needs Load before Next.
func (w *PageWriter) Loaded() bool { return w.loaded }

// Load takes all of the namespace's stored pages, unreadable ones included, and forgets pending records that are among them.
func (w *PageWriter) Load(pages []*v1alpha1.DeletionLog) {
	w.loaded, w.newest, w.lastNumber, w.count, w.gaps, w.oldest = true, nil, 0, 0, 0, time.Time{}
	for _, page := range pages {
		w.lastNumber = max(w.lastNumber, pageNumber(page.Name))
	}
	stored := podSet{}
	var watched time.Time
	for _, page := range ownPages(pages) {
		w.newest = page
		w.addToTotals(page.Deletions, page.Gaps)
		for _, record := range page.Deletions {
			stored.repeats(record)
		}
		if page.Written.After(watched) {
			watched = page.Written.Time
		}
	}
	w.pending = slices.DeleteFunc(w.pending, stored.repeats)
	if w.newest != nil {
		w.pendingDrops = slices.DeleteFunc(w.pendingDrops, func(d v1alpha1.Dropped) bool {
			return slices.ContainsFunc(w.newest.Dropped, func(o v1alpha1.Dropped) bool { return o.Reason == d.Reason && !o.Newest.Before(&d.Newest) })
		})
	}
	w.pendingGaps = slices.DeleteFunc(w.pendingGaps, func(gap v1alpha1.Gap) bool {
		same := func(o v1alpha1.Gap) bool { return o.To.Equal(&gap.To) && o.Recovery == gap.Recovery }
		return (w.newest != nil && slices.ContainsFunc(w.newest.Gaps, same)) || (gap.From.IsZero() && watched.IsZero())
	})
	for i, gap := range w.pendingGaps {
		// Whoever wrote the last page was watching.
		if gap.From.IsZero() || (gap.Recovery == v1alpha1.RecoveryFull && watched.After(gap.From.Time) && !watched.After(gap.To.Time)) {
			w.pendingGaps[i].From = storedTime(watched)
		}
	}
}

func (w *PageWriter) addToTotals(records []v1alpha1.Deletion, gaps []v1alpha1.Gap) {
	w.count, w.gaps = w.count+len(records), w.gaps+len(gaps)
	include := func(at time.Time) {
		if w.oldest.IsZero() || at.Before(w.oldest) {
			w.oldest = at
		}
	}
	for _, record := range records {
		include(record.Time.Time)
	}
	for _, gap := range gaps {
		include(gap.To.Time)
	}
}

// Idle reports whether there is nothing to write. A namespace's first page is written even if it is empty, so that
// its readers can tell that a record is kept.
func (w *PageWriter) Idle() bool {
	return w.loaded && w.newest != nil && len(w.pending) == 0 && len(w.pendingGaps) == 0 && len(w.pendingDrops) == 0
}

// Due reports whether to write now. With flush set, only a back-off delays a write.
func (w *PageWriter) Due(now time.Time, flush bool) bool {
	if w.Idle() || now.Before(w.retry) {
		return false
	}
	return flush || !w.failing.IsZero() || len(w.pending) >= PageSize || (now.Sub(w.added) >= quietPeriod && now.Sub(w.written) >= writeInterval)
}

// Next returns the page to write, which is new if it has no resource version. A batch that does not fit into the
// newest page starts another, so that it takes one write.
func (w *PageWriter) Next(began, now time.Time) *v1alpha1.DeletionLog {
	w.inPage = min(len(w.pending), PageSize)
	page := NewPage(w.namespace, pageName(w.lastNumber+1), began)
	if w.newest != nil && len(w.newest.Deletions)+w.inPage <= PageSize {
		page = w.newest.DeepCopy()
	} else if w.newest != nil {
		page.Began = w.newest.Began
	}
	page.Written = storedTime(now)
	page.Deletions = append(page.Deletions, w.pending[:w.inPage]...)
	page.Gaps = append(page.Gaps, w.pendingGaps...)
	page.Dropped = addDropped(page.Dropped, w.pendingDrops...)
	return page
}

// Stored takes the page from Next, with the resource version that the server gave it. It returns the records that
// the write added.
func (w *PageWriter) Stored(page *v1alpha1.DeletionLog, now time.Time) []v1alpha1.Deletion {
	added := w.pending[:w.inPage]
	w.addToTotals(added, w.pendingGaps)
	if len(added) > 0 {
		w.written = now
	}
	w.newest, w.lastNumber = page, max(w.lastNumber, pageNumber(page.Name))
	w.pending, w.inPage, w.pendingGaps, w.pendingDrops = slices.Clone(w.pending[w.inPage:]), 0, nil, nil
	w.failing, w.retry = time.Time{}, time.Time{}
	return added
}

// Failed notes that a read or a write has failed. As a write may have landed all the same, the pages must be loaded again.
func (w *PageWriter) Failed(now time.Time) {
	if w.failing.IsZero() {
		w.failing = now
	}
	w.loaded, w.retry = false, now.Add(min(max(now.Sub(w.failing), firstRetry), lastRetry))
}

// CancelBackoff ends a back-off, as there will be no later try.
func (w *PageWriter) CancelBackoff() { w.retry = time.Time{} }

// Behind returns since when writes have been failing, and the time from which the stored record may be incomplete.
func (w *PageWriter) Behind() (failing, incomplete time.Time, behind bool) {
	incomplete = w.failing
	for _, record := range w.pending {
		if record.Time.Time.Before(incomplete) {
			incomplete = record.Time.Time
		}
	}
	return w.failing, incomplete, !w.failing.IsZero() && !w.Idle()
}

// NeedsPruning reports whether the stored pages need Prune. Records may exceed the age limit by a hundredth, so
// that they are dropped in batches too.
func (w *PageWriter) NeedsPruning(now time.Time) bool {
	expired := !w.oldest.IsZero() && now.Sub(w.oldest) > w.limits.Age+w.limits.Age/100
	return w.loaded && !now.Before(w.retry) && (expired || w.count > w.limits.Count || w.gaps > maxGaps)
}

package ledger

import (
	"slices"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
)

const (
	// lull is how long deletions must pause before less than a page is written, and spacing is the least time between
	// two such writes. Together they show a lone deletion soon, and keep a rollout's in batches.
	lull    = time.Second
	spacing = 10 * time.Second
	// firstRetry and lastRetry bound the back-off after a write has failed.
	firstRetry = time.Second
	lastRetry  = 15 * time.Second
)

// PageWriter is one namespace's record as its writer knows it: the newest page, totals of the rest, and what is yet to be
// written. Ask it for the Next page, write that, and tell it whether that was Stored or Failed.
type PageWriter struct {
	namespace string
	limits    Limits

	// These describe what is stored. They hold only while open is set.
	open   bool
	head   *v1alpha1.DeletionLog
	number int
	count  int
	gaps   int
	oldest time.Time

	pending []v1alpha1.Deletion
	// lapses are the gaps that are yet to be written.
	lapses  []v1alpha1.Gap
	dropped []v1alpha1.Dropped
	// taken is how many pending records the page from Next holds.
	taken int

	added, written time.Time
	// failing is when writes began to fail, and retry when to try again; both zero while they succeed.
	failing, retry time.Time
}

// NewPageWriter returns a namespace's book, which is yet to be opened.
func NewPageWriter(namespace string, limits Limits, now time.Time) *PageWriter {
	return &PageWriter{namespace: namespace, limits: limits, added: now}
}

// Add queues a record. If too many have piled up, some are dropped, and it returns how many. After one that may repeat
// a stored record, the book must be opened anew.
func (b *PageWriter) Add(entry Entry, now time.Time) (dropped int) {
	b.pending, b.added, b.open = append(b.pending, entry.Deletion), now, b.open && !entry.MayRepeat
	if most := max(b.limits.Count, PageSize); len(b.pending) > most && !b.failing.IsZero() {
		verdicts := judge(b.pending, Limits{Age: b.limits.Age, Count: most}, now)
		var kept []v1alpha1.Deletion
		for i, record := range b.pending {
			if verdicts[i] == "" {
				kept = append(kept, record)
			} else {
				b.dropped = account(b.dropped, dropOf(record, v1alpha1.DroppedUnwritten))
			}
		}
		b.pending, dropped = kept, len(b.pending)-len(kept)
	}
	return dropped
}

// AddGap queues a gap. One without a start reaches back to the last write, if there was any. The book must be opened
// anew, as records from a gap may be stored already.
func (b *PageWriter) AddGap(gap v1alpha1.Gap) {
	gap.From, gap.To = stamp(gap.From.Time), stamp(gap.To.Time)
	b.lapses, b.open = append(b.lapses, gap), false
	// While nothing can be written, the latest gap grows in place of their number.
	if n := len(b.lapses); n > maxGaps && gap.Recovery == b.lapses[n-2].Recovery {
		b.lapses[n-2].To, b.lapses = gap.To, b.lapses[:n-1]
	}
}

// Empty reports whether there is nothing to write, now or when records expire.
func (b *PageWriter) Empty() bool { return b.Idle() && b.oldest.IsZero() }

// Pending returns how many records are yet to be written.
func (b *PageWriter) Pending() int { return len(b.pending) }

// Loaded reports whether the book knows what is stored. If not, it needs Load before Next.
func (b *PageWriter) Loaded() bool { return b.open }

// Load takes all of the namespace's stored pages, unreadable ones included, and forgets pending records that are among them.
func (b *PageWriter) Load(pages []*v1alpha1.DeletionLog) {
	b.open, b.head, b.number, b.count, b.gaps, b.oldest = true, nil, 0, 0, 0, time.Time{}
	for _, page := range pages {
		b.number = max(b.number, pageNumber(page.Name))
	}
	stored := seen{}
	var watched time.Time
	for _, page := range ownPages(pages) {
		b.head = page
		b.tally(page.Deletions, page.Gaps)
		for _, record := range page.Deletions {
			stored.again(record)
		}
		if page.Written.After(watched) {
			watched = page.Written.Time
		}
	}
	b.pending = slices.DeleteFunc(b.pending, stored.again)
	if b.head != nil {
		b.dropped = slices.DeleteFunc(b.dropped, func(d v1alpha1.Dropped) bool {
			return slices.ContainsFunc(b.head.Dropped, func(o v1alpha1.Dropped) bool { return o.Reason == d.Reason && !o.Newest.Before(&d.Newest) })
		})
	}
	b.lapses = slices.DeleteFunc(b.lapses, func(gap v1alpha1.Gap) bool {
		same := func(o v1alpha1.Gap) bool { return o.To.Equal(&gap.To) && o.Recovery == gap.Recovery }
		return (b.head != nil && slices.ContainsFunc(b.head.Gaps, same)) || (gap.From.IsZero() && watched.IsZero())
	})
	for i, gap := range b.lapses {
		// Whoever wrote the last page was watching.
		if gap.From.IsZero() || (gap.Recovery == v1alpha1.RecoveryFull && watched.After(gap.From.Time) && !watched.After(gap.To.Time)) {
			b.lapses[i].From = stamp(watched)
		}
	}
}

func (b *PageWriter) tally(records []v1alpha1.Deletion, gaps []v1alpha1.Gap) {
	b.count, b.gaps = b.count+len(records), b.gaps+len(gaps)
	see := func(at time.Time) {
		if b.oldest.IsZero() || at.Before(b.oldest) {
			b.oldest = at
		}
	}
	for _, record := range records {
		see(record.Time.Time)
	}
	for _, gap := range gaps {
		see(gap.To.Time)
	}
}

// Idle reports whether there is nothing to write. A namespace's first page is written even if it is empty, so that
// its readers can tell that a record is kept.
func (b *PageWriter) Idle() bool {
	return b.open && b.head != nil && len(b.pending) == 0 && len(b.lapses) == 0 && len(b.dropped) == 0
}

// Due reports whether to write now. In a hurry, only a back-off holds a write up.
func (b *PageWriter) Due(now time.Time, hurry bool) bool {
	if b.Idle() || now.Before(b.retry) {
		return false
	}
	return hurry || !b.failing.IsZero() || len(b.pending) >= PageSize || (now.Sub(b.added) >= lull && now.Sub(b.written) >= spacing)
}

// Next returns the page to write, which is new if it has no resource version. A batch that does not fit into the
// newest page starts another, so that it takes one write.
func (b *PageWriter) Next(began, now time.Time) *v1alpha1.DeletionLog {
	b.taken = min(len(b.pending), PageSize)
	page := NewPage(b.namespace, pageName(b.number+1), began)
	if b.head != nil && len(b.head.Deletions)+b.taken <= PageSize {
		page = b.head.DeepCopy()
	} else if b.head != nil {
		page.Began = b.head.Began
	}
	page.Written = stamp(now)
	page.Deletions = append(page.Deletions, b.pending[:b.taken]...)
	page.Gaps = append(page.Gaps, b.lapses...)
	page.Dropped = account(page.Dropped, b.dropped...)
	return page
}

// Stored takes the page from Next, with the resource version that the server gave it. It returns the records that
// the write added.
func (b *PageWriter) Stored(page *v1alpha1.DeletionLog, now time.Time) []v1alpha1.Deletion {
	added := b.pending[:b.taken]
	b.tally(added, b.lapses)
	if len(added) > 0 {
		b.written = now
	}
	b.head, b.number = page, max(b.number, pageNumber(page.Name))
	b.pending, b.taken, b.lapses, b.dropped = slices.Clone(b.pending[b.taken:]), 0, nil, nil
	b.failing, b.retry = time.Time{}, time.Time{}
	return added
}

// Failed notes that a read or a write has failed. As a write may have landed all the same, the book must be opened anew.
func (b *PageWriter) Failed(now time.Time) {
	if b.failing.IsZero() {
		b.failing = now
	}
	b.open, b.retry = false, now.Add(min(max(now.Sub(b.failing), firstRetry), lastRetry))
}

// CancelBackoff ends a back-off, as there will be no later try.
func (b *PageWriter) CancelBackoff() { b.retry = time.Time{} }

// Behind returns since when writes have been failing, and the time from which the stored record may be incomplete.
func (b *PageWriter) Behind() (failing, incomplete time.Time, behind bool) {
	incomplete = b.failing
	for _, record := range b.pending {
		if record.Time.Time.Before(incomplete) {
			incomplete = record.Time.Time
		}
	}
	return b.failing, incomplete, !b.failing.IsZero() && !b.Idle()
}

// NeedsPruning reports whether the stored pages need Prune. Records may outstay their age by a hundredth, so that
// they go in batches too.
func (b *PageWriter) NeedsPruning(now time.Time) bool {
	expired := !b.oldest.IsZero() && now.Sub(b.oldest) > b.limits.Age+b.limits.Age/100
	return b.open && !now.Before(b.retry) && (expired || b.count > b.limits.Count || b.gaps > maxGaps)
}

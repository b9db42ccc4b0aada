package dashboard

import (
	"slices"
	"time"

	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/cli/render"
)

const (
	// shownDeletions is how many of the latest deletions are listed. The bars and the tallies count all.
	shownDeletions = 50
	bars           = 40
)

// barWidths are round spans of time. Past the last, they double.
var barWidths = []time.Duration{
	time.Second, 2 * time.Second, 5 * time.Second, 15 * time.Second, 30 * time.Second, time.Minute, 2 * time.Minute, 5 * time.Minute,
	15 * time.Minute, 30 * time.Minute, time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour, 24 * time.Hour,
}

// timeline is what `rollcall deletions` says of one DaemonSet.
type timeline struct {
	Total   int                 `json:"total"`
	Tallies []ledger.CauseCount `json:"tallies"`
	Latest  []deletion          `json:"latest,omitempty"`
	// Bars divide the time between From and To evenly. The last has the latest deletion.
	Bars []bar     `json:"bars,omitempty"`
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
	// Notes tell what the record lacks.
	Notes []string `json:"notes,omitempty"`
	// Command lists them all in a terminal, if any can.
	Command string `json:"command,omitempty"`
}

type deletion struct {
	ledger.Entry

	Expected bool `json:"expected"`
}

type bar struct {
	Expected   int `json:"expected"`
	Unexpected int `json:"unexpected"`
}

func newTimeline(r *ledger.Log, namespace string, unseen snapshot.Unseen) *timeline {
	t := &timeline{Total: len(r.Deletions), Tallies: r.Summary(), Latest: latest(r.Deletions), Notes: render.Omissions(r)}
	for _, err := range r.Unreadable {
		t.Notes = append(t.Notes, "skipped a page: "+err.Error())
	}
	if _, kept := r.Began[namespace]; !kept {
		why := "no rollcall controller's record of this namespace was found"
		if unseen.Has(snapshot.DeletionLogs, namespace) {
			why = "the deletion record cannot be read"
		}
		t.Notes = append(t.Notes, why+", so this is "+render.UnrecordedSource)
	}
	if len(r.Deletions) == 0 || r.Deletions[len(r.Deletions)-1].Time.IsZero() {
		return t
	}
	first, last := r.Deletions[0].Time.Time, r.Deletions[len(r.Deletions)-1].Time.Time
	width := barWidth(last.Sub(first))
	t.To = last.Truncate(width).Add(width).UTC()
	t.From, t.Bars = t.To.Add(-bars*width), make([]bar, bars)
	for _, entry := range r.Deletions {
		if b := &t.Bars[min(max(0, entry.Time.Sub(t.From)/width), bars-1)]; ledger.Expected(entry.Cause) {
			b.Expected++
		} else {
			b.Unexpected++
		}
	}
	return t
}

// barWidth is the narrowest with which the bars cover a span, wherever in a bar that ends.
func barWidth(span time.Duration) time.Duration {
	// A page edited by hand may have any date. What is older than this falls into the first bar.
	const longest = 10 * 365 * 24 * time.Hour
	width := barWidths[0]
	for i := 1; (bars-1)*width < min(span, longest); i++ {
		if width *= 2; i < len(barWidths) {
			width = barWidths[i]
		}
	}
	return width
}

// latest returns the last entries, the newest first.
func latest(entries []ledger.Entry) (shown []deletion) {
	for _, entry := range slices.Backward(entries[max(0, len(entries)-shownDeletions):]) {
		shown = append(shown, deletion{entry, ledger.Expected(entry.Cause)})
	}
	return shown
}

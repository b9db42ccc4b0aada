package expectations

import "time"

// Curve is a delay that doubles with each failure, up to a limit, and starts over after twice that limit of quiet.
type Curve struct{ initial, limit time.Duration }

var (
	// repeatedDeletions spaces the deletions of pods that keep failing, or keep coming back as they were.
	repeatedDeletions = Curve{initial: time.Second, limit: 15 * time.Minute}
	// RefusedWrites has a low limit because no event says when a quota is lifted.
	RefusedWrites = Curve{initial: 250 * time.Millisecond, limit: 15 * time.Second}
)

// Backoff counts failures in a row.
type Backoff struct {
	Count int
	Last  time.Time
}

// Fail counts one more failure.
func (b *Backoff) Fail(now time.Time, c Curve) {
	if now.Sub(b.Last) > 2*c.limit {
		b.Count = 0
	}
	b.Count++
	b.Last = now
}

// End returns when the next try is due.
func (b *Backoff) End(c Curve) time.Time {
	if b.Count == 0 {
		return time.Time{}
	}
	return b.Last.Add(min(c.initial<<min(b.Count-1, 20), c.limit))
}

package notice

import (
	"slices"
	"time"
)

const (
	firstRetry, slowestRetry = time.Second, time.Minute
	// slackInterval is the rate that Slack allows an incoming webhook.
	slackInterval = time.Second
	// maxPause bounds the Retry-After of a receiver, and maxInheritedPause what is left of it for a new process.
	maxPause, maxInheritedPause = 24 * time.Hour, time.Hour
)

// Result is how one request ended.
type Result struct {
	// Failure says what went wrong, with no address; it is empty if the notice was delivered.
	Failure string
	// Final is set if a repeat would fail too.
	Final bool
	// Pause is how long the receiver has asked to be left alone.
	Pause time.Duration
}

// Queue is what one receiver has yet to get, oldest first.
type Queue struct {
	Notices []Notice `json:"notices,omitempty"`
	// NotBefore is when the next request may be made. PausedUntil is the part of that which a Retry-After has asked for.
	NotBefore   time.Time `json:"-"`
	PausedUntil time.Time `json:"pausedUntil,omitzero"`
	// Failures counts the requests that have failed in a row, and Failure is how the last one did.
	Failures int    `json:"failures,omitempty"`
	Failure  string `json:"failure,omitempty"`

	receiver Receiver
	dropped  func(receiver string, why Drop, count int)
}

// Delivery is one message, and the notices that it stands for.
type Delivery struct {
	Notice

	members []string
}

// Next returns what to send now. Otherwise it returns nil, and when to ask again; that is zero if nothing waits.
func (q *Queue) Next(now time.Time) (_ *Delivery, wake time.Time) {
	var due []Notice
	wakeAt := func(at time.Time) {
		if at.After(now) && (wake.IsZero() || at.Before(wake)) {
			wake = at
		}
	}
	for _, n := range q.Notices {
		if n.HeldUntil.After(now) {
			wakeAt(n.HeldUntil)
		} else if len(due) == 0 || n.Kind == due[0].Kind {
			due = append(due, n)
		}
	}
	if len(due) == 0 {
		return nil, wake
	}
	if q.NotBefore.After(now) {
		wakeAt(q.NotBefore)
		wakeAt(due[0].Time.Add(q.receiver.RetryFor))
		return nil, wake
	}
	// People read Slack, and would be flooded. A program wants each event, under its own ID.
	if q.receiver.Format != Slack || len(due) <= maxSingly {
		return &Delivery{due[0], []string{due[0].ID}}, wake
	}
	d := &Delivery{Notice: summary(due)}
	for _, n := range due {
		d.members = append(d.members, n.ID)
	}
	return d, wake
}

// Expire drops what has waited too long for a receiver that has asked for a pause or has just failed, and reports whether there
// was any. What is old only because no controller ran still gets its try.
func (q *Queue) Expire(now time.Time) bool {
	return q.Failures > 0 && q.NotBefore.After(now) && q.drop(Expired, func(n Notice) bool { return now.Sub(n.Time) >= q.receiver.RetryFor })
}

// Settle takes note of how a delivery ended.
func (q *Queue) Settle(d *Delivery, result Result, now time.Time) {
	sent := func(n Notice) bool { return slices.Contains(d.members, n.ID) }
	pause := min(result.Pause, maxPause)
	if pause > 0 && !result.Final {
		q.PausedUntil = now.Add(pause)
	}
	if q.receiver.Format == Slack {
		pause = max(pause, slackInterval)
	}
	if q.Failures, q.Failure = q.Failures+1, result.Failure; result.Failure == "" {
		q.Failures, q.Notices = 0, slices.DeleteFunc(q.Notices, sent)
	} else if result.Final {
		q.drop(Refused, sent)
	} else {
		pause = max(pause, min(firstRetry<<min(q.Failures-1, 10), slowestRetry))
	}
	if q.NotBefore = now.Add(pause); q.PausedUntil.After(q.NotBefore) {
		q.NotBefore = q.PausedUntil
	}
}

// Paused reports whether the receiver has asked for no request before a later time.
func (q *Queue) Paused(now time.Time) bool { return q.PausedUntil.After(now) }

func (q *Queue) drop(why Drop, which func(Notice) bool) bool {
	before := len(q.Notices)
	if q.Notices = slices.DeleteFunc(q.Notices, which); len(q.Notices) == before {
		return false
	}
	q.dropped(q.receiver.Name, why, before-len(q.Notices))
	return true
}

// trim drops the oldest notices past a limit, first those that need no person.
func (q *Queue) trim(limit int) {
	for _, needsPerson := range []bool{false, true} {
		excess := len(q.Notices) - limit
		q.drop(Overflow, func(n Notice) bool {
			if excess <= 0 || n.Kind.NeedsPerson() != needsPerson {
				return false
			}
			excess--
			return true
		})
	}
}

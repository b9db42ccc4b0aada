package harness

import (
	"testing"
	"time"
)

// Timeout bounds Eventually. It is generous because only a failing test waits that long.
const Timeout = 90 * time.Second

const (
	firstPoll   = 10 * time.Millisecond
	slowestPoll = 250 * time.Millisecond
)

// Eventually waits until check returns nil. Its error should describe what it saw: the last one is reported.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	EventuallyWithin(t, Timeout, what, check)
}

// EventuallyWithin is Eventually with a timeout of its own.
func EventuallyWithin(t testing.TB, timeout time.Duration, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(timeout)
	for pause := firstPoll; ; pause = min(pause*3/2, slowestPoll) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited %s for %s; last saw: %v", timeout, what, err)
		}
		time.Sleep(pause)
	}
}

// Consistently fails the test if check returns an error at any poll during period.
func Consistently(t testing.TB, period time.Duration, what string, check func() error) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(5 * firstPoll) {
		elapsed := time.Since(start)
		if err := check(); err != nil {
			t.Fatalf("expected %s for %s; after %s saw: %v", what, period, elapsed.Round(time.Millisecond), err)
		}
		if elapsed >= period {
			return
		}
	}
}

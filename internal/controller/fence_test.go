package controller

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	testingclock "k8s.io/utils/clock/testing"
)

// candidate is a fence on a fake clock, with a Lease of 10 seconds.
type candidate struct {
	fence

	fake   *testingclock.FakeClock
	writes int
}

func newCandidate() *candidate {
	c := &candidate{fake: newFakeClock()}
	c.clock = c.fake
	return c
}

func (c *candidate) wait(d time.Duration) { c.fake.Step(d) }

func (c *candidate) write(holder string, takes time.Duration, answer error) {
	record := resourcelock.LeaderElectionRecord{HolderIdentity: holder, LeaseDurationSeconds: 10, RenewTime: metav1.NewTime(c.clock.Now())}
	_ = c.writeLease(record, func() error {
		c.writes++
		c.wait(takes)
		return answer
	})
}

func (c *candidate) renew() { c.write("me", 0, nil) }

func TestFence(t *testing.T) {
	const s = time.Second
	for _, c := range []struct {
		name   string
		steps  func(*candidate)
		want   error
		writes int
	}{
		{"a standby", func(*candidate) {}, errNotLeading, 0},
		{"within the term", func(c *candidate) { c.renew(); c.wait(8 * s) }, nil, 1},
		{"in its last tenth", func(c *candidate) { c.renew(); c.wait(9 * s) }, errLeaseExpired, 1},
		{"renewed", func(c *candidate) { c.renew(); c.wait(8 * s); c.renew(); c.wait(8 * s) }, nil, 2},
		{"a renewal fails", func(c *candidate) { c.renew(); c.wait(8 * s); c.write("me", 0, errors.New("no")); c.wait(s) }, errLeaseExpired, 2},
		{"the term runs from the request", func(c *candidate) { c.write("me", 5*s, nil); c.wait(4 * s) }, errLeaseExpired, 1},
		{"and from the start of its second", func(c *candidate) { c.wait(s / 2); c.renew(); c.wait(8*s + s/2) }, errLeaseExpired, 1},
		{"a renewal is answered too late", func(c *candidate) { c.renew(); c.wait(8 * s); c.write("me", 2*s, nil) }, errLeaseExpired, 2},
		{"no renewal after a freeze", func(c *candidate) { c.renew(); c.wait(time.Hour); c.renew() }, errLeaseExpired, 1},
		{"no release after a freeze", func(c *candidate) { c.renew(); c.wait(time.Hour); c.write("", 0, nil) }, errLeaseExpired, 1},
		{"a release, answered or not", func(c *candidate) { c.renew(); c.write("", 0, errors.New("no")) }, errNotLeading, 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			process := newCandidate()
			c.steps(process)
			if got := process.check(); !errors.Is(got, c.want) || process.writes != c.writes {
				t.Errorf("got %v after %d writes to the Lease, want %v after %d", got, process.writes, c.want, c.writes)
			}
		})
	}
}

func TestFenceShutsAnOpenConnectionAndEndsTheProcess(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	process := newCandidate()
	client, err := rest.HTTPClientFor(process.wrap(&rest.Config{Host: server.URL}))
	if err != nil {
		t.Fatal(err)
	}
	post := func() error {
		response, err := client.Post(server.URL, "", nil)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
	process.renew()
	if err := post(); err != nil {
		t.Fatalf("as leader: %v", err)
	}
	process.wait(time.Minute)
	if err := post(); !errors.Is(err, errLeaseExpired) {
		t.Errorf("a request after the term: %v", err)
	}
	if err := process.Start(t.Context()); !errors.Is(err, errLeaseExpired) {
		t.Errorf("the process after the term: %v", err)
	}
}

type eventLog struct {
	resourcelock.Interface

	events []string
}

func (l *eventLog) RecordEvent(event string) { l.events = append(l.events, event) }

func TestADeposedLeaderRecordsNoEvent(t *testing.T) {
	process, log := newCandidate(), &eventLog{}
	lock := fencedLock{log, &process.fence}
	process.renew()
	lock.RecordEvent("became leader")
	process.wait(time.Minute)
	lock.RecordEvent("stopped leading")
	if len(log.events) != 1 {
		t.Errorf("recorded %q, want only the first", log.events)
	}
}

package roll

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	testingclock "k8s.io/utils/clock/testing"

	"rollcall.dev/rollcall/internal/kube/live"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// skippingClock is a fake clock that jumps to the end of each wait.
type skippingClock struct{ *testingclock.FakeClock }

func (c skippingClock) After(d time.Duration) <-chan time.Time {
	fired := c.FakeClock.After(d)
	c.Step(d)
	return fired
}

type recordingScreen struct {
	Screen

	lines []string
}

func (s *recordingScreen) Log(_ Level, text string) { s.lines = append(s.lines, text) }

var epoch = time.Date(2026, time.January, 5, 0, 0, 0, 0, time.UTC)

// connectedMirror returns a mirror with no resources, whose watch of pods is at resourceVersion 10.
func connectedMirror(t *testing.T) *mirror {
	m := &mirror{clock: skippingClock{testingclock.NewFakeClock(epoch)}, pods: &live.Cache[*cluster.Pod]{}}
	m.pods.Version = "10"
	m.connected, m.disconnect = context.WithCancelCause(t.Context())
	return m
}

func TestAWatchThatStaysBehindDisconnectsTheMirror(t *testing.T) {
	m := connectedMirror(t)
	if !m.catchUp("10") || m.clock.Since(epoch) != 0 {
		t.Fatal("a mirror that is up to date did not say so at once")
	}
	if m.catchUp("11") || m.clock.Since(epoch) != catchUpTimeout {
		t.Fatalf("after %s the mirror counts as up to date, or gave up at another time than %s", m.clock.Since(epoch), catchUpTimeout)
	}
	if cause := context.Cause(m.connected); cause == nil || !strings.Contains(cause.Error(), "behind") {
		t.Errorf("the mirror was disconnected with %v", cause)
	}
}

func TestReconnectingEndsAfterTheOutageLimit(t *testing.T) {
	m, screen, refused := connectedMirror(t), &recordingScreen{}, errors.New("connection refused")
	attempts := 0
	m.resources = []resource{{list: func(context.Context) error { attempts++; return refused }}}
	m.disconnect(refused)
	err := m.reconnect(t.Context(), screen)
	if took := m.clock.Since(epoch); !errors.Is(err, refused) || took != outageLimit+reconnectPause || attempts != int(took/reconnectPause) {
		t.Errorf("got %v after %s and %d attempts", err, took, attempts)
	}
	if want := []string{"lost the cluster (connection refused); no pod is deleted until it is back"}; !slices.Equal(screen.lines, want) {
		t.Errorf("the screen shows %q, want %q", screen.lines, want)
	}
}

func TestALeaseIsTrustedOnlyShortlyAfterItsRenewal(t *testing.T) {
	for name, c := range map[string]struct {
		age  time.Duration
		want bool
	}{
		"just renewed":           {0, true},
		"almost too old":         {leaseMaxAge - time.Millisecond, true},
		"too old":                {leaseMaxAge, false},
		"the clock was set back": {-time.Second, false},
	} {
		l := &lease{clock: testingclock.NewFakeClock(epoch.Add(c.age)), renewed: epoch}
		if got := l.renewedWithin(leaseMaxAge); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

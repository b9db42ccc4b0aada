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

// connectedView returns a view with no resources, whose watch of pods is at resourceVersion 10.
func connectedView(t *testing.T) *view {
	v := &view{clock: skippingClock{testingclock.NewFakeClock(epoch)}, pods: &live.Cache[*cluster.Pod]{}}
	v.pods.Version = "10"
	v.connected, v.disconnect = context.WithCancelCause(t.Context())
	return v
}

func TestAWatchThatStaysBehindDisconnectsTheView(t *testing.T) {
	v := connectedView(t)
	if !v.catchUp("10") || v.clock.Since(epoch) != 0 {
		t.Fatal("a view that is up to date did not say so at once")
	}
	if v.catchUp("11") || v.clock.Since(epoch) != catchUpTimeout {
		t.Fatalf("after %s the view counts as up to date, or gave up at another time than %s", v.clock.Since(epoch), catchUpTimeout)
	}
	if cause := context.Cause(v.connected); cause == nil || !strings.Contains(cause.Error(), "behind") {
		t.Errorf("the view was disconnected with %v", cause)
	}
}

func TestReconnectingEndsAfterTheOutageLimit(t *testing.T) {
	v, screen, refused := connectedView(t), &recordingScreen{}, errors.New("connection refused")
	attempts := 0
	v.resources = []resource{{list: func(context.Context) error { attempts++; return refused }}}
	v.disconnect(refused)
	err := v.reconnect(t.Context(), screen)
	if took := v.clock.Since(epoch); !errors.Is(err, refused) || took != outageLimit+reconnectPause || attempts != int(took/reconnectPause) {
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

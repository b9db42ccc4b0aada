package console_test

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	testingclock "k8s.io/utils/clock/testing"

	"rollcall.dev/rollcall/internal/cli/roll"
	"rollcall.dev/rollcall/internal/cli/roll/console"
)

func TestAPipeGetsOnlyTheLogWithItsTimes(t *testing.T) {
	var out strings.Builder
	clock := testingclock.NewFakeClock(time.Date(2026, time.January, 5, 9, 30, 0, 0, time.UTC))
	screen := console.NewScreen(strings.NewReader(""), &out, types.NamespacedName{Namespace: "ops", Name: "agent"}, clock)
	screen.Log(roll.Note, "n1: deleted pod agent-1")
	clock.Step(75 * time.Second)
	screen.Show(roll.Progress{Activity: "replacing"})
	screen.Log(roll.Warning, "n1: pod agent-2 is starting")
	screen.Close()
	if want := "09:30:00 n1: deleted pod agent-1\n09:31:15 warning: n1: pod agent-2 is starting\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

package roll_test

import (
	"os"
	"testing"

	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

// newSickRig is a rig in which every daemon runs, and fails its probe.
func newSickRig(t *testing.T, nodes int) *rig {
	t.Parallel()
	const unready = "agent:unready"
	sc := sandbox.Scope(t, nodes)
	sc.CreateDaemonSet(app, unready, harness.OnDelete)
	sc.WaitImages(app, harness.Everywhere(unready, sc.Nodes...))
	return &rig{Scope: sc, t: t, observer: sc.Observe(app)}
}

func TestAReleaseThatCrashesOnceReadyCostsOneNode(t *testing.T) {
	r := newRig(t, 6)
	r.SetImage(app, "agent:late")
	failed := r.start("roll", "--max-unavailable", "50%", "--yes").ends(1, "soak 2m", "wave canary soaks until", "Stopped with 1 of 6 nodes updated")
	r.wantDeleted(r.Nodes[0])

	r.followTheWayBack(failed)
	r.WaitImages(app, harness.Everywhere(v1, r.Nodes...))
	r.wantDeleted(r.Nodes[0], r.Nodes[0])
}

func TestACrashingReleaseOnASickFleetStopsAtTheBudget(t *testing.T) {
	r := newSickRig(t, 6)
	r.SetImage(app, crashing)
	r.start("roll", "--max-unavailable", "2", "--yes").ends(1, "has not become available on", "so it goes no further")
	r.wantDeleted(r.Nodes[:2]...)

	r.start("roll", "--max-unavailable", "2", "--yes").ends(1, "restarted more than 2 times")
	r.wantDeleted(r.Nodes[:2]...)
}

func TestAPersonMayLetAnUnprovenReleaseTryAnotherNode(t *testing.T) {
	r := newSickRig(t, 3)
	r.SetImage(app, crashing)
	p := r.attend("roll").answer("Begin?", "y\n").await("Try one more node?")
	r.wantDeleted(r.Nodes[0])
	p.answer("Try one more node?", "y\n").answer(r.Nodes[1]+", where", "n\n").ends(1, "stopped, as you asked, with 2 of 3 nodes updated")
	r.wantDeleted(r.Nodes[:2]...)
}

func TestAnInterruptedSoakIsNotTakenForAFinishedRoll(t *testing.T) {
	r := newRig(t, 1)
	r.SetImage(app, v2)
	r.start("roll", "--yes").await("wave canary soaks until").signal(os.Interrupt).ends(1, "interrupted")
	r.start("roll", "--yes", "--timeout", "5s").ends(1, "wave canary soaks until", "timed out")
	r.start("roll", "--yes", "--soak", "0").ends(0, "no pod is outdated")
	r.wantDeleted(r.Nodes[0])
}

func TestToleratedFailuresPastMaxDownAreNoSuccess(t *testing.T) {
	for maxDown, want := range map[string]struct {
		code int
		text string
	}{"1": {0, "Passed over: "}, "0": {1, "is rolled out, but the pod is failing on "}} {
		t.Run("--max-down "+maxDown, func(t *testing.T) {
			r := newRig(t, 3)
			bad := r.Nodes[2]
			r.SetPodBehavior(r.WaitPod(app, bad, v1).Name, simulate.Healthy)
			r.SetNodeBehavior(bad, simulate.Crash)
			r.SetImage(app, v2)
			r.roll("--max-failed-nodes", "1", "--max-down", maxDown).ends(want.code, "Stops once more than 1 of", want.text+bad)
			r.wantDeleted(r.Nodes...)
		})
	}
}

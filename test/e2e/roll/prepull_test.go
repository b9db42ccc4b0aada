package roll_test

import (
	"os"
	"testing"

	"rollcall.dev/rollcall/test/harness"
)

func TestAMistypedImageCostsNoPodAndLeavesNone(t *testing.T) {
	r := newRig(t, 2)
	r.SetImage(app, missing)
	r.start("roll", "--yes").await("cannot pull "+missing).signal(os.Interrupt).ends(1, "interrupted")
	harness.Equal(t, "the helper pods after an interruption", len(r.Helpers()), 0)

	r.start("roll", "--yes", "--progress-deadline=15s").ends(1, "could not pull "+missing, "Stopped with 0 of 2 nodes updated")
	harness.Equal(t, "the helper pods after a failure", len(r.Helpers()), 0)
	r.wantDeleted()
}

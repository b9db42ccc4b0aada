package held_test

import (
	"bytes"
	"testing"

	"rollcall.dev/rollcall/internal/analysis/held"
	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/files/dump"
	"rollcall.dev/rollcall/internal/files/manifest"
)

func TestAnOutdatedPodIsHeldOnlyOnANodeThatIsUp(t *testing.T) {
	for down, want := range map[bool]int{false: 1, true: 0} {
		f := pt.NewFleet(t, 3, pt.TolerateAll)
		f.SetPolicy("{rollout: {}}")
		outdated := f.Pods[0].DeepCopy()
		f.Finish(pt.TolerateAll, pt.V2)
		if f.Pods[0] = outdated; down {
			f.Down(0)
		}
		s, err := dump.Read(manifest.Input{Paths: []string{"-"}, Stdin: bytes.NewReader(f.Dump())}, snapshot.Scope{})
		if err != nil {
			t.Fatal(err)
		}
		if items, err := held.Find(s); err != nil || len(items) != want {
			t.Errorf("with the node down %t: got %+v, %v; want %d items", down, items, err, want)
		}
	}
}

package roll

import (
	"bytes"
	"slices"
	"testing"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/manifest"
	"rollcall.dev/rollcall/internal/preview"
	"rollcall.dev/rollcall/internal/preview/previewtest"
	"rollcall.dev/rollcall/internal/snapshot"
)

// rollPreviewer returns the planning of a roll to v2, zone by zone.
func rollPreviewer(t testing.TB, nodes int) func() *preview.Result {
	f := previewtest.NewFleet(t, nodes, previewtest.OnDelete)
	f.Apply(previewtest.OnDelete, previewtest.V2)
	f.DaemonSet.Object["status"] = map[string]any{"observedGeneration": f.DaemonSet.GetGeneration()}
	s, err := snapshot.Dump(manifest.Input{Paths: []string{"-"}, Stdin: bytes.NewReader(f.Dump())}, snapshot.Scope{})
	if err != nil {
		t.Fatal(err)
	}
	return func() *preview.Result {
		d, err := s.Reduce().Daemon(s.DaemonSets[0])
		if err != nil {
			t.Fatal(err)
		}
		rollout := &v1alpha1.Rollout{Waves: []v1alpha1.Wave{{Name: "zone", EachValueOf: "zone"}}}
		r, err := NewStart(d.DaemonSet, d.Planner().Survey(s.Time), d.Revisions, rollout, nil, s.Time).Preview(s, d.DaemonSet)
		if err != nil {
			t.Fatal(err)
		}
		return r
	}
}

func TestRollsPlanHasTheOrderAndNoWordOfAController(t *testing.T) {
	r := rollPreviewer(t, 5)()
	if want := []string{"node-1", "node-4", "node-2", "node-5", "node-3"}; !slices.Equal(r.Replace, want) || len(r.Warnings) > 0 || len(r.Changes) != 1 {
		t.Errorf("got order %v, warnings %v and changes %v; want %v, none and the image", r.Replace, r.Warnings, r.Changes, want)
	}
}

func BenchmarkRollsPlanFor5000Nodes(b *testing.B) {
	plan := rollPreviewer(b, 5000)
	for b.Loop() {
		plan()
	}
}

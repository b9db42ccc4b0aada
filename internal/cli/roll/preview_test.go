package roll

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/preview"
	"rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/files/dump"
	"rollcall.dev/rollcall/internal/files/manifest"
)

var byZone = v1alpha1.Wave{Name: "zone", EachValueOf: "zone"}

// rollPreviewer returns the planning of a roll to v2.
func rollPreviewer(t testing.TB, nodes int, waves ...v1alpha1.Wave) func() *preview.Result {
	f := previewtest.NewFleet(t, nodes, previewtest.OnDelete)
	f.Apply(previewtest.OnDelete, previewtest.V2)
	f.DaemonSet.Object["status"] = map[string]any{"observedGeneration": f.DaemonSet.GetGeneration()}
	s, err := dump.Read(manifest.Input{Paths: []string{"-"}, Stdin: bytes.NewReader(f.Dump())}, snapshot.Scope{})
	if err != nil {
		t.Fatal(err)
	}
	return func() *preview.Result {
		d, err := s.Reduce().Inputs(s.DaemonSets[0])
		if err != nil {
			t.Fatal(err)
		}
		rollout := &v1alpha1.Rollout{Waves: waves}
		start := NewStart(d.DaemonSet, d.Planner(s.Time).Survey(), rollout, nil, s.Time)
		r, err := preview.New(s).Roll(types.NamespacedName{Namespace: d.DaemonSet.Namespace, Name: d.DaemonSet.Name}, start.Policy, start.Former)
		if err != nil {
			t.Fatal(err)
		}
		return r
	}
}

func TestRollsPlanHasTheOrderAndNoWordOfAController(t *testing.T) {
	r := rollPreviewer(t, 5, byZone)()
	if want := []string{"node-1", "node-4", "node-2", "node-5", "node-3"}; !slices.Equal(r.Replace, want) || len(r.Warnings) > 0 || len(r.Changes) != 1 {
		t.Errorf("got order %v, warnings %v and changes %v; want %v, none and the image", r.Replace, r.Warnings, r.Changes, want)
	}
}

func TestRollsPlanAdvisesNoSteeringCommand(t *testing.T) {
	nowhere := &v1alpha1.NodeSelector{MatchLabels: map[string]string{"zone": "none"}}
	for name, wave := range map[string]v1alpha1.Wave{
		"approval of a wave":    {Name: "zone", EachValueOf: "zone", Approval: v1alpha1.ApprovalManual},
		"approval of each node": {Name: "all", Approval: v1alpha1.ApprovalEachNode},
		"empty wave":            {Name: "nowhere", Selector: nowhere},
	} {
		t.Run(name, func(t *testing.T) {
			r := rollPreviewer(t, 5, wave)()
			findings := slices.Concat(r.Stops, r.Warnings)
			if len(findings) == 0 {
				t.Fatal("the plan has no stop and no warning")
			}
			for _, f := range findings {
				if advice := f.Message + "; " + f.Fix; strings.Contains(advice, "promote") {
					t.Errorf("%s says %q, but a roll has no policy to promote", f.Code, advice)
				}
			}
		})
	}
}

func BenchmarkRollsPlanFor5000Nodes(b *testing.B) {
	plan := rollPreviewer(b, 5000, byZone)
	for b.Loop() {
		plan()
	}
}

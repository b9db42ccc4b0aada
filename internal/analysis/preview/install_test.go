package preview_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"rollcall.dev/rollcall/internal/analysis/preview"
	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
)

// Each pod takes 10 s to start, and so does the pause between two batches.
func TestAFirstInstallIsPredicted(t *testing.T) {
	type prediction struct {
		Waves    []int
		Duration preview.Seconds
		Warnings []preview.Code
	}
	for name, c := range map[string]struct {
		nodes  int
		policy string
		want   prediction
	}{
		"the defaults":     {7, "{rollout: {}}", prediction{[]int{1, 6}, 160, []preview.Code{preview.InstallLate}}},
		"past Helm's wait": {600, "{rollout: {waves: [{count: 1, soak: 3m}]}}", prediction{[]int{1, 599}, 400, []preview.Code{preview.OwnersTimeOut, preview.InstallLate}}},
		"all at once":      {7, "{rollout: {firstInstall: AllAtOnce}}", prediction{nil, 10, nil}},
	} {
		t.Run(name, func(t *testing.T) {
			f := pt.NewFleet(t, c.nodes)
			f.DaemonSet, f.Pods, f.Revisions = nil, nil, nil
			r := previewOf(t, f, pt.Agent(), c.policy)
			got := prediction{Duration: r.Estimate.Duration}
			for _, wave := range r.Waves {
				got.Waves = append(got.Waves, len(wave.Nodes))
			}
			for _, warning := range r.Warnings {
				if slices.Contains([]preview.Code{preview.OwnersTimeOut, preview.InstallLate}, warning.Code) {
					got.Warnings = append(got.Warnings, warning.Code)
				}
			}
			if diff := cmp.Diff(c.want, got); diff != "" || len(r.Create) != c.nodes || r.Stalls {
				t.Errorf("%d to create, stalls is %t (-want +got):\n%s", len(r.Create), r.Stalls, diff)
			}
		})
	}
}

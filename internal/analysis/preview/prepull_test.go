package preview_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"rollcall.dev/rollcall/internal/analysis/preview"
	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
)

func TestPullsAreShownAndAMalformedImageIsForeseen(t *testing.T) {
	type prediction struct {
		Pulls, Replaced, Stuck int
		Stalls, Warned         bool
	}
	const digest = "@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
	for name, c := range map[string]struct {
		image, policy string
		want          prediction
	}{
		"the default":             {"agent:v9" + digest, "{rollout: {}}", prediction{Pulls: 1, Replaced: 4}},
		"on every node":           {"agent:v9", "{rollout: {prePull: All}}", prediction{Pulls: 4, Replaced: 4}},
		"malformed":               {"agent::v9", "{rollout: {}}", prediction{Pulls: 1, Stalls: true, Warned: true}},
		"malformed, with no pull": {"Agent:v9", "{rollout: {prePull: Never}}", prediction{Replaced: 1, Stuck: 1, Stalls: true, Warned: true}},
	} {
		t.Run(name, func(t *testing.T) {
			ds := pt.Agent()
			ds.Spec.Template.Spec.Containers[0].Image = c.image
			r := previewOf(t, pt.NewFleet(t, 4), ds, c.policy)
			got := prediction{Replaced: len(r.Replace), Stuck: len(r.Stuck), Stalls: r.Stalls}
			got.Warned = slices.ContainsFunc(r.Warnings, func(f preview.Finding) bool { return f.Code == preview.ImageNotPullable })
			if r.PrePull != nil {
				got.Pulls = len(r.PrePull.Nodes)
			}
			if listed := slices.Contains(r.Steps, preview.StepPrePull); listed != (got.Pulls > 0) && got.Replaced > 0 {
				t.Errorf("with %d pulls, the steps are %v", got.Pulls, r.Steps)
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

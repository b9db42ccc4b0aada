package preview_test

import (
	"testing"
	"time"

	"rollcall.dev/rollcall/internal/analysis/preview"
	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
)

// Each of the six pods takes 10 s to replace.
func TestTheOwnersWaitUntilTheLastPodIsAvailable(t *testing.T) {
	for name, c := range map[string]struct {
		policy string
		want   time.Duration
		warns  bool
	}{
		"no policy":               {"", 0, false},
		"no rollout":              {"{removal: {limit: 1}}", 0, false},
		"the defaults":            {"{rollout: {}}", 3 * time.Minute, false},
		"just within the timeout": {"{rollout: {waves: [{count: 1, soak: 4m}]}}", 5 * time.Minute, false},
		"just past it":            {"{rollout: {waves: [{count: 1, soak: 241s}]}}", 301 * time.Second, true},
		"a soak after the last":   {"{rollout: {waves: [{count: 6, soak: 1h}]}}", time.Minute, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := pt.NewFleet(t, 6)
			if c.policy != "" {
				f.SetPolicy(c.policy)
			}
			s, change := stage(t, f, pt.Agent(), "")
			got := must(preview.New(s).NextRolloutTime(change.NamespacedName))(t)
			if warning := preview.OwnersWarning(got); got != c.want || (warning != nil) != c.warns {
				t.Errorf("got %s and the warning %+v, want %s and one: %t", got, warning, c.want, c.warns)
			}
		})
	}
}

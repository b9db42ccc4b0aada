package preview_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/analysis/preview"
	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
)

// Only a plan's own row is simulated on such a fleet, so two plans with different budgets check each other's rows.
func TestTheBudgetsOfALargeFleetAreAsTheirSimulations(t *testing.T) {
	minReady := func(ds *appsv1.DaemonSet) { ds.Spec.MinReadySeconds = 7 }
	for name, c := range map[string]struct {
		policy string
		surge  bool
		setUp  func(*pt.Fleet)
	}{
		"no policy":         {},
		"surge":             {surge: true},
		"an unwell fleet":   {setUp: func(f *pt.Fleet) { f.Down(40); f.Down(41); f.Crash(7, 500, 900); f.Pods = f.Pods[:1005] }},
		"a policy's surge":  {policy: "{rollout: {}}", surge: true},
		"an unwell, paced":  {policy: "{rollout: {}}", setUp: func(f *pt.Fleet) { f.Down(40); f.Crash(7, 500, 900); f.Pods = f.Pods[:1005] }},
		"waves with limits": {policy: "{rollout: {minInterval: 1s, waves: [{count: 5, approval: EachNode, soak: 5m}, {count: 10%, maxUnavailable: 4}, {eachValueOf: zone, soak: 1m}]}}"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := pt.NewFleet(t, 1010)
			for i, pod := range f.Pods {
				pod.Status.Conditions[0].LastTransitionTime = metav1.NewTime(pod.CreationTimestamp.Add(time.Duration(5+i*7%26) * time.Second))
			}
			if c.policy != "" {
				f.SetPolicy(c.policy)
			}
			if c.setUp != nil {
				c.setUp(f)
			}
			rows := func(budget string) []preview.Sizing {
				edit := pt.Budget(budget, "0")
				if c.surge {
					edit = pt.Budget("0", budget)
				}
				return previewOf(t, f, pt.Agent(pt.V2, minReady, edit), "").Sizing
			}
			options := cmp.Options{cmpopts.IgnoreFields(preview.Sizing{}, "Planned")}
			if c.setUp != nil {
				// Nodes that are just getting their first pod take their turn a little sooner or later.
				options = append(options, cmp.Comparer(func(a, b preview.Estimate) bool {
					return a.Gap == b.Gap && max(a.Duration-b.Duration, b.Duration-a.Duration) <= 2 && max(a.GapNodes-b.GapNodes, b.GapNodes-a.GapNodes) <= 2
				}))
			}
			low, high := rows("1%"), rows("10%")
			if diff := cmp.Diff(low, high, options); len(low) != 4 || diff != "" {
				t.Errorf("%d rows (-planned at 1%% +planned at 10%%):\n%s", len(low), diff)
			}
		})
	}
}

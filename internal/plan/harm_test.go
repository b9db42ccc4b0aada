package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/work"
)

// release is a fleet under the chart's default policy, and the nodes that the next release reaches.
type release struct {
	*rig

	t       testing.TB
	reached sets.Set[string]
}

func newRelease(t testing.TB, mode string, nodes int, zoneOf func(node int) int) *release {
	r := &release{rig: newRig(), t: t, reached: sets.New[string]()}
	r.run("mode " + mode)
	for i := range nodes {
		r.run(fmt.Sprintf("join n%03d topology.kubernetes.io/zone=z%d", i, zoneOf(i)))
	}
	r.others()
	r.run("wait 1m", "policy {rollout: {onFailure: Rollback}}", "wait 1m")
	r.Acted = func(action work.Action) {
		if action.Op == work.Create && imageOf(action.Revision.Template) != "v1" {
			r.reached.Insert(action.Node)
		}
	}
	return r
}

func (r *release) run(commands ...string) {
	r.t.Helper()
	for _, command := range commands {
		if err := r.do(command); err != nil {
			r.t.Fatalf("%s: %v", command, err)
		}
	}
}

// harmed reports whether the template has failed the gate workloads.
func (r *release) harmed() bool {
	failure := policy.FailureOf(&r.Policy.Status.Memory, r.Policy.Status.TargetRevision)
	return failure != nil && failure.Reason == v1alpha1.ReasonWorkloadsHarmed
}

func everyThird(from int) string {
	var nodes []string
	for i := from; i < 115; i += 3 {
		nodes = append(nodes, fmt.Sprintf("n%03d", i))
	}
	return strings.Join(nodes, ",")
}

func TestHarmOn120NodesIsRolledBack(t *testing.T) {
	oneApp := []string{"app shop/web add " + everyThird(2)}
	threeApps := []string{"app shop/web add all", "app shop/cart add all StatefulSet", "app bank/ledger add all"}
	withBystander := append([]string{"app logs/shipper add all DaemonSet spared"}, oneApp...)
	for _, c := range []struct {
		name, image string
		apps        []string
		// each is done every 20 s.
		each []string
		// nodes is how many the release reaches.
		nodes int
	}{
		{"one application", "cuts", oneApp, nil, 2},
		{"one application, a minute late", "cuts-1m", withBystander, nil, 2},
		{"one application, at the end of the soak", "cuts-115s", oneApp, nil, 2},
		{"one application, with a controller that keeps restarting", "cuts-1m", oneApp, []string{"restart"}, 2},
		{"two namespaces", "cuts", threeApps, nil, 1},
		{"two namespaces, a minute late", "cuts-1m", threeApps, nil, 1},
		{"new pods", "blocks", oneApp, oneApp, 2},
		{"new pods, a minute late", "blocks-1m", oneApp, oneApp, 2},
		{"new pods, of which none is scheduled", "blocks", oneApp, nil, 2},
		{"new pods, of which none is scheduled, a minute late", "blocks-1m", oneApp, nil, 2},
		{"new pods, of which none is scheduled, with a controller that keeps restarting", "blocks", oneApp, []string{"restart"}, 2},
		{"new pods, on nodes that run nothing", "blocks", nil, nil, 2},
		{"new pods of a workload that is rolling", "blocks", append(oneApp, "app shop/web release"), oneApp, 2},
		{"after the last node", "cuts-9m", withBystander, nil, 120},
		{"after the last node, with a controller that keeps restarting", "cuts-9m", withBystander, []string{"restart"}, 120},
	} {
		for mode, budget := range map[string]string{"replace": "1", "guarded": "10%"} {
			t.Run(c.name+"/"+mode, func(t *testing.T) {
				t.Parallel()
				r := newRelease(t, mode, 120, func(node int) int { return node / 40 })
				r.run(c.apps...)
				r.run("wait 1m", "apply max-unavailable="+budget+" image="+c.image)
				for end := r.Now.Add(20 * time.Minute); !r.harmed() && r.Now.Before(end); {
					r.run("wait 20s")
					r.run(c.each...)
				}
				r.run("wait 10m")
				status := &r.Policy.Status
				if !r.harmed() || status.Phase != v1alpha1.PhaseRolledBack || len(r.reached) != c.nodes {
					t.Errorf("reached %d nodes, want %d and a rollback: %s: %s", len(r.reached), c.nodes, status.Phase, status.Reason)
				}
				for pod := range r.neighbours.index.Suffering() {
					t.Errorf("a pod on %s still suffers", pod.Node())
				}
				if left := r.describeHelpers(); left != nil {
					t.Error(left)
				}
				if said := fmt.Sprintf("%+v", status); strings.Contains(said, "shop") || strings.Contains(said, "web ") {
					t.Errorf("the status names another namespace's workload: %s", said)
				}
			})
		}
	}
}

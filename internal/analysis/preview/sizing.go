package preview

import (
	"cmp"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/intstr"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// largeFleet is the size from which one node at a time takes hours, and is not worth a row.
const largeFleet = 1000

// budgets returns those that the sizing table tries for a fleet, beside the planned one.
func budgets(nodes int) []string {
	if nodes >= largeFleet {
		return []string{"1%", "5%", "10%", "25%"}
	}
	return []string{"1", "5%", "10%", "25%", "50%"}
}

// estimate says what a run cost, and what it would with other budgets.
func (s *subject) estimate(result *Result, planned *run) error {
	startsPods := slices.ContainsFunc(planned.stories, func(s *story) bool { return s.created })
	if !startsPods && (!planned.stalls() || len(planned.stories) == 0) {
		return nil
	}
	estimate := planned.estimate()
	result.Estimate, result.Startup = &estimate, s.startups.summary()
	if len(result.Replace)+len(result.Blocked) < 2 && !result.Rehearsal {
		return nil
	}
	own, desired := s.rules.Strategy.Budget, s.applied.Counts.Desired
	rows := []Sizing{{Budget: own.String(), Nodes: cluster.Scale(own, desired), Planned: true, Stalls: planned.stalls(), Estimate: estimate}}
	for _, budget := range budgets(desired) {
		nodes := cluster.Scale(intstr.Parse(budget), desired)
		if !slices.ContainsFunc(rows, func(row Sizing) bool { return row.Nodes == nodes }) {
			rows = append(rows, Sizing{Budget: budget, Nodes: nodes})
		}
	}
	var runs errgroup.Group
	for i := 1; i < len(rows); i++ {
		runs.Go(func() error {
			other, err := s.simulate(withBudget(planned.daemon, intstr.Parse(rows[i].Budget)))
			if err == nil {
				rows[i].Stalls, rows[i].Estimate = other.stalls(), other.estimate()
			}
			return err
		})
	}
	if err := runs.Wait(); err != nil {
		return err
	}
	slices.SortFunc(rows, func(a, b Sizing) int { return cmp.Compare(a.Nodes, b.Nodes) })
	result.Sizing = rows
	return nil
}

func withBudget(d *snapshot.Daemon, budget intstr.IntOrString) *snapshot.Daemon {
	changed, ds := *d, *d.DaemonSet
	ds.Strategy.Budget, changed.DaemonSet = budget, &ds
	if d.Policy != nil && d.Policy.Spec.Rollout != nil {
		changed.Policy = d.Policy.DeepCopy()
		changed.Policy.Spec.Rollout.MaxUnavailable = &budget
	}
	return &changed
}

func (r *run) estimate() Estimate {
	type edge struct {
		at     time.Time
		change int
	}
	estimate := Estimate{Duration: seconds(r.busyUntil.Sub(r.now))}
	var edges []edge
	for _, s := range r.stories {
		if s.gapFrom.IsZero() || r.lostPod(s) {
			continue
		}
		edges = append(edges, edge{s.gapFrom, 1})
		if !s.gapUntil.IsZero() {
			edges = append(edges, edge{s.gapUntil, -1})
			estimate.Gap = max(estimate.Gap, seconds(s.gapUntil.Sub(s.gapFrom)))
		}
	}
	// At one instant, a gap closes before the one that it makes room for opens.
	slices.SortFunc(edges, func(a, b edge) int { return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.change, b.change)) })
	open := 0
	for _, e := range edges {
		open += e.change
		estimate.GapNodes = max(estimate.GapNodes, open)
	}
	return estimate
}

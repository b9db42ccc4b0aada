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

// largeFleet is the size from which one node at a time takes hours, and is not worth a row. From there on, the other
// rows are replays.
const largeFleet = 1000

// estimate says what a simulated rollout cost, and what it would with other budgets.
func (p *previewer) estimate(planned *simulation) error {
	result := p.result
	startsPods := slices.ContainsFunc(planned.changes, func(c *nodeChange) bool { return c.created })
	if !startsPods && (!planned.stalls() || len(planned.changes) == 0) {
		return nil
	}
	estimate := planned.estimate()
	result.Estimate, result.Startup = &estimate, p.startups.summary()
	if len(result.Replace)+len(result.Blocked) < 2 && !result.ForNextTemplate {
		return nil
	}
	own, desired := p.applied.Rules.Strategy.Budget, p.applied.Counts.Desired
	rows := []Sizing{{Budget: own.String(), Nodes: cluster.Scale(own, desired), Planned: true, Stalls: planned.stalls(), Estimate: estimate}}
	budgets := []string{"1", "5%", "10%", "25%", "50%"}
	if desired >= largeFleet {
		budgets = []string{"1%", "5%", "10%", "25%"}
		if planned.stalls() && result.Paced {
			// A policy stops at a failure or a hold, whatever its budget.
			budgets = nil
		}
	}
	for _, budget := range budgets {
		nodes := cluster.Scale(intstr.Parse(budget), desired)
		if !slices.ContainsFunc(rows, func(row Sizing) bool { return row.Nodes == nodes }) {
			rows = append(rows, Sizing{Budget: budget, Nodes: nodes})
		}
	}
	var runs errgroup.Group
	for i := 1; i < len(rows); i++ {
		if desired >= largeFleet && !rows[0].Stalls {
			rows[i].Estimate, rows[i].Stalls = planned.replayWith(rows[i].Nodes)
			continue
		}
		runs.Go(func() error {
			other, err := p.simulate(withBudget(planned.inputs, intstr.Parse(rows[i].Budget)))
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

func withBudget(in *snapshot.Inputs, budget intstr.IntOrString) *snapshot.Inputs {
	changed, ds := *in, *in.DaemonSet
	ds.Strategy.Budget, changed.DaemonSet = budget, &ds
	if in.Policy != nil && in.Policy.Spec.Rollout != nil {
		changed.Policy = in.Policy.DeepCopy()
		changed.Policy.Spec.Rollout.MaxUnavailable = &budget
	}
	return &changed
}

// gap is a time in which a node has no Ready pod. Until is zero if it does not end.
type gap struct{ from, until time.Time }

func (s *simulation) gapOf(c *nodeChange) (g gap, has bool) {
	return gap{c.gapFrom, c.gapUntil}, !c.gapFrom.IsZero() && !s.lostPod(c)
}

func (s *simulation) estimate() Estimate {
	var gaps []gap
	for _, c := range s.changes {
		if g, has := s.gapOf(c); has {
			gaps = append(gaps, g)
		}
	}
	return estimateOf(s.busyUntil.Sub(s.start), gaps)
}

func estimateOf(duration time.Duration, gaps []gap) Estimate {
	type edge struct {
		at     time.Time
		change int
	}
	estimate := Estimate{Duration: seconds(duration)}
	var edges []edge
	for _, g := range gaps {
		edges = append(edges, edge{g.from, 1})
		if !g.until.IsZero() {
			edges = append(edges, edge{g.until, -1})
			estimate.Gap = max(estimate.Gap, seconds(g.until.Sub(g.from)))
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

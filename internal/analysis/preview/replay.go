package preview

import (
	"cmp"
	"slices"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/pace"
)

// A simulation of a large fleet is costly. But the budget changes neither the order of the nodes, nor their waves, nor the time
// that each takes, so one that has run to its end can be laid out again for another budget.

// stage is nodes that share a budget: those of a wave, or else all.
type stage struct {
	// wave is nil if there is none.
	wave  *policy.Wave
	soak  time.Duration
	nodes []*nodeChange
}

// limit returns how many of the stage's nodes may be updating at once.
func (st *stage) limit(budget int) int {
	switch {
	case st.wave == nil:
		return budget
	case st.wave.Approval == v1alpha1.ApprovalEachNode:
		return 1
	case st.wave.MaxUnavailable != nil:
		return cluster.Scale(*st.wave.MaxUnavailable, len(st.nodes))
	default:
		return budget
	}
}

// replay is one layout.
type replay struct {
	*simulation

	// now is when the next node may begin at the earliest, and last when the latest one did.
	now, last time.Time
	// ends are when the nodes that are updating will be done, the earliest first.
	ends []time.Time
	gaps []gap
}

// replayWith returns the estimate for a budget of so many nodes, and whether that stalls. The simulation must not have stalled.
func (s *simulation) replayWith(budget int) (estimate Estimate, stalls bool) {
	r := &replay{simulation: s, now: s.start}
	if !s.rules.FollowsRollout() {
		// Kubernetes counts a node that stays unavailable against the budget, where a policy passes over it.
		budget -= len(nodesWhere(&s.end, func(n *plan.NodeStatus) bool {
			return !s.rules.Strategy.Surge && (n.Verdict.Outcome == placement.Run || len(n.Pods) > 0) && (n.Pod() == nil || !n.Available(n.Pod()))
		}))
		if budget <= 0 {
			return estimate, true
		}
	}
	var rest stage
	end := s.start
	for _, c := range s.changes {
		switch {
		case c.inWave:
		case c.queued && c.created:
			rest.nodes = append(rest.nodes, c)
		default:
			// It has waited for no budget, but uses one under the DaemonSet's own strategy.
			end = later(end, c.began, c.availableAt)
			if r.addGap(c, c.began); !s.rules.FollowsRollout() && c.turnedReady && (c.hadPod || !s.rules.Strategy.Surge) {
				r.addEnd(c.availableAt)
			}
		}
	}
	for _, st := range append([]*stage{&rest}, s.stages...) {
		r.run(st, budget)
	}
	return estimateOf(later(end, r.now).Sub(s.start), r.gaps), false
}

func (r *replay) run(st *stage, budget int) {
	limit := max(st.limit(budget), 1)
	if r.rules.FollowsRollout() {
		limit = min(limit, pace.MaxSlots)
	}
	for _, c := range st.nodes {
		for ; len(r.ends) >= limit; r.ends = r.ends[1:] {
			r.now = later(r.now, r.ends[0])
		}
		if r.rules.FollowsRollout() && !r.last.IsZero() {
			r.now = later(r.now, r.last.Add(r.rules.Rollout.MinInterval))
		}
		r.last = r.now
		r.addGap(c, r.now)
		r.addEnd(r.now.Add(r.took(c)))
	}
	r.now, r.ends = later(r.now, r.ends...).Add(st.soak), nil
}

// took returns how long a node has used the budget.
func (r *replay) took(c *nodeChange) time.Duration {
	if !c.turnedReady && r.rules.FollowsRollout() {
		return r.rules.Rollout.Deadline
	}
	return later(c.began, c.availableAt).Sub(c.began)
}

func (r *replay) addEnd(end time.Time) {
	i, _ := slices.BinarySearchFunc(r.ends, end, func(other, end time.Time) int { return cmp.Or(other.Compare(end), -1) })
	r.ends = slices.Insert(r.ends, i, end)
}

// addGap adds a node's gap, if it has one, as it would be had the node begun at another time.
func (r *replay) addGap(c *nodeChange, began time.Time) {
	if g, has := r.gapOf(c); has {
		shift := began.Sub(c.began)
		if g.from = g.from.Add(shift); !g.until.IsZero() {
			g.until = g.until.Add(shift)
		}
		r.gaps = append(r.gaps, g)
	}
}

func later(t time.Time, others ...time.Time) time.Time {
	for _, other := range others {
		if other.After(t) {
			t = other
		}
	}
	return t
}

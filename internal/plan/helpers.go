package plan

import (
	"cmp"
	"slices"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/slot"
	"rollcall.dev/rollcall/internal/plan/work"
)

// SetHelper adds or updates a helper pod of the DaemonSet.
func (p *Planner) SetHelper(pod *cluster.Helper) {
	p.helpers.Set(pod)
	p.fleet.Touch(pod.Node)
}

// RemoveHelper notes that a helper pod is gone.
func (p *Planner) RemoveHelper(pod *cluster.Helper) {
	p.helpers.Remove(pod, p.view.Now)
	p.fleet.Touch(pod.Node)
}

// withPulls adds the nodes that are pulling to those that have a slot, in order.
func (p *Planner) withPulls(slots []slot.Position) []slot.Position {
	all := slices.Concat(slots, p.pulls.Positions())
	slices.SortStableFunc(all, func(a, b slot.Position) int { return cmp.Compare(a.Node, b.Node) })
	return slices.CompactFunc(all, func(a, b slot.Position) bool { return a.Node == b.Node })
}

// tendHelpers returns the writes that leave just the helper pods that the decision needs.
func (p *Planner) tendHelpers() work.List {
	return p.helpers.Plan(&p.view, slices.Concat(p.pulls.Wanted(&p.view), p.harms.Wanted(&p.view)))
}

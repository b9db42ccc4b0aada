package plan

import (
	"slices"

	"rollcall.dev/rollcall/internal/model/cluster"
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

// Pulls maps the nodes that are pulling the target's images to whether they have met an error. It changes nothing.
func (p *Planner) Pulls() map[string]bool { return p.pulls.UnderWay() }

// tendHelpers returns the writes that leave just the helper pods that the decision needs.
func (p *Planner) tendHelpers() work.List {
	return p.helpers.Plan(&p.view, slices.Concat(p.pulls.Wanted(&p.view), p.harms.Wanted(&p.view)))
}

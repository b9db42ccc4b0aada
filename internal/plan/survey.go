package plan

import (
	"cmp"
	"slices"

	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/exclusion"
	"rollcall.dev/rollcall/internal/plan/slot"
	"rollcall.dev/rollcall/internal/plan/startup"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
)

// The methods of this file change nothing. They tell how things stood at the last Refresh or Plan.

// Survey is the planner's account of a DaemonSet.
type Survey struct {
	Rules  *policy.Effective
	Counts fleet.Counts
	// Nodes are the nodes that exist, by name.
	Nodes   []NodeStatus
	History *revision.History
	// Stable is nil unless a policy paces the DaemonSet and has a stable revision.
	Stable *revision.Revision
	// Installing is set during a staged first install.
	Installing bool
	// Previous is the hash of the revision that was stable before; empty if none is known.
	Previous string
	// OutdatedHashes are the revisions of available pods that are not updated, the most common first.
	OutdatedHashes []string
	// Steps say where the nodes stand that pull the images, or have a slot.
	Steps []slot.Position
}

// NodeStatus is the planner's account of one node.
type NodeStatus struct {
	// Entry has the node's state, pods and eligibility under the DaemonSet's template. It is valid until the planner is
	// next changed.
	*fleet.Entry

	// Goal has the revision that a new pod on the node would be of, and the node's eligibility under that.
	Goal view.Goal
	// Wave is the node's wave while a paced rollout advances. A counted wave that has not begun may yet take the node.
	Wave string
	// Due are the node's actions that wait for no budget.
	Due []work.Action
	// Wait is nil when the node waits for nothing.
	Wait *work.Wait
}

// Counts returns the fleet's counts.
func (p *Planner) Counts() fleet.Counts { return p.fleet.Counts() }

// Steps returns where those nodes stand, by node.
func (p *Planner) Steps() []slot.Position { return p.withPulls(p.tracker.Positions()) }

// History returns the DaemonSet's revisions; nil before the first Refresh.
func (p *Planner) History() *revision.History { return p.view.History }

// Guards reports whether the planner needs the guard to refuse the stock controller's deletions.
func (p *Planner) Guards() bool { return p.view.Rules != nil && p.view.Guarded() && p.managesPods() }

// HeldBack returns what stays held of a DaemonSet that no policy paces any more.
func (p *Planner) HeldBack() policy.Held {
	if p.view.Rules == nil {
		return policy.NothingHeld
	}
	return p.view.Rules.HeldBack
}

// Find returns the revision with the given hash, or nil.
func (p *Planner) Find(hash string) *revision.Revision {
	if p.view.History == nil {
		return nil
	}
	return p.view.History.Find(hash)
}

// Survey returns how every node stands, and why. It visits every node. No input may have changed since the last Refresh.
func (p *Planner) Survey() Survey {
	ds := &p.view
	survey := Survey{
		Rules: ds.Rules, Counts: p.fleet.Counts(), History: ds.History, Installing: ds.Rollout.Installing(),
		Stable: ds.Rollout.KnownStable(), Previous: policy.Previous(&p.memory), OutdatedHashes: p.fleet.OutdatedHashes(),
		Steps: p.Steps(),
	}
	for e := range p.fleet.Entries() {
		if e.Node != nil {
			n := &view.Node{Entry: e, DaemonSet: ds, Goal: p.tracker.Goal(e)}
			survey.Nodes = append(survey.Nodes, NodeStatus{Entry: e, Goal: n.Goal, Wave: p.tracker.Wave(e.Name), Due: p.queue.Due(e.Name), Wait: p.waitOf(n)})
		}
	}
	slices.SortFunc(survey.Nodes, func(a, b NodeStatus) int { return cmp.Compare(a.Name, b.Name) })
	return survey
}

// waitOf asks each part in turn why a node waits.
func (p *Planner) waitOf(n *view.Node) *work.Wait {
	wait := cmp.Or(p.remover.Wait(n), p.guard.Wait(n), p.pulls.Wait(n))
	if wait == nil && p.managesPods() {
		wait = p.manager.BackoffWait(n.Name)
	}
	switch {
	case wait != nil || !n.Goal.KeepsPod:
		return wait
	case p.view.Rollout.State == view.Unpaced:
		return p.manager.UpdateWait(n)
	case p.view.Rules.HeldBack != policy.NothingHeld:
		if n.Updated || (n.Pod() == nil && (!p.view.Rollout.Installing() || n.CanCreate() || n.Verdict.Outcome != placement.Run)) {
			return nil
		}
		return &work.Wait{Code: work.WaitRolloutHeld, Message: p.view.Rules.HeldBack.Advice()}
	default:
		if wait = p.tracker.Wait(n.Name, p.policy.Status.Phase); wait != nil && wait.Code == work.WaitForSlot {
			return cmp.Or(exclusion.Wait(&p.policy.Status, n.Name), wait)
		}
		return wait
	}
}

// Daemon returns how the DaemonSet stands on a node, for the start-up taint with the given key.
func (p *Planner) Daemon(node, key string) startup.Daemon {
	e := p.fleet.Entry(node)
	return startup.NewDaemon(&view.Node{Entry: e, DaemonSet: &p.view, Goal: p.tracker.Goal(e)}, key)
}

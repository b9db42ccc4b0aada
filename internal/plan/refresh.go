package plan

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/rollout"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
)

// Refresh brings the view up to date with the inputs and the time, and assesses the nodes that have changed. It decides
// nothing, but deadlines and graces count from when it first sees their cause. Plan begins with it.
func (p *Planner) Refresh(now time.Time) {
	p.view.Now = now.Truncate(work.Resolution)
	p.refresh()
	// An assessment can show that the guard or the webhook does not work, which every other assessment depends on.
	if p.mode() != p.resolved.Mode || p.unscreened() != p.view.Unscreened {
		p.refresh()
	}
}

// mode returns what can be done about the DaemonSet's pods just now.
func (p *Planner) mode() policy.Mode {
	// The guard can be tried only on a pod, so a first install takes it to work until its canary has shown otherwise.
	if p.guard.Works(p.memory.Guarded || p.view.Installing) {
		return policy.Guarded
	}
	return p.options.Mode
}

func (p *Planner) unscreened() bool { return p.view.Guarded() && !p.guard.WebhookReached() }

func (p *Planner) refresh() {
	ds, stale := &p.view, p.stale
	p.stale.spec, p.stale.history, p.stale.memory = false, false, false
	if stale.history {
		previous := ds.History
		ds.History = p.readHistory()
		stale.spec = stale.spec || previous == nil || !previous.Current.Equal(ds.History.Current)
	}
	if stale.memory || stale.history {
		if p.memory = p.recall(); stale.history {
			p.successor = p.takesPlaceOfDeleted()
		}
		for node := range p.tracker.Load(p.memory).Union(p.remover.Load(p.memory.Removals)) {
			p.fleet.Touch(node)
		}
	}
	if mode := p.mode(); stale.spec || mode != p.resolved.Mode {
		p.resolved, stale.spec = policy.Resolve(ds.DaemonSet, p.policy, mode), true
		p.resolved.AllowNodeActions(p.options.NodeActions, ds.Namespace, p.policy)
		if p.options.Endpoints != nil && p.resolved.Paced() {
			if missing := p.options.Endpoints.Missing(p.resolved.Rollout); missing != nil {
				p.resolved.Reject(missing.Field, missing.Err)
			}
		}
	}
	if held := policy.HeldOf(ds.DaemonSet, p.resolved, &p.memory, ds.History); stale.spec || held != ds.Rules.HeldBack {
		ds.Rules, stale.spec = new(*p.resolved), true
		ds.Rules.Hold(held)
		p.fleet.Configure(fleet.Spec{Rules: placement.NewRules(&ds.Template.Typed.Spec, ds.Rules.Eligibility), Current: ds.History.Current, MinReady: ds.MinReady})
	}

	// The rollout's state can depend on the fleet's counts, and every assessment depends on that state.
	changed := p.fleet.Refresh(ds.Now)
	ds.Installing = p.installing()
	next, change := p.tracker.Update(stale.history, stale.spec)
	if ds.Rollout = next; change == rollout.Reset {
		p.checks.Reset()
	}
	p.pulls.Update(ds)
	if p.keeper.Update(ds) {
		change = max(change, rollout.NodesAffected)
	}
	if unscreened := p.unscreened(); change != rollout.Unchanged || unscreened != ds.Unscreened {
		ds.Unscreened = unscreened
		p.fleet.TouchAll()
		changed = append(slices.DeleteFunc(changed, func(e *fleet.Entry) bool { return !e.Empty() }), p.fleet.Refresh(ds.Now)...)
	}
	for _, e := range changed {
		if e.Empty() {
			p.forget(e.Name)
		} else {
			p.assess(e)
		}
	}
}

func (p *Planner) readHistory() *revision.History {
	var owner types.UID
	if p.policy != nil {
		owner = p.policy.UID
	}
	return revision.NewHistory(p.view.DaemonSet, slices.Collect(maps.Values(p.revisions)), owner)
}

// assess has each part judge a node, and queues the actions that they find due.
func (p *Planner) assess(e *fleet.Entry) {
	n, due := &view.Node{Entry: e, DaemonSet: &p.view}, work.List{}
	n.Writes, due.Wake = p.writes.Update(e, p.view.Now)
	if e.Node != nil {
		if n.Goal = p.tracker.Goal(e); n.Goal.PodName == n.Writes.TakenName {
			// In a large fleet, five characters do collide. The stock controller cannot use the name either, so any other will do.
			n.Goal.PodName = ""
		}
	}
	due.Add(p.remover.Assess(n))
	due.Add(p.manager.Assess(n, len(due.Actions) > 0))
	if !p.managesPods() {
		// These are for the stock controller to take. The parts have still filed the node, so a survey can say what it waits for.
		due.Actions = nil
	}
	due = p.guard.Assess(n, p.tracker.HoldsSlot(e), due)
	due.Add(p.keeper.Assess(n, p.tracker.HoldsSlot(e), len(due.Actions) > 0))
	unpullable, pull := p.pulls.Assess(n, p.tracker.HoldsSlot(e))
	n.Unpullable = unpullable
	due.Add(pull)
	wave, update := p.tracker.Assess(n, len(due.Actions) > 0)
	due.Add(update)
	p.harms.Assess(n)
	p.queue.Put(n, wave, due.Actions)
	p.fleet.SetAlarm(e, due.Wake)
	if e.Node != nil && p.options.Assessed != nil {
		p.options.Assessed(e.Node)
	}
}

// managesPods reports whether it is the planner, and not the stock controller, that leaves each node with the right pods.
func (p *Planner) managesPods() bool {
	rules := p.view.Rules
	return !rules.Mode.BesideStock() || (p.view.Guarded() && rules.NeedsGuard)
}

// forget drops a node that is gone with all its pods.
func (p *Planner) forget(node string) {
	p.writes.Remove(node, p.view.Now)
	p.remover.Remove(node)
	p.manager.Remove(node)
	p.guard.Remove(node)
	p.keeper.Remove(node)
	p.tracker.Remove(node)
	p.harms.Remove(node)
	p.pulls.Remove(node)
	p.queue.Remove(node)
}

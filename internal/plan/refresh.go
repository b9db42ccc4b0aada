package plan

import (
	"errors"
	"maps"
	"slices"
	"time"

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
	ds, stale := &p.view, p.stale
	ds.Now, p.stale.spec, p.stale.history, p.stale.memory = now.Truncate(work.Resolution), false, false, false
	if stale.history {
		previous := ds.History
		ds.History = p.readHistory()
		stale.spec = stale.spec || previous == nil || !previous.Current.Equal(ds.History.Current)
	}
	if stale.spec {
		ds.Rules = policy.Resolve(ds.DaemonSet, p.policy, p.options.Mode)
		if p.options.NoPrometheus && ds.Rules.Paced() && len(ds.Rules.Rollout.Prometheus) > 0 {
			ds.Rules.Reject("spec.rollout.gates.prometheus", errors.New("the controller has no Prometheus address; start it with --prometheus-url"))
		}
		p.fleet.Configure(fleet.Spec{Rules: placement.NewRules(&ds.Template.Typed.Spec, ds.Rules.Eligibility), Current: ds.History.Current, MinReady: ds.MinReady})
	}
	if stale.memory {
		memory := policy.MemoryOf(p.policy, ds.UID)
		for node := range p.tracker.Load(memory).Union(p.remover.Load(memory.Removals)) {
			p.fleet.Touch(node)
		}
	}

	// The rollout's state can depend on the fleet's counts, and every assessment depends on that state.
	changed, change := p.fleet.Refresh(ds.Now), rollout.Unchanged
	if ds.Rollout, change = p.tracker.Update(stale.history, stale.spec); change == rollout.Reset {
		p.checks.Reset()
	}
	if change != rollout.Unchanged {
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
	stored := slices.Collect(maps.Values(p.revisions))
	var copies []*revision.Stored
	for _, s := range stored {
		if p.policy != nil && s.Owner != "" && s.Owner == p.policy.UID {
			copies = append(copies, s)
		}
	}
	return revision.NewHistory(p.view.DaemonSet, stored, copies)
}

// assess has each part judge a node, and queues the actions that they find due.
func (p *Planner) assess(e *fleet.Entry) {
	n, due := &view.Node{Entry: e, DaemonSet: &p.view}, work.List{}
	n.Writes, due.Wake = p.writes.Update(e, p.view.Now)
	if e.Node != nil {
		n.Goal = p.tracker.Goal(e)
	}
	due.Add(p.remover.Assess(n))
	due.Add(p.manager.Assess(n, len(due.Actions) > 0))
	if !p.options.Mode.CreatesPods() {
		// These are for the stock controller to take. The parts have still filed the node, so a survey can say what it waits for.
		due.Actions = nil
	}
	wave, update := p.tracker.Assess(n, len(due.Actions) > 0)
	due.Add(update)
	p.queue.Put(n, wave, due.Actions)
	p.fleet.SetAlarm(e, due.Wake)
}

// forget drops a node that is gone with all its pods.
func (p *Planner) forget(node string) {
	p.writes.Remove(node, p.view.Now)
	p.remover.Remove(node)
	p.manager.Remove(node)
	p.tracker.Remove(node)
	p.queue.Remove(node)
}

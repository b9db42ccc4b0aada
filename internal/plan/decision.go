package plan

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/pace"
	"rollcall.dev/rollcall/internal/plan/status"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
)

// Decision is the work that is due for one DaemonSet. Whatever is left undone is decided again next time.
type Decision struct {
	// Prerequisites are writes to the history that come before all else. While there are any, there are no actions.
	Prerequisites []revision.Change
	// Actions may run in any order, or at once. Report each to Began, and then to Finished.
	Actions []work.Action
	// Cleanup are writes to the history that nothing waits for.
	Cleanup []revision.Change
	// Checks must each be run, and reported to Checked.
	Checks []check.Request
	// Status is the DaemonSet's new status; nil if it is right as it is.
	Status *appsv1.DaemonSetStatus
	// PolicyStatus is the policy's new status; nil if it is right as it is. No action depends on it: the planner acts on
	// a status only once it is handed the stored policy.
	PolicyStatus *v1alpha1.DaemonSetPolicyStatus
	// MustPersist is set when the rollout cannot go on until PolicyStatus is stored.
	MustPersist bool
	// InFlux is set while more changes are imminent, so that a status that is only informative may be put off briefly.
	InFlux bool
	// AwaitsRecovery is set while the policy's status says that the rollout waits for updated nodes to be available again.
	AwaitsRecovery bool
	// HeldBack says what stays held of a DaemonSet that no policy paces any more.
	HeldBack policy.Held
	// Wake is when to plan again if nothing happens before; zero for never.
	Wake time.Time
}

// Plan returns the work that is due.
func (p *Planner) Plan(now time.Time) (d Decision) {
	// 1. Assess the nodes that have changed.
	p.Refresh(now)
	ds, managesPods := &p.view, p.options.Mode.CreatesPods()
	if ds.Terminating || ds.SelectsAll {
		return d
	}
	if d.HeldBack = ds.Rules.HeldBack; !managesPods && p.policy == nil {
		d.Cleanup = p.keep()
		return d
	}
	due := work.List{Wake: p.fleet.NextAlarm()}

	// 2. Wait until the template has a stored revision, and whoever creates the pods has seen it.
	if managesPods {
		d.Status, d.Prerequisites = status.OfDaemonSet(ds), ds.History.Required
	}
	if len(ds.History.Required) > 0 || (!managesPods && ds.Status.ObservedGeneration < ds.Generation) {
		if !managesPods {
			report := status.Progressing(v1alpha1.ReasonAwaitingStock, "waiting for the stock controller to observe generation %d of the DaemonSet", ds.Generation)
			p.setPolicyStatus(&d, report, p.policy.Status.Memory, nil)
		}
		d.Wake = due.Wake
		return d
	}

	// 3. Take the rollout and the removals one step further, in the policy's status.
	var proceed []string
	if p.policy != nil {
		tracked, slots := p.tracker.View()
		paced := pace.Decide(ds, tracked, slots, &p.checks, &p.remover)
		removals := p.remover.Plan(ds, paced.Removals)
		paced.Memory.Removals, proceed = removals.Removals, paced.Proceed
		p.setPolicyStatus(&d, status.Merge(paced.Report, removals.Report), paced.Memory, paced.Limits)
		due.WakeAt(removals.Wake)
		due.Add(paced.Work)
		if paced.AwaitsPods {
			p.checks.DropQuotaResults()
		}
	}

	// 4. Take a batch of the actions that are due, and do the rest of the stock controller's job.
	batch := p.queue.Next(ds.Now, proceed)
	if managesPods {
		due.Add(p.manager.Claim(ds.Now))
		if ds.Rollout.State == view.Unpaced {
			batch = p.manager.RollingUpdate(ds, batch)
		}
		var relabels work.List
		d.Cleanup, relabels = p.manager.PruneHistory(ds)
		batch.Work.Add(relabels)
	}
	due.Add(batch.Work)
	p.queue.Decided(due.Actions)
	d.Cleanup = append(p.keep(), d.Cleanup...)

	// 5. Send the checks that are needed and due.
	var nextCheck time.Time
	d.Checks, nextCheck = p.checks.Send(due.Needs, ds.Now)
	due.WakeAt(nextCheck)

	counts := p.fleet.Counts()
	d.InFlux = len(due.Actions) > 0 || p.queue.Busy() || counts.In(fleet.Starting)+counts.In(fleet.Terminating) > 0
	d.Actions, d.Wake = due.Actions, due.Wake
	return d
}

// keep returns the writes that let what was learnt about the revisions outlive the policy and the DaemonSet.
func (p *Planner) keep() []revision.Change {
	ds, memory := &p.view, p.memory
	switch {
	case !p.options.Mode.Stored() || len(ds.History.Required) > 0:
		return nil
	case p.policy != nil:
	case ds.Rules.HeldBack == policy.NothingHeld:
		memory = policy.Unpaced(ds.DaemonSet, &memory, ds.History.Current)
	case ds.Rollout.State == view.Settled && !p.remover.Pending():
		memory.Removals.Held = 0
	}
	kept := policy.ToKeep(&memory)
	kept.BesideStock = !p.options.Mode.CreatesPods()
	return ds.History.Keep(kept)
}

func (p *Planner) setPolicyStatus(d *Decision, report status.Report, memory v1alpha1.Memory, limits []string) {
	next := status.OfPolicy(&p.view, p.policy, report, memory, slices.Concat(p.view.Rules.Limits, limits))
	change := status.Compare(&p.policy.Status, next)
	if change != status.Unchanged {
		d.PolicyStatus = next
	}
	d.MustPersist, d.AwaitsRecovery = change == status.Essential, report.AwaitsRecovery
}

// Began notes that an action is about to be sent. Call it before the planner is given any further event.
func (p *Planner) Began(action work.Action, now time.Time) {
	if action.Op != work.Create && action.Op != work.Delete {
		p.manager.Patching(action, now)
		return
	}
	p.writes.Began(action, now)
	p.fleet.Touch(action.Node)
}

// Finished notes what became of an action. Unless it landed, message is the API server's or the client's.
func (p *Planner) Finished(action work.Action, outcome work.Outcome, message string, now time.Time) {
	if action.Op == work.Create {
		p.queue.Created(outcome, now)
	}
	if action.Op == work.Create || action.Op == work.Delete {
		p.writes.Finished(action, outcome, message, p.fleet.Touch(action.Node), p.view.Strategy.Surge, now)
	}
}

// Checked takes the result of a check.
func (p *Planner) Checked(request check.Request, result check.Result, now time.Time) {
	p.checks.Receive(request, result, now)
}

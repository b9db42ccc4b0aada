package plan

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/history"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/config"
	"rollcall.dev/rollcall/internal/plan/exclusion"
	"rollcall.dev/rollcall/internal/plan/guard"
	"rollcall.dev/rollcall/internal/plan/harm"
	"rollcall.dev/rollcall/internal/plan/pace"
	"rollcall.dev/rollcall/internal/plan/rollout"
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
	// Kept are writes that let what PolicyStatus remembers outlive the policy. They come before it.
	Kept []revision.Change
	// Archive is what the archive of past rollouts lacks of the stored status; nil if nothing. Nothing waits for it.
	Archive *history.Write
	// Cleanup are writes to the history that nothing waits for.
	Cleanup []revision.Change
	// Config is the decision about ConfigMaps, with what the caller is to read, copy and delete.
	Config config.Result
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
	// Canaries are the nodes on which a release is being tried, stored or not. Other DaemonSets should choose others.
	Canaries []string
	// HeldBack says what stays held of a DaemonSet that no policy paces any more.
	HeldBack policy.Held
	// History is the revisions that the decision knew.
	History *revision.History
	// Wake is when to plan again if nothing happens before; zero for never.
	Wake time.Time
}

// Plan returns the work that is due.
func (p *Planner) Plan(now time.Time) (d Decision) {
	// 1. Assess the nodes that have changed.
	p.Refresh(now)
	ds := &p.view
	d.History = ds.History
	locks := p.options.Locks.Begin(ds, p.tracker.Nodes())
	if locks != nil {
		defer func() { locks.End(p.memory.Slots, cmp.Or(d.PolicyStatus, &p.policy.Status)) }()
	}
	if ds.Terminating || ds.SelectsAll {
		d.Config.Undecided = true
		return d
	}
	d.HeldBack = ds.Rules.HeldBack

	// 2. Beside the stock controller, see to the guard.
	guarded := p.guard.Plan(ds, policy.GuardProved(p.policy))
	due := guarded.Work
	due.WakeAt(p.fleet.NextAlarm())

	// 3. Wait until the template has a stored revision, its ConfigMaps are recorded, and the stock controller has seen it.
	p.configure(&d, guarded)
	due.Add(d.Config.Work)
	if !p.options.Mode.BesideStock() {
		d.Status, d.Prerequisites = status.OfDaemonSet(ds), ds.History.Required
	}
	switch wait := cmp.Or(guarded.StandBy, p.awaitingStock()); {
	case guarded.Undecided || len(d.Prerequisites) > 0 || d.Config.Waits:
	case !wait.IsZero():
		p.standBy(&d, wait, guarded)
	default:
		// 4. Take the rollout and the removals one step further, and take a batch of the actions that are due.
		proceed := p.decide(&d, guarded, locks, &due)
		if p.policy != nil || p.managesPods() {
			due.Add(p.act(&d, proceed))
		}
		due.Add(p.tendHelpers())
	}

	// 5. Send the checks that are needed and due.
	var nextCheck time.Time
	d.Checks, nextCheck = p.checks.Send(due.Needs, ds.Now)
	due.WakeAt(nextCheck)

	counts := p.fleet.Counts()
	nextSlots := d.MustPersist && len(d.PolicyStatus.Slots) > 0
	d.InFlux = len(due.Actions) > 0 || nextSlots || p.queue.Busy() || counts.In(fleet.Starting)+counts.In(fleet.Terminating) > 0
	d.Actions, d.Wake = due.Actions, due.Wake
	return d
}

// awaitingStock reports a stock controller that has yet to store the template's revision, or to act on it.
func (p *Planner) awaitingStock() status.Report {
	ds := &p.view
	if !p.options.Mode.BesideStock() || (len(ds.History.Required) == 0 && ds.Status.ObservedGeneration >= ds.Generation) {
		return status.Report{}
	}
	return status.Progressing(v1alpha1.ReasonAwaitingStock, "waiting for the stock controller to observe generation %d of the DaemonSet", ds.Generation)
}

// standBy says why nothing is decided, and leaves the rollout's memory as it is.
func (p *Planner) standBy(d *Decision, why status.Report, guarded guard.Result) {
	if p.policy != nil {
		memory := p.policy.Status.Memory
		memory.Guarded = guarded.Guarded
		p.setPolicyStatus(d, why, memory, guarded, nil, false)
	} else if !guarded.StandBy.IsZero() && len(p.view.History.Required) == 0 {
		memory := p.memory
		memory.Guarded = false
		p.setKept(d, memory)
	}
}

// decide works out the next memory. It returns whether an action that needs the slot may be taken on a node.
func (p *Planner) decide(d *Decision, guarded guard.Result, locks *exclusion.Turn, due *work.List) (proceed func(node string) bool) {
	if p.policy == nil {
		memory := p.memoryWithoutPolicy()
		memory.Guarded = guarded.Guarded
		p.setKept(d, memory)
		p.recordWithoutPolicy(d, memory)
		return func(string) bool { return false }
	}
	tracked, slots := p.tracker.View()
	tracked.MaxSlots = d.Config.MaxSlots
	pulls := p.pulls.Round(&p.view, &tracked.Stored.Memory)
	paced := pace.Decide(&p.view, tracked, slots, &p.checks, &p.remover, p.harms, pulls, locks)
	paced.Report = pulls.Report(paced.Report, slots.Len())
	for _, node := range pulls.Started {
		p.fleet.Touch(node)
	}
	due.Add(pulls.Work())
	due.Add(p.tracker.Drains(&paced.Memory))
	paced.Report.Message += slots.Note() + rollout.UndrainedNote(&paced.Memory)
	p.keeper.Amend(&p.view, &paced.Memory)
	p.tracker.AdmitJoiners(&paced.Memory, paced.Report.Reason)
	removals := p.remover.Plan(&p.view, paced.Removals)
	paced.Memory.Removals, paced.Memory.Guarded = removals.Removals, guarded.Guarded
	guarded.Limits = append(guarded.Limits, paced.Limits...)
	if paced.Report.Reason == v1alpha1.ReasonInvalidPolicy && p.view.Rules.Unguarded && guarded.Condition != nil {
		paced.Report.Message += ": " + guarded.Condition.Message
	}
	p.setPolicyStatus(d, status.Merge(paced.Report, removals.Report), paced.Memory, guarded, locks, true)
	p.setKept(d, paced.Memory)
	d.Canaries = harm.Canaries(&p.view, &paced.Memory)
	due.WakeAt(removals.Wake)
	due.Add(paced.Work)
	if paced.AwaitsPods {
		p.checks.DropQuotaResults()
	}
	return paced.Proceed
}

// act takes a batch of the actions that are due, and does what else is left to the planner of the stock controller's job.
func (p *Planner) act(d *Decision, proceed func(node string) bool) (due work.List) {
	ds := &p.view
	var interval time.Duration
	if ds.Guarded() {
		interval = p.options.DeletionInterval
	}
	batch := p.queue.Next(ds.Now, proceed, interval)
	if d.MustPersist {
		batch.Work.Actions = slices.DeleteFunc(batch.Work.Actions, func(action work.Action) bool { return p.undoesNewSlot(action, d.PolicyStatus.Slots) })
	}
	// A surge that nothing screens is the stock controller's. Two would double it.
	if p.managesPods() && ds.Rollout.State == view.Unpaced && (!ds.Unscreened || !ds.Strategy.Surge) {
		batch = p.manager.RollingUpdate(ds, batch)
	}
	if !p.options.Mode.BesideStock() {
		due.Add(p.manager.Claim(ds.Now))
		pruned, relabels := p.manager.PruneHistory(ds)
		d.Cleanup = append(d.Cleanup, pruned...)
		batch.Work.Add(relabels)
	}
	due.Add(batch.Work)
	p.queue.Decided(due.Actions, ds.Now, interval)
	return due
}

// undoesNewSlot reports whether an action deletes a pod as unwanted, while its node is getting a slot for that pod's revision.
// The node was assessed without the slot, and is assessed again once that is stored.
func (p *Planner) undoesNewSlot(action work.Action, next []v1alpha1.Slot) bool {
	if action.Op != work.Delete || action.NeedsSlot || (action.Cause != work.CauseRollback && action.Cause != work.CauseDuplicate) {
		return false
	}
	wantsPod := func(s v1alpha1.Slot) bool { return s.Node == action.Node && s.Revision == action.Pod.Hash() }
	return slices.ContainsFunc(next, wantsPod) && !slices.ContainsFunc(p.memory.Slots, wantsPod)
}

func (p *Planner) setKept(d *Decision, memory v1alpha1.Memory) {
	d.addKept(p.keep(memory, d.Config.Record))
}

func (d *Decision) addKept(changes []revision.Change) {
	for _, change := range changes {
		if change.Op == revision.Copy {
			d.Kept = append(d.Kept, change)
		} else {
			d.Cleanup = append(d.Cleanup, change)
		}
	}
}

func (p *Planner) setPolicyStatus(d *Decision, report status.Report, memory v1alpha1.Memory, guarded guard.Result, locks *exclusion.Turn, decided bool) {
	setting := status.Setting{Mode: p.options.Mode, Guarded: guarded.Condition, Limits: slices.Concat(p.view.Rules.Limits, guarded.Limits)}
	setting.ConfigLimit, report = d.Config.Limit, d.Config.Annotate(report, &memory)
	next := status.OfPolicy(&p.view, p.policy, report, memory, setting)
	next.ChangedConfigMaps, next.LockedNodes = d.Config.Changed, locks.LockedNodes()
	p.recordHistory(d, next, decided)
	change := status.Compare(&p.policy.Status, next)
	if change != status.Unchanged {
		d.PolicyStatus = next
	}
	d.MustPersist, d.AwaitsRecovery = change == status.Essential, report.AwaitsRecovery
}

// Began notes that an action is about to be sent. Call it before the planner is given any further event.
func (p *Planner) Began(action work.Action, now time.Time) {
	switch action.Op {
	case work.Create, work.Delete, work.PatchNode, work.Evict:
		p.writes.Began(action, now)
		p.fleet.Touch(action.Node)
	case work.CreateHelper, work.DeleteHelper:
		p.helpers.Began(action)
		p.fleet.Touch(action.Node)
	case work.Mark, work.Unmark:
		p.guard.Began(action, now)
	default:
		p.manager.Patching(action, now)
	}
}

// Finished notes what became of an action. Unless it landed, message is the API server's or the client's.
func (p *Planner) Finished(action work.Action, outcome work.Outcome, message string, now time.Time) {
	if action.Cause == work.CauseHelper {
		p.helpers.Finished(action, outcome, message, now)
		p.fleet.Touch(action.Node)
	}
	if action.Op == work.Create {
		p.queue.Created(outcome, now)
	}
	if action.Op == work.Mark || action.Op == work.Unmark {
		p.guard.Finished(outcome, message, now)
	}
	if action.Op == work.Create || action.Op == work.Delete || action.Op.ActsOnNode() {
		p.writes.Finished(action, outcome, message, p.fleet.Touch(action.Node), p.view.Strategy.Surge, now)
	}
}

// Checked takes the result of a check.
func (p *Planner) Checked(request check.Request, result check.Result, now time.Time) {
	if request.Kind == check.Drain && p.checks.Current(request) && p.fleet.Entry(request.Node) != nil {
		p.writes.Listed(request, result)
		p.fleet.Touch(request.Node)
	}
	p.checks.Receive(request, result, now)
	p.guard.Checked(request, result, now.Truncate(work.Resolution))
}

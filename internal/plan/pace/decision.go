// Package pace decides what comes next in a paced rollout: which nodes get a slot, when a wave has passed, and whether the
// target has failed. It keeps no state. It reads the sets of package rollout, and returns the memory to be stored, with one
// function for each state of the rollout (decision.decide).
package pace

import (
	"cmp"
	"errors"
	"slices"

	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/exclusion"
	"rollcall.dev/rollcall/internal/plan/gate"
	"rollcall.dev/rollcall/internal/plan/harm"
	"rollcall.dev/rollcall/internal/plan/index"
	"rollcall.dev/rollcall/internal/plan/prepull"
	"rollcall.dev/rollcall/internal/plan/removal"
	"rollcall.dev/rollcall/internal/plan/rollout"
	"rollcall.dev/rollcall/internal/plan/slot"
	"rollcall.dev/rollcall/internal/plan/status"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
)

// Removals is what a rollout must know of the removals.
type Removals interface {
	AllowsCompletion(ds *view.DaemonSet) bool
	FirstWithPod() *view.Node
	Pending() bool
}

// Checks is the read-only side of a check.Cache.
type Checks interface {
	check.Results
	LimitedByQuota(request check.Request) bool
}

// Result is one decision about the rollout as a whole.
type Result struct {
	// Memory is to be stored, with the removals added. Nothing is done on the strength of it until it has been.
	Memory v1alpha1.Memory
	Report status.Report
	// Limits say what the mode cannot do just now.
	Limits []string
	// Work has the checks that the decision needs, and when to decide again. It has no actions.
	Work work.List
	// Proceed reports whether an action that needs the slot may be taken on a node.
	Proceed func(node string) bool
	// Removals says what is to become of the nodes that the target drops.
	Removals removal.Request
	// AwaitsPods is set while a slot is yet to get its pod, so that a ResourceQuota's usage reads too low.
	AwaitsPods bool
}

// decision is the making of one Result.
type decision struct {
	ds        *view.DaemonSet
	rollout   *view.Rollout
	rules     *policy.Rollout
	stored    *rollout.Memory
	nodes     index.Reader[rollout.Set, *rollout.Node]
	gates     gate.Set
	checks    Checks
	removals  Removals
	available rollout.Availability
	harm      *harm.Watch
	pulls     *prepull.Round
	locks     *exclusion.Turn
	// lostNodes went down with the target and were then taken away, and emptying is set if the target is to do without pods.
	lostNodes []v1alpha1.LostNode
	emptying  bool
	maxSlots  *int

	// next and slots become the result's memory.
	next   *v1alpha1.Memory
	slots  *slot.Draft
	result Result
	// indexStale is set when a slot was released whose node the index does not yet show as it is: the node may be down, or
	// first in line. No slot is then granted, and no wave passes, until the next decision.
	indexStale bool
	// waveGates is the result of the gates in gate.Set.Wave.
	waveGates gate.Result
	// granted counts the slots given in this decision.
	granted int
	// slotLimit is the budget that holds in this decision; 0 if none was applied.
	slotLimit int
	// completedWaves has the wave of each node whose slot for the target completed in this decision.
	completedWaves []policy.WaveID
	// addedStop is why the nodes that the target adds get no further batch, if they do not.
	addedStop status.Report
	// pinError is why a pod could not be put back to stable in this decision, if the webhook is why.
	pinError string
}

// Decide takes the rollout one step further.
func Decide(ds *view.DaemonSet, tracked rollout.View, slots *slot.Draft, checks Checks, removals Removals, harms *harm.Tracker, pulls *prepull.Round, locks *exclusion.Turn) Result {
	d := &decision{
		ds: ds, rollout: &ds.Rollout, rules: ds.Rules.Rollout, stored: tracked.Stored, nodes: tracked.Nodes, gates: tracked.Gates,
		checks: checks, removals: removals, slots: slots, lostNodes: tracked.LostNodes, emptying: tracked.Emptying,
		available: tracked.Available, maxSlots: tracked.MaxSlots, pulls: pulls, locks: locks,
	}
	own := tracked.Stored.Memory
	own.DaemonSetUID, own.Slots, own.NodeRecords, own.Removals = ds.UID, nil, nil, v1alpha1.Removals{}
	d.next, d.harm = editableCopy(own), harms.Watch(ds, &own)

	report := d.decide()
	locks.GiveWay(slots)
	report = cmp.Or(d.approveActions(), locks.Annotate(report, slots.Len() == 0))
	d.result.Report = d.addStockNotes(report)
	if d.next.Progress == nil && d.next.ProbationStart == nil {
		d.next.ToleratedFailures = nil
	}
	d.result.Report.Message += d.harm.Note()
	d.result.Work.Add(d.harm.End(d.next))
	d.result.Memory = *d.next
	d.result.Memory.Slots = d.slots.Slots()
	return d.result
}

// editableCopy is a deep copy, but for the set of reached nodes. That grows with the fleet, and is only ever replaced.
func editableCopy(memory v1alpha1.Memory) *v1alpha1.Memory {
	if memory.Progress == nil {
		return memory.DeepCopy()
	}
	progress := *memory.Progress
	reached := progress.Reached
	memory.Progress, progress.Reached = &progress, v1alpha1.NameSet{}
	editable := memory.DeepCopy()
	editable.Progress.Reached = reached
	return editable
}

// decide has one function for each state. Each changes the next memory, and returns where the rollout stands.
func (d *decision) decide() status.Report {
	if d.rollout.State == view.Unpaced {
		return d.followStrategy()
	}
	if d.ds.Rules.HeldBack != policy.NothingHeld {
		return d.holdBack()
	}
	if d.rules.MinInterval == 0 {
		d.next.LastSlotTime = nil
	}
	abandoned := d.recordRevisions()
	if d.batches().Record(); d.rollout.State == view.Starting {
		d.start()
	}
	if d.rollout.State == view.Starting || abandoned {
		// The nodes were assessed for other revisions. The next decision has them right.
		return status.Progressing(v1alpha1.ReasonUpdating, "starting on revision %s", d.next.TargetRevision)
	}
	d.releaseEndedSlots()
	d.recordNodes()
	if limit := d.ds.Rules.RemovalLimit; limit != nil {
		d.result.Removals.Restores = limit.Restores(d.next, d.nodes.Size(rollout.Covered)) || (d.rollout.Installing() && limit.IsDefault())
	}
	switch d.rollout.State {
	case view.Advancing:
		return d.advance()
	case view.Halted:
		return d.halt()
	case view.RollingBack:
		failure := d.stored.FailureOf(d.rollout.Target)
		if d.rollout.Installing() {
			// There is no revision for a slot to go back to.
			d.releaseAllSlots()
		}
		return cmp.Or(d.rollBack(d.rollingBack(failure)), d.rolledBack(failure))
	default:
		return d.settle()
	}
}

// followStrategy ends all pacing, under a policy that leaves updates to the DaemonSet's own strategy.
func (d *decision) followStrategy() status.Report {
	*d.next = policy.Unpaced(d.ds.DaemonSet, d.next, d.rollout.Target)
	d.releaseAllSlots()
	report := status.Reportf(v1alpha1.PhaseStable, v1alpha1.ReasonUpToDate, "updates follow the DaemonSet's own strategy")
	switch c := d.ds.Fleet.Counts(); {
	case c.Updated < c.Desired && !d.ds.Strategy.OnDelete:
		report = status.Progressing(v1alpha1.ReasonUpdating, "%d of %d nodes are updated, by the DaemonSet's own strategy", c.Updated, c.Desired)
	case policy.IsFailing(c.In(fleet.Failing), c.Desired, policy.DefaultMaxDown):
		report = status.Waiting(v1alpha1.ReasonPodsFailing, "the pod is failing on %d of %d nodes; %s says why", c.In(fleet.Failing), c.Desired, d.hint("explain"))
	}
	if d.ds.Rules.Unguarded && errors.Is(d.ds.Rules.Problem, policy.ErrUnguarded) && len(d.ds.Fleet.LiveHashes()) == 0 {
		// The guard can be tried only on a pod, and until there is one nothing is at stake.
		if d.ds.Fleet.Counts().Desired > 0 {
			return status.Progressing(v1alpha1.ReasonInstalling, "there is no pod yet")
		}
		return status.Reportf(v1alpha1.PhaseStable, v1alpha1.ReasonUpToDate, "no node is eligible for a pod")
	}
	return cmp.Or(d.invalid(), report)
}

// holdBack keeps held what a policy had held when it lost its spec.rollout.
func (d *decision) holdBack() status.Report {
	d.next.TargetRevision, d.next.Progress, d.next.ProbationStart = d.rollout.Target.Hash, nil, nil
	d.releaseAllSlots()
	if d.ds.Rules.HeldBack == policy.HeldRemovals {
		d.result.Removals.Held = d.nodes.Size(rollout.Dropped)
	}
	return status.Reportf(d.ds.Rules.HeldBack.Phase(), v1alpha1.ReasonHeldBack, "%s", d.ds.Rules.HeldBack.Advice())
}

// start begins an attempt at the target.
func (d *decision) start() {
	target, nodes := d.rollout.Target, d.ds.Fleet
	// After a retry, or under a new policy, nodes may rightly have the target already.
	again := d.stored.TargetRevision == "" || target.Is(d.stored.TargetRevision)
	var spent, reached []string
	behind := false
	for e := range nodes.Entries() {
		for _, pod := range e.Pods {
			switch {
			case !target.Runs(pod):
				behind = true
			case gate.RestartedTooOften(pod, d.rules.MaxRestarts) || e.Troubled(pod):
				spent = append(spent, pod.Name)
			case again:
				reached = append(reached, e.Name)
			}
		}
	}
	// A server upgrade can add defaults to a template. The pods then count as updated, and there is nothing to try.
	if !behind && !nodes.Carries(target.Hash) && nodes.Counts().Available > 0 {
		d.next.StableRevision = target.Hash
		return
	}
	d.next.Reversion, d.next.CoverageBefore = nil, cluster.Count(d.nodes.Size(rollout.AdmittedByStable))
	d.next.Progress = &v1alpha1.Progress{SpentPods: v1alpha1.NewNameSet(spent...), StableWasFailing: d.stableIsFailing()}
	d.next.ToleratedFailures = nil
	d.clearStableTrial()
	d.batches().Restart()
	d.recordReached(reached...)
	// A slot that has cost nothing yet must not stand in the new attempt's way, and one that failed must not give it a
	// head start. Either node is first in line for another.
	isSpent := func(pod *cluster.Pod) bool { return slices.Contains(spent, pod.Name) }
	for s, holder := range d.slots.Kept() {
		if holder == nil || holder.State == slot.Unused || slices.ContainsFunc(holder.Live(), isSpent) {
			d.slots.Release(s.Node)
		}
	}
	d.slots.RestartDeadlines(d.ds.Now)
	d.keepExcusedIfUnavailable()
}

// stableIsFailing reports whether most pods of the stable revision are failing, on the nodes that are up. It visits every node.
func (d *decision) stableIsFailing() bool {
	pods, failing := 0, 0
	for e := range d.ds.Fleet.Entries() {
		for _, pod := range e.Pods {
			if !d.rollout.Stable.Runs(pod) || e.Node == nil || e.Node.Down() {
				continue
			}
			if pods++; e.Troubled(pod) || pod.CrashLooping(d.ds.Now) {
				failing++
			}
		}
	}
	return 2*failing > pods
}

// halt leaves a failed target where it is.
func (d *decision) halt() status.Report {
	d.clearStableFailure()
	d.revertBypassed()
	return d.halted(d.stored.FailureOf(d.rollout.Target))
}

// settle tends a DaemonSet whose template is the stable revision: an undone rollout is rolled back, and nodes that were
// deferred catch up.
func (d *decision) settle() status.Report {
	stable := d.rollout.Stable
	d.next.Progress = nil
	d.next.FailedRevisions = slices.DeleteFunc(d.next.FailedRevisions, func(f v1alpha1.Failure) bool { return stable.Is(f.Revision) })
	if failed := d.judgeProbation(); !failed.IsZero() {
		return failed
	}

	underWay := status.Progressing(v1alpha1.ReasonUpdating, "bringing the last nodes to revision %s", stable.Hash)
	if len(d.rollout.Abandoned) > 0 {
		underWay = status.Progressing(v1alpha1.ReasonRollingBack, "returning to revision %s, which the template is again", stable.Hash)
	}
	busy := d.rollBack(underWay)
	if busy.Stalled() || d.nodes.Size(rollout.GivenUp) > 0 {
		return busy
	}
	if d.nodes.Size(rollout.Outdated) == 0 {
		return cmp.Or(busy, d.invalid(), d.paused(), awaitingDrain(d.nodes.Describe(rollout.Undrained)), d.atRest())
	}
	closed, opens := d.outsideWindow()
	d.result.Work.WakeAt(opens)
	if stop := cmp.Or(d.invalid(), d.paused(), closed); !stop.IsZero() {
		return stop
	}
	room := min(d.room(d.budget()), ptr.Deref(d.maxSlots, MaxSlots)-d.slots.Len())
	_, stop := d.grant(offer{revision: stable, nodes: d.nodes.All(rollout.Outdated), room: room, heedsMaxDown: true})
	return cmp.Or(stop, underWay)
}

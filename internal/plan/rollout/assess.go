package rollout

import (
	"slices"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/gate"
	"rollcall.dev/rollcall/internal/plan/index"
	"rollcall.dev/rollcall/internal/plan/slot"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
)

// Assess files a node for the rollout, and returns its wave and what its slot needs done. HasWork is set if the node has
// other actions due.
func (t *Tracker) Assess(v *view.Node, hasWork bool) (wave policy.WaveID, due work.List) {
	earlier, excused := t.earlier(v.Entry).Record, t.stored.ExcusedNodes.Has(v.Name)
	holder := t.slots.Assess(slot.Node{Node: v, Excused: excused, HasWork: hasWork}, t.gates.Node, earlier)
	if holder != nil {
		due.Add(holder.Work)
	}
	t.noteLost(v.Name, v.Node)
	if v.Node == nil || t.ds.Rollout.State == view.Unpaced {
		t.nodes.Delete(v.Name)
		t.forgetAge(v.Name)
		return wave, due
	}

	n := &Node{Node: v, uid: v.Node.UID, ranTarget: t.ranTarget(v.Entry), obstacle: t.obstacle(v), arrival: t.arrivalOf(v)}
	if v.Node.Leaving {
		due.Actions = append(due.Actions, n.fileLeaving(hasWork)...)
	} else {
		due.Add(t.file(n, holder, earlier))
	}
	if t.ds.Rules.HeldBack == policy.FailedTemplate && !hasWork && !t.ds.Rollout.Installing() {
		due.Actions = append(due.Actions, n.repairHeldBack(t.stored.FailureOf(t.ds.Rollout.Target))...)
	}
	if t.withdrawn(v.Entry) && !t.HoldsSlot(v.Entry) {
		due.Actions = append(due.Actions, n.fileWithdrawn(hasWork || len(due.Actions) > 0)...)
	}
	if v.Writes.DeleteError != "" || v.Writes.CreateError != "" {
		n.sets |= Refused
	}
	t.noteAge(n)
	t.nodes.Put(index.Key{Wave: n.Wave, Name: v.Name}, n.sets, n)
	return n.Wave, due
}

// Remove forgets a node that is gone with all its pods.
func (t *Tracker) Remove(name string) {
	t.noteLost(name, nil)
	t.nodes.Delete(name)
	t.forgetAge(name)
	t.slots.Remove(name)
}

// noteLost notices that a node which went down with the target is being taken away, as auto-repair does.
func (t *Tracker) noteLost(name string, latest *cluster.Node) {
	last, _ := t.nodes.Get(name)
	if last != nil && last.downWithTarget && last.TriesTarget() && (latest == nil || latest.UID != last.uid || latest.Leaving) {
		t.lostNodes = append(t.lostNodes, v1alpha1.LostNode{Node: name, NodeUID: last.uid, ShutDown: last.Record.ShutDown()})
	}
}

// file puts a node that is not leaving in its sets. Holder is nil unless it has a stored slot.
func (t *Tracker) file(n *Node, holder *slot.Holder, earlier gate.Record) (due work.List) {
	_, holdsSlot := t.slots.Held(n.Entry)
	advancing := t.ds.Rollout.State == view.Advancing
	newlyAdmitted := advancing && !holdsSlot && t.onlyTargetAdmits(n.Entry, n.Goal.OnStable)
	if advancing {
		n.joinWave(t.stored.Chosen[n.Name], newlyAdmitted && !t.ds.Rollout.Installing())
	}
	if n.CanCreate() || (n.Goal.KeepsPod && len(n.Pods) > 0) {
		n.sets |= Covered
	}
	if !n.Goal.KeepsPod && n.Goal.OnStable == placement.Run {
		n.sets |= DroppedByTemplate
	}
	n.noteDropped()

	excused := t.stored.ExcusedNodes.Has(n.Name)
	switch {
	case holdsSlot:
		if n.Record = holder.Record; excused && !n.HasHealthyPod() {
			n.sets |= UnderRepair
		}
		if holder.Judged && n.TriesTarget() {
			n.noteGates(holder.Failure, excused)
		}
	case n.TriesTarget() && n.Goal.KeepsPod && n.Goal.Staged:
		due = t.fileStaged(n, earlier, excused)
	case n.arrival == arriving && ((n.TriesTarget() && n.Goal.KeepsPod) || n.onProbation()):
		due = n.fileArriving(t.gates.Node, earlier)
	case n.TriesTarget() && n.Goal.KeepsPod:
		// A node that never had a pod is excused as one would be that had a slot.
		excused = excused || (newlyAdmitted && (!n.Entry.Node.Ready || n.WantedPod().Unschedulable()))
		if newlyAdmitted && n.Entry.Node.Down() {
			// It may have been down all along.
			n.sets |= Deferred | Down
			break
		}
		due = n.fileReached(t.gates.Node, earlier, excused)
	case n.onProbation() && !t.awaitsDaemons(n):
		due = n.fileReached(t.gates.Node, earlier, excused)
	case newlyAdmitted:
		if n.sets |= AwaitingFirstWave; t.ds.Rollout.Installing() && len(n.Live()) > 0 {
			n.sets |= AwaitingRepair
		}
	case n.In(Covered):
		// A release that has failed on probation had reached every node.
		reverted := t.stored.Reversion != nil && t.ds.Rollout.Target.Is(t.stored.Reversion.From)
		n.fileUnreached(reverted || t.reached(n.Entry), excused)
		if n.In(OutdatedUnready) && t.withdrawn(n.Entry) {
			n.sets = n.sets&^OutdatedUnready | Deferred
		}
		due.WakeAt(n.noteOnStable(excused))
	case n.In(Member):
		n.sets |= Deferred
	}
	if n.Goal.Joins && n.WantedPod() != nil && t.ds.CanBypass(t.ds.Rollout.Stable) && !t.reached(n.Entry) {
		n.sets |= Joined
	}
	if t.ds.Rollout.ProbationInterrupted && !holdsSlot && !n.TriesTarget() {
		n.Record = gate.Interrupted()
	}
	if n.In(Covered) {
		due.WakeAt(n.noteBroken())
	}
	if n.Goal.Staged && n.TriesTarget() && n.Goal.KeepsPod {
		due.WakeAt(t.noteTrial(n, holdsSlot))
	}
	if advancing && !newlyAdmitted {
		n.noteTried(holdsSlot)
	}
	if n.Record.WorthStoring() && (!excused || n.downWithTarget || n.In(Recovered)) {
		n.sets |= Recorded
	}
	if t.countedWave >= 0 {
		n.offerToWave(t.countedWave)
	}
	return due
}

// onProbation reports whether the gates still judge the node after the last wave. They leave out a node that has joined since:
// daemons often crash on one until its network is up.
func (n *Node) onProbation() bool {
	start := n.DaemonSet.Rollout.ProbationStart
	return !start.IsZero() && n.ranTarget && n.In(Covered) && !n.Entry.Node.Created.After(start)
}

// noteDropped notes whether the target would leave a node without a pod that stable gives one.
func (n *Node) noteDropped() {
	onStable := n.Goal.OnStable
	if n.Entry.Node.Down() || onStable == placement.Remove || (onStable == placement.Hold && len(n.Live()) == 0) {
		return
	}
	if n.DaemonSet.Rollout.State == view.Settled {
		return
	}
	if n.sets |= AdmittedByStable; n.Verdict.Outcome > onStable {
		n.sets |= Dropped
	}
}

// noteTried notes whether a node counts against the few that an unproven target may have.
func (n *Node) noteTried(holdsSlot bool) {
	switch {
	case !n.TriesTarget():
		if holdsSlot && slices.ContainsFunc(n.Pods, n.DaemonSet.Rollout.IsTarget) {
			// It is on its way back to stable.
			n.sets |= Tried
		}
	case !n.Goal.KeepsPod || (!holdsSlot && n.HeldWithoutPod()) || n.In(ShutDown):
	case !holdsSlot && !n.In(UpdatedAvailable|UnavailableAfterUpdate):
		n.sets |= Tried | TriedInVain
	default:
		n.sets |= Tried
	}
}

// fileLeaving files a node that is being scaled down, and so takes no slot. That can last for hours, in which its
// workloads need the daemon: a pod that a given-up revision broke is still replaced.
func (n *Node) fileLeaving(hasWork bool) []work.Action {
	rollout, live := &n.DaemonSet.Rollout, n.Live()
	if rollout.State == view.Advancing {
		if !rollout.Proven && n.Goal.OnStable != placement.Remove && slices.ContainsFunc(live, rollout.IsTarget) {
			n.sets |= Tried | Leaving
		}
		return nil
	}
	if len(live) != 1 || !rollout.GivenUp(live[0]) {
		return nil
	}
	if n.sets |= Deferred; rollout.Installing() {
		// There is no revision to go back to.
		return nil
	}
	if live[0].Ready || hasWork || rollout.Frozen() || !n.CanCreate() || n.Goal.Source != view.FromRollcall || n.WouldComeBack(live[0]) {
		return nil
	}
	return []work.Action{n.DeleteOutdated(live[0]).UnlessReadyByNow()}
}

// fileWithdrawn takes the target off a withdrawn node that can hold no slot. It counts as tried until that is done.
func (n *Node) fileWithdrawn(hasWork bool) []work.Action {
	live := n.Live()
	i := slices.IndexFunc(live, n.DaemonSet.Rollout.IsTarget)
	if n.sets &^= Leaving; i < 0 {
		return nil
	}
	if n.Entry.Node.Leaving && n.Healthy(live[i]) && n.Goal.Source != view.FromRollcall {
		// Nothing can take the target off this node, and it does no harm there.
		n.sets &^= Tried
		return nil
	}
	switch n.sets |= Tried; {
	case hasWork || n.WouldComeBack(live[i]):
		return nil
	case n.Entry.Node.Down() && (live[i].Bound || n.Goal.Source == view.FromRollcall):
		// A pod that is bound stays terminating, so the stock controller cannot bring it back before the node is.
		return []work.Action{n.DeleteOutdated(live[i])}
	case n.CanCreate() && n.Goal.Source == view.FromRollcall && len(live) == 1:
		return []work.Action{n.Replace(live[i])}
	default:
		return nil
	}
}

// repairHeldBack deletes a failing pod that a node has got of a failed template since no policy paces it. There are no slots then,
// and such a pod has nothing to lose.
func (n *Node) repairHeldBack(failure *v1alpha1.Failure) []work.Action {
	pod := n.Pod()
	if !n.In(Broken) || pod == nil || !pod.Live() || !n.Updated || !pod.Created.After(failure.Time.Time) {
		return nil
	}
	if !n.CanCreate() || n.Goal.Source != view.FromRollcall || n.WouldComeBack(pod) {
		return nil
	}
	return []work.Action{n.DeleteOutdated(pod).UnlessReadyByNow()}
}

// joinWave finds the node's wave. A node that has no part in the waves is filed after the last.
func (n *Node) joinWave(chosenFor string, newlyAdmitted bool) {
	waves := n.DaemonSet.Rules.Rollout.Waves
	n.Wave = policy.WaveID{Index: len(waves)}
	if n.TriesTarget() && n.WantedPod() != nil {
		n.sets |= Updated
	}
	outcome := n.Verdict.Outcome
	hasPart := outcome == placement.Run || (outcome == placement.Hold && (len(n.Pods) > 0 || n.TriesTarget()))
	if hasPart && !newlyAdmitted {
		n.Wave = waves.Of(n.Entry.Node, chosenFor)
		n.sets |= Member
	}
}

// fileUnreached files a covered node that holds no slot, and whose goal is the stable revision. Reached is set if it is in
// status.progress.reached.
func (n *Node) fileUnreached(reached, excused bool) {
	rollout := &n.DaemonSet.Rollout
	if !n.HasHealthyPod() {
		n.sets |= Down
		if rollout.State == view.Halted && reached && !excused {
			n.sets |= UnavailableAfterUpdate
		}
	}
	var pod *cluster.Pod
	if live := n.Live(); len(live) > 0 {
		if pod = live[0]; n.IsStockSurge(pod) {
			pod = n.WantedPod()
		}
	}
	able := n.CanCreate() && !n.Entry.Node.Down()
	switch {
	case rollout.State == view.Advancing:
		n.queueForTarget(pod)
	case pod == nil || n.WantedPod() != nil:
	case n.Updated && n.Goal.Source != view.FromRollcall && rollout.State != view.Starting && n.Goal.OnStable != placement.Run:
		n.sets |= NoRollbackPlacement
	case n.Updated && n.DaemonSet.CanBypass(n.Goal.Revision) && rollout.State == view.Halted && !reached:
		if n.sets |= BypassedWebhook; !able {
			n.sets |= Deferred
		}
	case rollout.Frozen():
	case rollout.State == view.RollingBack && rollout.Installing():
		// The node may need the daemon, and there is no revision to go back to.
	case rollout.State == view.RollingBack && !rollout.GivenUp(pod):
		// The rollout never touched the node, so the rollback does not either.
	case !able:
		n.sets |= Deferred
	default:
		n.queue(pod, rollout.GivenUp(pod))
	}
}

// queueForTarget has a node wait for its wave, unless the wave cannot wait for the node. Its live pod may be nil.
func (n *Node) queueForTarget(pod *cluster.Pod) {
	rollout := &n.DaemonSet.Rollout
	if pod != nil && n.DaemonSet.CanBypass(n.Goal.Revision) && rollout.IsTarget(pod) {
		n.sets |= BypassedWebhook
	}
	isGivenUp := pod != nil && (rollout.GivenUp(pod) || n.In(BypassedWebhook))
	// A node without a pod gets the stable one first, unless that is just what the API server refuses.
	replaceable := pod != nil || (len(n.Pods) == 0 && n.Writes.CreateRefusals > 0)
	able := replaceable && !n.Entry.Node.Down()
	switch {
	case able && n.Verdict.Outcome == placement.Run:
		n.queue(pod, isGivenUp)
	case able && isGivenUp && !pod.Ready && n.CanCreate():
		// The target cannot be scheduled here, so no wave will replace this broken pod. File the node after the last wave,
		// from where it is returned to stable.
		n.Wave = policy.WaveID{Index: len(n.DaemonSet.Rules.Rollout.Waves)}
		n.sets = n.sets&^Member | GivenUpUnready
	case n.In(Member):
		n.sets |= Deferred
	}
}

// queue puts a node in line for a slot.
func (n *Node) queue(pod *cluster.Pod, isGivenUp bool) {
	switch {
	case n.Unpullable:
		n.sets |= Deferred
	case isGivenUp && !n.Works(pod):
		n.sets |= GivenUpUnready
	case n.obstacle.Reason != "":
		n.sets |= Deferred
	case n.DaemonSet.Rules.Rollout.WaitForDrain && !n.Entry.Node.Drained:
		n.sets |= Undrained
	case isGivenUp:
		n.sets |= GivenUpReady
	case !n.Works(pod):
		n.sets |= OutdatedUnready
	default:
		n.sets |= OutdatedReady
	}
}

// offerToWave marks a node that the counted wave with the given index could take from a later one.
func (n *Node) offerToWave(counted int) {
	switch {
	case n.Wave.Index <= counted || !n.In(Member) || n.In(Deferred) || n.Entry.Node.Down():
	case !n.DaemonSet.Rules.Rollout.Waves[counted].Matches(n.Entry.Node):
	case n.In(Undrained):
		n.sets |= UndrainedCandidate
	default:
		n.sets |= Candidate
	}
}

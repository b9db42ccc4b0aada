package rollout

import (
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
func (p *Pacer) Assess(v *view.Node, hasWork bool) (wave policy.WaveID, due work.List) {
	earlier, excused := p.earlier(v.Entry).gates, p.stored.excused.Has(v.Name)
	holder := p.slots.Assess(slot.Node{Node: v, Excused: excused, HasWork: hasWork}, p.gates.Node, earlier)
	if holder != nil {
		due.Add(holder.Work)
	}
	p.noteLost(v.Name, v.Node)
	if v.Node == nil || p.ds.Rollout.State == view.Unpaced {
		p.nodes.Delete(v.Name)
		return wave, due
	}

	n := &node{Node: v, uid: v.Node.UID, ranTarget: p.ranTarget(v.Entry)}
	if v.Node.Leaving {
		due.Actions = append(due.Actions, n.fileLeaving(hasWork)...)
	} else {
		due.Add(p.file(n, holder, earlier))
	}
	p.nodes.Put(index.Key{Wave: n.wave, Name: v.Name}, n.sets, n)
	return n.wave, due
}

// Remove forgets a node that is gone with all its pods.
func (p *Pacer) Remove(name string) {
	p.noteLost(name, nil)
	p.nodes.Delete(name)
	p.slots.Remove(name)
}

// noteLost notices that a node which went down with the target is being taken away, as auto-repair does.
func (p *Pacer) noteLost(name string, latest *cluster.Node) {
	last, _ := p.nodes.Get(name)
	if last != nil && last.downWithTarget && last.TriesTarget() && (latest == nil || latest.UID != last.uid || latest.Leaving) {
		p.lostNodes = append(p.lostNodes, name)
	}
}

// file puts a node that is not leaving in its sets. Holder is nil unless it has a stored slot.
func (p *Pacer) file(n *node, holder *slot.Holder, earlier gate.Record) (due work.List) {
	_, holdsSlot := p.slots.Held(n.Entry)
	advancing := p.ds.Rollout.State == view.Advancing
	newlyAdmitted := advancing && !holdsSlot && p.onlyTargetAdmits(n.Entry, n.Goal.OnStable)
	if advancing {
		n.joinWave(p.stored.chosen[n.Name], newlyAdmitted)
	}
	if n.CanCreate() || (n.Goal.KeepsPod && len(n.Pods) > 0) {
		n.sets |= covered
	}
	if !n.Goal.KeepsPod && n.Goal.OnStable == placement.Run {
		n.sets |= droppedByTemplate
	}

	excused := p.stored.excused.Has(n.Name)
	switch {
	case holdsSlot:
		n.gates = holder.Record
		if holder.Judged && !excused {
			n.noteGates(holder.Failure)
		}
	case n.TriesTarget() && n.Goal.KeepsPod:
		// A node that never had a pod is excused as one would be that had a slot.
		excused = excused || (newlyAdmitted && (!n.Entry.Node.Ready || n.WantedPod().Unschedulable()))
		due = n.fileReached(p.gates.Node, earlier, excused)
	case newlyAdmitted:
		n.sets |= awaitingFirstWave
	case n.in(covered):
		n.fileUnreached(p.stored.reached.Has(n.Name), excused)
	case n.in(member):
		n.sets |= deferred
	}
	if p.countedWave >= 0 {
		n.offerToWave(p.countedWave)
	}
	return due
}

// fileLeaving files a node that is being scaled down, and so takes no slot. That can last for hours, in which its
// workloads need the daemon: a pod that a given-up revision broke is still replaced.
func (n *node) fileLeaving(hasWork bool) []work.Action {
	rollout, live := &n.DaemonSet.Rollout, n.Live()
	if len(live) != 1 || !rollout.GivenUp(live[0]) || rollout.State == view.Advancing {
		return nil
	}
	n.sets |= deferred
	if live[0].Ready || hasWork || rollout.Frozen() || !n.CanCreate() || n.Goal.Source != view.FromRollcall {
		return nil
	}
	return []work.Action{n.DeleteOutdated(live[0])}
}

// joinWave finds the node's wave. A node that has no part in the waves is filed after the last.
func (n *node) joinWave(chosenFor string, newlyAdmitted bool) {
	waves := n.DaemonSet.Rules.Rollout.Waves
	n.wave = policy.WaveID{Index: len(waves)}
	if n.TriesTarget() && n.WantedPod() != nil {
		n.sets |= updated
	}
	outcome := n.Verdict.Outcome
	hasPart := outcome == placement.Run || (outcome == placement.Hold && (len(n.Pods) > 0 || n.TriesTarget()))
	if hasPart && !newlyAdmitted {
		n.wave = waves.Of(n.Entry.Node, chosenFor)
		n.sets |= member
	}
}

// noteGates notes what the gates found on a node that is not excused. Only the target's faults count against the rollout.
func (n *node) noteGates(failure *gate.Result) {
	if !n.TriesTarget() {
		return
	}
	if n.downWithTarget = n.Entry.Node.Down(); failure != nil {
		n.sets, n.failure = n.sets|failing, failure
	}
}

// fileReached files a node that has got the target and holds no slot. The gates go on judging it.
func (n *node) fileReached(gates gate.NodeGates, earlier gate.Record, excused bool) (due work.List) {
	if !excused && !n.HeldWithoutPod() {
		var result gate.Result
		result, n.gates = gates.Judge(gate.Node{Node: n.Node, Earlier: earlier})
		due = result.Work
		n.noteGates(result.Failure())
	}
	switch {
	case n.Healthy(n.WantedPod()):
		n.sets |= updatedAvailable
	case n.HeldWithoutPod():
		n.sets |= deferred
	case excused:
		n.sets |= deferred | down
	default:
		n.sets |= unavailableAfterUpdate
	}
	return due
}

// fileUnreached files a covered node that holds no slot, and whose goal is the stable revision. Reached is set if it is in
// status.progress.reached.
func (n *node) fileUnreached(reached, excused bool) {
	rollout := &n.DaemonSet.Rollout
	if !n.HasHealthyPod() {
		n.sets |= down
		if rollout.State == view.Halted && reached && !excused {
			n.sets |= unavailableAfterUpdate
		}
	}
	var pod *cluster.Pod
	if live := n.Live(); len(live) > 0 {
		pod = live[0]
	}
	able := n.CanCreate() && !n.Entry.Node.Down()
	switch {
	case rollout.State == view.Advancing:
		n.queueForTarget(pod)
	case pod == nil || n.WantedPod() != nil:
	case n.Updated && n.Goal.Source != view.FromRollcall && rollout.State != view.Starting && n.Goal.OnStable != placement.Run:
		n.sets |= noRollbackPlacement
	case n.Updated && n.Goal.Source == view.FromWebhook && rollout.State == view.Halted && !reached:
		if n.sets |= bypassedWebhook; !able {
			n.sets |= deferred
		}
	case rollout.Frozen():
	case rollout.State == view.RollingBack && !rollout.GivenUp(pod):
		// The rollout never touched the node, so the rollback does not either.
	case !able:
		n.sets |= deferred
	default:
		n.queue(pod, rollout.GivenUp(pod))
	}
}

// queueForTarget has a node wait for its wave, unless the wave cannot wait for the node. Its live pod may be nil.
func (n *node) queueForTarget(pod *cluster.Pod) {
	rollout := &n.DaemonSet.Rollout
	if pod != nil && n.Goal.Source == view.FromWebhook && rollout.IsTarget(pod) {
		n.sets |= bypassedWebhook
	}
	isGivenUp := pod != nil && (rollout.GivenUp(pod) || n.in(bypassedWebhook))
	// A node without a pod gets the stable one first, unless that is just what the API server refuses.
	replaceable := pod != nil || (len(n.Pods) == 0 && n.Writes.CreateRefusals > 0)
	able := replaceable && !n.Entry.Node.Down() && (isGivenUp || !pod.Unschedulable())
	switch {
	case able && n.Verdict.Outcome == placement.Run:
		n.queue(pod, isGivenUp)
	case able && isGivenUp && !pod.Ready && n.CanCreate():
		// The target cannot be scheduled here, so no wave will replace this broken pod. File the node after the last wave,
		// where grantToWave returns it to stable.
		n.wave = policy.WaveID{Index: len(n.DaemonSet.Rules.Rollout.Waves)}
		n.sets = n.sets&^member | givenUpUnready
	case n.in(member):
		n.sets |= deferred
	}
}

// queue puts a node in line for a slot.
func (n *node) queue(pod *cluster.Pod, isGivenUp bool) {
	switch {
	case isGivenUp && !pod.Ready:
		n.sets |= givenUpUnready
	case n.DaemonSet.Rules.Rollout.WaitForDrain && !n.Entry.Node.Drained:
		n.sets |= undrained
	case isGivenUp:
		n.sets |= givenUpReady
	case pod == nil || !pod.Ready:
		n.sets |= outdatedUnready
	default:
		n.sets |= outdatedReady
	}
}

// offerToWave marks a node that the counted wave with the given index could take from a later one.
func (n *node) offerToWave(counted int) {
	switch {
	case n.wave.Index <= counted || !n.in(member) || n.in(deferred) || n.Entry.Node.Down():
	case !n.DaemonSet.Rules.Rollout.Waves[counted].Matches(n.Entry.Node):
	case n.in(undrained):
		n.sets |= undrainedCandidate
	default:
		n.sets |= candidate
	}
}

package plan

import (
	"slices"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
)

// takeAim decides which revision a node is to run, and whether it may run any.
func (a *assessor) takeAim() {
	onTarget := a.entry.Verdict
	a.want, a.verdict, a.onStable = a.stance.target, onTarget, onTarget
	a.keep = onTarget.Outcome != placement.Remove
	if a.stance.mode == unpaced || a.stance.mode == settled {
		a.want = a.stance.stable
		return
	}
	a.onStable = a.stance.stableRules.Judge(a.entry.Node)
	a.keep = a.onStable.Outcome != placement.Remove || (a.keep && a.stance.mode != returning)
	if a.options.Companion {
		a.keep = onTarget.Outcome != placement.Remove
	}
	if a.stance.mode == advancing {
		a.ranTarget = a.earlier.ranTarget || a.options.Pins
		if pods := a.entry.Pods; len(pods) > 0 {
			a.ranTarget = a.wantedPod() != nil || (len(a.live) == 0 && a.wants(pods[len(pods)-1]))
		}
		a.ranTarget = a.ranTarget && (!a.options.Pins || a.memory.reached[a.name()])
		// A hold does not take a node out of the rollout while it runs the target, or when it comes of the node's death.
		stillTried := onTarget.Outcome == placement.Hold && (a.wantedPod() != nil || a.entry.Node.Down())
		if a.reachedByRollout() && (onTarget.Outcome <= a.onStable.Outcome || stillTried) {
			return
		}
	}
	a.want, a.verdict = a.stance.stable, a.onStable
	if a.options.Companion && onTarget.Outcome > a.onStable.Outcome {
		// The stock controller creates no pod there, of any revision.
		a.verdict = onTarget
	}
}

func (a *assessor) reachedByRollout() bool {
	if slot, ok := a.heldSlot(); ok {
		return a.stance.target.Is(slot.Revision)
	}
	return a.ranTarget || (a.stance.admitsNew && a.newcomer())
}

// newcomer reports whether only the target admits the node, and there is no old pod to replace.
func (a *assessor) newcomer() bool {
	return a.entry.Verdict.Outcome == placement.Run && a.onStable.Outcome != placement.Run &&
		!slices.ContainsFunc(a.live, func(pod *cluster.Pod) bool { return !a.stance.target.Runs(pod) || a.spent(pod) })
}

// healthy reports whether a pod, which may be nil, is doing its job on the node.
func (t *track) healthy(pod *cluster.Pod) bool {
	return pod != nil && pod.Live() && t.entry.Node != nil && t.entry.Node.Ready && t.entry.Available(pod)
}

// followRollout files a node for a paced rollout.
func (a *assessor) followRollout() {
	if a.entry.Node.Leaving {
		a.tendLeaving()
		return
	}
	if a.options.Companion && a.onStable.Outcome == placement.Run && a.entry.Verdict.Outcome == placement.Remove {
		a.sets.add(dropped)
	}
	slot, holdsSlot := a.heldSlot()
	newcomer := a.stance.mode == advancing && !holdsSlot && a.newcomer()
	if a.stance.mode == advancing {
		a.joinWave(newcomer)
	}
	if a.verdict.Outcome == placement.Run || (a.keep && len(a.entry.Pods) > 0) {
		a.sets.add(covered)
	}
	switch {
	case holdsSlot:
		a.workSlot(slot)
	case a.stance.mode == advancing && a.want == a.stance.target && a.keep:
		a.watchReached(newcomer)
	case newcomer:
		a.sets.add(unadmitted)
	case a.sets.has(covered):
		a.fileUnreached()
	case a.sets.has(member):
		a.sets.add(deferred)
	}
	if a.stance.mode == advancing {
		a.offerToWave()
	}
}

// tendLeaving plans for a node that is being scaled down, and so takes no slot. That can last for hours, in which its
// workloads need the daemon: a pod that an abandoned revision broke is still replaced.
func (a *assessor) tendLeaving() {
	if len(a.live) != 1 || !a.stance.gaveUp(a.live[0]) || a.want != a.stance.stable || a.stance.mode == advancing {
		return
	}
	a.sets.add(deferred)
	if pod := a.live[0]; !pod.Ready && !a.options.Companion && !a.stance.frozen() && a.verdict.Outcome == placement.Run && len(a.actions) == 0 {
		a.actions = append(a.actions, a.retirement(a.track, pod))
	}
}

// joinWave finds the node's wave. One that the target does not admit is filed past the last.
func (a *assessor) joinWave(newcomer bool) {
	waves := a.rules.Rollout.Waves
	a.wave = policy.WaveID{Index: len(waves)}
	if pod := a.wantedPod(); pod != nil && a.want == a.stance.target {
		a.sets.add(updated)
	}
	outcome := a.entry.Verdict.Outcome
	hasPart := outcome == placement.Run || (outcome == placement.Hold && (len(a.entry.Pods) > 0 || a.want == a.stance.target))
	if hasPart && !newcomer {
		a.wave = waves.Of(a.entry.Node, a.memory.chosen[a.name()])
		a.sets.add(member)
	}
}

// watchReached files a node that has the target and no longer holds a slot.
func (a *assessor) watchReached(newcomer bool) {
	pod := a.wantedPod()
	excused := a.memory.excused[a.name()] || (newcomer && (!a.entry.Node.Ready || pod.Unschedulable()))
	if !excused && !a.heldEmpty() {
		if a.breach = a.applyGates(pod, spell{}); a.breach != nil {
			a.sets.add(failing)
		}
	}
	switch {
	case a.healthy(pod):
		a.sets.add(proven)
	case a.heldEmpty():
		a.sets.add(deferred)
	case excused:
		a.sets.add(deferred, down)
	default:
		a.sets.add(relapsed)
	}
}

// heldEmpty reports whether the node has no wanted pod and can get none, though nothing is wrong with its health.
func (a *assessor) heldEmpty() bool {
	node := a.entry.Node
	return a.verdict.Outcome != placement.Run && a.wantedPod() == nil && node.Ready && len(node.Pressure) == 0
}

// fileUnreached files a covered node that holds no slot and that the rollout has not reached.
func (a *assessor) fileUnreached() {
	if !slices.ContainsFunc(a.live, a.healthy) {
		a.sets.add(down)
		if a.stance.mode == halted && a.memory.reached[a.name()] && !a.memory.excused[a.name()] {
			a.sets.add(relapsed)
		}
	}
	var pod *cluster.Pod
	if len(a.live) > 0 {
		pod = a.live[0]
	}
	switch {
	case a.stance.mode == advancing:
		a.queueForTarget(pod)
	case pod == nil || a.wantedPod() != nil:
	case a.options.Companion && a.stance.mode != starting && a.entry.Updated && a.onStable.Outcome != placement.Run:
		a.sets.add(marooned)
	case a.stance.mode == halted && a.options.Pins && a.entry.Updated && !a.memory.reached[a.name()]:
		a.sets.add(slipped)
		if a.verdict.Outcome != placement.Run || a.entry.Node.Down() {
			a.sets.add(deferred)
		}
	case a.stance.frozen():
	case a.stance.mode == returning && !a.stance.gaveUp(pod):
		// The rollout never touched it, so the rollback does not either.
	case a.verdict.Outcome != placement.Run || a.entry.Node.Down():
		a.sets.add(deferred)
	default:
		a.queue(pod, a.stance.gaveUp(pod))
	}
}

// queueForTarget has a node wait for its wave, unless the wave cannot wait for it. Its live pod may be nil.
func (a *assessor) queueForTarget(pod *cluster.Pod) {
	if pod != nil && a.options.Pins && a.stance.target.Runs(pod) && !a.spent(pod) {
		a.sets.add(slipped)
	}
	gaveUp := pod != nil && (a.stance.gaveUp(pod) || a.sets.has(slipped))
	// A node without a pod gets the stable one first, unless that is just what the server refuses.
	replaceable := pod != nil || (len(a.entry.Pods) == 0 && a.refusals > 0)
	able := replaceable && !a.entry.Node.Down() && (gaveUp || !pod.Unschedulable())
	switch {
	case able && a.entry.Verdict.Outcome == placement.Run:
		a.queue(pod, gaveUp)
	case able && gaveUp && !pod.Ready && a.verdict.Outcome == placement.Run:
		// No wave will mend it, as the target does not admit it. Filed past the last, it goes back to stable.
		a.wave = policy.WaveID{Index: len(a.rules.Rollout.Waves)}
		a.sets.remove(member)
		a.sets.add(broken)
	case a.sets.has(member):
		a.sets.add(deferred)
	}
}

// queue puts a node in line for a slot.
func (a *assessor) queue(pod *cluster.Pod, gaveUp bool) {
	switch {
	case gaveUp && !pod.Ready:
		a.sets.add(broken)
	case a.rules.Rollout.WaitForDrain && !a.entry.Node.Drained:
		a.sets.add(undrained)
	case gaveUp:
		a.sets.add(abandoned)
	case pod == nil || !pod.Ready:
		a.sets.add(unready)
	default:
		a.sets.add(ready)
	}
}

// offerToWave marks a node that the counted wave in progress could take from a later one.
func (a *assessor) offerToWave() {
	picking := a.stance.picking
	if picking < 0 || a.wave.Index <= picking || !a.sets.has(member) || a.sets.has(deferred) || a.entry.Node.Down() {
		return
	}
	switch {
	case !a.rules.Rollout.Waves[picking].Matches(a.entry.Node):
	case a.sets.has(undrained):
		a.sets.add(undrainedCandidate)
	default:
		a.sets.add(candidate)
	}
}

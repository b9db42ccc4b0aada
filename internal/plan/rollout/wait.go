package rollout

import (
	"slices"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/plan/slot"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
	"rollcall.dev/rollcall/internal/text"
)

// Wave returns the title of a node's wave; empty unless a rollout is advancing, and the node has a part in it.
func (p *Pacer) Wave(name string) string {
	if n, sets := p.nodes.Get(name); sets&member != 0 {
		return p.ds.Rules.Rollout.Waves.Title(n.wave)
	}
	return ""
}

// Wait returns why a paced rollout has not updated a node; nil if it waits for nothing. Phase is the stored one.
func (p *Pacer) Wait(name string, phase v1alpha1.Phase) *work.Wait {
	n, _ := p.nodes.Get(name)
	state, holder := p.ds.Rollout.State, p.slots.Holder(name)
	wait := func(code work.WaitCode, message string) *work.Wait { return &work.Wait{Code: code, Message: message} }
	held := wait(work.WaitRolloutHeld, "the rollout is "+string(phase))
	switch s, holdsSlot := p.slots.Held(n.Entry); {
	case holdsSlot && holder.State != slot.Void && holder.State != slot.Completed && state != view.Halted:
		return wait(work.WaitUpdating, "it holds a slot, to get revision "+s.Revision)
	case n.Verdict.Outcome == placement.Remove:
		return wait(work.WaitKeptByStable, "stable revision "+p.ds.Rollout.Stable.Hash+" admits the node, and keeps it until a rollout has passed every wave")
	case n.in(bypassedWebhook):
		return wait(work.WaitBypassedWebhook, "its pod got the target while the webhook was away; it will be put back when that is safe")
	case n.in(awaitingFirstWave):
		return wait(work.WaitForWave, "only the new revision admits the node, so it waits for the first wave to pass")
	case n.in(undrained):
		return wait(work.WaitForDrain, "the policy updates a node only once it is cordoned and empty of other workloads")
	case state == view.Halted || (state == view.RollingBack && !n.in(inLine)):
		if n.Pod() == nil && n.Verdict.Outcome != placement.Run {
			return nil
		}
		return held
	case n.Updated || (n.Pod() == nil && !n.in(inLine)):
		return nil
	case n.Verdict.Outcome == placement.Hold && !n.Entry.Node.Down():
		return work.NoReplacement
	case n.in(deferred) || n.Entry.Node.Leaving:
		return wait(work.WaitDeferred, "the rollout passes over this node, which catches up when it is able")
	case phase == v1alpha1.PhasePaused || phase == v1alpha1.PhaseWaiting:
		return held
	}
	at, started := p.ds.Rules.Rollout.Waves.At(p.stored.Progress)
	if state == view.Starting || (state == view.Advancing && (!started || n.wave.Compare(at) > 0)) {
		return wait(work.WaitForWave, "the rollout has not reached its wave")
	}
	return work.ForSlot(p.budgetUsers())
}

// budgetUsers names the first few nodes that use up the budget.
func (p *Pacer) budgetUsers() string {
	const enough = 3
	stored := p.slots.Stored()
	names := p.nodes.All(unavailableAfterUpdate).FirstNames(enough)
	for _, s := range stored[:min(len(stored), enough)] {
		names = append(names, s.Node)
	}
	return text.FirstFew(slices.Values(names), p.nodes.Size(unavailableAfterUpdate)+len(stored))
}

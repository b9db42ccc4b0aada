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
func (t *Tracker) Wave(name string) string {
	if n, sets := t.nodes.Get(name); sets&Member != 0 {
		return t.ds.Rules.Rollout.Waves.Title(n.Wave)
	}
	return ""
}

// Positions returns where the nodes with a slot stand.
func (t *Tracker) Positions() []slot.Position { return t.slots.Positions() }

// Wait returns why a paced rollout has not updated a node; nil if it waits for nothing. Phase is the stored one.
func (t *Tracker) Wait(name string, phase v1alpha1.Phase) *work.Wait {
	n, _ := t.nodes.Get(name)
	state := t.ds.Rollout.State
	wait := func(code work.WaitCode, message string) *work.Wait { return &work.Wait{Code: code, Message: message} }
	held := wait(work.WaitRolloutHeld, "the rollout is "+string(phase))
	position, underWay := t.slots.Position(name)
	switch s, holdsSlot := t.slots.Held(n.Entry); {
	case underWay && position.Undoing:
		return wait(work.WaitUpdating, "its update has ended: "+position.String())
	case underWay && holdsSlot && state != view.Halted:
		return wait(work.WaitUpdating, t.ds.History.WithImages("it is being updated to revision "+s.Revision, s.Revision)+": "+position.String())
	case n.Verdict.Outcome == placement.Remove:
		return wait(work.WaitKeptByStable, t.ds.History.WithImages("stable revision "+t.ds.Rollout.Stable.Hash, t.ds.Rollout.Stable.Hash)+
			" admits the node, and keeps it until a rollout has passed every wave")
	case n.In(Dropped) && t.stored.Removals.ForTemplate:
		return wait(work.WaitRemovalHeld, "the new revision would not run on the node, and is held as it drops too many")
	case n.In(BypassedWebhook):
		return wait(work.WaitBypassedWebhook, "its pod got the target while the webhook was away; it will be put back when that is safe")
	case n.In(AwaitingFirstWave):
		return t.batchWait(phase, held)
	case state == view.Starting && t.ds.Rollout.Installing() && n.Verdict.Outcome == placement.Run && !n.CanCreate():
		return t.batchWait(phase, held)
	case n.In(Deferred) && n.obstacle.Reason != "":
		return wait(work.WaitDeferred, "the rollout passes over this node, whose drain did not finish; it is waiting for "+n.obstacle.Message)
	case n.In(Undrained):
		return wait(work.WaitForDrain, "the policy updates a node only once it is cordoned and empty of other workloads")
	case state == view.Halted || (state == view.RollingBack && !n.In(InLine)):
		if n.Pod() == nil && n.Verdict.Outcome != placement.Run {
			return nil
		}
		return held
	case n.Updated || (n.Pod() == nil && !n.In(InLine)):
		return nil
	case n.Verdict.Outcome == placement.Hold && !n.Entry.Node.Down():
		return work.NoReplacement
	case n.In(Deferred) || n.Entry.Node.Leaving:
		return wait(work.WaitDeferred, "the rollout passes over this node, which catches up when it is able")
	case phase == v1alpha1.PhasePaused || phase == v1alpha1.PhaseWaiting:
		return held
	}
	at, started := t.ds.Rules.Rollout.Waves.At(t.stored.Progress)
	if state == view.Starting || (state == view.Advancing && (!started || n.Wave.Compare(at) > 0)) {
		return wait(work.WaitForWave, "the rollout has not reached its wave")
	}
	return work.ForSlot(t.budgetUsers())
}

// budgetUsers names the first few nodes that use up the budget.
func (t *Tracker) budgetUsers() string {
	const enough = 3
	stored := t.slots.Stored()
	names := t.nodes.All(UnavailableAfterUpdate).FirstNames(enough)
	for _, s := range stored[:min(len(stored), enough)] {
		names = append(names, s.Node)
	}
	return text.FirstFew(slices.Values(names), t.nodes.Size(UnavailableAfterUpdate)+len(stored))
}

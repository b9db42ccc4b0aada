package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/revision"
)

// WaitCode is the kind of a Wait. Its values appear in JSON output.
type WaitCode string

// The values of WaitCode.
const (
	WaitBackOff      WaitCode = "BackOff"
	WaitRemovalGrace WaitCode = "RemovalGrace"
	WaitRemovalHeld  WaitCode = "RemovalHeld"
	WaitOnDelete     WaitCode = "OnDelete"
	WaitForSlot      WaitCode = "WaitingForSlot"
	WaitForWave      WaitCode = "WaitingForWave"
	WaitForDrain     WaitCode = "WaitingForDrain"
	// WaitRolloutHeld is a rollout that, as a whole, is paused, waiting, halted or rolled back.
	WaitRolloutHeld WaitCode = "RolloutHeld"
	// WaitDeferred is a node that the rollout passes over for now.
	WaitDeferred WaitCode = "Deferred"
	// WaitNoReplacement is an outdated pod on a node that can get no new one.
	WaitNoReplacement WaitCode = "NoReplacement"
	// WaitKeptByStable is a node that only the stable revision admits.
	WaitKeptByStable WaitCode = "KeptByStable"
	// WaitSlipped is a node that got the target before the rollout reached it.
	WaitSlipped WaitCode = "SlippedThrough"
	// WaitUpdating is a node that holds a slot.
	WaitUpdating WaitCode = "Updating"
)

// Wait is why a node is not yet as the DaemonSet's template would have it.
type Wait struct {
	Code    WaitCode
	Message string
}

// Standing is the planner's view of one node.
type Standing struct {
	// Entry has the node's state, pods and eligibility under the DaemonSet's template. It is valid until the planner
	// is next changed.
	*fleet.Entry

	// Want is the revision that a new pod on the node would be of.
	Want *revision.Revision
	// Wave is the node's wave while a paced rollout advances. A counted wave that has not begun may yet take the node.
	Wave string
	// Due are the node's actions that wait for no budget.
	Due []Action
	// Wait is nil when the node waits for nothing.
	Wait *Wait
}

// Survey is the planner's view of a DaemonSet.
type Survey struct {
	Counts fleet.Counts
	// Nodes are the nodes that exist, by name.
	Nodes   []Standing
	History *revision.History
	// Stable is nil unless a policy paces the DaemonSet and has a stable revision.
	Stable *revision.Revision
	// OutdatedHashes are the revisions of available pods that are not updated, the most common first.
	OutdatedHashes []string
}

// Counts returns the fleet's counts. It decides nothing.
func (p *Planner) Counts(now time.Time) fleet.Counts {
	p.prepare(now.Truncate(Resolution))
	return p.fleet.Counts()
}

// Find returns the revision with the given hash, or nil, as of the last Plan or Survey.
func (p *Planner) Find(hash string) *revision.Revision {
	if p.history == nil {
		return nil
	}
	return p.history.Find(hash)
}

// Survey returns how every node stands, and why. It decides nothing, and visits every node.
func (p *Planner) Survey(now time.Time) Survey {
	p.prepare(now.Truncate(Resolution))
	survey := Survey{Counts: p.fleet.Counts(), History: p.history, Stable: p.stance.knownStable(), OutdatedHashes: p.fleet.OutdatedHashes()}
	queued := p.queueWait()
	for _, t := range p.tracks {
		if t.entry.Node == nil {
			continue
		}
		standing := Standing{Entry: t.entry, Want: t.want, Due: t.actions, Wait: p.waitOf(t, queued)}
		if t.sets.has(member) {
			standing.Wave = p.rules.Rollout.Waves.Title(t.wave)
		}
		survey.Nodes = append(survey.Nodes, standing)
	}
	slices.SortFunc(survey.Nodes, func(a, b Standing) int { return cmp.Compare(a.Name, b.Name) })
	return survey
}

// queueWait is the wait of every node whose turn is only a matter of the budget.
func (p *Planner) queueWait() *Wait {
	holders := slices.Collect(p.index.all(overBudget, relapsed))
	for _, slot := range p.memory.Slots {
		if t, ok := p.tracks[slot.Node]; ok && p.stance.mode != unpaced {
			holders = append(holders, t)
		}
	}
	if len(holders) == 0 {
		return &Wait{WaitForSlot, "waiting for its turn to be updated"}
	}
	return &Wait{WaitForSlot, "waiting for a slot, held by " + nameNodes(slices.Values(holders), len(holders))}
}

func (p *Planner) waitOf(t *track, queued *Wait) *Wait {
	e := t.entry
	outdated := e.Pod() != nil && !e.Updated
	switch {
	case t.sets.has(removable) || (p.memory.Removals.Held > 0 && (t.sets.has(inGrace) || (t.sets.has(excluded) && p.stance.mode == advancing))):
		return &Wait{WaitRemovalHeld, "the pod stays, as removing it would pass the policy's removal.limit"}
	case t.wait != nil || !t.keep:
		return t.wait
	case p.stance.mode != unpaced:
		return p.pacedWait(t, queued)
	case t.sets.has(replaceable) && t.sets.has(overBudget):
		return &Wait{WaitForSlot, "a write for this node went unanswered, and is repeated once the budget has room"}
	case t.sets.has(replaceable):
		return queued
	case outdated && p.ds.Strategy.OnDelete:
		return &Wait{WaitOnDelete, "under OnDelete, the pod is updated only when someone deletes it"}
	case outdated && e.Verdict.Outcome != placement.Run && p.policy != nil:
		return noReplacement
	case t.sets.has(stranded):
		return &Wait{WaitNoReplacement, "the pod will be deleted and not replaced, once enough other nodes are available"}
	default:
		return nil
	}
}

var noReplacement = &Wait{WaitNoReplacement, "the outdated pod stays, because the node can get no new one"}

func (p *Planner) pacedWait(t *track, queued *Wait) *Wait {
	e, status := t.entry, &p.policy.Status
	waitsForSlot := slices.ContainsFunc(inLine, t.sets.has)
	held := &Wait{WaitRolloutHeld, fmt.Sprintf("the rollout is %s: %s", status.Phase, status.Reason)}
	switch slot, holdsSlot := p.memory.slots[e.Name]; {
	case holdsSlot && t.slot != slotVoid && t.slot != slotDone && p.stance.mode != halted:
		return &Wait{WaitUpdating, "it holds a slot, to get revision " + slot.Revision}
	case e.Verdict.Outcome == placement.Remove:
		return &Wait{WaitKeptByStable, "stable revision " + p.stance.stable.Hash + " admits the node, and keeps it until a rollout has passed every wave"}
	case t.sets.has(slipped):
		return &Wait{WaitSlipped, "its pod got the target while the webhook was away; it will be put back when that is safe"}
	case t.sets.has(unadmitted):
		return &Wait{WaitForWave, "only the new revision admits the node, so it waits for the first wave to pass"}
	case t.sets.has(undrained):
		return &Wait{WaitForDrain, "the policy updates a node only once it is cordoned and empty of other workloads"}
	case p.stance.mode == halted || (p.stance.mode == returning && !waitsForSlot):
		if e.Pod() == nil && e.Verdict.Outcome != placement.Run {
			return nil
		}
		return held
	case e.Updated || (e.Pod() == nil && !waitsForSlot):
		return nil
	case e.Verdict.Outcome == placement.Hold && !e.Node.Down():
		return noReplacement
	case t.sets.has(deferred) || e.Node.Leaving:
		return &Wait{WaitDeferred, "the rollout passes over this node, which catches up when it is able"}
	case status.Phase == v1alpha1.PhasePaused || status.Phase == v1alpha1.PhaseWaiting:
		return held
	}
	if at, ok := p.rules.Rollout.Waves.At(p.memory.Progress); p.stance.mode == starting || (p.stance.mode == advancing && (!ok || t.wave.Compare(at) > 0)) {
		return &Wait{WaitForWave, "the rollout has not reached its wave"}
	}
	return queued
}

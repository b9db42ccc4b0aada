package slot

import (
	"cmp"
	"slices"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/text"
)

// Position is where a node that holds a slot stands.
type Position struct {
	Node string            `json:"node"`
	Step v1alpha1.SlotStep `json:"step"`
	// Undoing is set once the slot has ended, while the step is taken back.
	Undoing    bool              `json:"undoing,omitempty"`
	WaitingFor v1alpha1.StepWait `json:"waitingFor,omitzero"`
}

// String says it in a phrase.
func (p Position) String() string {
	phrase := "at step " + string(p.Step)
	if p.Undoing {
		phrase = "undoing step " + string(p.Step)
	}
	if p.WaitingFor.Message != "" {
		phrase += ", waiting for " + p.WaitingFor.Message
	}
	return phrase
}

// Positions returns where the nodes with a stored slot stand, by node.
func (t *Table) Positions() (positions []Position) {
	for _, s := range t.stored {
		if p, ok := t.Position(s.Node); ok {
			positions = append(positions, p)
		}
	}
	return positions
}

// Position returns where a node stands; false if it has no slot, or one that is about to go or has halted. Of the steps before Replace it
// gives what is stored, since a command that only reads cannot run them.
func (t *Table) Position(node string) (Position, bool) {
	i, ok := find(t.stored, node)
	h := t.holders[node]
	if !ok || h == nil || h.Entry.Node == nil || h.Entry.Node.UID != t.stored[i].NodeUID {
		return Position{}, false
	}
	s := t.stored[i]
	p := Position{Node: node, Step: cmp.Or(s.Step, v1alpha1.StepReplace), Undoing: s.Releasing, WaitingFor: s.WaitingFor}
	switch {
	case s.Releasing:
		p.Step = h.undoes
		return p, h.needsUndo
	case p.Step != v1alpha1.StepReplace && oldPodRemains(h.Node):
		return p, true
	case h.State == Void || h.State == Completed || (h.State == Stale && h.DaemonSet.Rollout.State == view.Halted):
		return Position{}, false
	}
	p.Step, p.WaitingFor = h.replacement()
	return p, true
}

// replacement says how far the pod's replacement has come. That shows in the pods, so it is not stored.
func (h *Holder) replacement() (v1alpha1.SlotStep, v1alpha1.StepWait) {
	pod := h.WantedPod()
	old := slices.IndexFunc(h.Pods, func(other *cluster.Pod) bool { return other != pod })
	switch {
	case h.AwaitsSubstitute(pod):
		return v1alpha1.StepVerify, Waiting(v1alpha1.WaitNewPod, "pod %s to keep working with the later content of its ConfigMaps", pod.Name).Wait
	case pod != nil && (!h.Healthy(pod) || old < 0):
		return v1alpha1.StepVerify, Waiting(v1alpha1.WaitNewPod, "pod %s to be available", pod.Name).Wait
	case pod != nil:
		return v1alpha1.StepVerify, Waiting(v1alpha1.WaitOldPod, "pod %s to end", h.Pods[old].Name).Wait
	case old < 0 || h.DaemonSet.Strategy.Surge:
		return v1alpha1.StepReplace, Waiting(v1alpha1.WaitNewPod, "the new pod to be created").Wait
	default:
		return v1alpha1.StepReplace, Waiting(v1alpha1.WaitOldPod, "pod %s to end", h.Pods[old].Name).Wait
	}
}

// Note returns a clause for the policy's reason, on the first slot whose stored step waits for something; empty if none does.
func (d *Draft) Note() (note string) {
	if d.table.classes.Size(waiting) == 0 {
		return ""
	}
	others := 0
	for _, s := range d.slots {
		switch {
		case s.WaitingFor.Message == "":
		case note == "":
			note = "; " + s.Node + " is waiting for " + s.WaitingFor.Message
		default:
			others++
		}
	}
	if others > 0 {
		note += " (status.slots has the waits of " + text.Count(others, "more node") + ")"
	}
	return note
}

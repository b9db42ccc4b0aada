package slot

import (
	"slices"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/plan/index"
	"rollcall.dev/rollcall/internal/plan/view"
)

// Class is a kind of stored slot that a decision looks for, so that it need not visit all of them. Each State is one too.
type Class uint64

// The values of Class. A slot can be in several.
const (
	// Ended slots are Void or Completed, or their node is gone.
	Ended Class = 1 << (iota + Releasing + 1)
	// AwaitingPod slots go on, and their node has no pod of its goal yet.
	AwaitingPod
	// FromWebhook slots have actions due, and are for a revision whose pod only the webhook can make.
	FromWebhook
	// Unpinned slots are for stable, and the stock controller has given their node another pod.
	Unpinned

	// outdated slots are not stored as their assessment would have them, and waiting ones say what they wait for.
	outdated
	waiting
)

// Class returns the class of the slots in a state.
func (s State) Class() Class { return 1 << s }

// file puts a node in the classes of its stored slot and its last assessment.
func (t *Table) file(node string) {
	i, ok := find(t.stored, node)
	if !ok {
		t.classes.Delete(node)
		return
	}
	h := t.holders[node]
	t.classes.Put(index.Key{Name: node}, classesOf(t.stored[i], h), h)
}

// classesOf takes a nil holder for a node that is gone.
func classesOf(s v1alpha1.Slot, h *Holder) (classes Class) {
	add := func(class Class, applies bool) {
		if applies {
			classes |= class
		}
	}
	if h == nil {
		add(outdated, s.Releasing)
		add(waiting, s.WaitingFor.Message != "")
		return classes | Ended
	}
	switch h.State {
	case Void, Completed:
		classes = Ended
	case Unused, Working, Stuck:
		add(AwaitingPod, !slices.ContainsFunc(h.Pods, h.Goal.Revision.Runs))
	case Stale, Releasing:
	}
	add(FromWebhook, len(h.Work.Actions) > 0 && h.Goal.Source == view.FromWebhook && h.State != Releasing)
	add(Unpinned, h.Unpinned)
	add(outdated, h.step != "" || h.wait != s.WaitingFor || (s.Releasing && !h.needsUndo))
	add(waiting, h.wait.Message != "")
	return classes | h.State.Class()
}

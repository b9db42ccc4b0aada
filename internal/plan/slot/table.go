// Package slot takes a node through the steps of its update. A slot is one node's permission to be updated. It is stored
// in the policy's status before anything is done under it, and this package is the only writer of status.slots. Which
// node gets a slot, and when, is for package pace to say.
package slot

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/plan/gate"
	"rollcall.dev/rollcall/internal/plan/index"
	"rollcall.dev/rollcall/internal/plan/status"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
)

// State is how a node stands with its stored slot. docs/architecture.md has the diagram.
type State uint8

// The values of State.
const (
	// Void can come to nothing, and is to be released.
	Void State = iota
	// Unused still has its old pod and no new one, so releasing it costs nothing.
	Unused
	// Working has begun to replace the pod, or may have.
	Working
	// Completed has done every step, and is to be released.
	Completed
	// Stale is for a revision that is no longer to be rolled out, and its node is not well.
	Stale
	// Stuck is for the stable revision, which does not start on the node.
	Stuck
	// Releasing has been released, and is undoing its steps.
	Releasing
)

// Holder is the assessment of a node that has a stored slot.
type Holder struct {
	*view.Node

	State State
	// Judged is set if the node gates applied. Record is then the node's new record, and Failure is set if the slot's
	// revision is to blame for one that failed.
	Judged  bool
	Record  gate.Record
	Failure *gate.Result
	// Unpinned is set when the slot is for stable, and the stock controller has given the node another pod.
	Unpinned bool
	// Work is what the steps need done.
	Work work.List
	// Undrained is set when the slot is Void because its drain gave up.
	Undrained *v1alpha1.UndrainedNode

	// step is the one that the slot is to name next; empty if the stored one is right.
	step v1alpha1.SlotStep
	// wait is what the slot is to say that it waits for.
	wait v1alpha1.StepWait
	// needsUndo is set while releasing the slot would leave something to undo, and undoes is then the first step to be undone.
	needsUndo bool
	undoes    v1alpha1.SlotStep
}

// Table is the stored slots of one DaemonSet, and the assessments of their nodes.
type Table struct {
	steps []Step
	// stored is ordered by node. It is shared with the policy and with drafts, and so never changed.
	stored  []v1alpha1.Slot
	holders map[string]*Holder
	classes index.Index[Class, *Holder]
}

// NewTable returns a table with no slot, whose slots will go through the given steps.
func NewTable(steps []Step) *Table { return &Table{steps: steps, holders: map[string]*Holder{}} }

func find(slots []v1alpha1.Slot, node string) (int, bool) {
	return slices.BinarySearchFunc(slots, node, func(s v1alpha1.Slot, node string) int { return cmp.Compare(s.Node, node) })
}

// Load takes the stored slots, and returns the nodes that must be assessed again for them.
func (t *Table) Load(stored []v1alpha1.Slot) sets.Set[string] {
	before, changed := t.stored, sets.New[string]()
	byNode := func(a, b v1alpha1.Slot) int { return cmp.Compare(a.Node, b.Node) }
	if t.stored = slices.Clip(stored); !slices.IsSortedFunc(stored, byNode) {
		t.stored = slices.SortedFunc(slices.Values(stored), byNode)
	}
	for after := t.stored; len(before)+len(after) > 0; {
		switch {
		case len(after) == 0 || (len(before) > 0 && before[0].Node < after[0].Node):
			changed.Insert(before[0].Node)
			before = before[1:]
		case len(before) == 0 || before[0].Node != after[0].Node:
			changed.Insert(after[0].Node)
			after = after[1:]
		default:
			if !status.SameSlot(before[0], after[0]) {
				changed.Insert(after[0].Node)
			}
			before, after = before[1:], after[1:]
		}
	}
	for node := range changed {
		t.file(node)
	}
	return changed
}

// Stored returns the stored slots, by node.
func (t *Table) Stored() []v1alpha1.Slot { return t.stored }

// Held returns the stored slot that permits a node's update, if it has one.
func (t *Table) Held(e *fleet.Entry) (v1alpha1.Slot, bool) {
	i, ok := find(t.stored, e.Name)
	if !ok || e.Node == nil {
		return v1alpha1.Slot{}, false
	}
	s := t.stored[i]
	return s, s.NodeUID == e.Node.UID && !e.Node.Leaving && !s.Releasing
}

// Holder returns the last assessment of a node with a stored slot; nil for any other node.
func (t *Table) Holder(node string) *Holder { return t.holders[node] }

// Remove forgets a node that is gone with all its pods.
func (t *Table) Remove(node string) {
	delete(t.holders, node)
	t.file(node)
}

// Assess works out how a node stands with its stored slot; it returns nil if there is none. The caller fills in the view,
// Excused and HasWork. Earlier is the gates' record from the node's last assessment.
func (t *Table) Assess(n Node, gates gate.NodeGates, earlier gate.Record) *Holder {
	i, ok := find(t.stored, n.Name)
	if !ok {
		t.Remove(n.Name)
		return nil
	}
	n.Slot = t.stored[i]
	h := &Holder{Node: n.Node}
	t.holders[n.Name] = h
	defer t.file(n.Name)
	if n.Entry.Node == nil || n.Entry.Node.UID != n.Slot.NodeUID {
		// Whatever the steps did has gone with the node.
		return h
	}
	step, undo := t.undo(n)
	h.undoes, h.needsUndo = step, undo.Progress == Pending
	if n.Slot.Releasing {
		h.State, h.Work, h.wait = Releasing, undo.Work, undo.Wait
	} else if _, held := t.Held(n.Entry); held && n.DaemonSet.Rollout.State != view.Unpaced {
		t.advance(h, n, gates, earlier)
		h.awaitWatch()
	}
	for i := range h.Work.Actions {
		h.Work.Actions[i].NeedsSlot = true
	}
	if h.needsUndo && h.staysIndefinitely(n.Slot.Since.Time) {
		h.Work.Add(undo.Work)
		h.wait = undo.Wait
	}
	return h
}

// awaitWatch keeps a slot from ending, or from counting as unused, while its node may have lost a pod that the watch still shows.
// Another node would get the slot, and two would be without their daemon.
func (h *Holder) awaitWatch() {
	if h.State != Void && h.State != Unused && h.State != Completed {
		return
	}
	if slices.ContainsFunc(h.Pods, func(pod *cluster.Pod) bool { return pod.Live() && h.Writes.MayBeReplacing(pod, h.DaemonSet.Now) }) {
		h.State, h.Failure = Working, nil
	}
}

// staysIndefinitely reports whether a slot may last for any time, and so must keep nothing on its node: in a halt, and while a new
// daemon that has no deadline does not start.
func (h *Holder) staysIndefinitely(since time.Time) bool {
	ds := h.DaemonSet
	if h.State != Working || !h.Goal.Staged || oldPodRemains(h.Node) {
		return h.State == Stuck || (h.State == Stale && ds.Rollout.State == view.Halted)
	}
	// Pods that keep failing are each too young for the deadline, which then counts from the slot.
	if pod := h.WantedPod(); pod != nil {
		since = pod.Created
	} else if !slices.ContainsFunc(h.Pods, (*cluster.Pod).Finished) {
		return h.Writes.CreateRefusals > 0
	}
	end := since.Add(ds.Rules.Rollout.Deadline)
	if end.After(ds.Now) {
		h.Work.WakeAt(end)
	}
	return !end.After(ds.Now)
}

// undo returns the last step that has something to undo, and its result; Done if none has.
func (t *Table) undo(n Node) (v1alpha1.SlotStep, Result) {
	for _, step := range slices.Backward(t.steps) {
		if result := step.Undo(n); result.Progress == Pending {
			return step.Name(), result
		}
	}
	return "", Result{Progress: Done}
}

// advance assesses a node that holds its slot.
func (t *Table) advance(h *Holder, n Node, gates gate.NodeGates, earlier gate.Record) {
	since := n.Slot.Since.Time
	n.Begun = n.Busy() || !oldPodRemains(n.Node) || (earlier.UnavailableUnder(since) && n.Slot.Step != v1alpha1.StepDrain)
	h.Unpinned = cameBackUnpinned(n)
	if state, ended := ended(n); ended {
		h.State = state
		return
	}
	switch {
	case !n.Begun:
	case awaitsDeletion(n):
		// A deletion that is lost or refused says nothing about the slot's revision.
		h.Record = gate.Waiting(since)
	case h.Unpinned && (n.DaemonSet.Rollout.State != view.Advancing || !n.HasHealthyPod()):
		// Stable is yet to be tried here, so its deadline has not started. A working pod must not hold a rollout up, though.
		h.Record = gate.Waiting(since)
	default:
		h.Judged = true
		n.Gates, h.Record = gates.Judge(gate.Node{Node: n.Node, SlotSince: since, Excused: n.Excused, Earlier: earlier})
		h.Work = n.Gates.Work
	}

	progress := t.run(h, n)
	if progress == Failed {
		h.Failure = n.Gates.Failure()
	}
	if h.State = stateAfter(progress, n); h.State == Void {
		h.Work.Actions = nil
	}
}

// ended reports whether a slot can go no further, whatever its step.
func ended(n Node) (State, bool) {
	live := n.Live()
	hasOneHealthyPod := !n.Busy() && len(live) == 1 && n.Healthy(live[0])
	// A node that goes down once it is getting the target keeps its slot, since the target may be why. So does any in a halt.
	downForOwnReasons := n.Entry.Node.Down() && n.DaemonSet.Rollout.State != view.Halted && (!n.TriesTarget() || !n.Begun || awaitsDeletion(n))
	switch {
	case !n.Goal.KeepsPod || downForOwnReasons:
		return Void, true
	case !n.Goal.Revision.Is(n.Slot.Revision) || n.Goal.Source == view.Nowhere:
		if hasOneHealthyPod {
			return Void, true
		}
		return Stale, true
	case n.HeldWithoutPod() || (!n.Begun && !n.CanCreate()) || unprepared(n):
		return Void, true
	default:
		// An excused node that has recovered with its old pod must queue again, without its excuse.
		return Void, n.Excused && hasOneHealthyPod && n.Works(live[0]) && n.WantedPod() == nil
	}
}

// run takes the steps from the stored one on, until one is not done, and returns that one's progress.
func (t *Table) run(h *Holder, n Node) Progress {
	stored := cmp.Or(n.Slot.Step, v1alpha1.StepReplace)
	first := slices.IndexFunc(t.steps, func(step Step) bool { return step.Name() == stored })
	if first < 0 {
		// A later release has stored it. The node starts over with a new slot.
		return PassedOver
	}
	for _, step := range t.steps[first:] {
		result := step.Next(n)
		if h.Undrained = result.undrained; result.Progress == Pending {
			h.wait = result.Wait
		}
		if step.Name() != stored && (len(result.Work.Actions) > 0 || mustStore(stored, step, result)) {
			h.step = step.Name()
			return Pending
		}
		if h.Work.Add(result.Work); result.Progress != Done {
			return result.Progress
		}
	}
	return Done
}

// mustStore reports whether a step that has no action is to be stored all the same, so that readers see where the node is.
func mustStore(stored v1alpha1.SlotStep, step Step, result Result) bool {
	return stored != v1alpha1.StepReplace && step.Name() != v1alpha1.StepVerify && result.Progress == Pending
}

func stateAfter(progress Progress, n Node) State {
	switch {
	case progress == Done:
		return Completed
	case progress == Pending && !n.Begun:
		return Unused
	case progress == Pending || (progress == Failed && n.TriesTarget()):
		// The rollout answers a failure of the target, and the slot stays until it has.
		return Working
	case progress == Failed && n.DaemonSet.Rollout.State != view.Advancing:
		return Stuck
	default:
		// That includes a node on which stable does not start in mid-rollout: the target may be what mends it.
		return Void
	}
}

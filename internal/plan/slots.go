package plan

import (
	"cmp"
	"iter"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/revision"
)

// slotState is how a node stands with its slot.
type slotState uint8

const (
	// slotVoid is a slot that can come to nothing, or none at all.
	slotVoid slotState = iota
	// slotUnused still has its old pod and no new one.
	slotUnused
	slotWorking
	slotDone
	// slotStale is for a revision that is no longer to be rolled out, and its node is not well.
	slotStale
	// slotStuck is for the stable revision, which does not start there.
	slotStuck
)

func (a *assessor) heldSlot() (v1alpha1.Slot, bool) {
	slot, ok := a.memory.slots[a.name()]
	return slot, ok && slot.NodeUID == a.entry.Node.UID && !a.entry.Node.Leaving
}

// workSlot files a node that holds a slot, and starts the replacement of its pod.
func (a *assessor) workSlot(slot v1alpha1.Slot) {
	pod, node := a.wantedPod(), a.entry.Node
	forward := a.stance.mode == advancing && a.want == a.stance.target
	finished := slices.ContainsFunc(a.entry.Pods, (*cluster.Pod).Finished)
	start := spell{slot: slot.Since.Time}
	begun := a.busy || pod != nil || finished || len(a.live) == 0 || a.earlier.unwell.slot.Equal(start.slot)
	a.unpinned = pod == nil && a.cameBackUnpinned(slot)

	switch {
	case !a.keep || (node.Down() && a.stance.mode != halted && (!forward || !begun)):
		a.slot = slotVoid
	case !a.want.Is(slot.Revision) || (!forward && !a.canGiveStable()):
		a.slot = slotStale
		if !a.busy && len(a.live) == 1 && a.healthy(a.live[0]) {
			a.slot = slotVoid
		}
	case a.heldEmpty() || (!begun && a.verdict.Outcome != placement.Run):
		a.slot = slotVoid
	case a.memory.excused[a.name()] && pod == nil && !a.busy && len(a.live) == 1 && a.healthy(a.live[0]):
		// The node has recovered with its old pod, and must queue again without its excuse.
		a.slot = slotVoid
	case !begun:
		a.slot = slotUnused
	case a.unpinned && (a.stance.mode != advancing || !slices.ContainsFunc(a.live, a.healthy)):
		// Stable is yet to be tried here, so its deadline has not started. A working pod must not hold a rollout up, though.
		a.slot, a.unwell = slotWorking, start
	default:
		// After a restart, only a pod that exists shows that time was spent on it and not on waiting for us.
		if pod != nil {
			start.since = slices.MaxFunc([]time.Time{start.slot, pod.Created}, time.Time.Compare)
		}
		a.judgeSlot(pod, start, forward)
	}

	working := a.slot == slotUnused || a.slot == slotWorking || a.slot == slotStuck
	if working && pod == nil && len(a.live) > 0 && len(a.actions) == 0 && !finished && a.verdict.Outcome == placement.Run && a.mayRepeat() {
		action := a.replacement(a.track, a.live[0])
		action.bySlot = true
		a.actions = append(a.actions, action)
	}
}

func (a *assessor) judgeSlot(pod *cluster.Pod, start spell, forward bool) {
	breach := a.applyGates(pod, start)
	excused := a.memory.excused[a.name()]
	switch {
	case breach != nil && forward && !excused:
		a.slot, a.breach = slotWorking, breach
		a.sets.add(failing)
	case a.healthy(pod) && len(a.live) == 1:
		a.slot = slotDone
	case a.healthy(pod) || (breach == nil && (!excused || !pod.Unschedulable())):
		a.slot = slotWorking
	case excused || a.unpinned:
		// The node was bad before, or works without stable: either way it must not keep others waiting.
		a.slot = slotVoid
	case a.stance.mode == advancing:
		// Stable does not start here, and the target may be what mends that.
		a.slot, a.breach = slotVoid, breach
	default:
		a.slot, a.breach = slotStuck, breach
	}
}

// slotHolders yields the nodes that hold a slot in the next memory.
func (s *step) slotHolders() iter.Seq[*track] {
	return func(yield func(*track) bool) {
		for _, slot := range s.next.Slots {
			if t, ok := s.tracks[slot.Node]; ok && !yield(t) {
				return
			}
		}
	}
}

func (s *step) findSlot(node string) (int, bool) {
	return slices.BinarySearchFunc(s.next.Slots, node, func(slot v1alpha1.Slot, node string) int { return cmp.Compare(slot.Node, node) })
}

// keepsSlot reports whether this step leaves a node's slot as it is stored.
func (s *step) keepsSlot(node string) bool {
	i, ok := s.findSlot(node)
	return ok && s.next.Slots[i].Revision == s.memory.slots[node].Revision
}

// freeSlots takes back the slots that are done or void. Every slot that remains has a track.
func (s *step) freeSlots() {
	var reached []string
	s.next.Slots = slices.DeleteFunc(s.next.Slots, func(slot v1alpha1.Slot) bool {
		t, ok := s.tracks[slot.Node]
		void := !ok || t.slot == slotVoid
		freed := void || t.slot == slotDone
		// A node that went back to stable in mid-rollout has yet to rejoin the line.
		s.voided = s.voided || void || (freed && s.stance.mode == advancing && !t.sets.has(updated))
		if !void && freed && t.want == s.stance.stable && s.stance.mode != advancing {
			s.next.StableTrial = v1alpha1.TrialPassed
		}
		if ok && void && t.breach != nil && t.want == s.stance.stable {
			s.next.StableTrial = v1alpha1.TrialFailed
		}
		if !freed && t.slot != slotStale && !slices.ContainsFunc(t.entry.Pods, t.want.Runs) {
			s.vacancies++
		}
		if freed && ok && t.entry.Updated && s.stance.target.Is(slot.Revision) && s.next.Progress != nil {
			reached = append(reached, slot.Node)
		}
		return freed
	})
	s.noteReached(reached)
	if s.vacancies > 0 {
		s.inquiries.forgetRationed()
	}
}

// withdrawUnusedSlots stops replacements by the target that have been granted but have not begun.
func (s *step) withdrawUnusedSlots() {
	s.next.Slots = slices.DeleteFunc(s.next.Slots, func(slot v1alpha1.Slot) bool {
		return s.tracks[slot.Node].slot == slotUnused && s.stance.target.Is(slot.Revision)
	})
}

// heedBudget withdraws the slots that have cost nothing yet, if the budget has shrunk below those in use.
func (s *step) heedBudget(budget int) {
	if len(s.next.Slots) > max(budget, 1) {
		s.next.Slots = slices.DeleteFunc(s.next.Slots, func(slot v1alpha1.Slot) bool {
			t := s.tracks[slot.Node]
			withdrawn := t.slot == slotUnused && t.healthy(t.entry.Pod())
			s.voided = s.voided || withdrawn
			return withdrawn
		})
	}
}

// staleSlots returns the nodes whose slot is yet to be aimed at another revision.
func (s *step) staleSlots() []*track {
	var stale []*track
	for t := range s.slotHolders() {
		if t.slot == slotStale && s.keepsSlot(t.name()) {
			stale = append(stale, t)
		}
	}
	return stale
}

// give gives a node a slot for a revision, or aims the one that it holds at that revision.
func (s *step) give(t *track, r *revision.Revision) {
	slot := v1alpha1.Slot{Node: t.name(), NodeUID: t.entry.Node.UID, Revision: r.Hash, Since: metav1.NewMicroTime(s.now)}
	s.granted++
	if i, held := s.findSlot(slot.Node); held {
		s.next.Slots[i] = slot
	} else {
		s.next.Slots = slices.Insert(s.next.Slots, i, slot)
	}
}

// giveBack aims a node's slot at the stable revision. If no pod can be of that, the node waits for its wave without one.
// It returns what stands in the way, if anything.
func (s *step) giveBack(t *track) report {
	if !s.canGiveStable() {
		s.withdraw(t)
		return report{}
	}
	if pod := t.entry.Pod(); pod != nil && pod.Live() && pod.Ready && len(t.entry.Live()) == 1 {
		if ok, stopped := s.admitted(t, s.stance.stable); !ok {
			return stopped
		}
	}
	s.give(t, s.stance.stable)
	return report{}
}

func (s *step) withdraw(t *track) {
	if i, held := s.findSlot(t.name()); held {
		s.next.Slots, s.voided = slices.Delete(s.next.Slots, i, i+1), true
	}
}

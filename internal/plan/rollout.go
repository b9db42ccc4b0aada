package plan

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// pace takes the rollout one step further, in the next memory, and reports where it stands.
func (s *step) pace() {
	if s.stance.mode == unpaced {
		s.next = v1alpha1.Memory{DaemonSetUID: s.ds.UID, TargetRevision: s.stance.target.Hash, Removals: s.next.Removals}
		s.report = cmp.Or(s.invalid(), s.followingStrategy())
		return
	}
	if s.rules.Rollout.MinInterval == 0 {
		s.next.LastSlotTime = nil
	}
	slices.SortFunc(s.next.Slots, func(a, b v1alpha1.Slot) int { return cmp.Compare(a.Node, b.Node) })
	again := s.next.TargetRevision == "" || s.stance.target.Is(s.next.TargetRevision)
	if abandons := s.noteRevisions(); abandons || s.stance.mode == starting {
		// The index was filed for another course. The next step has it right.
		s.report = progressing(v1alpha1.ReasonUpdating, "starting on revision %s", s.next.TargetRevision)
		if s.stance.mode == starting {
			s.begin(again)
		}
		return
	}
	s.freeSlots()
	switch s.stance.mode {
	case advancing:
		s.forgiveStable()
		s.advance()
	case halted:
		s.forgiveStable()
		s.report = s.haltedBy(s.failureOf(s.stance.target))
		s.takeBackSlipped()
	case returning:
		failure := s.failureOf(s.stance.target)
		s.report = cmp.Or(s.rollBack(s.rollingBack(failure)), s.rolledBack(failure))
	default:
		s.settle()
	}
}

// noteRevisions records which revisions are stable, target and abandoned, and reports whether one was just abandoned.
func (s *step) noteRevisions() (abandons bool) {
	m, stable, target := &s.next, s.stance.stable, s.stance.target
	if !target.Is(m.TargetRevision) {
		abandons = m.StableRevision != "" && m.TargetRevision != "" && !stable.Is(m.TargetRevision)
		if abandons {
			m.AbandonedRevisions = append(m.AbandonedRevisions, m.TargetRevision)
		}
		m.TargetRevision, m.Progress = target.Hash, nil
		if failure := s.failureOf(target); failure != nil {
			m.TargetRevision = failure.Revision
		}
	}
	m.StableRevision = stable.Hash
	if s.stance.installing {
		m.StableRevision = ""
	}
	m.AbandonedRevisions = slices.DeleteFunc(m.AbandonedRevisions, func(hash string) bool {
		// While a slot is in use, a pod of the revision may be on its way, or its return not yet complete.
		return target.Is(hash) || stable.Is(hash) || (!s.fleet.Carries(hash) && len(m.Slots) == 0)
	})
	return abandons
}

// begin starts an attempt at the target. Again is set if nodes may rightly have it already: after a retry, or under a
// new policy.
func (s *step) begin(again bool) {
	target := s.stance.target
	var spent, reached []string
	behind := false
	for e := range s.fleet.Entries() {
		for _, pod := range e.Pods {
			switch {
			case !target.Runs(pod):
				behind = true
			case pod.Restarts > s.rules.Rollout.MaxRestarts || e.Troubled(pod):
				spent = append(spent, pod.Name)
			case again:
				reached = append(reached, e.Name)
			}
		}
	}
	// A server upgrade can add defaults to a template. The pods then count as updated, and there is nothing to try.
	if !behind && !s.fleet.Carries(target.Hash) && s.fleet.Counts().Available > 0 {
		s.next.StableRevision = target.Hash
		return
	}
	s.next.StableTrial = ""
	s.next.Progress = &v1alpha1.Progress{SpentPods: v1alpha1.NewNameSet(spent...)}
	s.noteReached(reached)
	// A slot that has cost nothing yet must not stand in the new attempt's way, and one that failed must not give it a
	// head start. Either node is first in line for another.
	s.next.Slots = slices.DeleteFunc(s.next.Slots, func(slot v1alpha1.Slot) bool {
		t, ok := s.tracks[slot.Node]
		return !ok || t.slot == slotUnused || slices.ContainsFunc(t.entry.Live(), func(pod *cluster.Pod) bool { return slices.Contains(spent, pod.Name) })
	})
	for i := range s.next.Slots {
		s.next.Slots[i].Since = metav1.NewMicroTime(s.now)
	}
	s.keepExcuses(func(t *track) bool { return len(t.entry.Pods) > 0 && !slices.ContainsFunc(t.entry.Pods, t.healthy) })
}

// settle tends a DaemonSet whose template is the stable revision: an undone rollout is rolled back, and nodes that
// were deferred catch up.
func (s *step) settle() {
	stable := s.stance.stable
	s.next.Progress = nil
	s.next.FailedRevisions = slices.DeleteFunc(s.next.FailedRevisions, func(f v1alpha1.Failure) bool { return stable.Is(f.Revision) })
	s.keepExcuses(func(t *track) bool {
		_, holdsSlot := s.findSlot(t.name())
		return holdsSlot || slices.ContainsFunc(t.entry.Pods, s.stance.gaveUp)
	})

	underWay := progressing(v1alpha1.ReasonUpdating, "bringing the last nodes to revision %s", stable.Hash)
	if len(s.stance.abandoned) > 0 {
		underWay = progressing(v1alpha1.ReasonRollingBack, "returning to revision %s, which the template is again", stable.Hash)
	}
	busy := s.rollBack(underWay)
	if busy.stalled() || s.index.size(broken, abandoned) > 0 {
		s.report = busy
		return
	}
	if s.index.size(unready, ready) == 0 {
		drain := s.awaitingDrain(s.index.all(undrained), s.index.size(undrained))
		s.report = cmp.Or(busy, s.invalid(), s.paused(), drain, s.atRest())
		return
	}
	if s.report = cmp.Or(s.invalid(), s.paused(), s.outsideWindow()); s.report.phase == "" {
		_, stopped := s.grant(offer{revision: stable, nodes: s.index.all(unready, ready), room: s.room(s.budget()), sparesReady: true})
		s.report = cmp.Or(stopped, underWay)
	}
}

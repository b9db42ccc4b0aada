package plan

import (
	"iter"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
)

// maxSlots bounds the size of a policy's status, whatever its budget.
const maxSlots = 500

// room returns how many more slots a budget allows. A reached node that is unavailable again uses one, so that a
// release that takes nodes down stops.
func (s *step) room(budget int) int { return s.spareSlots(budget) - s.index.size(relapsed) }

// spareSlots returns how many of a budget's slots no node holds.
func (s *step) spareSlots(budget int) int {
	if s.voided {
		// The node that lost its slot may be down, or first in line. The next step will know.
		return 0
	}
	return min(max(budget, 1), maxSlots) - len(s.next.Slots)
}

// budget returns the cap on slots for the rollout as a whole.
func (s *step) budget() int {
	return cluster.Scale(s.rules.Rollout.Strategy(s.ds.Strategy).Budget, s.index.size(covered))
}

// offer is a run of slots to be given in one step.
type offer struct {
	// revision is what the nodes are to get.
	revision *revision.Revision
	nodes    iter.Seq[*track]
	room     int
	// sparesReady stops the run at the first Ready pod when more than maxDown nodes are down.
	sparesReady bool
}

// grant gives slots as far as the offer, minInterval and the server's admission allow. It returns how many it gave
// and, if something other than the budget stopped it, what.
func (s *step) grant(o offer) (given int, stopped report) {
	if o.revision == s.stance.stable && !s.canGiveStable() {
		return 0, report{}
	}
	var reached []*track
	for t := range o.nodes {
		if len(reached) >= o.room {
			break
		}
		if _, held := s.findSlot(t.name()); held {
			continue
		}
		var ok bool
		if ok, stopped = s.mayReplace(t, o); !ok {
			break
		}
		s.give(t, o.revision)
		reached = append(reached, t)
		if s.rules.Rollout.MinInterval > 0 {
			s.next.LastSlotTime = &metav1.MicroTime{Time: s.now}
		}
	}
	s.settleExcuses(reached)
	return len(reached), stopped
}

func (s *step) mayReplace(t *track, o offer) (bool, report) {
	rules := s.rules.Rollout
	losesReadyPod := t.sets.has(abandoned) || t.sets.has(ready)
	if o.sparesReady && losesReadyPod && s.tooManyDown() {
		return false, waiting(v1alpha1.ReasonTooManyDown, "no Ready pod is replaced while more than maxDown (%s) are unavailable: %s; repair them or raise maxDown",
			&rules.MaxDown, nameNodes(s.index.all(down), s.index.size(down)))
	}
	repairs := t.sets.has(broken) && o.revision == s.stance.stable
	if last := s.next.LastSlotTime; last != nil && !repairs && !s.reached(last.Add(rules.MinInterval)) {
		return false, report{}
	}
	return s.admitted(t, o.revision)
}

func (s *step) tooManyDown() bool {
	return s.index.size(down) > cluster.Scale(s.rules.Rollout.MaxDown, s.index.size(covered))
}

// admitted reports whether the server would create a revision's pod in place of a node's present one.
func (s *step) admitted(t *track, r *revision.Revision) (bool, report) {
	if s.needsPin(r) {
		return s.pinned(t, time.Time{})
	}
	if last, ok := s.inquiries.open[inquiryKey{topic: Admission, hash: r.Hash}]; ok && last.answer.Ration > 0 && s.vacancies > 0 {
		return false, report{}
	}
	answer := s.ask(Question{Topic: Admission, Revision: r, Node: t.name()}, time.Time{}, s.makingRoom(t))
	if answer.Result == Pass || answer.Result == pending {
		return answer.Result == Pass && (answer.Ration == 0 || s.granted < answer.Ration), report{}
	}
	return false, waiting(v1alpha1.ReasonCreationRefused, "the pod on %s stays, because a pod of revision %s cannot be created: %s",
		t.name(), r.Hash, answer.Detail)
}

// makingRoom completes a question about a node's next pod with the pod that goes first.
func (s *step) makingRoom(t *track) func(*Question) {
	return func(q *Question) {
		if old := t.entry.Pod(); old != nil && !s.ds.Strategy.Surge {
			q.Replaces = s.history.Find(old.Hash())
		}
	}
}

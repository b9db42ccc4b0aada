package plan

import (
	"maps"
	"slices"

	"rollcall.dev/rollcall/api/v1alpha1"
)

// settleExcuses decides, for nodes that have just been given a slot, whether they were in trouble before it.
//
// An excuse outlasts the node's recovery, or a node that flaps would fail every release. The harm is bounded:
// while an excused node is unavailable, it proves nothing for its wave and counts towards maxDown.
func (s *step) settleExcuses(nodes []*track) {
	var excused map[string]bool
	for _, t := range nodes {
		unwell := t.unwellAlready()
		// A node that an earlier revision broke keeps the excuse that it had then, or the lack of one.
		if t.sets.has(broken) || unwell == s.memory.excused[t.name()] {
			continue
		}
		if excused == nil {
			excused = unpack(s.next.Excused)
		}
		if unwell {
			excused[t.name()] = true
		} else {
			delete(excused, t.name())
		}
	}
	if excused != nil {
		s.next.Excused = v1alpha1.NewNameSet(slices.Collect(maps.Keys(excused))...)
	}
}

// unwellAlready reports whether a node shows a trouble of its own. A container that runs and is not Ready
// counts even while it may be warming up: to the second, timestamps cannot tell it from one that has just turned unready.
func (t *track) unwellAlready() bool {
	pod := t.entry.Pod()
	return !slices.ContainsFunc(t.entry.Pods, t.healthy) && (pod == nil || pod.Trouble != nil || !t.entry.Node.Ready)
}

// keepExcuses ends the excuse of every node but those that still merit it.
func (s *step) keepExcuses(merits func(*track) bool) {
	kept := slices.DeleteFunc(slices.Collect(maps.Keys(s.memory.excused)), func(name string) bool {
		t, ok := s.tracks[name]
		return !ok || !merits(t)
	})
	if len(kept) != len(s.memory.excused) {
		s.next.Excused = v1alpha1.NewNameSet(kept...)
	}
}

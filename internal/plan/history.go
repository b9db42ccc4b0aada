package plan

import (
	"maps"
	"slices"
	"time"

	"rollcall.dev/rollcall/internal/model/revision"
)

// duplicateGrace is how long a duplicate revision is left alone. It does no harm, and whoever made it may be about to
// delete the other.
const duplicateGrace = 10 * time.Second

func (p *Planner) readHistory() *revision.History {
	stored := slices.Collect(maps.Values(p.revisions))
	var copies []*revision.Stored
	for _, s := range stored {
		if p.policy != nil && s.Owner != "" && s.Owner == p.policy.UID {
			copies = append(copies, s)
		}
	}
	return revision.NewHistory(p.ds, stored, copies)
}

func (s *step) tidyHistory() {
	s.mergeDuplicates()
	stable := s.stance.knownStable()
	s.Cleanup = append(s.Cleanup, s.history.Prune(func(hash string) bool {
		return s.fleet.Carries(hash) || (stable != nil && stable.Hash == hash)
	})...)
	s.keepStable()
}

func (s *step) keepStable() {
	if s.policy != nil {
		s.Cleanup = append(s.Cleanup, s.history.Keep(s.stance.knownStable(), &s.policy.ObjectMeta)...)
	}
}

// mergeDuplicates deletes revisions that repeat the current one, once their pods carry its hash.
func (s *step) mergeDuplicates() {
	if len(s.history.Duplicates) == 0 {
		s.duplicatesSince = time.Time{}
		return
	}
	if s.duplicatesSince.IsZero() {
		s.duplicatesSince = s.now
	}
	if !s.reached(s.duplicatesSince.Add(duplicateGrace)) {
		return
	}
	current := s.history.Current
	var actions []Action
	for _, duplicate := range s.history.Duplicates {
		hash := duplicate.Hash()
		if hash == current.Hash || !s.fleet.Carries(hash) {
			s.Cleanup = append(s.Cleanup, revision.Change{Op: revision.Delete, Stored: duplicate})
			continue
		}
		for pod := range s.fleet.Pods() {
			if pod.Hash() == hash {
				actions = append(actions, Action{
					Op: Relabel, Node: pod.Node, Pod: pod, Revision: current,
					Cause: CauseDuplicate, Detail: "revision " + hash + " repeats " + current.Hash,
				})
			}
		}
	}
	s.sendPatches(actions)
}

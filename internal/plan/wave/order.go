package wave

import (
	"slices"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/rollout"
)

// This file says which wave comes next, also when the policy's waves are edited in mid-rollout.

// From returns the first wave, from an index on, that is yet to pass; past the last, its index is the number of waves.
// A wave is entered though it has no member, unless it is one for each value of a label. A counted one has none until then.
func (s Sequence) From(index int) policy.WaveID {
	waves := s.Specs
	for i := index; i < len(waves); i++ {
		id := policy.WaveID{Index: i}
		switch {
		case i < len(waves)-1 && slices.Contains(s.Progress.Passed, waves[i].Key):
		case waves[i].EachValueOf == "" || s.Nodes.SizeIn(id, rollout.Member) > 0:
			return id
		default:
			if next, ok := s.nextValue(id); ok {
				return next
			}
		}
	}
	return policy.WaveID{Index: len(waves)}
}

// nextValue returns the wave of the label's next value, within a wave with eachValueOf.
func (s Sequence) nextValue(id policy.WaveID) (next policy.WaveID, ok bool) {
	if n := s.Nodes.After(id, rollout.Member).First(); n != nil && n.Wave.Index == id.Index {
		return n.Wave, true
	}
	return next, false
}

// After returns the wave that follows another.
func (s Sequence) After(id policy.WaveID) policy.WaveID {
	if next, ok := s.nextValue(id); ok {
		return next
	}
	return s.From(id.Index + 1)
}

// Inserted returns a wave that has been put before the one in progress, or in its place.
func (s Sequence) Inserted(w *Wave) (due policy.WaveID, inserted bool) {
	isNew := func(spec policy.Wave) bool { return !slices.Contains(s.Progress.Passed, spec.Key) }
	replaced := w.Progress.Key != w.Spec.Key
	if !replaced && !slices.ContainsFunc(s.Specs[:w.ID.Index], isNew) {
		return due, false
	}
	due = s.From(0)
	return due, replaced || due.Index < w.ID.Index
}

// Enter makes a wave the one in progress.
func (s Sequence) Enter(id policy.WaveID) {
	spec, progress := &s.Specs[id.Index], s.Progress
	s.passWavesBefore(id)
	progress.Wave = &v1alpha1.WaveProgress{Name: spec.Name, Key: spec.Key, Value: id.Value, First: !progress.AdmitsNewNodes}
}

func (s Sequence) passWavesBefore(id policy.WaveID) {
	for _, spec := range s.Specs[:id.Index] {
		if progress := s.Progress; !slices.Contains(progress.Passed, spec.Key) {
			progress.Passed = append(progress.Passed, spec.Key)
		}
	}
}

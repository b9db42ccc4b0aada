package pace

import (
	"slices"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/rollout"
)

// This file says which wave comes next, also when the policy's waves are edited in mid-rollout.

// waveFrom returns the first wave, from an index on, that is yet to pass; past the last, its index is the number of waves.
// A wave is entered though it has no member, unless it is one for each value of a label. A counted one has none until then.
func (d *decision) waveFrom(index int) policy.WaveID {
	waves := d.rules.Waves
	for i := index; i < len(waves); i++ {
		id := policy.WaveID{Index: i}
		switch {
		case i < len(waves)-1 && slices.Contains(d.next.Progress.Passed, waves[i].Key):
		case waves[i].EachValueOf == "" || d.nodes.SizeIn(id, rollout.Member) > 0:
			return id
		default:
			if next, ok := d.nextValue(id); ok {
				return next
			}
		}
	}
	return policy.WaveID{Index: len(waves)}
}

// nextValue returns the wave of the label's next value, within a wave with eachValueOf.
func (d *decision) nextValue(id policy.WaveID) (next policy.WaveID, ok bool) {
	if n := d.nodes.After(id, rollout.Member).First(); n != nil && n.Wave.Index == id.Index {
		return n.Wave, true
	}
	return next, false
}

// waveAfter returns the wave that follows another.
func (d *decision) waveAfter(id policy.WaveID) policy.WaveID {
	if next, ok := d.nextValue(id); ok {
		return next
	}
	return d.waveFrom(id.Index + 1)
}

// insertedWave returns a wave that has been put before the one in progress, or in its place.
func (d *decision) insertedWave(w *wave) (due policy.WaveID, inserted bool) {
	isNew := func(spec policy.Wave) bool { return !slices.Contains(d.next.Progress.Passed, spec.Key) }
	replaced := w.progress.Key != w.spec.Key
	if !replaced && !slices.ContainsFunc(d.rules.Waves[:w.id.Index], isNew) {
		return due, false
	}
	due = d.waveFrom(0)
	return due, replaced || due.Index < w.id.Index
}

func (d *decision) enter(id policy.WaveID) {
	spec, progress := &d.rules.Waves[id.Index], d.next.Progress
	d.passWavesBefore(id)
	progress.Wave = &v1alpha1.WaveProgress{Name: spec.Name, Key: spec.Key, Value: id.Value, First: !progress.AdmitsNewNodes}
}

func (d *decision) passWavesBefore(id policy.WaveID) {
	for _, spec := range d.rules.Waves[:id.Index] {
		if progress := d.next.Progress; !slices.Contains(progress.Passed, spec.Key) {
			progress.Passed = append(progress.Passed, spec.Key)
		}
	}
}

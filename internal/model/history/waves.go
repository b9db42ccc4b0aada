package history

import (
	"slices"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
)

// followWaves records that a rollout which was in progress has left a wave or entered one, and reports whether it has.
func (r *recording) followWaves(record *v1alpha1.RolloutRecord) bool {
	var current, open string
	if record.Outcome == v1alpha1.OutcomeInProgress {
		current = clip(policy.WaveOf(r.After), nameBytes)
	}
	if n := len(record.Waves); n > 0 && record.Waves[n-1].Ended.IsZero() {
		open = record.Waves[n-1].Name
	}
	if current == open {
		return false
	}
	passed, updated := record.Outcome == v1alpha1.OutcomeCompleted, r.UpdatedBefore
	if before := r.Before.Progress; current != "" && before != nil && before.Wave != nil {
		// A wave is left unfinished when another is put before it.
		passed = before.Wave.Key == r.After.Progress.Wave.Key || slices.Contains(r.After.Progress.Passed, before.Wave.Key)
	}
	if r.isTarget(record.Revision) {
		updated = r.After.Nodes.Updated
	}
	if leaveWave(record, passed, updated, r.Now); current != "" {
		record.Waves = append(slices.Clip(record.Waves), v1alpha1.WaveRecord{Name: current, Started: stamp(r.Now)})
	}
	return true
}

// leaveWave ends the wave that a rollout is in, if any.
func leaveWave(record *v1alpha1.RolloutRecord, passed bool, updated int32, now time.Time) {
	if n := len(record.Waves); n > 0 && record.Waves[n-1].Ended.IsZero() {
		record.Waves = slices.Clone(record.Waves)
		wave := &record.Waves[n-1]
		wave.Ended, wave.Passed, wave.Updated = stamp(now), passed, updated
	}
}

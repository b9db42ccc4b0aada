// Package wave knows which wave of a rollout is in progress, which comes next, who is in one that has a count, and how long it
// has soaked. It keeps no state, and writes only the waves' part of status.progress. Package pace says when a wave passes.
package wave

import (
	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/index"
	"rollcall.dev/rollcall/internal/plan/rollout"
)

// Sequence is the waves of an advancing rollout, during one decision.
type Sequence struct {
	Specs policy.Waves
	Nodes index.Reader[rollout.Set, *rollout.Node]
	// Progress is in the next memory.
	Progress *v1alpha1.Progress
}

// Wave is the wave in progress.
type Wave struct {
	ID    policy.WaveID
	Title string
	Spec  *policy.Wave
	// Progress is in the next memory.
	Progress *v1alpha1.WaveProgress
	// Promoted waives soaks, approvals and gates that cannot be evaluated.
	Promoted bool
}

// Current returns the wave in progress; nil if none has started, or the policy no longer has it.
func (s Sequence) Current() *Wave {
	id, ok := s.Specs.At(s.Progress)
	if !ok {
		return nil
	}
	if s.Progress.Wave.Key == "" {
		// The status is from before waves had keys. Its rollout goes on where it was.
		s.Progress.Wave.Key, s.Progress.Proven = s.Specs[id.Index].Key, s.Nodes.Size(rollout.UpdatedAvailable) > 0
		s.passWavesBefore(id)
	}
	return &Wave{ID: id, Title: s.Specs.Title(id), Spec: &s.Specs[id.Index], Progress: s.Progress.Wave, Promoted: s.Progress.Promoted}
}

// OneByOne reports whether each of the wave's nodes needs an approval.
func (w *Wave) OneByOne() bool { return w.Spec.Approval == v1alpha1.ApprovalEachNode && !w.Promoted }

package pace

import (
	"slices"

	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/view"
)

// recordRevisions records which revisions are stable, former, target and abandoned, and reports whether one was just abandoned.
func (d *decision) recordRevisions() (abandoned bool) {
	m, stable, target := d.next, d.rollout.Stable, d.rollout.Target
	if !target.Is(m.TargetRevision) {
		abandoned = (m.StableRevision != "" || d.rollout.Installing()) && m.TargetRevision != "" && !stable.Is(m.TargetRevision)
		if abandoned && !slices.Contains(m.AbandonedRevisions, m.TargetRevision) {
			m.AbandonedRevisions = append(m.AbandonedRevisions, m.TargetRevision)
		}
		m.TargetRevision, m.Progress = target.Hash, nil
		if failure := d.stored.FailureOf(target); failure != nil {
			m.TargetRevision = failure.Revision
		}
	}
	if previous := policy.Previous(m); m.StableRevision != "" && !stable.Is(m.StableRevision) && stable.Is(previous) {
		policy.Revert(m, previous, d.ds.Now)
		abandoned = true
	}
	if start := m.ProbationStart; start != nil && d.rollout.State != view.Settled && !start.Add(d.rules.Probation).After(d.ds.Now) {
		m.ProbationStart = nil
	}
	d.recordStable()
	m.FormerRevisions = slices.DeleteFunc(m.FormerRevisions, func(hash string) bool {
		return (m.StableRevision != "" && stable.Is(hash)) || !d.ds.History.Has(hash)
	})
	m.AbandonedRevisions = slices.DeleteFunc(m.AbandonedRevisions, func(hash string) bool {
		// While a slot is in use, a pod of the revision may be on its way, or its return not yet complete.
		return target.Is(hash) || stable.Is(hash) || (!d.ds.Fleet.Carries(hash) && d.slots.Len() == 0)
	})
	return abandoned
}

// recordStable records the stable revision that the tracker has found, and whether a pod of it has been seen to work.
func (d *decision) recordStable() {
	m, stable := d.next, d.rollout.Stable
	if d.rollout.Baseline != view.StableBaseline {
		m.StableRevision, m.StableNeverAvailable = "", false
		return
	}
	if m.StableRevision != "" && !stable.Is(m.StableRevision) {
		// What was remembered is no longer of this fleet.
		m.FormerRevisions = nil
	}
	serves := d.ds.Fleet.Serving(stable.Hash) > 0 || (stable == d.rollout.Target && d.ds.Fleet.Counts().UpdatedAvailable > 0)
	m.StableRevision, m.StableNeverAvailable = stable.Hash, !serves && (m.StableNeverAvailable || !stable.Is(m.StableRevision))
}

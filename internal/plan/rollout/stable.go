package rollout

import (
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/view"
)

// findStable returns the remembered stable revision or, failing that, the one that the fleet runs.
func (t *Tracker) findStable() (*revision.Revision, view.Baseline) {
	if stable := t.rememberedStable(); stable != nil {
		return stable, view.StableBaseline
	}
	if !t.ds.Rules.Mode.Stored() {
		return nil, view.UnknownBaseline
	}
	history, fleet := t.ds.History, t.ds.Fleet
	updated := fleet.Counts().UpdatedAvailable
	older := history.FirstOther(fleet.OutdatedHashes())
	if hashes := fleet.LiveHashes(); older == "" && updated == 0 && len(hashes) > 0 && !history.Current.Is(hashes[0]) {
		// No pod is available, which is no reason to give a new template to every node untried.
		older = history.FirstOther(hashes[:1])
	}
	if older != "" && fleet.Serving(older) >= updated {
		if stable := history.Find(older); stable != nil {
			return stable, view.StableBaseline
		}
	}
	if updated > 0 {
		return history.Current, view.StableBaseline
	}
	return history.Current, view.NoBaseline
}

// rememberedStable returns nil if the memory names no stable revision that is of use.
func (t *Tracker) rememberedStable() *revision.Revision {
	memory, target := &t.stored.Memory, t.ds.History.Current
	failed := policy.HasFailed(memory, target)
	switch recalled := memory.DaemonSetUID == ""; {
	case memory.StableRevision == "":
		return nil
	case target.Is(policy.Previous(memory)) && !failed:
		// A template that equals the previous stable revision is a rollback.
		return target
	case recalled && !failed && t.ds.Fleet.Counts().Available > 0 && !t.ds.Fleet.Carries(memory.StableRevision):
		// The fleet has moved on while no controller was watching.
		return nil
	default:
		return t.ds.History.Find(memory.StableRevision)
	}
}

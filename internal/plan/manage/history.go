package manage

import (
	"time"

	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
)

// duplicateGrace is how long a duplicate revision is left alone. It does no harm, and whoever made it may be about to
// delete the other.
const duplicateGrace = 10 * time.Second

// PruneHistory returns the deletions of revisions that are past the history limit or that repeat the current one, and
// the relabelling of pods that must come first.
func (m *Manager) PruneHistory(ds *view.DaemonSet) ([]revision.Change, work.List) {
	changes, due := m.mergeDuplicates(ds)
	stable := ds.Rollout.KnownStable()
	return append(changes, ds.History.Prune(func(hash string) bool {
		return ds.Fleet.CarriesTemplate(hash) || (stable != nil && stable.TemplateHash() == hash)
	})...), due
}

// mergeDuplicates deletes revisions that repeat the current one, once their pods carry its hash.
func (m *Manager) mergeDuplicates(ds *view.DaemonSet) (changes []revision.Change, due work.List) {
	if len(ds.History.Duplicates) == 0 {
		m.duplicatesSince = time.Time{}
		return nil, due
	}
	if m.duplicatesSince.IsZero() {
		m.duplicatesSince = ds.Now
	}
	if end := m.duplicatesSince.Add(duplicateGrace); end.After(ds.Now) {
		return nil, work.List{Wake: end}
	}
	current := ds.History.Template()
	var actions []work.Action
	for _, duplicate := range ds.History.Duplicates {
		hash := duplicate.Hash()
		if hash == current.Hash || !ds.Fleet.CarriesTemplate(hash) {
			changes = append(changes, revision.Change{Op: revision.Delete, Stored: duplicate})
			continue
		}
		for pod := range ds.Fleet.Pods() {
			if pod.TemplateHash() == hash {
				actions = append(actions, work.Action{
					Op: work.Relabel, Node: pod.Node, Pod: pod, Revision: current,
					Cause: work.CauseDuplicate, Detail: "revision " + hash + " repeats " + current.Hash,
				})
			}
		}
	}
	return changes, m.unsent(actions, ds.Now)
}

package history

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/revision"
)

// Lifetime is how long a history outlives its DaemonSet.
const Lifetime = 7 * 24 * time.Hour

// archiveData is the shape of the ControllerRevision's data.
type archiveData struct {
	History *Archive `json:"history"`
}

// Store is the archive of the DaemonSet of a name, which need not exist, as it is stored.
type Store struct {
	// Archive is empty if none is stored.
	Archive *Archive
	// Unreadable says why a later one was passed over.
	Unreadable error

	name types.NamespacedName
	// objects are sorted by number. All but the last are left over.
	objects []*revision.Stored
}

// Open reads a DaemonSet's archive. Other ControllerRevisions are ignored.
func Open(name types.NamespacedName, stored []*revision.Stored) *Store {
	s := &Store{Archive: &Archive{}, name: name}
	for _, object := range stored {
		if object.ArchiveFor == name.Name && object.Namespace == name.Namespace {
			s.objects = append(s.objects, object)
		}
	}
	slices.SortFunc(s.objects, func(a, b *revision.Stored) int {
		return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.Name, b.Name))
	})
	for _, object := range slices.Backward(s.objects) {
		data := archiveData{History: &Archive{}}
		if err := json.Unmarshal(object.Data(), &data); err != nil {
			s.Unreadable = fmt.Errorf("ControllerRevision %s/%s is not a history: %w", object.Namespace, object.Name, err)
		} else if data.History != nil {
			s.Archive = data.History
			slices.SortStableFunc(s.Archive.Rollouts, func(a, b v1alpha1.RolloutRecord) int { return byNumber(a, b.Number) })
			break
		}
	}
	return s
}

// Shown returns the whole history for a reader. A name that the controller has yet to check counts as verified only if names
// were enforced when it last checked one.
func (s *Store) Shown(recent ...v1alpha1.History) *Archive {
	all := s.Archive
	for _, part := range recent {
		all = all.With(part)
	}
	return s.vouch(all, s.Archive.Enforced)
}

// Verified reports whether Shown has an action of that ID whose user is verified.
func (s *Store) Verified(recent v1alpha1.History, actionID string) bool {
	return slices.ContainsFunc(s.Shown(recent).Actions, func(a v1alpha1.Action) bool { return a.ID == actionID && a.Verified })
}

// vouch settles whether the actions that are not stored yet are verified.
func (s *Store) vouch(all *Archive, enforced bool) *Archive {
	next := *all
	next.Enforced, next.Actions = enforced, slices.Clone(all.Actions)
	for i := len(s.Archive.Actions); i < len(next.Actions); i++ {
		action := &next.Actions[i]
		action.Verified = action.Verified && enforced && action.User != ""
	}
	return &next
}

// Write is a new archive that is due.
type Write struct {
	store *Store
	next  *Archive
}

// Update returns the write that stores an archive which was made from the stored one; nil if none is due.
func (s *Store) Update(next *Archive) *Write {
	if !next.worthWriting(s.Archive) {
		return nil
	}
	return &Write{s, next}
}

// Leftovers returns the deletions of the archives that a later one has replaced.
func (s *Store) Leftovers() []revision.Change {
	if s.Unreadable != nil {
		return nil
	}
	return deletions(s.objects[:max(0, len(s.objects)-1)])
}

func deletions(objects []*revision.Stored) (changes []revision.Change) {
	for _, object := range objects {
		changes = append(changes, revision.Change{Op: revision.Delete, Stored: object})
	}
	return changes
}

// Number tells this write from one that is made once the archive has changed.
func (w *Write) Number() int64 {
	if objects := w.store.objects; len(objects) > 0 {
		return objects[len(objects)-1].Number + 1
	}
	return 1
}

// ClaimsNames reports whether the write adds an action that is said to be verified.
func (w *Write) ClaimsNames() bool {
	return slices.ContainsFunc(w.next.Actions[len(w.store.Archive.Actions):], func(a v1alpha1.Action) bool { return a.Verified })
}

// WasEnforced is the stored archive's Enforced.
func (w *Write) WasEnforced() bool { return w.store.Archive.Enforced }

// Change returns the write. Unless the API server is known to refuse another user's name, no new action is verified.
func (w *Write) Change(enforced bool) revision.Change {
	return revision.NewArchive(w.store.name, w.Number(), encode(archiveData{w.store.vouch(w.next, enforced).bounded()}))
}

// Expiry is the next step for the history of a DaemonSet that does not exist.
type Expiry struct {
	// Write is nil once the archive has all that a left-over policy knows.
	Write     *Write
	Deletions []revision.Change
	// At is when the time is up; zero if there is nothing to wait for.
	At time.Time
}

// Expire returns the next step for a deleted DaemonSet. Recent is the history of its left-over policy, if there is one.
func (s *Store) Expire(recent v1alpha1.History, now time.Time) Expiry {
	next := s.Archive.With(recent)
	if len(s.objects)+len(next.Rollouts)+len(next.Actions) == 0 {
		return Expiry{}
	}
	if latest := next.Latest(); latest != nil && latest.Outcome == v1alpha1.OutcomeInProgress {
		r := *latest
		end(&r, v1alpha1.OutcomeSuperseded, v1alpha1.ReasonNoDaemonSet, "the DaemonSet was deleted", now)
		leaveWave(&r, false, 0, now)
		next.Rollouts = put(next.Rollouts, r)
	}
	if next.MissingSince.IsZero() {
		next.MissingSince = stamp(now)
	}
	switch write, at := s.Update(next), next.MissingSince.Add(Lifetime); {
	case write != nil:
		return Expiry{Write: write}
	case now.Before(at):
		return Expiry{Deletions: s.Leftovers(), At: at}
	default:
		return Expiry{Deletions: deletions(s.objects)}
	}
}

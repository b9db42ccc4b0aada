package ledger

import (
	"cmp"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
)

// silence is how long a working controller can leave its checkpoint, or a deletion, unwritten, with room to spare.
const silence = 2 * time.Minute

// Record is all that a snapshot tells of deletions.
type Record struct {
	// Deletions and Gaps are oldest first.
	Deletions []Entry
	Gaps      []Gap
	Dropped   []Dropped
	// Began holds, for each namespace that has a record, when that began.
	Began map[string]time.Time
	// Unreadable has an error for each page that was skipped.
	Unreadable []error

	// written is, by namespace, the time of the last write.
	written    map[string]time.Time
	checkpoint *v1alpha1.Checkpoint
}

// Entry is a record with its namespace.
type Entry struct {
	Namespace         string `json:"namespace"`
	v1alpha1.Deletion `json:",inline"`

	// Partial is set for a deletion that is not in the record, and was pieced together from events and present state.
	Partial bool `json:"partial,omitempty"`
	// MayRepeat is set by a Observer for a deletion from around the start of its watch, which may have a record already.
	MayRepeat bool `json:"-"`
}

func (e *Entry) key() types.NamespacedName {
	return types.NamespacedName{Namespace: e.Namespace, Name: e.Pod}
}

// Gap is a time when no controller is known to have been watching a namespace. To is zero while it lasts.
type Gap struct {
	Namespace    string `json:"namespace"`
	v1alpha1.Gap `json:",inline"`
}

// Dropped counts records that a namespace no longer keeps.
type Dropped struct {
	Namespace        string `json:"namespace"`
	v1alpha1.Dropped `json:",inline"`
}

// Read returns what is stored for a namespace, or for all if that is empty.
func Read(s *snapshot.Snapshot, namespace string) *Record {
	r := &Record{Began: map[string]time.Time{}, written: map[string]time.Time{}}
	known, dropped := seen{}, map[string][]v1alpha1.Dropped{}
	for _, object := range s.DeletionLogs {
		home := object.GetNamespace()
		wanted := namespace == "" || home == namespace
		if !wanted && object.GetName() != v1alpha1.CheckpointName {
			continue
		}
		switch page, err := Decode(object); {
		case err != nil:
			r.Unreadable = append(r.Unreadable, err)
		case page.Name == v1alpha1.CheckpointName:
			// A change of the Lease's namespace leaves an old one behind.
			if page.Checkpoint != nil && (r.checkpoint == nil || r.checkpoint.Time.Before(&page.Checkpoint.Time)) {
				r.checkpoint = page.Checkpoint
			}
		default:
			r.add(page, known)
			dropped[home] = account(dropped[home], page.Dropped...)
		}
	}
	for _, home := range slices.Sorted(maps.Keys(r.Began)) {
		for _, d := range dropped[home] {
			r.Dropped = append(r.Dropped, Dropped{home, d})
		}
		if from, ok := r.unwatchedSince(home, s.Time); ok {
			r.Gaps = append(r.Gaps, Gap{home, v1alpha1.Gap{From: from, Recovery: v1alpha1.RecoveryNone}})
		}
	}
	slices.SortStableFunc(r.Gaps, func(a, b Gap) int { return a.From.Compare(b.From.Time) })
	r.sort()
	return r
}

func (r *Record) add(page *v1alpha1.DeletionLog, known seen) {
	home := page.Namespace
	if began, ok := r.Began[home]; !ok || page.Began.Time.Before(began) {
		r.Began[home] = page.Began.Time
	}
	if page.Written.After(r.written[home]) {
		r.written[home] = page.Written.Time
	}
	for _, record := range page.Deletions {
		if !known.again(record) {
			r.Deletions = append(r.Deletions, Entry{Namespace: home, Deletion: record})
		}
	}
	for _, gap := range page.Gaps {
		if !slices.Contains(r.Gaps, Gap{home, gap}) {
			r.Gaps = append(r.Gaps, Gap{home, gap})
		}
	}
}

// unwatchedSince returns since when the checkpoint says that a namespace's record is not being kept, if it does.
func (r *Record) unwatchedSince(namespace string, now time.Time) (metav1.Time, bool) {
	c := r.checkpoint
	if c == nil {
		return metav1.Time{}, false
	}
	if from, ok := c.Unwritten[namespace]; ok && !r.written[namespace].After(c.Time.Time) {
		return from, true
	}
	if written := r.written[namespace]; written.After(c.Time.Time) {
		return metav1.NewTime(written), now.Sub(written) > silence
	}
	return c.Time, c.Stopped || now.Sub(c.Time.Time) > silence
}

func (r *Record) sort() {
	slices.SortStableFunc(r.Deletions, func(a, b Entry) int { return cmp.Compare(a.Time.Unix(), b.Time.Unix()) })
}

// Complete adds the deletions that events and present state show, from times that the record does not cover.
func (r *Record) Complete(s *snapshot.Snapshot, namespace string) {
	recorded := map[types.NamespacedName]bool{}
	for _, entry := range r.Deletions {
		recorded[entry.key()] = true
	}
	for _, entry := range fromEventsAndPods(s, namespace) {
		if !recorded[entry.key()] && !r.covers(entry, s.Time) {
			r.Deletions = append(r.Deletions, entry)
		}
	}
	r.sort()
}

// covers reports whether a deletion, were it real, would be recorded, have been dropped, or be about to be written.
func (r *Record) covers(entry Entry, now time.Time) bool {
	at := entry.Time.Time
	if began, kept := r.Began[entry.Namespace]; !kept || at.Before(began) {
		return false
	}
	if r.checkpoint == nil && at.After(r.written[entry.Namespace]) && now.Sub(at) > silence {
		return false
	}
	return !slices.ContainsFunc(r.Gaps, func(gap Gap) bool {
		return gap.Namespace == entry.Namespace && gap.Recovery != v1alpha1.RecoveryFull && !at.Before(gap.From.Time) && (gap.To.IsZero() || !at.After(gap.To.Time))
	})
}

// Unrecorded returns, sorted, the namespaces in question that have no record at all: the given one or, if that is empty,
// those with a DaemonSet or a deletion. Call it after Complete.
func (r *Record) Unrecorded(s *snapshot.Snapshot, namespace string) []string {
	namespaces := sets.New(namespace)
	if namespace == "" {
		namespaces.Clear()
		for _, ds := range s.DaemonSets {
			namespaces.Insert(ds.GetNamespace())
		}
		for _, entry := range r.Deletions {
			namespaces.Insert(entry.Namespace)
		}
	}
	return sets.List(namespaces.Difference(sets.KeySet(r.Began)))
}

// Lossy reports whether a deletion may have been dropped, or missed in a gap.
func (r *Record) Lossy() bool {
	return len(r.Dropped) > 0 || slices.ContainsFunc(r.Gaps, func(gap Gap) bool { return gap.Recovery != v1alpha1.RecoveryFull })
}

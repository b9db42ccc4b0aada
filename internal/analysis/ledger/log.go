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

// maxSilence is how long a working controller can leave its checkpoint, or a deletion, unwritten, with room to spare.
const maxSilence = 2 * time.Minute

// Log is the deletions that a snapshot shows, and what is missing from them.
type Log struct {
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

	// Partial is set for a deletion that is not in the record, and was inferred from events and present state.
	Partial bool `json:"partial,omitempty"`
	// MayRepeat is set by an Observer for a deletion from around the start of its watch, which may have a record already.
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
func Read(s *snapshot.Snapshot, namespace string) *Log {
	l := &Log{Began: map[string]time.Time{}, written: map[string]time.Time{}}
	known, dropped := podSet{}, map[string][]v1alpha1.Dropped{}
	for _, object := range s.DeletionLogs {
		ns := object.GetNamespace()
		wanted := namespace == "" || ns == namespace
		if !wanted && object.GetName() != v1alpha1.CheckpointName {
			continue
		}
		switch page, err := Decode(object); {
		case err != nil:
			l.Unreadable = append(l.Unreadable, err)
		case page.Name == v1alpha1.CheckpointName:
			// A change of the Lease's namespace leaves an old one behind.
			if page.Checkpoint != nil && (l.checkpoint == nil || l.checkpoint.Time.Before(&page.Checkpoint.Time)) {
				l.checkpoint = page.Checkpoint
			}
		default:
			l.add(page, known)
			dropped[ns] = addDropped(dropped[ns], page.Dropped...)
		}
	}
	for _, ns := range slices.Sorted(maps.Keys(l.Began)) {
		for _, d := range dropped[ns] {
			l.Dropped = append(l.Dropped, Dropped{ns, d})
		}
		if from, ok := l.unwatchedSince(ns, s.Time); ok {
			l.Gaps = append(l.Gaps, Gap{ns, v1alpha1.Gap{From: from, Recovery: v1alpha1.RecoveryNone}})
		}
	}
	slices.SortStableFunc(l.Gaps, func(a, b Gap) int { return a.From.Compare(b.From.Time) })
	l.sort()
	return l
}

func (l *Log) add(page *v1alpha1.DeletionLog, known podSet) {
	ns := page.Namespace
	if began, ok := l.Began[ns]; !ok || page.Began.Time.Before(began) {
		l.Began[ns] = page.Began.Time
	}
	if page.Written.After(l.written[ns]) {
		l.written[ns] = page.Written.Time
	}
	for _, record := range page.Deletions {
		if !known.repeats(record) {
			l.Deletions = append(l.Deletions, Entry{Namespace: ns, Deletion: record})
		}
	}
	for _, gap := range page.Gaps {
		if !slices.Contains(l.Gaps, Gap{ns, gap}) {
			l.Gaps = append(l.Gaps, Gap{ns, gap})
		}
	}
}

// unwatchedSince returns the start of a gap that still lasts, if the checkpoint shows that a namespace has one.
func (l *Log) unwatchedSince(namespace string, now time.Time) (metav1.Time, bool) {
	c := l.checkpoint
	if c == nil {
		return metav1.Time{}, false
	}
	if from, ok := c.Unwritten[namespace]; ok && !l.written[namespace].After(c.Time.Time) {
		return from, true
	}
	if written := l.written[namespace]; written.After(c.Time.Time) {
		return metav1.NewTime(written), now.Sub(written) > maxSilence
	}
	return c.Time, c.Stopped || now.Sub(c.Time.Time) > maxSilence
}

func (l *Log) sort() {
	slices.SortStableFunc(l.Deletions, func(a, b Entry) int { return cmp.Compare(a.Time.Unix(), b.Time.Unix()) })
}

// AddUnrecorded adds the deletions that events and present state show, from times that the record does not cover.
func (l *Log) AddUnrecorded(s *snapshot.Snapshot, namespace string) {
	recorded := map[types.NamespacedName]bool{}
	for _, entry := range l.Deletions {
		recorded[entry.key()] = true
	}
	for _, entry := range fromEventsAndPods(s, namespace) {
		if !recorded[entry.key()] && !l.covers(entry, s.Time) {
			l.Deletions = append(l.Deletions, entry)
		}
	}
	l.sort()
}

// covers reports whether a deletion, were it real, would be recorded, have been dropped, or be about to be written.
func (l *Log) covers(entry Entry, now time.Time) bool {
	at := entry.Time.Time
	if began, kept := l.Began[entry.Namespace]; !kept || at.Before(began) {
		return false
	}
	if l.checkpoint == nil && at.After(l.written[entry.Namespace]) && now.Sub(at) > maxSilence {
		return false
	}
	return !slices.ContainsFunc(l.Gaps, func(gap Gap) bool {
		return gap.Namespace == entry.Namespace && gap.Recovery != v1alpha1.RecoveryFull && !at.Before(gap.From.Time) && (gap.To.IsZero() || !at.After(gap.To.Time))
	})
}

// Unrecorded returns, sorted, the namespaces in question that have no record at all: the given one or, if that is empty,
// those with a DaemonSet or a deletion. Call it after AddUnrecorded.
func (l *Log) Unrecorded(s *snapshot.Snapshot, namespace string) []string {
	namespaces := sets.New(namespace)
	if namespace == "" {
		namespaces.Clear()
		for _, ds := range s.DaemonSets {
			namespaces.Insert(ds.GetNamespace())
		}
		for _, entry := range l.Deletions {
			namespaces.Insert(entry.Namespace)
		}
		// The DaemonSets may be unseen.
		for _, pod := range s.Pods {
			if snapshot.DaemonSetOf(pod) != "" {
				namespaces.Insert(pod.Namespace)
			}
		}
	}
	return sets.List(namespaces.Difference(sets.KeySet(l.Began)))
}

// Incomplete reports whether a deletion may have been dropped, or missed in a gap.
func (l *Log) Incomplete() bool {
	return len(l.Dropped) > 0 || slices.ContainsFunc(l.Gaps, func(gap Gap) bool { return gap.Recovery != v1alpha1.RecoveryFull })
}

// Package rollouts reports a DaemonSet's past rollouts, from its archive and its policy in a snapshot.
package rollouts

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/history"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/text"
)

// Report is the history of the DaemonSet of one name.
type Report struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Deleted is set if the DaemonSet is gone, and Recorded if a policy paces it, so that its next rollout will be recorded.
	Deleted  bool `json:"deleted,omitempty"`
	Recorded bool `json:"recorded"`
	// RollbackTo are the revisions that `rollback --to` can return to, the latest first.
	RollbackTo []Revision `json:"rollbackTo"`
	// Actions are those that were taken before any rollout was recorded.
	Actions []Action `json:"actions,omitempty"`

	// Rollouts are oldest first.
	Rollouts []Rollout `json:"-"`
	Dropped  Dropped   `json:"-"`
	// Unreadable says what was passed over.
	Unreadable []error `json:"-"`
}

// Revision names a revision. Its images are empty if they could not be seen.
type Revision struct {
	Revision string   `json:"revision"`
	Images   []string `json:"images,omitempty"`
}

// Command writes the command that returns a DaemonSet to the revision.
func (r Revision) Command(ds text.DaemonSet) string {
	return ds.Rollcall("rollback", "--to", r.Revision)
}

// Dropped counts what a history no longer has.
type Dropped struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Rollouts went with their actions, and Actions are others.
	Rollouts int64 `json:"rollouts"`
	Actions  int32 `json:"actions"`
	// CompleteSince is the start of the oldest rollout after which none is missing.
	CompleteSince time.Time `json:"completeSince,omitzero"`
}

// Any reports whether anything was dropped.
func (d Dropped) Any() bool { return d.Rollouts > 0 || d.Actions > 0 }

// Notes word what was dropped.
func (d Dropped) Notes() (notes []string) {
	if d.Rollouts > 0 {
		notes = append(notes, fmt.Sprintf("dropped %s, to keep the history small; it is complete since %s",
			text.Count(int(d.Rollouts), "older rollout"), text.Clock(d.CompleteSince)))
	}
	if d.Actions > 0 {
		notes = append(notes, "dropped "+text.Count(int(d.Actions), "older action")+", to keep the history small")
	}
	return notes
}

// Reader reads the histories in a snapshot.
type Reader struct {
	snapshot *snapshot.Snapshot
	// revisions are by namespace.
	revisions map[string][]*revision.Stored
}

// NewReader returns a reader of the histories in a namespace, or in all.
func NewReader(s *snapshot.Snapshot, namespace string) *Reader {
	r := &Reader{snapshot: s, revisions: map[string][]*revision.Stored{}}
	for _, object := range s.Revisions {
		if namespace == "" || object.Namespace == namespace {
			r.revisions[object.Namespace] = append(r.revisions[object.Namespace], revision.NewStored(object))
		}
	}
	return r
}

// Names returns, sorted, the DaemonSets that exist or have a history.
func (r *Reader) Names() []types.NamespacedName {
	names := map[types.NamespacedName]bool{}
	for _, ds := range r.snapshot.DaemonSets {
		names[types.NamespacedName{Namespace: ds.GetNamespace(), Name: ds.GetName()}] = true
	}
	for _, object := range r.snapshot.Policies {
		if _, has, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "history"); has {
			names[types.NamespacedName{Namespace: object.GetNamespace(), Name: policy.DaemonSetName(object)}] = true
		}
	}
	for namespace, stored := range r.revisions {
		for _, object := range stored {
			if object.ArchiveFor != "" {
				names[types.NamespacedName{Namespace: namespace, Name: object.ArchiveFor}] = true
			}
		}
	}
	return slices.SortedFunc(maps.Keys(names), func(a, b types.NamespacedName) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

// Read returns the history of the DaemonSet of a name, which need not exist.
func (r *Reader) Read(name types.NamespacedName) *Report {
	report := &Report{Namespace: name.Namespace, Name: name.Name, RollbackTo: []Revision{}}
	store := history.Open(name, r.revisions[name.Namespace])
	if store.Unreadable != nil {
		report.Unreadable = append(report.Unreadable, store.Unreadable)
	}
	var (
		recent  []v1alpha1.History
		current *v1alpha1.DaemonSetPolicy
	)
	// While an own policy takes over, the inherited one may still have the newest part.
	for _, policyName := range []string{policy.InheritedName(name.Name), name.Name} {
		object := snapshot.Find(r.snapshot.Policies, types.NamespacedName{Namespace: name.Namespace, Name: policyName})
		if object == nil || policy.DaemonSetName(object) != name.Name {
			continue
		}
		var err error
		if current, err = policy.Decode(object); err != nil {
			report.Unreadable = append(report.Unreadable, err)
		}
		recent = append(recent, current.Status.History)
	}
	all := store.Shown(recent...)
	report.list(all)
	if !r.snapshot.Unseen.Hides(snapshot.Revisions, name.Namespace, name.Name) || len(store.Archive.Rollouts) > 0 {
		report.countDropped(all)
	}
	if object := snapshot.Find(r.snapshot.DaemonSets, name); object == nil {
		report.Deleted = !r.snapshot.Unseen.Hides(snapshot.DaemonSets, name.Namespace, name.Name) || !all.MissingSince.IsZero()
	} else if ds, err := cluster.NewDaemonSet(object); err == nil && current != nil {
		report.describePresent(ds, current, r.revisions[name.Namespace])
	}
	return report
}

func (report *Report) countDropped(all *history.Archive) {
	dropped := Dropped{Namespace: report.Namespace, Name: report.Name, Actions: all.DroppedActions}
	var previous int64
	for _, record := range all.Rollouts {
		if missing := record.Number - previous - 1; missing > 0 {
			dropped.Rollouts, dropped.CompleteSince = dropped.Rollouts+missing, record.Started.UTC()
		}
		previous = record.Number
	}
	report.Dropped = dropped
}

// describePresent says which revision is stable, and which can be returned to.
func (report *Report) describePresent(ds *cluster.DaemonSet, p *v1alpha1.DaemonSetPolicy, stored []*revision.Stored) {
	if report.Recorded = policy.ResolveStored(ds, p).Paced(); !report.Recorded || p.Status.DaemonSetUID != ds.UID {
		return
	}
	if stable := report.completed(p.Status.StableRevision); stable != nil {
		stable.Stable = true
	}
	revisions := revision.NewHistory(ds, stored, p.UID)
	for _, hash := range policy.RollbackTargets(p, policy.ResolveStored(ds, p)) {
		target := Revision{Revision: hash, Images: history.ImagesOf(revisions.Find(hash))}
		if rollout := report.completed(hash); rollout != nil {
			rollout.CanRollBackTo, target.Images = true, rollout.Images
		}
		report.RollbackTo = append(report.RollbackTo, target)
	}
}

// completed returns the rollout that last made a revision stable, or nil.
func (report *Report) completed(hash string) *Rollout {
	for i := range slices.Backward(report.Rollouts) {
		if rollout := &report.Rollouts[i]; rollout.Revision == hash && rollout.Outcome == v1alpha1.OutcomeCompleted {
			return rollout
		}
	}
	return nil
}

// Since leaves out the rollouts and actions of which nothing happened from a time on, and what was dropped before it.
func (report *Report) Since(at time.Time) {
	report.Rollouts = slices.DeleteFunc(report.Rollouts, func(r Rollout) bool { return r.Ended != nil && r.lastChange().Before(at) })
	report.Actions = slices.DeleteFunc(report.Actions, func(a Action) bool { return a.Time.Before(at) })
	if report.Dropped.CompleteSince.Before(at) {
		report.Dropped.Rollouts, report.Dropped.CompleteSince = 0, time.Time{}
	}
}

// Package config decides about the ConfigMaps that a DaemonSet's pods use: which are to be copied, which copies each revision's
// pods get (record.go), and what is to be done about a pod that cannot start with what it has (nodes.go). Where it is not certain which
// content stable works with, reloaded.go, fallback.go and substitute.go decide.
//
// The copies that a pod gets follow from the stored record alone, through revision.History, so that the pod webhook agrees.
package config

import (
	"maps"
	"slices"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/configmap"
	"rollcall.dev/rollcall/internal/plan/index"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
)

// patience bounds how long pods wait for ConfigMaps to be read and copied, and for the record. No node may go without its pod
// for the sake of a safeguard.
const patience = 5 * time.Second

// Inputs are the ConfigMaps as the caller has read them.
type Inputs struct {
	// Generation is the DaemonSet's when they were read. A new template is judged only by ConfigMaps that were read after it.
	Generation int64
	Sources    map[string]configmap.Source
	// Copies are all of the DaemonSet's, by name.
	Copies []configmap.Copy
	// Unreadable says why ConfigMaps may not be read, and Refused why a copy was not stored. Neither quotes any content.
	Unreadable, Refused string
}

// Needs are what the caller is to do about ConfigMaps.
type Needs struct {
	// Read names, in order, those that Inputs must have, and keep up to date.
	Read []string
	// Copy are to be copied, if they still have that content.
	Copy []configmap.Content
	// Spare are the copies that the record does not name. The caller deletes them once no pod uses them.
	Spare []string
}

// Result is one decision about the ConfigMaps.
type Result struct {
	// Undecided is set if there is none this time, so that the needs of the last one stand.
	Undecided bool
	Needs     Needs
	// Record is to be stored.
	Record configmap.Record
	// Waits is set while nothing else is to be decided, because the stored record is about to change.
	Waits bool
	// Changed names the ConfigMaps that differ from the stable revision's.
	Changed []string
	// Limit says why the policy's spec.rollout.config is not followed; empty if it is.
	Limit string
	// MaxSlots caps the slots of a settled DaemonSet; nil if only the budget does.
	MaxSlots *int
	Work     work.List

	// note is a clause that says what follows from Changed, and blocked is set while pods on copies wait for one that fails.
	note    string
	blocked bool
}

// Keeper keeps the ConfigMaps of one DaemonSet.
type Keeper struct {
	// Active is set if the caller reads and copies ConfigMaps. Otherwise the stored record stays as it is.
	Active bool

	inputs Inputs
	// seen has when each ConfigMap was first seen as it now is.
	seen map[string]sighting
	changes
	waitingSince time.Time
	nodes        index.Index[set, *view.Node]
}

// changes is what the assessment of a node knows of changes to the ConfigMaps.
type changes struct {
	// changedAt is the latest sighting among the ConfigMaps that differ from what the template has worked with; zero if none does.
	changedAt time.Time
	// mayHaveChangedAt is the earliest time at which one of them may have got its present content.
	mayHaveChangedAt time.Time
	// firstChangedAt is the earliest time at which they may have begun to differ. After a restart it is the stored time, which is no later.
	firstChangedAt time.Time
	// stableWorked is the stored record of the stable revision.
	stableWorked configmap.Worked
	// unchangedSince is since when every ConfigMap is known to have been as it is, while stableWorked awaits new pods.
	unchangedSince time.Time
	// retryingFirst names the nodes that try the newer content again without waiting, since much of the fleet has failed with both.
	retryingFirst []string
}

func (c *changes) equal(other *changes) bool {
	a, b := &c.stableWorked, &other.stableWorked
	return c.changedAt.Equal(other.changedAt) && c.mayHaveChangedAt.Equal(other.mayHaveChangedAt) &&
		c.firstChangedAt.Equal(other.firstChangedAt) && c.unchangedSince.Equal(other.unchangedSince) &&
		a.Set == b.Set && a.Fallback == b.Fallback && a.Rejected == b.Rejected && a.Lasted == b.Lasted && a.Substitute.Equal(b.Substitute) &&
		slices.Equal(a.Changed, b.Changed) && slices.Equal(a.FailedOn, b.FailedOn) && slices.Equal(c.retryingFirst, other.retryingFirst)
}

type sighting struct {
	source configmap.Source
	at     time.Time
	// isChange is set if the ConfigMap was seen to hold something else before.
	isChange bool
}

// SetInputs takes the ConfigMaps, which the caller must not change afterwards.
func (k *Keeper) SetInputs(inputs Inputs, now time.Time) {
	seen := make(map[string]sighting, len(inputs.Sources))
	for name, source := range inputs.Sources {
		last, known := k.seen[name]
		// A write that leaves the content as it is changes nothing for a pod.
		rewritten := last.source
		rewritten.Version = source.Version
		if seen[name] = last; rewritten != source {
			seen[name] = sighting{source: source, at: now, isChange: known}
		}
	}
	k.inputs, k.seen = inputs, seen
}

// Plan returns what is due. Memory is the stored one.
func (k *Keeper) Plan(ds *view.DaemonSet, memory *v1alpha1.Memory) (result Result) {
	stored := ds.History.Kept.Config
	result.Record = stored
	// Most DaemonSets have nothing to keep, and this runs in every decision.
	if !k.Active || (stored.IsZero() && len(k.inputs.Copies) == 0 && !ds.Rules.Paced()) {
		k.waitingSince = time.Time{}
		return result
	}
	d := newDraft(k, ds, memory)
	result.Needs.Read = slices.Sorted(maps.Keys(d.wanted))
	complete := d.canRead() && d.build()
	if result.Needs.Copy, result.Work.Wake = d.toCopy, d.wake; complete {
		result.Record, result.Needs.Spare = d.next, d.spare()
	}
	if complete && result.Record.Equal(stored) {
		k.waitingSince = time.Time{}
	} else {
		if k.waitingSince.IsZero() {
			k.waitingSince = ds.Now
		}
		if end := k.waitingSince.Add(patience); end.After(ds.Now) {
			result.Waits = true
			result.Work.WakeAt(end)
		}
	}
	result.Limit, result.MaxSlots = d.limit(), k.maxSlots(ds)
	result.Changed, result.note = k.describe(ds)
	result.blocked = ds.Rollout.State == view.Settled && result.MaxSlots != nil && k.nodes.Size(crashing) > 0
	return result
}

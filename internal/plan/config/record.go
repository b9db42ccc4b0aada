package config

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/configmap"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/view"
)

// quietTime is how long ConfigMaps must stay as they are before their change alone starts a rollout. Helm writes them before the
// DaemonSet, and the canary is not to be spent on the old template with the new content.
const quietTime = 5 * time.Second

// draft is the making of the next record.
type draft struct {
	*Keeper

	ds     *view.DaemonSet
	memory *v1alpha1.Memory
	stored configmap.Record
	// handling is what the rules ask for. Frozen is set if they may not move the template to other copies.
	handling v1alpha1.ConfigHandling
	frozen   bool
	// restorable are the revisions whose ConfigMaps are kept as they have worked, and wanted the ConfigMaps to be read.
	restorable []*revision.Revision
	wanted     configmap.Uses

	next   configmap.Record
	toCopy []configmap.Content
	// chosen has the copies that the draft has picked, even for a set that it could not complete.
	chosen sets.Set[string]
	wake   time.Time
}

func newDraft(k *Keeper, ds *view.DaemonSet, memory *v1alpha1.Memory) *draft {
	d := &draft{Keeper: k, ds: ds, memory: memory, stored: ds.History.Kept.Config, handling: v1alpha1.ConfigIgnore}
	if ds.Rules.Paced() {
		d.handling = ds.Rules.Rollout.Config
		d.frozen = ds.Rules.HeldBack != policy.NothingHeld || ds.Rules.Problem != nil
	}
	if ds.Rules.HeldBack != policy.NothingHeld && d.stored.IsZero() {
		// The policy that is gone had kept nothing.
		d.handling = v1alpha1.ConfigIgnore
	}
	if d.handling == v1alpha1.ConfigIgnore {
		return d
	}
	template := ds.History.Template()
	for _, hash := range []string{memory.StableRevision, policy.Previous(memory)} {
		if hash == "" || hash != cluster.TemplateHash(hash) {
			continue
		}
		if r := ds.History.Find(hash); r != nil {
			d.restorable = append(d.restorable, r)
		}
	}
	isTemplate := func(r *revision.Revision) bool { return template.Is(r.Hash) }
	// A template that may become stable is kept from the start, since its ConfigMaps may change again before it does.
	if !d.pins() && !policy.HasFailed(memory, ds.History.Current) && !slices.ContainsFunc(d.restorable, isTemplate) {
		d.restorable = append(d.restorable, template)
	}
	for _, r := range d.restorable {
		d.want(r)
	}
	if d.pins() {
		d.want(template)
	}
	return d
}

func (d *draft) pins() bool {
	if d.frozen {
		return d.ds.History.Current.PinnedSet() != ""
	}
	return d.handling == v1alpha1.ConfigRollout
}

func (d *draft) want(r *revision.Revision) {
	if uses := usesOf(r); d.wanted == nil {
		d.wanted = uses
	} else {
		maps.Copy(d.wanted, uses)
	}
}

func usesOf(r *revision.Revision) configmap.Uses { return configmap.UsesOf(&r.Template.Typed.Spec) }

// canRead reports whether the inputs have all that is wanted, or say that they never will.
func (d *draft) canRead() bool {
	if d.inputs.Unreadable != "" {
		return true
	}
	for name := range d.wanted {
		if _, ok := d.inputs.Sources[name]; !ok || d.inputs.Generation != d.ds.Generation {
			return false
		}
	}
	return true
}

func (d *draft) limit() string {
	switch {
	case len(d.wanted) > 0 && d.inputs.Unreadable != "":
		return "ConfigMaps are not kept, as under config: Ignore: " + d.inputs.Unreadable
	case len(d.toCopy) > 0 && d.inputs.Refused != "":
		return "ConfigMap " + d.toCopy[0].Source + " is not kept, as under config: Ignore: " + d.inputs.Refused
	default:
		return ""
	}
}

// build makes the next record, and reports whether that is done, or must wait for copies.
func (d *draft) build() bool {
	if len(d.wanted) == 0 && d.stored.IsZero() {
		return true
	}
	d.chosen = sets.New[string]()
	d.next = configmap.Record{Sets: map[string]configmap.Set{}, Worked: map[string]configmap.Worked{}, Pinned: map[string]string{}}
	for _, id := range d.ds.Fleet.ConfigSets() {
		d.retain(id)
	}
	if d.ds.Rules.Paced() {
		d.retainRevisions()
	}
	if d.inputs.Unreadable == "" {
		for _, r := range d.restorable {
			d.keepWorked(r)
		}
	}
	if d.pins() && (d.frozen || d.inputs.Unreadable == "") {
		d.pin()
	}
	d.next.Paced = d.ds.Rules.Paced() && !d.next.IsZero()
	return len(d.toCopy) == 0 || d.inputs.Refused != ""
}

// retainRevisions keeps the sets that are part of a revision which a node may yet get.
func (d *draft) retainRevisions() {
	// There can be hundreds of slots, nearly all for one revision.
	for i, slots := 0, d.memory.Slots; i < len(slots); i++ {
		if i == 0 || slots[i].Revision != slots[i-1].Revision {
			_, id := cluster.SplitHash(slots[i].Revision)
			d.retain(id)
		}
	}
	for _, hash := range []string{policy.Previous(d.memory), d.memory.StableRevision} {
		template, id := cluster.SplitHash(hash)
		if d.retain(id) && d.pins() && !d.ds.History.Template().Is(template) {
			// Should that template come back, the pod webhook knows it for what it is at once.
			d.next.Pinned[template] = id
		}
	}
}

// retain keeps a stored set, if there is one, without the copies that someone has deleted: a pod could not start with those.
func (d *draft) retain(id string) bool {
	stored, ok := d.stored.Sets[id]
	if !ok {
		return false
	}
	kept := configmap.Set{}
	for source, name := range stored {
		if _, exists := d.copyNamed(source, name); exists || len(d.wanted) == 0 || d.inputs.Unreadable != "" {
			kept[source] = name
		}
	}
	d.next.Sets[id] = kept
	return true
}

func (d *draft) add(copies configmap.Set) (id string) {
	if id = copies.ID(); id != "" {
		d.next.Sets[id] = copies
	}
	return id
}

func (d *draft) copyNamed(source, name string) (configmap.Copy, bool) {
	i := slices.IndexFunc(d.inputs.Copies, func(c configmap.Copy) bool { return c.Name == name && c.Source == source })
	if i < 0 {
		return configmap.Copy{}, false
	}
	return d.inputs.Copies[i], true
}

// copyOf returns a copy of what a ConfigMap holds now. If there is none, it asks for one.
func (d *draft) copyOf(source string) (configmap.Copy, bool) {
	content := configmap.Content{Source: source, Digest: d.inputs.Sources[source].Digest}
	if i := slices.IndexFunc(d.inputs.Copies, func(c configmap.Copy) bool { return c.Content == content }); i >= 0 {
		d.chosen.Insert(d.inputs.Copies[i].Name)
		return d.inputs.Copies[i], true
	}
	if !slices.Contains(d.toCopy, content) {
		d.toCopy = append(d.toCopy, content)
	}
	return configmap.Copy{}, false
}

// keepWorked records what a revision has worked with, and how its ConfigMaps now differ from that. What it has no copy of is
// taken as it is now.
func (d *draft) keepWorked(r *revision.Revision) {
	before, uses := revision.Lookup(d.stored.Worked, r), usesOf(r)
	stored := d.adoptSubstitute(r, d.settleFallback(r, before))
	earlier, copies := d.stored.Sets[stored.Set], configmap.Set{}
	worked := configmap.Worked{Fallback: stored.Fallback, Rejected: stored.Rejected, FailedOn: stored.FailedOn, Since: stored.Since}
	for _, name := range slices.Sorted(maps.Keys(uses)) {
		source := d.inputs.Sources[name]
		if source.LeftAlone {
			continue
		}
		kept, ok := d.copyNamed(name, earlier[name])
		gone := source.Absent && uses[name]
		switch {
		case gone:
			worked.Gone = append(worked.Gone, name)
		case !ok:
			kept, ok = d.copyOf(name)
		case kept.Digest == source.Digest:
		case d.holdsPresent(stored.Fallback, name):
			kept, _ = d.copyNamed(name, d.stored.Sets[stored.Fallback][name])
		case d.ds.History.Current.Is(r.Hash):
			if present, taken := d.takePresent(r, name, stored, &worked); taken {
				kept = present
			}
		}
		if !ok {
			continue
		}
		if copies[name] = kept.Name; gone || kept.Digest != source.Digest {
			worked.Changed = append(worked.Changed, name)
		}
	}
	if worked.Set = d.add(copies); worked.Set != "" || len(worked.Gone) > 0 {
		worked.Lasted = worked.Set == before.Set && (before.Lasted || (r.Is(d.memory.StableRevision) && d.nodes.Size(lastedWithKept) > 0))
		worked.Substitute = d.nextSubstitute(r, worked, stored.Substitute)
		d.next.Worked[r.TemplateHash()] = d.retainTrial(worked, stored)
	}
}

// takePresent returns a copy of what a changed ConfigMap now holds, if the current revision is to count as having worked with that.
// It then also sets the fallback in the next record.
func (d *draft) takePresent(r *revision.Revision, name string, stored configmap.Worked, next *configmap.Worked) (configmap.Copy, bool) {
	wasRejected := d.holdsPresent(stored.Rejected, name)
	proved := d.hasWorked(name, wasRejected) || d.neverWorked()
	if !proved {
		if wasRejected || !d.mayHaveReloaded(r, name) {
			return configmap.Copy{}, false
		}
		if d.waitsUntil(d.changedAt.Add(reloadTime)) || d.doubtsReload() {
			return configmap.Copy{}, false
		}
	}
	present, exists := d.copyOf(name)
	switch {
	case !exists:
	case proved && (!r.Is(d.memory.StableRevision) || d.mayHaveMended() || wasRejected):
		// Rejected content that is proved after all gets no fallback, or the same pods could have it rejected again without end.
		next.Fallback, next.Rejected = "", ""
	case stored.Fallback == "":
		next.Fallback, next.Rejected, next.FailedOn = stored.Set, "", nil
	}
	return present, exists
}

// waitsUntil reports whether a time is still to come, and if so has the DaemonSet planned again then, or at a later one that it waits for.
func (d *draft) waitsUntil(end time.Time) bool {
	if end.After(cmp.Or(d.wake, d.ds.Now)) {
		d.wake = end
	}
	return end.After(d.ds.Now)
}

// neverWorked reports whether no pod of the template has been seen to work with anything, so that its copies are of no worth.
func (d *draft) neverWorked() bool {
	current := d.ds.History.Current
	wasStable := (current.Is(d.memory.StableRevision) && !d.memory.StableNeverAvailable) || current.Is(policy.Previous(d.memory))
	return !wasStable && d.ds.Fleet.Counts().UpdatedAvailable == 0
}

// pin records the set that is part of the current revision.
func (d *draft) pin() {
	template := d.ds.History.Template()
	id, uses := revision.Lookup(d.stored.Pinned, template), usesOf(template)
	if (d.frozen || d.isChanging(uses)) && d.retain(id) {
		d.next.Pinned[template.Hash] = id
		return
	}
	copies, complete := configmap.Set{}, true
	for _, name := range slices.Sorted(maps.Keys(uses)) {
		source := d.inputs.Sources[name]
		earlier, ok := d.copyNamed(name, d.stored.Sets[id][name])
		switch {
		case source.LeftAlone:
		case ok && (earlier.Digest == source.Digest || (source.Absent && uses[name])):
			// A ConfigMap that is merely gone is no release.
			copies[name] = earlier.Name
		case !source.Absent || !uses[name]:
			present, exists := d.copyOf(name)
			copies[name], complete = present.Name, complete && exists
		}
	}
	if complete && len(copies) > 0 {
		d.next.Pinned[template.Hash] = d.add(copies)
	}
}

// isChanging reports whether the template is as it was, and one of its ConfigMaps has only just become what it is.
func (d *draft) isChanging(uses configmap.Uses) bool {
	if !d.ds.History.Template().Is(cluster.TemplateHash(d.memory.TargetRevision)) {
		return false
	}
	changing := false
	for name := range uses {
		changing = d.waitsUntil(d.seen[name].at.Add(quietTime)) || changing
	}
	return changing
}

func (d *draft) spare() (names []string) {
	for _, c := range d.inputs.Copies {
		if !d.chosen.Has(c.Name) && !d.stored.Names(c.Name) && !d.next.Names(c.Name) {
			names = append(names, c.Name)
		}
	}
	return names
}

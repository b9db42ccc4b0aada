package config

import (
	"maps"
	"slices"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/status"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/text"
)

// maxNamed bounds the size of a policy's status.
const maxNamed = 20

// describe names the ConfigMaps that differ from the stable revision's, and returns a clause that says what follows from that.
func (k *Keeper) describe(ds *view.DaemonSet) (changed []string, note string) {
	stable, target := ds.Rollout.KnownStable(), ds.Rollout.Target
	if stable == nil || ds.History.Kept.Config.IsZero() {
		return nil, ""
	}
	worked := revision.Lookup(ds.History.Kept.Config.Worked, stable)
	if changed = worked.Changed; stable.PinnedSet() != "" {
		changed = slices.DeleteFunc(slices.Sorted(maps.Keys(stable.Config.Copies)), func(name string) bool {
			other, used := target.Config.Copies[name]
			return !used || other == stable.Config.Copies[name]
		})
	}
	if len(changed) == 0 {
		return nil, ""
	}
	note = "; ConfigMap " + changed[0] + " has changed"
	switch gone := slices.Equal(changed, worked.Gone); {
	case len(changed) > 1:
		note = "; ConfigMaps " + firstFew(changed) + " have changed or gone"
	case gone:
		note = "; ConfigMap " + changed[0] + " is gone"
	}
	return changed[:min(len(changed), maxNamed)], note + k.consequence(ds, worked.Gone)
}

// Annotate adds the note to a report. A DaemonSet whose pods on copies wait for a failing one is not getting any further.
func (r *Result) Annotate(report status.Report, memory *v1alpha1.Memory) status.Report {
	if r.blocked && report.Phase == v1alpha1.PhaseProgressing && memory.Progress == nil && len(memory.Slots) == 0 && report.Reason == v1alpha1.ReasonUpdating {
		report.Phase, report.Reason = v1alpha1.PhaseWaiting, v1alpha1.ReasonPodsFailing
	}
	report.Message += r.note
	return report
}

func (k *Keeper) consequence(ds *view.DaemonSet, gone []string) string {
	onCopies, substitute := k.nodes.Size(restored) > 0, &k.stableWorked.Substitute
	switch {
	case k.stableWorked.Lasted && len(substitute.Nodes) > 0:
		return ": new stable pods get the earlier content from a copy, except on " + firstFew(substitute.Nodes) + ", where it has failed twice"
	case k.stableWorked.Lasted && k.nodes.Size(tryingSubstitute) > 0:
		return ": new stable pods get the earlier content from a copy, but the later is still on " + k.nodes.Describe(tryingSubstitute)
	case k.nodes.Size(tryingSubstitute) > 0:
		note := ": stable's pods fail with the earlier content, so the later is tried on " + k.nodes.Describe(tryingSubstitute)
		if ds.Rollout.State == view.RollingBack && k.mayCostWorkingPods(ds) {
			note += ", which must work with it for a soak and a probation"
		}
		return note
	case len(substitute.FailedOn) > 0:
		return ": new stable pods get the earlier content from a copy, since the later has failed too, on " + firstFew(substitute.FailedOn)
	case ds.Rollout.State != view.Settled:
		return ": new stable pods get the earlier content from a copy, which does not help a daemon that reads it through the API"
	case len(gone) > 0 && onCopies:
		return ": no new pod can start until it is back, so the pods on copies stay"
	case len(gone) > 0:
		return ": no new pod can start until it is back"
	case onCopies && k.nodes.Size(unwell) > 0:
		return ": the pods on copies stay until the pod works on " + k.nodes.Describe(unwell)
	case k.nodes.Size(failing) > 0:
		return ", and the pods started since are failing on " + k.nodes.Describe(failing)
	default:
		return ", and new pods have yet to work with that"
	}
}

func firstFew(names []string) string { return text.FirstFew(slices.Values(names), len(names)) }

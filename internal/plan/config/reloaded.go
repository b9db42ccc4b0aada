package config

import (
	"time"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/configmap"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
)

// The kubelet updates the files of a running pod. A daemon that reloads them has worked with the new content though no pod has
// started with it, and a rollback must not take that away. A daemon that does not reload them may be unable to start with it.
// Nothing tells the two apart, so stable gets the new content, and keeps the earlier as a fallback until a new pod has shown which it is.

// reloadTime is how long running pods must have had the new content. It is far longer than the kubelet takes to deliver that, and
// than a release takes between its ConfigMaps and its template.
const reloadTime = 10 * time.Minute

// isReloaded reports whether the stable revision's running pods have long had what a ConfigMap now holds, and none speaks against it.
func (d *draft) isReloaded(r *revision.Revision, name string) bool {
	if d.ds.Rollout.State != view.Settled || d.pins() || d.seen[name].at.After(d.changedAt) || !configmap.Reloadable(&r.Template.Typed.Spec).Has(name) {
		return false
	}
	if end := d.changedAt.Add(reloadTime); end.After(d.ds.Now) {
		d.wake = end
		return false
	}
	return d.nodes.Size(renewed|restored) == 0 && 2*d.nodes.Size(unwell) < d.ds.Fleet.Counts().Desired
}

// withFallback returns what the stable revision has worked with if that has a fallback, and otherwise nothing.
func withFallback(ds *view.DaemonSet) configmap.Worked {
	if stable := ds.Rollout.KnownStable(); stable != nil && stable.PinnedSet() == "" && ds.Rules.Paced() {
		if worked := revision.Lookup(ds.History.Kept.Config.Worked, stable); worked.Fallback != "" {
			return worked
		}
	}
	return configmap.Worked{}
}

// judgeReloaded returns what a pod shows of the content that only running pods have had.
func (k *Keeper) judgeReloaded(n *view.Node, pod *cluster.Pod, due *work.List) set {
	ds, worked := n.DaemonSet, &k.stableWorked
	if worked.Fallback == "" || !ds.Rollout.Stable.Runs(pod) || n.Node.Down() || pod.Created.Before(worked.Since.Time) {
		return 0
	}
	switch hasIt := pod.ConfigSet() == worked.Set || (!pod.Restored() && len(worked.Changed) == 0); {
	case !hasIt:
		return 0
	case n.Troubled(pod) || pod.CrashLooping(ds.Now):
		return failingWithReloaded
	case hasSoaked(n, pod, due):
		return workedWithReloaded
	default:
		return 0
	}
}

// settleFallback drops a revision's fallback, or goes back to it, once new pods have shown which is right.
func (d *draft) settleFallback(r *revision.Revision, stored configmap.Worked) configmap.Worked {
	switch works, fails := d.nodes.Size(workedWithReloaded), d.nodes.Size(failingWithReloaded); {
	case stored.Fallback == "" || !r.Is(d.memory.StableRevision) || works == fails:
		return stored
	case works > fails:
		return configmap.Worked{Set: stored.Set}
	default:
		return configmap.Worked{Set: stored.Fallback, Since: stored.Since}
	}
}

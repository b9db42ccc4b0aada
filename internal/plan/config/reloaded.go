package config

import (
	"time"

	"rollcall.dev/rollcall/internal/model/configmap"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/view"
)

// The kubelet updates the files of a running pod. A daemon that reloads them has worked with the new content though no pod has
// started with it, and a rollback must not take that away. A daemon that does not reload them may be unable to start with it.
// Nothing tells the two apart, so stable gets the new content, and keeps the earlier as a fallback.

// reloadTime is how long running pods must have had the new content. It is far longer than the kubelet takes to deliver that, and
// than a release takes between its ConfigMaps and its template.
const reloadTime = 10 * time.Minute

// mayHaveReloaded reports whether the stable revision's running pods get what a ConfigMap now holds, and have since the last change.
func (d *draft) mayHaveReloaded(r *revision.Revision, name string) bool {
	return d.ds.Rollout.State == view.Settled && !d.pins() && !d.seen[name].at.After(d.changedAt) && configmap.Reloadable(&r.Template.Typed.Spec).Has(name)
}

// doubtsReload reports whether pods have started since the change, and so say more than the running ones; or whether one that may
// have is unwell, or half of all are.
func (d *draft) doubtsReload() bool {
	return d.nodes.Size(renewed|restored|unwellMaybeRenewed) > 0 || 2*d.nodes.Size(unwell) >= d.ds.Fleet.Counts().Desired
}

package policy

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/text"
)

// This file has what the planner and the pod webhook must agree on about spec.rollout.firstInstall.

// Stages reports whether a policy's spec asks for staged installs.
func Stages(spec *v1alpha1.DaemonSetPolicySpec) bool {
	return spec.Rollout != nil && spec.Rollout.FirstInstall != v1alpha1.FirstInstallAllAtOnce
}

// Installing reports whether a memory is of a first install that has begun, and has not passed its last wave. Hash is the
// template's.
func Installing(memory *v1alpha1.Memory, hash string) bool {
	return (memory.StableRevision == "" && memory.Staging != nil && memory.Staging.First) || InstallFailed(memory, hash)
}

// InstallFailed reports whether a template failed as a first install, and no other has become stable since.
func InstallFailed(memory *v1alpha1.Memory, hash string) bool {
	failure := FailureOf(memory, hash)
	return memory.StableRevision == "" && failure != nil && failure.FirstInstall
}

// InstallUndecided reports whether a template may be a first install, and the controller has yet to store whether it is.
func InstallUndecided(memory *v1alpha1.Memory, hash string) bool {
	return memory.StableRevision == "" && cluster.TemplateHash(memory.TargetRevision) != hash && !Installing(memory, hash)
}

// Staged is status.staging, unpacked.
type Staged struct {
	Admitted, Exempt sets.Set[string]
	startupTaint     string
}

// Under returns the account of a DaemonSet with some rules, whose spec.startupTaint exempts a node as any other does.
func (s Staged) Under(rules *Effective) Staged {
	s.startupTaint = rules.StartupTaint
	return s
}

// StagedOf unpacks an account, which may be nil.
func StagedOf(staging *v1alpha1.Staging) Staged {
	if staging == nil {
		return Staged{}
	}
	return Staged{Admitted: Names(staging.Admitted), Exempt: Names(staging.Exempt)}
}

// Exempts reports whether a node gets its pod without waiting for a batch. One that was well when its batch came has no such
// claim, since the pod may be what has made it unwell.
func (s Staged) Exempts(node *cluster.Node) bool {
	return s.Exempt.Has(node.Name) || (!s.Admitted.Has(node.Name) && node.AwaitsDaemons(s.startupTaint))
}

// Covers reports whether a node that has no pod is to get one of the target. Advancing is unset if that has failed, or has yet
// to be started on.
func (s Staged) Covers(node *cluster.Node, advancing bool) bool {
	return s.Exempts(node) || (advancing && s.Admitted.Has(node.Name))
}

// InstallPodName returns the name under which both rollcall and the stock controller create a node's pod in a first install, so
// that neither need wait for the other. It is empty if that would be taken for a pod of an earlier attempt.
func InstallPodName(ds *cluster.DaemonSet, node *cluster.Node, hash string, spentPods sets.Set[string]) string {
	name := revision.SlotPodName(ds, &v1alpha1.Slot{NodeUID: node.UID + ds.UID, Revision: hash})
	if spentPods.Has(name) {
		return ""
	}
	return name
}

// AwaitsBatch says why the stock controller's pod is refused in a first install. It outlives rollcall in the DaemonSet's events.
func AwaitsBatch(ds *cluster.DaemonSet) string {
	return "its first install has not reached the node; if rollcall is gone, have the stock controller try again at once with " +
		text.Inline("kubectl annotate --overwrite -n "+ds.Namespace+" ds/"+ds.Name+" rollcall.dev/woken=$(date +%s)")
}

// admitToInstall returns the name of a pod in a first install, or why it is unwanted.
func admitToInstall(c *Creation, memory *v1alpha1.Memory, rules *Effective) (name, unwanted string) {
	hash, spent := c.Pod.Hash(), sets.Set[string](nil)
	if memory.Progress != nil {
		spent = Names(memory.Progress.SpentPods)
	}
	if !StagedOf(memory.Staging).Under(rules).Covers(c.Node, advances(memory, hash)) {
		unwanted = AwaitsBatch(c.DaemonSet)
	}
	return InstallPodName(c.DaemonSet, c.Node, hash, spent), unwanted
}

// advances reports whether a rollout of a revision is under way.
func advances(memory *v1alpha1.Memory, hash string) bool {
	return hash == memory.TargetRevision && memory.Progress != nil && FailureOf(memory, hash) == nil
}

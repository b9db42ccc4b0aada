package view

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/expectations"
	"rollcall.dev/rollcall/internal/plan/work"
)

// Node is one node with the DaemonSet's pods on it. The planner makes a new one whenever anything about the node changes.
type Node struct {
	// Entry.Node is nil when pods remain on a node that is gone. Goal is then zero.
	*fleet.Entry

	DaemonSet *DaemonSet
	Writes    *expectations.Writes
	Goal      Goal
	// Unpullable is set if the node has failed to pull the target's images, and so is passed over.
	Unpullable bool
}

// Goal is what a node is to run.
type Goal struct {
	// Revision is that of any pod created on the node. It is nil where that would be an unknown or empty baseline.
	Revision *revision.Revision
	Source   Source
	// Verdict is the node's eligibility under Revision, and OnStable that under the stable revision. Entry.Verdict is
	// that under the target.
	Verdict  placement.Verdict
	OnStable placement.Outcome
	// KeepsPod is set when a running pod may stay. In a paced rollout either revision can allow that.
	KeepsPod bool
	// Staged is set when the node gets its first pod, under firstInstall: Staged. That pod fails the release only by harming others.
	Staged bool
	// Joins is set when the node gets the target as its first pod, under newNodes: Target.
	Joins bool
	// Tolerated are taints that the node's new pod tolerates though Revision does not, so that it can go back to stable.
	Tolerated []corev1.Taint
	// PodName is the name that the node's new pod must have; empty if any will do.
	PodName string
}

// podRevision returns the revision from which the node's new pod is made.
func (n *Node) podRevision() *revision.Revision {
	r := n.Goal.Revision.On(n.Name)
	if len(n.Goal.Tolerated) == 0 {
		return r
	}
	return r.Tolerating(n.Goal.Tolerated)
}

// Busy reports whether the node's pods are not yet as the planner last left them, and so must not be acted on.
func (n *Node) Busy() bool {
	return n.Writes.Creating || n.Writes.Deleting() || slices.ContainsFunc(n.Pods, func(pod *cluster.Pod) bool { return pod.Owner == "" })
}

// Allows reports whether the node's own writes let an action go ahead now.
func (n *Node) Allows(action work.Action) bool {
	if action.Op == work.PatchNode {
		return n.Writes.Patches.Allowed(n.DaemonSet.Now)
	}
	return !n.Busy() && (action.Op != work.Delete || n.Writes.MayDelete(n.DaemonSet.Now))
}

// NeedsDaemons reports whether the node may be waiting for this daemon or another.
func (n *Node) NeedsDaemons() bool { return n.Node.AwaitsDaemons(n.DaemonSet.Rules.StartupTaint) }

// CanCreate reports whether the node is eligible for a new pod of its goal.
func (n *Node) CanCreate() bool { return n.Goal.Verdict.Outcome == placement.Run }

// TriesTarget reports whether an advancing rollout has reached the node, so that what happens there counts for the target.
func (n *Node) TriesTarget() bool {
	rollout := &n.DaemonSet.Rollout
	return rollout.State == Advancing && n.Goal.Revision == rollout.Target
}

// Wants reports whether a pod is one that the node is meant to run.
func (n *Node) Wants(pod *cluster.Pod) bool {
	rollout := &n.DaemonSet.Rollout
	return n.Goal.Revision.Runs(pod) && !rollout.SpentPods.Has(pod.Name) && !n.leavesCopies(pod) && !rollout.leavesSubstitute(pod)
}

// leavesCopies reports whether a pod is to go back to the ConfigMaps themselves, now that its template is the DaemonSet's again.
func (n *Node) leavesCopies(pod *cluster.Pod) bool {
	rollout := &n.DaemonSet.Rollout
	return rollout.State == Settled && pod.Restored() && !rollout.Target.Config.Incomplete
}

// AwaitsSubstitute reports whether a rollback waits for a healthy pod to last with a substitute for the content of stable's ConfigMaps.
func (n *Node) AwaitsSubstitute(pod *cluster.Pod) bool {
	ds := n.DaemonSet
	return ds.Rollout.State == RollingBack && n.Healthy(pod) && n.Goal.Revision.TriesSubstitute(pod) && ds.SubstituteLastedAt(pod).After(ds.Now)
}

// WantedPod returns the first live pod that the node is meant to run, or nil.
func (n *Node) WantedPod() *cluster.Pod {
	for _, pod := range n.Pods {
		if pod.Live() && n.Wants(pod) {
			return pod
		}
	}
	return nil
}

// StockRepeats reports whether the stock controller would give the node another pod of the same template, with no webhook to stop it.
func (n *Node) StockRepeats(pod *cluster.Pod) bool {
	ds := n.DaemonSet
	return ds.Unscreened && ds.History.Template().Runs(pod) && n.Verdict.WithoutPolicy() == placement.Run
}

// WouldComeBack reports whether deleting a pod of the target, which the node is not to run, would only have the stock controller create it again.
func (n *Node) WouldComeBack(pod *cluster.Pod) bool {
	ds := n.DaemonSet
	if !n.StockRepeats(pod) || !ds.StockErrs(n.Goal.Revision) || !pod.Live() {
		return false
	}
	// Without surge, any pod keeps it from creating one, also one that stays terminating because its node is down.
	takesItsPlace := func(other *cluster.Pod) bool {
		return other != pod && (!ds.Strategy.Surge || ds.History.Template().Runs(other))
	}
	return !slices.ContainsFunc(n.Live(), takesItsPlace) && (ds.Strategy.Surge || !n.Node.Down())
}

// IsStockSurge reports whether a pod is one that the stock controller has added beside the wanted one, and would add again here or
// elsewhere if it were deleted.
func (n *Node) IsStockSurge(pod *cluster.Pod) bool {
	ds := n.DaemonSet
	if !ds.Unscreened || !ds.Strategy.Surge || !ds.CanBypass(n.Goal.Revision) || !ds.History.Template().Runs(pod) {
		return false
	}
	wanted := n.WantedPod()
	return wanted != nil && !ds.History.Template().Runs(wanted) && !pod.Created.Before(wanted.Created)
}

// HasOnePod reports whether the node has one live pod, leaving out those that are IsStockSurge.
func (n *Node) HasOnePod() bool {
	live := n.Live()
	return len(live) == 1 || (len(live) == 2 && slices.ContainsFunc(live, n.IsStockSurge))
}

// Works reports whether a pod, which may be nil, is Ready and not just between two crashes. A pod on the host's network may be
// what supplies the node's, and does not work while the node lacks that.
func (n *Node) Works(pod *cluster.Pod) bool {
	if !n.Node.Ready && n.Node.LacksNetwork && n.DaemonSet.Template.Typed.Spec.HostNetwork {
		return false
	}
	return pod != nil && pod.Ready && !pod.CrashLooping(n.DaemonSet.Now)
}

// HeldWithoutPod reports whether the node has no wanted pod and can get none, though nothing is wrong with its health.
func (n *Node) HeldWithoutPod() bool {
	return !n.CanCreate() && n.WantedPod() == nil && n.Node.Ready && len(n.Node.Pressure) == 0
}

// Create returns the creation of a pod of the node's goal.
func (n *Node) Create(cause work.Cause, detail string) work.Action {
	return work.Action{
		Op: work.Create, Node: n.Name, PodName: cmp.Or(n.Writes.PodName, n.Goal.PodName), Revision: n.podRevision(),
		Marked: n.DaemonSet.Guarded(), Cause: cause, Detail: detail,
	}
}

// Delete returns the deletion of one of the node's pods.
func (n *Node) Delete(pod *cluster.Pod, cause work.Cause, detail string) work.Action {
	return work.Action{Op: work.Delete, Node: n.Name, Pod: pod, Cause: cause, Detail: detail}
}

// Patch returns a write to the node itself, which must exist. Detail says what it does, as in "cordon".
func (n *Node) Patch(patch cluster.NodePatch, detail string) work.Action {
	patch.UID = n.Node.UID
	return work.Action{Op: work.PatchNode, Node: n.Name, Patch: &patch, Cause: work.CauseRollout, Detail: detail}
}

// DeleteOutdated returns the deletion of a pod in favour of the node's goal.
func (n *Node) DeleteOutdated(old *cluster.Pod) work.Action {
	goal, cause, rollout := n.podRevision(), work.CauseRollout, &n.DaemonSet.Rollout
	// A first install has no stable revision, but a node may go back to an earlier template.
	if rollout.IsRollback(old, goal.Hash) || (rollout.Installing() && rollout.State == RollingBack && !rollout.Target.Is(goal.Hash)) {
		cause = work.CauseRollback
	}
	action := n.Delete(old, cause, "revision "+goal.Hash+" replaces "+old.Hash())
	if old.Hash() == goal.Hash {
		action.Detail = "revision " + goal.Hash + " gets a new try"
	}
	if old.Hash() == goal.Hash && n.leavesCopies(old) {
		action.Cause, action.Detail = work.CauseRollout, "revision "+goal.Hash+" goes back from copies to its ConfigMaps"
	}
	if rollout.leavesSubstitute(old) {
		action.Cause, action.Detail = work.CauseRollback, "revision "+goal.Hash+" gets the earlier content of its ConfigMaps, which has worked on another node"
	}
	action.Revision = goal
	return action
}

// Replace returns the action that starts to replace an outdated pod: under surge a creation, and otherwise its deletion.
func (n *Node) Replace(old *cluster.Pod) work.Action {
	action := n.DeleteOutdated(old)
	if n.DaemonSet.Strategy.Surge {
		return n.Create(action.Cause, action.Detail)
	}
	return action
}

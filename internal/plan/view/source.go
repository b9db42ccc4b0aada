package view

import (
	"cmp"
	"slices"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
)

// Source says how a pod of some revision comes about.
type Source uint8

// The values of Source.
const (
	// Nowhere means that no new pod can be of the revision.
	Nowhere Source = iota
	// FromRollcall means that the planner creates the pod.
	FromRollcall
	// FromStock means that the stock controller creates it, on every node that the template admits and that has no pod.
	FromStock
	// FromWebhook means that the pod webhook must rewrite the stock controller's pod. The webhook fails open.
	FromWebhook
)

// SourceOf returns how a pod of the target or the stable revision comes about.
func (ds *DaemonSet) SourceOf(r *revision.Revision) Source {
	switch mode := ds.Rules.Mode; {
	case r == nil:
		return Nowhere
	case mode.CreatesPods():
		return FromRollcall
	case r == ds.Rollout.Target:
		return FromStock
	case mode == policy.Companion:
		return FromWebhook
	default:
		return Nowhere
	}
}

// Guarded reports whether the planner creates pods beside a stock controller that cannot delete them.
func (ds *DaemonSet) Guarded() bool { return ds.Rules.Mode == policy.Guarded }

// CanBypass reports whether the stock controller may give the target to a node that is to run another revision, as it does when
// the pod webhook fails.
func (ds *DaemonSet) CanBypass(goal *revision.Revision) bool {
	return goal != ds.Rollout.Target && !ds.Rollout.Installing() && (ds.Guarded() || ds.Rules.Mode == policy.Companion)
}

// StockErrs reports whether a pod that the stock controller makes by itself is the wrong one for a node that is to run a revision,
// which is nil while the node waits in a first install.
func (ds *DaemonSet) StockErrs(goal *revision.Revision) bool {
	return ds.CanBypass(goal) || (cmp.Or(goal, ds.Rollout.Target).PinnedSet() != "" && ds.Guarded())
}

// ShowsReached reports whether a node has a pod of the target that cannot have bypassed the webhook.
func (ds *DaemonSet) ShowsReached(e *fleet.Entry) bool {
	return !ds.ScreenedSince.IsZero() && slices.ContainsFunc(e.Pods, func(pod *cluster.Pod) bool {
		return pod.Created.After(ds.ScreenedSince) && ds.Rollout.Target.Runs(pod)
	})
}

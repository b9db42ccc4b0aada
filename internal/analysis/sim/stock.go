package sim

import (
	"context"
	"errors"
	"maps"
	"slices"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/executor"
	"rollcall.dev/rollcall/internal/plan/work"
)

// stockEffects puts the stock controller's writes through the guard and the pod webhook.
type stockEffects struct {
	executor.Effects

	cluster *Cluster
}

func (e stockEffects) Write(ctx context.Context, action work.Action) (work.Outcome, error) {
	switch c := e.cluster; {
	case action.Op == work.Delete && c.guards(c.Pods[action.Pod.UID]):
		return work.Refused, errors.New("rollcall guards this pod")
	case action.Op != work.Create:
	case c.awaitsInstall(action):
		return work.Refused, errors.New(policy.AwaitsBatch(c.DaemonSet))
	case !c.Screens():
		action.Revision = c.pinned(action.Node, action.Revision)
	default:
		admission := c.admit(action)
		if admission.Unwanted != "" {
			return work.Refused, errors.New(admission.Unwanted)
		}
		if action.Marked = admission.Mark; admission.Stable != nil {
			action.Revision = admission.Stable
		}
	}
	return e.Effects.Write(ctx, action)
}

// awaitsInstall reports whether the pod webhook refuses a pod because the controller has yet to decide about a first install.
func (c *Cluster) awaitsInstall(action work.Action) bool {
	if c.Policy == nil || !policy.Stages(&c.Policy.Spec) || !c.knowsStock() || c.StockUser != cluster.StockUser {
		return false
	}
	memory, node := policy.MemoryOf(c.Policy, c.DaemonSet.UID, c.history().Kept), c.Nodes[action.Node]
	return policy.InstallUndecided(&memory, action.Revision.Hash) && c.DaemonSet.Status.NumberReady == 0 && node != nil && !node.AwaitsDaemons(string(c.Policy.Spec.StartupTaint))
}

// knowsStock reports whether the pod webhook is up, and can tell the stock controller's requests from others.
func (c *Cluster) knowsStock() bool {
	return c.webhookUp() && (c.options.Mode == policy.Guarded || len(c.options.StockUsers) > 0)
}

// guards is the guard: it reports whether the stock controller's deletion of a pod, which may be nil, is refused.
func (c *Cluster) guards(pod *cluster.Pod) bool {
	switch {
	case pod == nil || !pod.Live():
		return false
	case c.options.Mode == policy.Guarded:
		c.Planner.Refresh(c.Now)
		return c.Planner.Guards()
	default:
		return c.Guard && c.StockUser == cluster.StockUser && pod.Mark == cluster.Marked
	}
}

func (c *Cluster) webhookUp() bool {
	return (c.options.Mode == policy.Companion || c.options.Mode == policy.Guarded) && !c.WebhookDown && !c.Stopped
}

// history returns the revisions as the pod webhook reads them.
func (c *Cluster) history() *revision.History {
	if c.readHistory == nil {
		c.readHistory = revision.NewHistory(c.DaemonSet, slices.Collect(maps.Values(c.Revisions)), "")
	}
	return c.readHistory
}

// Screens reports whether the pod webhook treats the DaemonSet as guarded.
func (c *Cluster) Screens() bool {
	if !c.knowsStock() {
		return false
	}
	return c.options.Mode == policy.Guarded || policy.MemoryOf(c.Policy, c.DaemonSet.UID, c.history().Kept).Guarded
}

func (c *Cluster) admit(action work.Action) policy.Admission {
	if c.StockUser != cluster.StockUser {
		return policy.Admission{}
	}
	history := c.history()
	creation := policy.Creation{
		Pod: c.newPod(action.Node, action.Revision), Policy: c.Policy, DaemonSet: c.DaemonSet, Kept: history.Kept, History: history, Node: c.Nodes[action.Node],
	}
	for _, pod := range c.podsOn[action.Node] {
		creation.Others = append(creation.Others, pod)
	}
	return policy.Admit(creation)
}

func (c *Cluster) newPod(node string, r *revision.Revision) *cluster.Pod {
	return &cluster.Pod{Meta: cluster.Meta{Labels: r.PodLabels(), Owner: c.DaemonSet.UID}, Node: node}
}

// pinned returns the revision that the pod webhook gives a pod of the given one, if the DaemonSet is not guarded.
func (c *Cluster) pinned(node string, r *revision.Revision) *revision.Revision {
	history := c.Planner.History()
	if !c.webhookUp() || history == nil {
		return r
	}
	if stable, _ := policy.Pin(c.Policy, c.DaemonSet, history, c.Nodes[node], c.newPod(node, r)); stable != nil {
		return stable
	}
	return r
}

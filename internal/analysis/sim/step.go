package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/executor"
	"rollcall.dev/rollcall/internal/plan/work"
)

// step makes one decision and carries it out, as the controller and the API server would.
func (c *Cluster) step() {
	changed := c.due
	if c.due = false; c.stock != nil && (changed || reached(c.stockWake, c.Now)) {
		c.StockActs = true
		c.stockWake = c.nextRun(c.planAndExecute(c.stock, stockEffects{c.Effects, c}))
		if c.options.Mode == policy.Guarded && c.Planner.Guards() && c.stockWake.After(c.Now) {
			// All that it would wake for is to be refused again, for ever.
			c.stockWake = time.Time{}
		}
		c.StockActs = false
	}
	if c.Stopped {
		c.plannerWake = time.Time{}
	} else if changed || c.due || reached(c.plannerWake, c.Now) {
		decision := c.planAndExecute(c.Planner, c.Effects)
		c.syncConfigMaps(decision.Config)
		if len(c.marked) > 0 {
			c.removeLeftovers()
		}
		if c.plannerWake = c.nextRun(decision); c.Stepped != nil {
			c.Stepped(decision)
		}
	}
}

func reached(wake, now time.Time) bool { return !wake.IsZero() && !wake.After(now) }

// nextRun returns when a planner is to run again if no input changes; zero for never.
func (c *Cluster) nextRun(decision plan.Decision) time.Time {
	if len(decision.Actions)+len(decision.Checks) > 0 {
		return c.Now
	}
	return decision.Wake
}

// wake returns when either planner is to run again; zero for never.
func (c *Cluster) wake() time.Time {
	next := work.List{Wake: c.plannerWake}
	next.WakeAt(c.stockWake)
	return next.Wake
}

func (c *Cluster) planAndExecute(planner *plan.Planner, effects executor.Effects) plan.Decision {
	decision := planner.Plan(c.Now)
	e := executor.Executor{Planner: planner, Lock: new(sync.Mutex), Effects: effects, Now: func() time.Time { return c.Now }}
	batch := e.Begin(decision.Actions)
	c.store(&decision)
	batch.Send(context.Background())
	for _, request := range decision.Checks {
		e.Deliver(e.Run(context.Background(), request))
	}
	return decision
}

// store writes a decision's ControllerRevisions and statuses. These writes always succeed.
func (c *Cluster) store(decision *plan.Decision) {
	for _, change := range slices.Concat(decision.Prerequisites, decision.Kept, decision.Cleanup) {
		c.writeRevision(change)
	}
	if decision.Archive != nil {
		c.writeRevision(decision.Archive.Change(true))
	}
	if decision.Status != nil {
		ds := *c.DaemonSet
		ds.Status = *decision.Status
		c.SetDaemonSet(&ds)
	}
	if decision.PolicyStatus != nil {
		stored := *c.Policy
		stored.Status = *decision.PolicyStatus
		c.SetPolicy(&stored)
	}
}

// effects implements executor.Effects on the simulated cluster.
type effects struct{ cluster *Cluster }

func (e effects) NewPodName() string {
	e.cluster.serial++
	return revision.PodName(e.cluster.DaemonSet, fmt.Sprintf("%0*x", revision.SuffixLength, e.cluster.serial))
}

func (e effects) Write(_ context.Context, action work.Action) (work.Outcome, error) {
	if action.Cause == work.CauseHelper {
		return e.cluster.writeHelper(action), nil
	}
	if action.Op == work.PatchNode {
		return e.cluster.patchNode(action), nil
	}
	if action.Op == work.Evict {
		if e.cluster.Evict == nil {
			return work.Landed, nil
		}
		return e.cluster.Evict(action)
	}
	if action.OnlyIfUnready && e.cluster.Pods[action.Pod.UID] != nil && e.cluster.Pods[action.Pod.UID].Ready {
		return work.Stale, errors.New("the pod is Ready by now")
	}
	e.cluster.applyAction(action)
	return work.Landed, nil
}

func (e effects) Check(_ context.Context, request check.Request) check.Result {
	switch c := e.cluster; {
	case request.Kind == check.Webhook && c.pinned(request.Node, request.Revision) == request.Revision:
		return check.Result{State: check.Fail, Detail: "the pod came back unchanged"}
	case request.Kind == check.Guard && !c.Guard, request.Kind == check.WebhookReached && !c.webhookUp():
		return check.Result{State: check.Fail, Detail: "the dry run was not refused"}
	case request.Kind == check.Guard || request.Kind == check.WebhookReached:
		return check.Result{State: check.Pass}
	case c.Check != nil:
		return c.Check(request)
	default:
		return check.Result{State: check.Unknown, Detail: "the simulation does not run it"}
	}
}

func (c *Cluster) newUID() types.UID {
	c.serial++
	return types.UID(fmt.Sprint("simulated-", c.serial))
}

func (c *Cluster) applyAction(action work.Action) {
	if action.Op == work.Create && c.podNames[action.PodName] || action.Op != work.Create && c.Pods[action.Pod.UID] == nil {
		return
	}
	if c.Acted != nil {
		c.Acted(action)
	}
	switch action.Op {
	case work.Create:
		ds := c.DaemonSet
		pod := &cluster.Pod{
			Meta: cluster.Meta{Namespace: ds.Namespace, Name: action.PodName, UID: c.newUID(), Labels: action.Revision.PodLabels(), Owner: ds.UID},
			Node: action.Node, Created: c.Now, Phase: corev1.PodPending,
		}
		if action.Marked {
			pod.Mark = cluster.Marked
		} else if c.stock != nil && c.Policy != nil && c.webhookUp() && c.StockUser != cluster.StockUser {
			pod.UnknownCreator = c.StockUser
		}
		c.ConfigMaps.give(pod.UID, action.Revision.Config.Copies)
		c.SetPod(pod)
		if c.Started != nil {
			c.Started(pod, action.Revision)
		}
	case work.Delete:
		c.DeletePod(action.Pod.UID)
	case work.Adopt:
		c.ChangePod(action.Pod.UID, func(pod *cluster.Pod) { pod.Owner = c.DaemonSet.UID })
	case work.Release:
		c.ChangePod(action.Pod.UID, func(pod *cluster.Pod) { pod.Owner = "" })
	case work.Mark:
		c.ChangePod(action.Pod.UID, func(pod *cluster.Pod) { pod.Mark = cluster.Marked })
	case work.Unmark:
		c.ChangePod(action.Pod.UID, func(pod *cluster.Pod) { pod.Mark = cluster.Unmarked })
	case work.Relabel:
		c.ChangePod(action.Pod.UID, func(pod *cluster.Pod) { pod.Labels = withHash(pod.Labels, action.Revision.Hash) })
	default:
	}
}

func (c *Cluster) patchNode(action work.Action) work.Outcome {
	node := c.Nodes[action.Node]
	if !action.Patch.Fits(node) {
		return work.Overtaken
	}
	if c.Acted != nil {
		c.Acted(action)
	}
	c.SetNode(action.Patch.Apply(node))
	return work.Landed
}

func (c *Cluster) writeRevision(change revision.Change) {
	if change.Object != nil {
		object := change.Object.DeepCopy()
		object.UID = c.newUID()
		c.SetRevision(revision.NewStored(object))
		return
	}
	changed := *change.Stored
	switch change.Op {
	case revision.Delete:
		c.RemoveRevision(change.Stored)
		return
	case revision.Promote:
		changed.Number, changed.Labels = change.Number, withHash(changed.Labels, changed.Hash())
	case revision.Adopt:
		changed.Owner = c.DaemonSet.UID
	default:
		changed.Owner = ""
	}
	c.SetRevision(&changed)
}

func withHash(old map[string]string, hash string) map[string]string {
	return labels.Merge(old, labels.Set{appsv1.ControllerRevisionHashLabelKey: hash})
}

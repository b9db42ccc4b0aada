package sim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/executor"
)

// Step makes one decision and carries it out, as the controller and the API server would.
func (c *Cluster) Step() {
	c.due, c.wake = false, time.Time{}
	if c.stock != nil {
		c.planAndExecute(c.stock)
	}
	decision := c.planAndExecute(c.Planner)
	if c.Stepped != nil {
		c.Stepped(decision)
	}
}

func (c *Cluster) planAndExecute(planner *plan.Planner) plan.Decision {
	decision := planner.Plan(c.Now)
	c.due = c.due || len(decision.Actions)+len(decision.Questions) > 0
	if c.wake.IsZero() || (!decision.Wake.IsZero() && decision.Wake.Before(c.wake)) {
		c.wake = decision.Wake
	}
	e := executor.Executor{Planner: planner, Lock: new(sync.Mutex), Effects: effects{c}, Now: func() time.Time { return c.Now }}
	batch := e.Begin(decision.Actions)
	c.store(&decision)
	batch.Send(context.Background())
	for _, question := range decision.Questions {
		e.Deliver(e.Ask(context.Background(), question))
	}
	return decision
}

// store writes a decision's ControllerRevisions and statuses. These writes always succeed.
func (c *Cluster) store(decision *plan.Decision) {
	for _, change := range slices.Concat(decision.Prerequisites, decision.Cleanup) {
		c.writeRevision(change)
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

var errNotLanded = errors.New("the server said no")

func (e effects) NewPodName() string {
	e.cluster.serial++
	return revision.PodName(e.cluster.DaemonSet, fmt.Sprintf("%0*x", revision.SuffixLength, e.cluster.serial))
}

func (e effects) Write(_ context.Context, action plan.Action) (plan.Outcome, error) {
	lands, outcome := true, plan.Landed
	if e.cluster.Admit != nil {
		lands, outcome = e.cluster.Admit(action)
	}
	if lands {
		e.cluster.applyAction(action)
	}
	if outcome != plan.Landed {
		return outcome, errNotLanded
	}
	return outcome, nil
}

func (e effects) Answer(_ context.Context, question plan.Question) plan.Answer {
	switch c := e.cluster; {
	case question.Topic == plan.Pinning && c.pinned(question.Node, question.Revision) == question.Revision:
		return plan.Answer{Result: plan.Fail, Detail: "the pod came back unchanged"}
	case c.Answer != nil:
		return c.Answer(question)
	default:
		return plan.Answer{Result: plan.Unknown, Detail: "the simulation does not answer it"}
	}
}

// pinned is the pod webhook: it returns the revision that a pod of the given one would be created with.
func (c *Cluster) pinned(node string, r *revision.Revision) *revision.Revision {
	if !c.options.Pins || c.WebhookDown || c.Policy == nil || !c.DaemonSet.Strategy.OnDelete {
		return r
	}
	hash, pin := policy.PinTo(c.Policy, node, r.Hash)
	if !pin {
		return r
	}
	stable := c.Planner.Find(hash)
	if stable == nil {
		return r
	}
	if _, only := placement.NewlyAdmitted(c.Nodes[node], &stable.Template.Typed.Spec, &c.DaemonSet.Template.Typed.Spec); only {
		return r
	}
	return stable
}

func (c *Cluster) newUID() types.UID {
	c.serial++
	return types.UID(fmt.Sprint("simulated-", c.serial))
}

func (c *Cluster) applyAction(action plan.Action) {
	if action.Op == plan.Create && c.podNames[action.PodName] || action.Op != plan.Create && c.Pods[action.Pod.UID] == nil {
		return
	}
	if action.Op == plan.Create {
		action.Revision = c.pinned(action.Node, action.Revision)
	}
	if c.Acted != nil {
		c.Acted(action)
	}
	switch action.Op {
	case plan.Create:
		ds := c.DaemonSet
		pod := &cluster.Pod{
			Meta: cluster.Meta{Namespace: ds.Namespace, Name: action.PodName, UID: c.newUID(), Labels: action.Revision.PodLabels(), Owner: ds.UID},
			Node: action.Node, Created: c.Now, Phase: corev1.PodPending,
		}
		c.SetPod(pod)
		if c.Started != nil {
			c.Started(pod, action.Revision)
		}
	case plan.Delete:
		c.DeletePod(action.Pod.UID)
	case plan.Adopt:
		c.ChangePod(action.Pod.UID, func(pod *cluster.Pod) { pod.Owner = c.DaemonSet.UID })
	case plan.Release:
		c.ChangePod(action.Pod.UID, func(pod *cluster.Pod) { pod.Owner = "" })
	case plan.Relabel:
		c.ChangePod(action.Pod.UID, func(pod *cluster.Pod) { pod.Labels = withHash(pod.Labels, action.Revision.Hash) })
	}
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

func withHash(labels map[string]string, hash string) map[string]string {
	changed := map[string]string{}
	maps.Copy(changed, labels)
	changed[appsv1.ControllerRevisionHashLabelKey] = hash
	return changed
}

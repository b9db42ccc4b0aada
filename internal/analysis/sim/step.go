package sim

import (
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan"
)

// Step makes one decision and carries it out, as the controller and the API server would.
func (c *Cluster) Step() {
	c.due, c.wake = false, time.Time{}
	if c.stock != nil {
		c.carryOut(c.stock)
	}
	decision := c.carryOut(c.Planner)
	if c.Stepped != nil {
		c.Stepped(decision)
	}
}

func (c *Cluster) carryOut(planner *plan.Planner) plan.Decision {
	decision := planner.Plan(c.Now)
	c.due = c.due || len(decision.Actions)+len(decision.Questions) > 0
	if c.wake.IsZero() || (!decision.Wake.IsZero() && decision.Wake.Before(c.wake)) {
		c.wake = decision.Wake
	}
	for i := range decision.Actions {
		action := &decision.Actions[i]
		if action.Op == plan.Create && action.PodName == "" {
			c.serial++
			action.PodName = revision.PodName(c.DaemonSet, fmt.Sprintf("%0*x", revision.SuffixLength, c.serial))
		}
		planner.Began(*action, c.Now)
	}
	c.store(&decision)
	for _, action := range decision.Actions {
		lands, told := true, plan.Landed
		if c.Admit != nil {
			lands, told = c.Admit(action)
		}
		if lands {
			c.act(action)
		}
		planner.Finished(action, told, "the server said no", c.Now)
	}
	for _, question := range decision.Questions {
		planner.Answered(question, c.answer(question), c.Now)
	}
	return decision
}

// store makes a decision's writes to the history and the statuses, which always land.
func (c *Cluster) store(decision *plan.Decision) {
	for _, change := range slices.Concat(decision.Prerequisites, decision.Cleanup) {
		c.revise(change)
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

func (c *Cluster) answer(question plan.Question) plan.Answer {
	switch {
	case question.Topic == plan.Pinning && c.pinned(question.Node, question.Revision) == question.Revision:
		return plan.Answer{Result: plan.Fail, Detail: "the pod came back unchanged"}
	case c.Answer != nil:
		return c.Answer(question)
	default:
		return plan.Answer{Result: plan.Pass}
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

func (c *Cluster) act(action plan.Action) {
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

func (c *Cluster) revise(change revision.Change) {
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

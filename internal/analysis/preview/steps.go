package preview

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/eviction"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/text"
)

// Step is one thing that is done on a node in its turn.
type Step string

// The values of Step.
const (
	StepPrePull  Step = "PrePull"
	StepLock     Step = "Lock"
	StepCordon   Step = "Cordon"
	StepDrain    Step = "Drain"
	StepReplace  Step = "Replace"
	StepVerify   Step = "Verify"
	StepUncordon Step = "Uncordon"
	StepUnlock   Step = "Unlock"
)

// Eviction is a pod that a drain would move.
type Eviction struct {
	Node      string `json:"node"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// BlockedBy names the disruption budgets that would refuse it just now, with their namespace.
	BlockedBy []string `json:"blockedBy,omitempty"`
}

// drainAtOnce answers that a node is empty. What would stand in the way is a warning.
func (s *simulation) drainAtOnce(request check.Request) check.Result {
	if !request.Drain.DryRun {
		s.drained = append(s.drained, request.Node)
		s.stop(v1alpha1.ReasonAwaitingDrain, "each node's drain lasts until its pods have ended; after %s the node is passed over", text.Duration(request.Drain.Timeout))
	}
	return check.Result{State: check.Pass, Listing: &eviction.Listing{}}
}

// describeSteps says what is done on each node of a run, and which pods its drains would evict.
func (p *previewer) describeSteps(run *simulation) {
	rules := p.applied.Rules
	if !rules.FollowsRollout() || !slices.ContainsFunc(run.changes, func(c *nodeChange) bool { return c.deletion != nil && c.queued }) {
		return
	}
	p.result.Steps = stepsOf(rules.Rollout, p.result.PrePull != nil, len(run.drained) > 0, p.result.Rollback)
	if len(run.drained) > 0 && p.cluster.ToEvict != nil {
		p.describeDrains(run.drained, rules.Rollout.Drain)
	}
}

func stepsOf(rules *policy.Rollout, pulls, drains, rollback bool) (steps []Step) {
	locks := rules.ExclusionGroup != "" && !rollback
	for _, s := range []struct {
		step    Step
		applies bool
	}{
		{StepPrePull, pulls}, {StepLock, locks}, {StepCordon, drains}, {StepDrain, drains},
		{StepReplace, true}, {StepVerify, true}, {StepUncordon, drains}, {StepUnlock, locks},
	} {
		if s.applies {
			steps = append(steps, s.step)
		}
	}
	return steps
}

func (p *previewer) describeDrains(nodes []string, rules *eviction.Rules) {
	s, r := p.cluster.snapshot, p.result
	podsOn, byName := map[string][]*corev1.Pod{}, map[types.NamespacedName]*corev1.Pod{}
	for _, pod := range s.Pods {
		podsOn[pod.Spec.NodeName], byName[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}] = append(podsOn[pod.Spec.NodeName], pod), pod
	}
	var findings []Finding
	budgets, seen, blocked := indexBudgets(s.Budgets), sets.New[string](), sets.New[string]()
	r.Evictions = []Eviction{}
	for _, node := range nodes {
		if seen.Has(node) {
			continue
		}
		seen.Insert(node)
		said := sets.New[string]()
		for _, pod := range p.cluster.ToEvict(podsOn[node], eviction.Query{Rules: rules}) {
			if pod.Terminating {
				continue
			}
			e := Eviction{Node: node, Namespace: pod.Namespace, Name: pod.Name}
			var obstacle Finding
			if pod.Unmanaged {
				obstacle = Finding{
					Message: "pod " + pod.Namespace + "/" + pod.Name + " has no controller, so the drain waits for it to end",
					Fix:     "delete it, leave it out with drain.podSelector, or set drain.force to have it evicted for good",
				}
			} else {
				e.BlockedBy, obstacle = budgets.refuse(byName[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}])
				r.Evictions = append(r.Evictions, e)
			}
			if obstacle.Message != "" && !said.Has(obstacle.Message) {
				said.Insert(obstacle.Message)
				blocked.Insert(node)
				obstacle.Code, obstacle.Nodes = DrainBlocked, []string{node}
				obstacle.Message += "; if that lasts for " + text.Duration(rules.Timeout) + ", the node is passed over"
				findings = append(findings, obstacle)
			}
		}
	}
	r.warn(merge(findings)...)
	switch {
	case blocked.Len() == seen.Len():
		r.warn(Finding{Code: RolloutStops, Message: "no node can be drained as things stand, so none would be updated"})
	case s.Unseen.Has(snapshot.OtherPods, "") || s.Unseen.Has(snapshot.Pods, ""):
		r.warn(Finding{Code: NotChecked, Message: "some pods could not be seen, so the drains may evict more than those listed"})
	case len(s.Budgets) == 0 && len(r.Evictions) > 0:
		r.warn(Finding{
			Code: NotChecked, Message: "no disruption budget was seen, so nothing is known to limit the evictions",
			Fix: "if the cluster has some, get the right to list them, or add this to the dump: " + text.Inline(snapshot.BudgetsDumpCommand),
		})
	}
}

// budgetIndex has the disruption budgets by namespace.
type budgetIndex map[string][]budget

type budget struct {
	*policyv1.PodDisruptionBudget

	selector labels.Selector
}

func indexBudgets(all []*policyv1.PodDisruptionBudget) budgetIndex {
	index := budgetIndex{}
	for _, b := range all {
		if selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector); err == nil {
			index[b.Namespace] = append(index[b.Namespace], budget{b, selector})
		}
	}
	return index
}

// refuse returns the budgets for which the Eviction API would refuse a pod just now, and why.
func (x budgetIndex) refuse(pod *corev1.Pod) (names []string, why Finding) {
	var first budget
	for _, b := range slices.Backward(x[pod.Namespace]) {
		if b.selector.Matches(labels.Set(pod.Labels)) {
			names, first = slices.Insert(names, 0, b.Namespace+"/"+b.Name), b
		}
	}
	switch {
	case len(names) == 0 || pod.Status.Phase == corev1.PodPending:
		return nil, why
	case len(names) > 1:
		return names, Finding{Message: "disruption budgets " + text.Names(names, 0) + " select the same pod, which can then never be evicted", Fix: "leave each pod one budget"}
	case first.Status.DisruptionsAllowed > 0 || (!cluster.NewPod(pod).Ready && first.letsUnreadyGo()):
		return nil, why
	}
	return names, Finding{
		Message: fmt.Sprintf("disruption budget %s allows no eviction: it needs %s and has %d", names[0],
			text.Count(int(first.Status.DesiredHealthy), "healthy pod"), first.Status.CurrentHealthy),
		Fix: "give the workload another replica, or loosen the budget",
	}
}

func (b budget) letsUnreadyGo() bool {
	if policy := b.Spec.UnhealthyPodEvictionPolicy; policy != nil && *policy == policyv1.AlwaysAllow {
		return true
	}
	return b.Status.DesiredHealthy > 0 && b.Status.CurrentHealthy >= b.Status.DesiredHealthy
}

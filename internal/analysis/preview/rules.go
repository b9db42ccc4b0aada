package preview

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan"
)

// This file finds the policy that a DaemonSet has after a change, and the mode in which that is followed.

// SetClusterPolicy has every preview take a cluster policy as applied. It is as the API server would store it.
func (c *Cluster) SetClusterPolicy(object *unstructured.Unstructured) error {
	if gap := c.snapshot.Unseen.Of(snapshot.ClusterPolicies); gap != nil {
		return fmt.Errorf("plan cluster policy %s: another may outrank it, and rollcall %s", object.GetName(), gap)
	}
	c.coverage.SetPolicy(object)
	c.given.Insert(object.GetName())
	return nil
}

// LabelNamespace has every preview take a namespace to have some labels, besides those that it has.
func (c *Cluster) LabelNamespace(name string, added labels.Set) {
	c.coverage.LabelNamespace(name, added)
}

// Affected names the snapshot's DaemonSets whose rules come, before or after, from a cluster policy that has been set, and
// those that a namespace's labels give another cluster policy.
func (c *Cluster) Affected() (names []types.NamespacedName) {
	today := c.snapshot.Coverage()
	for _, object := range c.snapshot.DaemonSets {
		name := types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
		ds, err := cluster.NewDaemonSet(object)
		if stored := snapshot.PolicyOf(c.snapshot.Policies, name); err != nil || (stored != nil && policy.InheritedFrom(stored) == "") {
			continue
		}
		before, after := today.Select(ds), c.coverage.Select(ds)
		if from, to := sourceOf(before), sourceOf(after); from != to || c.given.Has(to) || (after.Unknown && len(c.given) > 0) {
			names = append(names, name)
		}
	}
	return names
}

func sourceOf(selection snapshot.Selection) string {
	if selection.Policy == nil {
		return ""
	}
	return selection.Policy.Name
}

// setPolicyAfter gives the DaemonSet its policy after the change, and reports whether the manifests have its rules. Own may be nil.
func (c *Cluster) setPolicyAfter(p *previewer, own *unstructured.Unstructured) (given bool, err error) {
	after := p.after
	switch earlier := after.InEffect().Policy; {
	case own != nil:
		if after.Policy, err = policy.Decode(own); err != nil {
			return false, err
		}
		if earlier != nil && !policy.Observed(&after.Policy.Status) {
			// It goes on where the inherited policy has stopped.
			after.Policy.Status = earlier.Status
		}
	case after.Policy == nil || policy.InheritedFrom(after.Policy) != "":
		c.inherit(p)
	}
	if after.AssumedMode = c.Mode; after.Policy == nil {
		return false, nil
	}
	if c.Mode == policy.Guarded && guardUntried(after.Policy) {
		after.Policy.Status.Guarded = true
	}
	p.result.ClusterPolicy = policy.InheritedFrom(after.Policy)
	return own != nil || c.given.Has(p.result.ClusterPolicy), nil
}

// guardUntried reports whether a companion has had no occasion to try the guard on a policy's DaemonSet.
func guardUntried(p *v1alpha1.DaemonSetPolicy) bool {
	condition := meta.FindStatusCondition(p.Status.Conditions, v1alpha1.ConditionGuarded)
	return p.Status.Mode == v1alpha1.ModeCompanion && (condition == nil || v1alpha1.Reason(condition.Reason) == v1alpha1.ReasonNoPods)
}

// inherit does to the inherited policy what the controller would.
func (c *Cluster) inherit(p *previewer) {
	r, stored, selection := p.result, p.after.Policy, c.coverage.Select(p.after.DaemonSet)
	if stored != nil {
		r.Policy = Unchanged
	}
	switch {
	case selection.Unknown:
		if p.before == nil || len(c.given) > 0 || !selectedAlike(p.before.DaemonSet, p.after.DaemonSet) {
			r.warn(Finding{Code: CoverageUnknown, Message: "the plan takes no cluster policy to begin or cease to cover the DaemonSet, as it " + selection.Why})
		}
	case selection.Policy == nil && p.before == nil:
		// An inherited policy outlives its DaemonSet.
		p.after.Policy, r.Policy = nil, ""
	case selection.Policy == nil && stored != nil:
		p.after.Policy, r.Policy = nil, Removed
		r.warn(Finding{
			Code: PolicyLost, Message: "cluster policy " + policy.InheritedFrom(stored) + " covers the DaemonSet no longer, and no other does: " + selection.Why,
			Fix: "if that is not meant, undo it, or give the DaemonSet a DaemonSetPolicy",
		})
	case selection.Policy != nil:
		next := policy.Inherit(selection.Policy, p.after.DaemonSet)
		next.UID, next.Generation = "inherited", 1
		if p.after.Policy = next; stored == nil {
			r.Policy = Created
			p.awaitsNoInstall = !c.given.Has(selection.Policy.Name) && p.before == nil
			return
		}
		next.UID, next.Generation, next.Status = stored.UID, stored.Generation, stored.Status
		if !equality.Semantic.DeepEqual(next.Spec, stored.Spec) || policy.InheritedFrom(stored) != selection.Policy.Name {
			r.Policy = Changed
			next.Generation++
		}
	}
}

// selectedAlike reports whether every cluster policy that selects one of two states of a DaemonSet selects the other.
func selectedAlike(a, b *cluster.DaemonSet) bool {
	return labels.Equals(a.Labels, b.Labels) && a.Strategy.OnDelete == b.Strategy.OnDelete && a.Annotations[policy.OptOutAnnotation] == b.Annotations[policy.OptOutAnnotation]
}

// allowForLateGuard deals with a change that gives the stock controller work on a DaemonSet which only that same change has
// guarded. The stock controller acts before the pods are marked. A rollout is caught after its first pods, but removals are made
// all at once, so those are planned as without the policy.
func (p *previewer) allowForLateGuard() {
	unmarked := func(pod *cluster.Pod) bool { return pod.Live() && pod.Mark != cluster.Marked }
	if p.before == nil || p.result.DaemonSet != Changed || !guards(p.applied.Rules) || guards(p.today.Rules) || !slices.ContainsFunc(p.before.Pods, unmarked) {
		return
	}
	ds := p.after.DaemonSet
	stock := placement.NewRules(&ds.Template.Typed.Spec, v1alpha1.Eligibility{})
	finding := Finding{
		Code: GuardLate, Message: "the pods are not guarded yet, so the stock controller may replace some before rollcall paces it",
		Fix: "apply the policy, or what has a cluster policy select the DaemonSet, on its own; change the template once " + p.command("status") + " no longer says Unguarded",
	}
	switch {
	case len(nodesWhere(&p.applied, func(n *plan.NodeStatus) bool {
		return len(n.Live()) > 0 && stock.Judge(n.Node).Outcome == placement.Remove
	})) > 0:
		finding.Message = "the pods are not guarded yet, so the stock controller would remove them before rollcall can hold that; this is planned as with no policy"
		p.after.Policy = nil
		p.applied = p.after.Planner(p.now).Survey()
	case ds.Strategy.OnDelete || p.applied.Counts.Updated >= p.applied.Counts.Current:
		return
	}
	p.result.warn(finding)
}

// guards reports whether the guard keeps the stock controller from deleting pods under some rules.
func guards(rules *policy.Effective) bool { return rules.Mode == policy.Guarded && rules.NeedsGuard }

// warnUnguarded warns of a policy that paces nothing, beside a stock controller that the guard does not hold.
func (p *previewer) warnUnguarded() {
	if !p.applied.Rules.Unguarded {
		return
	}
	finding := Finding{
		Code: Unguarded, Message: "the policy paces nothing: " + policy.ErrUnguarded.Error(),
		Fix: "make the guard work, as `rollcall doctor` advises; or set the DaemonSet's updateStrategy to OnDelete, before the template changes or with it",
	}
	if condition := meta.FindStatusCondition(p.after.Policy.Status.Conditions, v1alpha1.ConditionGuarded); condition != nil {
		finding.Message += " (" + condition.Message + ")"
	}
	p.result.warn(finding)
}

package policy

import (
	"slices"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/revision"
)

// Creation is a pod that the stock controller is about to create for a guarded DaemonSet, and what is around it.
type Creation struct {
	Pod *cluster.Pod
	// Policy is nil if there is none.
	Policy    *v1alpha1.DaemonSetPolicy
	DaemonSet *cluster.DaemonSet
	Kept      revision.Kept
	// History is needed only if the pod is HeldAtStable or MayBePinned.
	History *revision.History
	// Node is nil if it is gone. Others are the DaemonSet's pods on it.
	Node   *cluster.Node
	Others []*cluster.Pod
}

// BetweenPolicies reports whether a guarded DaemonSet's policy has only just come or gone. The rollout's slots and progress are
// then known to the controller alone, which is about to store them, or to note that it guards the DaemonSet no longer. It needs
// only Pod, Policy and Kept.
func (c *Creation) BetweenPolicies() bool {
	if c.Policy != nil {
		return c.Kept.Guarded && c.Policy.Status.DaemonSetUID == ""
	}
	// What is held back stays guarded with no policy.
	memory := recall(c.Kept)
	return memory.Guarded && memory.Removals.Held == 0 && FailureOf(&memory, c.Pod.Hash()) == nil
}

// Admission is what the pod webhook makes of a Creation. The zero one leaves the pod alone.
type Admission struct {
	// Mark is set if the pod is to have the guard's annotation.
	Mark bool
	// Stable is the revision that the pod is to be of; nil if it stays as it is. Under config: Rollout it may be the target.
	Stable *revision.Revision
	// Name is the name that the pod is to have; empty if any will do.
	Name string
	// Unwanted says why the planner wants no such pod. The other fields apply if it is admitted all the same.
	Unwanted string
}

// NodeHasPod is why a second pod on a node is unwanted.
const NodeHasPod = "its node has a pod already"

// Admit makes the stock controller's pod the one that the planner would create, as far as the stored status tells.
func Admit(c Creation) Admission {
	arrived := c.Pod
	if c.History != nil {
		c.Pod = c.History.AsPinned(arrived)
	}
	ds, pod := c.DaemonSet, c.Pod
	rules, memory := Resolve(ds, c.Policy, Guarded), MemoryOf(c.Policy, ds.UID, c.Kept)
	var stable *revision.Revision
	if HeldAtStable(c.Policy, c.Kept, pod) && !joinsWithTarget(rules, &memory, ds, c.Node, pod) {
		if rules.Hold(HeldOf(ds, rules, &memory, c.History)); rules.Paced() {
			stable = c.History.Find(memory.StableRevision).On(pod.Node)
		}
	}
	if InstallFailed(&memory, pod.Hash()) && !rules.Paced() && ds.Annotations[ReleaseAnnotation] != "true" {
		rules.Hold(FailedTemplate)
	}
	admission := Admission{Mark: rules.NeedsGuard}
	if !rules.NeedsGuard && c.BetweenPolicies() && slices.ContainsFunc(c.Others, (*cluster.Pod).Live) {
		// A surge can wait until it is clear that no policy follows. A node with no pod cannot.
		admission.Unwanted = NodeHasPod
	}
	if !rules.NeedsGuard {
		return admission
	}
	heldBack := stable != nil && (stable.Template != ds.Template || !stable.Runs(pod))
	if c.Node == nil {
		// A node of that name may come again.
		if heldBack {
			admission.Stable = stable
		}
		return admission
	}
	judge := func(template *cluster.Template) placement.Verdict {
		return placement.NewRules(&template.Typed.Spec, rules.Eligibility).Judge(c.Node)
	}
	verdict, hash := judge(ds.Template), pod.Hash()
	if heldBack {
		switch onStable := judge(stable.Template); {
		case onStable.Outcome == placement.Run:
			admission.Stable, verdict, hash = stable, onStable, stable.Hash
		case !admitsNewNode(&memory, rules, &c):
			verdict = onStable
		}
	}
	if admission.Stable == nil && pod != arrived {
		admission.Stable = c.History.Current
	}
	var notReached string
	if rules.Paced() && rules.Rollout.Staged && Installing(&memory, hash) {
		admission.Name, notReached = admitToInstall(&c, &memory, rules)
	}
	i := slices.IndexFunc(memory.Slots, func(s v1alpha1.Slot) bool { return s.NodeUID == c.Node.UID && s.Revision == hash && !s.Releasing })
	if i >= 0 {
		admission.Name, notReached = revision.SlotPodName(ds, &memory.Slots[i]), ""
	}
	inTheWay := func(other *cluster.Pod) bool {
		return other.Live() && (!ds.Strategy.Surge || i < 0 || other.Hash() == hash)
	}
	switch {
	case verdict.Outcome != placement.Run:
		admission.Unwanted = "its node is to get no pod: " + verdict.String()
	case slices.ContainsFunc(c.Others, inTheWay):
		// As the stable revision, a surge pod would be one more for the stock controller to replace.
		admission.Stable, admission.Unwanted = nil, NodeHasPod
	default:
		admission.Unwanted = notReached
	}
	return admission
}

// admitsNewNode reports whether a pod is of the target, and its node, which only the target admits, is to get it by now.
func admitsNewNode(memory *v1alpha1.Memory, rules *Effective, c *Creation) bool {
	if !advances(memory, c.Pod.Hash()) {
		return false
	}
	if rules.Rollout.Staged {
		return StagedOf(memory.Staging).Under(rules).Covers(c.Node, true)
	}
	return memory.Progress.AdmitsNewNodes
}

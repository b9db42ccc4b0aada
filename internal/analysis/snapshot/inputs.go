package snapshot

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/model/workload"
	"rollcall.dev/rollcall/internal/plan"
)

// Reduced is a snapshot in the planner's types.
type Reduced struct {
	Nodes []*cluster.Node

	// These are by namespace.
	pods      map[string][]*cluster.Pod
	revisions map[string][]*revision.Stored
	helpers   map[string][]*cluster.Helper
	policies  []*unstructured.Unstructured
	// nodeActions may be nil.
	nodeActions *policy.NodeActions

	neighbours func() *workload.Index
}

// Inputs are one DaemonSet and the other objects that its planner reads.
type Inputs struct {
	DaemonSet *cluster.DaemonSet
	// Policy is the DaemonSet's own or else its inherited one; nil when there is neither.
	Policy *v1alpha1.DaemonSetPolicy
	// superseded is an inherited policy that the controller has yet to replace with the DaemonSet's own.
	superseded *v1alpha1.DaemonSetPolicy
	// AssumedMode is the mode in which the policy would be followed, if its status names none.
	AssumedMode policy.Mode
	// NodeActions says whether the controller may act on nodes for the DaemonSet.
	NodeActions Permission
	Nodes       []*cluster.Node
	// Pods and Revisions are those that the DaemonSet owns or could adopt, and the revisions that are kept for it.
	Pods      []*cluster.Pod
	Revisions []*revision.Stored
	Helpers   []*cluster.Helper
	// Neighbours returns the Ready pods of the whole snapshot. In a simulation no other pod would ever start or recover.
	Neighbours func() *workload.Index
}

// Reduce does once the conversions that all of a snapshot's DaemonSets share.
func (s *Snapshot) Reduce() *Reduced {
	r := &Reduced{
		pods: map[string][]*cluster.Pod{}, revisions: map[string][]*revision.Stored{}, helpers: map[string][]*cluster.Helper{},
		policies: s.Policies, nodeActions: s.NodeActions,
	}
	r.neighbours = sync.OnceValue(func() *workload.Index {
		index := workload.NewIndex()
		for _, object := range s.Pods {
			if pod := workload.NewPod(object); pod.State == workload.Ready {
				index.Add(pod)
			}
		}
		return index
	})
	workloads := cluster.Workloads{}
	for _, pod := range s.Pods {
		workloads.Add(cluster.WorkloadNode(pod), 1)
		if helper := cluster.NewHelper(pod); helper != nil {
			r.helpers[pod.Namespace] = append(r.helpers[pod.Namespace], helper)
		}
		if cluster.IsClaimable(pod) {
			r.pods[pod.Namespace] = append(r.pods[pod.Namespace], cluster.NewPod(pod))
		}
	}
	for _, node := range s.Nodes {
		r.Nodes = append(r.Nodes, cluster.NewNode(node).WithWorkloads(workloads))
	}
	for _, object := range s.Revisions {
		r.revisions[object.Namespace] = append(r.revisions[object.Namespace], revision.NewStored(object))
	}
	return r
}

// Inputs collects the objects that concern a DaemonSet, which need not be in the snapshot.
func (r *Reduced) Inputs(object *unstructured.Unstructured) (*Inputs, error) {
	ds, err := cluster.NewDaemonSet(object)
	if err != nil {
		return nil, err
	}
	in := &Inputs{DaemonSet: ds, Nodes: r.Nodes, Neighbours: r.neighbours, NodeActions: r.nodeActionsOf(keyOf(object))}
	if stored := PolicyOf(r.policies, keyOf(object)); stored != nil {
		if in.Policy, err = policy.Decode(stored); err != nil {
			return nil, err
		}
		if inherited := inheritedPolicyOf(r.policies, keyOf(object)); inherited != nil && inherited != stored {
			in.superseded, _ = policy.Decode(inherited) // The controller, too, goes by the stand-in.
		}
	}
	for _, pod := range r.pods[ds.Namespace] {
		if ds.Claim(&pod.Meta) != cluster.Foreign {
			in.Pods = append(in.Pods, pod)
		}
	}
	for _, helper := range r.helpers[ds.Namespace] {
		if helper.DaemonSet == ds.Name {
			in.Helpers = append(in.Helpers, helper)
		}
	}
	// With no policy the planner stands for the stock controller too, which under RollingUpdate only the guard holds back.
	kept := revision.KeptOf(keyOf(object), r.revisions[ds.Namespace])
	recalls := in.Policy != nil || ds.Strategy.OnDelete || !kept.BesideStock || kept.Guarded
	for _, stored := range r.revisions[ds.Namespace] {
		if ds.Claim(&stored.Meta) != cluster.Foreign || (recalls && stored.KeptFor == ds.Name) || (in.Policy != nil && stored.Owner == in.Policy.UID) {
			in.Revisions = append(in.Revisions, stored)
		}
	}
	return in, nil
}

// Mode returns the mode of whatever follows the policy.
func (in *Inputs) Mode() policy.Mode {
	switch {
	case in.Policy == nil && in.heldByGuard():
		return policy.Guarded
	case in.Policy != nil && in.Policy.Status.Mode == "":
		return in.AssumedMode
	default:
		return policy.ModeOf(in.Policy)
	}
}

// heldByGuard reports whether, with no policy, the guard would go on holding something back.
func (in *Inputs) heldByGuard() bool {
	ds := in.DaemonSet
	kept := revision.KeptOf(types.NamespacedName{Namespace: ds.Namespace, Name: ds.Name}, in.Revisions)
	memory := policy.MemoryOf(nil, ds.UID, kept)
	return kept.Guarded && policy.HeldOf(ds, policy.Resolve(ds, nil, policy.Guarded), &memory, revision.NewHistory(ds, in.Revisions, "")) != policy.NothingHeld
}

// InEffect returns the inputs as controllers act on them: without a policy that none has seen.
func (in *Inputs) InEffect() *Inputs {
	effective := *in
	for _, p := range []*v1alpha1.DaemonSetPolicy{in.Policy, in.superseded} {
		if p != nil && policy.Observed(&p.Status) {
			effective.Policy = p
			return &effective
		}
	}
	effective.Policy = nil
	return &effective
}

// Planner returns the planner that a controller would have after starting on this state.
func (in *Inputs) Planner(now time.Time) *plan.Planner {
	p := plan.New(in.DaemonSet, plan.Options{Mode: in.Mode(), NodeActions: in.AllowedNodeActions()})
	p.SetPolicy(in.Policy)
	for _, node := range in.Nodes {
		p.SetNode(node)
	}
	for _, pod := range in.Pods {
		p.SetPod(pod)
	}
	for _, stored := range in.Revisions {
		p.SetRevision(stored)
	}
	for _, helper := range in.Helpers {
		p.SetHelper(helper)
	}
	p.Refresh(now)
	return p
}

package snapshot

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan"
)

// Reduced is a snapshot in the planner's types.
type Reduced struct {
	Nodes []*cluster.Node

	// These are by namespace.
	pods      map[string][]*cluster.Pod
	revisions map[string][]*revision.Stored
	policies  []*unstructured.Unstructured
}

// Inputs are one DaemonSet and the other objects that its planner reads.
type Inputs struct {
	DaemonSet *cluster.DaemonSet
	// Policy is nil when there is none.
	Policy *v1alpha1.DaemonSetPolicy
	// AssumedMode is the mode in which the policy would be followed, if its status names none.
	AssumedMode policy.Mode
	Nodes       []*cluster.Node
	// Pods and Revisions are those that the DaemonSet owns or could adopt, and the revisions that are kept for it.
	Pods      []*cluster.Pod
	Revisions []*revision.Stored
}

// Reduce does once the conversions that all of a snapshot's DaemonSets share.
func (s *Snapshot) Reduce() *Reduced {
	r := &Reduced{pods: map[string][]*cluster.Pod{}, revisions: map[string][]*revision.Stored{}, policies: s.Policies}
	workloads := cluster.Workloads{}
	for _, pod := range s.Pods {
		workloads.Add(cluster.WorkloadNode(pod), 1)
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
	in := &Inputs{DaemonSet: ds, Nodes: r.Nodes}
	if stored := Find(r.policies, keyOf(object)); stored != nil {
		if in.Policy, err = policy.Decode(stored); err != nil {
			return nil, err
		}
	}
	for _, pod := range r.pods[ds.Namespace] {
		if ds.Claim(&pod.Meta) != cluster.Foreign {
			in.Pods = append(in.Pods, pod)
		}
	}
	// With no policy the planner stands for the stock controller too, and that holds nothing back under RollingUpdate.
	recalls := in.Policy != nil || ds.Strategy.OnDelete || !revision.KeptOf(keyOf(object), r.revisions[ds.Namespace]).BesideStock
	for _, stored := range r.revisions[ds.Namespace] {
		if ds.Claim(&stored.Meta) != cluster.Foreign || (recalls && stored.KeptFor == ds.Name) || (in.Policy != nil && stored.Owner == in.Policy.UID) {
			in.Revisions = append(in.Revisions, stored)
		}
	}
	return in, nil
}

// ControllerMode returns the mode in which a policy that no controller has seen would be followed: that of any other
// policy, since a cluster has one controller; failing that, policy.Replace.
func (r *Reduced) ControllerMode() policy.Mode {
	for _, object := range r.policies {
		if p, _ := policy.Decode(object); p.Status.Mode != "" {
			return policy.ModeOf(p)
		}
	}
	return policy.Replace
}

// Mode returns the mode of whatever follows the policy.
func (in *Inputs) Mode() policy.Mode {
	if in.Policy != nil && in.Policy.Status.Mode == "" {
		return in.AssumedMode
	}
	return policy.ModeOf(in.Policy)
}

// InEffect returns the inputs as controllers act on them: without the policy, if none has seen it.
func (in *Inputs) InEffect() *Inputs {
	effective := *in
	if in.Policy != nil && !policy.Observed(&in.Policy.Status) {
		effective.Policy = nil
	}
	return &effective
}

// Planner returns the planner that a controller would have after starting on this state.
func (in *Inputs) Planner(now time.Time) *plan.Planner {
	p := plan.New(in.DaemonSet, plan.Options{Mode: in.Mode()})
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
	p.Refresh(now)
	return p
}

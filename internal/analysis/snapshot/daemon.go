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

// Daemon is one DaemonSet with the objects that its planner reads.
type Daemon struct {
	DaemonSet *cluster.DaemonSet
	// Policy is nil when there is none.
	Policy *v1alpha1.DaemonSetPolicy
	// AssumedMode is the mode in which the policy would be followed, if its status names none.
	AssumedMode policy.Mode
	Nodes       []*cluster.Node
	// Pods and Revisions are those that the DaemonSet owns or could adopt, and the revisions that the policy owns.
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

// Daemon collects the objects that concern a DaemonSet, which need not be in the snapshot.
func (r *Reduced) Daemon(object *unstructured.Unstructured) (*Daemon, error) {
	ds, err := cluster.NewDaemonSet(object)
	if err != nil {
		return nil, err
	}
	d := &Daemon{DaemonSet: ds, Nodes: r.Nodes}
	for _, candidate := range r.policies {
		if candidate.GetNamespace() == ds.Namespace && candidate.GetName() == ds.Name {
			if d.Policy, err = policy.Decode(candidate); err != nil {
				return nil, err
			}
		}
	}
	for _, pod := range r.pods[ds.Namespace] {
		if ds.Claim(&pod.Meta) != cluster.Foreign {
			d.Pods = append(d.Pods, pod)
		}
	}
	for _, stored := range r.revisions[ds.Namespace] {
		if ds.Claim(&stored.Meta) != cluster.Foreign || (d.Policy != nil && stored.Owner == d.Policy.UID) {
			d.Revisions = append(d.Revisions, stored)
		}
	}
	return d, nil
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
func (d *Daemon) Mode() policy.Mode {
	if d.Policy != nil && d.Policy.Status.Mode == "" {
		return d.AssumedMode
	}
	return policy.ModeOf(d.Policy)
}

// Followed returns the DaemonSet as it is run: without its policy, if no controller has seen that.
func (d *Daemon) Followed() *Daemon {
	followed := *d
	if d.Policy != nil && !policy.Observed(&d.Policy.Status) {
		followed.Policy = nil
	}
	return &followed
}

// Planner returns the planner that a controller would have after starting on this state.
func (d *Daemon) Planner(now time.Time) *plan.Planner {
	p := plan.New(d.DaemonSet, plan.Options{Mode: d.Mode()})
	p.SetPolicy(d.Policy)
	for _, node := range d.Nodes {
		p.SetNode(node)
	}
	for _, pod := range d.Pods {
		p.SetPod(pod)
	}
	for _, stored := range d.Revisions {
		p.SetRevision(stored)
	}
	p.Refresh(now)
	return p
}

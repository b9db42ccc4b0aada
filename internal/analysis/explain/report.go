// Package explain turns a snapshot into reports for people: how each DaemonSet stands, and why each node is as it is.
// States and waits come from the planner's survey; this package adds the evidence, the wording and the fix.
package explain

import (
	"slices"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/fleet"
)

// A phase sums up a DaemonSet in one word. Reports add these to the phases of a policy.
const (
	// Pending is a change that no controller has reported on.
	Pending v1alpha1.Phase = "Pending"
	// Stalled is a rollout that cannot go on by itself.
	Stalled v1alpha1.Phase = "Stalled"
	// Degraded has no rollout under way, and nodes whose daemon does not work or was dropped with all others.
	Degraded v1alpha1.Phase = "Degraded"
	Deleting v1alpha1.Phase = "Deleting"
)

// Unknown is the state of an eligible node when pods cannot be seen.
const Unknown fleet.State = "Unknown"

// States lists every state, the most urgent first.
var States = []fleet.State{
	fleet.Failing, fleet.Unschedulable, fleet.Missing, fleet.NodeDown, fleet.Misscheduled,
	fleet.Terminating, fleet.Starting, Unknown, fleet.Available, fleet.Ineligible,
}

// Report is how one DaemonSet stands. All its text may come from the cluster.
type Report struct {
	// Context is the kubeconfig's name for the cluster. Only status sets it.
	Context   string         `json:"context,omitempty"`
	Namespace string         `json:"namespace"`
	Name      string         `json:"name"`
	Phase     v1alpha1.Phase `json:"phase"`
	// Reason says in a phrase what is wrong or awaited; it is empty when nothing is.
	Reason string `json:"reason,omitempty"`
	// Done is set when the template is rolled out and available.
	Done bool `json:"done"`
	// Healthy is unset when something needs a person. A rollout that is going well is healthy.
	Healthy bool `json:"healthy"`

	// These counts mean what they mean in a DaemonSet's status.
	Desired      int `json:"desired"`
	Current      int `json:"current"`
	Ready        int `json:"ready"`
	Available    int `json:"available"`
	Updated      int `json:"updated"`
	Misscheduled int `json:"misscheduled"`
	// States counts all nodes.
	States map[fleet.State]int `json:"states"`

	// Revision is the hash of the template; it is empty if that cannot be known.
	Revision string   `json:"revision,omitempty"`
	Images   []string `json:"images"`
	Strategy string   `json:"strategy"`
	// ImageOf has the short image of each revision that the report names, by hash, as far as they are known.
	ImageOf map[string]string `json:"-"`
	// SecondsRemaining estimates the rest of a rollout that is moving; 0 if there is nothing to go by.
	SecondsRemaining int `json:"secondsRemaining,omitempty"`

	Rules Rules `json:"rules"`
	// Guarded is set when rollcall decides which pods are deleted: behind the guard, or in place of the stock controller.
	// Otherwise Unguarded says why not, unless the rules are FromUnknown.
	Guarded   bool    `json:"guarded"`
	Unguarded *Reason `json:"unguarded,omitempty"`
	// PoliciesInUse is set if the snapshot has any policy or cluster policy, for whichever DaemonSet.
	PoliciesInUse bool `json:"-"`

	Policy    *Policy    `json:"policy,omitempty"`
	Diagnosis *Diagnosis `json:"diagnosis,omitempty"`
	// Waves are those of a paced rollout, in order, without those that it would skip.
	Waves []Wave `json:"-"`
	// WaveOf gives a node's wave. Between rollouts that is the wave that would take it, unless a counted one does.
	WaveOf map[string]string `json:"-"`
	// Warnings are about the DaemonSet as a whole.
	Warnings []Reason `json:"warnings,omitempty"`
	// OldRevisions are the other revisions that pods run, the most common first.
	OldRevisions []OldRevision `json:"oldRevisions,omitempty"`
	// Nodes are in the order of their names. They are left out of JSON when nil.
	Nodes []Node `json:"nodes,omitzero"`

	// Awaits is the part of Reason that neither the policy, a fault nor a warning gives.
	Awaits string `json:"-"`
	// NeedsAllPods is set when pods of other namespaces bear on the report.
	NeedsAllPods bool `json:"-"`
}

// GaveUp reports whether the rollout has ended in failure.
func (r *Report) GaveUp() bool {
	return r.Phase == v1alpha1.PhaseHalted || r.Phase == v1alpha1.PhaseRolledBack
}

// Failed reports whether waiting is of no use: the policy gave up, or the latest change dropped every node.
func (r *Report) Failed() bool {
	return r.GaveUp() || slices.ContainsFunc(r.Warnings, func(w Reason) bool { return w.Code == AllNodesDropped })
}

// Only returns the report with just the nodes that keep accepts. The counts stay those of the whole DaemonSet.
func (r *Report) Only(keep func(*Node) bool) *Report {
	narrowed := *r
	narrowed.Nodes = []Node{}
	hashes := map[string]bool{}
	for i := range r.Nodes {
		if node := &r.Nodes[i]; keep(node) {
			narrowed.Nodes, hashes[node.Revision] = append(narrowed.Nodes, *node), true
		}
	}
	narrowed.OldRevisions = slices.DeleteFunc(slices.Clone(r.OldRevisions), func(old OldRevision) bool { return !hashes[old.Revision] })
	return &narrowed
}

// Node is how one node stands with a DaemonSet.
type Node struct {
	Name    string      `json:"name"`
	State   fleet.State `json:"state"`
	Updated bool        `json:"updated"`
	// Pod is the pod that State is about; empty if there is none.
	Pod      string   `json:"pod"`
	Revision string   `json:"revision,omitempty"`
	Restarts int32    `json:"restarts,omitempty"`
	Wave     string   `json:"wave,omitempty"`
	Reasons  []Reason `json:"reasons"`
	// Desired is set when the node should get a pod of the template.
	Desired bool `json:"desired"`
	// Surging is set when a second pod is starting or stopping beside Pod.
	Surging bool `json:"surging,omitempty"`
	// Statuses are what kubectl calls the node and its pods.
	Statuses []string `json:"-"`
}

// Outdated reports whether the node's pod is of another revision than the template.
func (n *Node) Outdated() bool { return n.Pod != "" && !n.Updated }

// Fault returns the first reason that is a fault, or nil. Under surge, an Available node's new pod can have one.
func (n *Node) Fault() *Reason {
	if i := slices.IndexFunc(n.Reasons, func(r Reason) bool { return r.Severity == Fault }); i >= 0 {
		return &n.Reasons[i]
	}
	return nil
}

// Has reports whether the node has a reason with the code.
func (n *Node) Has(code Code) bool {
	return slices.ContainsFunc(n.Reasons, func(r Reason) bool { return r.Code == code })
}

// OldRevision is a revision that some pods still run.
type OldRevision struct {
	Revision string `json:"revision"`
	Nodes    int    `json:"nodes"`
	// Differences lead from it to the template.
	Differences []Difference `json:"differences"`
	// ImagesOnly is set when the revision is not stored or cannot be seen, so that only a pod's images were compared.
	ImagesOnly bool `json:"imagesOnly,omitempty"`
}

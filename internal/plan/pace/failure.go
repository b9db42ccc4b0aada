package pace

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/gate"
	"rollcall.dev/rollcall/internal/plan/rollout"
	"rollcall.dev/rollcall/internal/plan/slot"
	"rollcall.dev/rollcall/internal/plan/status"
	"rollcall.dev/rollcall/internal/text"
)

// This file decides when the nodes that fail a gate amount to a failure of the target.

const (
	// maxFailureNodes is how many nodes a failure's record names.
	maxFailureNodes = 10
	// maxLostNodes bounds the size of a policy's status. Past it, a release that loses nodes is stopped by maxDown.
	maxLostNodes = 50
	// toleratedShutdowns is how many nodes may be shut down for good with the target, however few run it. Spot nodes are.
	toleratedShutdowns = 4
)

// updatedSoFar counts the nodes that have, or are getting, the target.
func (d *decision) updatedSoFar() int {
	return max(d.nodes.Size(rollout.Tried), d.nodes.Size(rollout.Updated))
}

// maxFailedNodes returns gates.maxFailedNodes as a count.
func (d *decision) maxFailedNodes() int {
	return cluster.ScaleDown(d.rules.MaxFailedNodes, d.updatedSoFar())
}

// tooManyFail reports whether so many failing nodes fail the target, if so many may.
func (d *decision) tooManyFail(failing, tolerated int) bool {
	return failing > 0 && (failing > max(tolerated, d.maxFailedNodes()) || failing >= d.updatedSoFar())
}

// nodeFailure returns the failure that the node gates amount to, if any. Otherwise the nodes that fail give up their slot.
func (d *decision) nodeFailure() *v1alpha1.Failure {
	if lost := d.lostTooMany(); len(lost) > 0 {
		return &v1alpha1.Failure{Reason: v1alpha1.ReasonNodeWentDown, Message: strings.Join(lost, ", ") + " went down after getting it, and did not come back", Nodes: lost}
	}
	failing, tolerated := d.nodes.Size(rollout.Failing), 0
	if d.next.Progress.Proven && failing == d.nodes.Size(rollout.FailingUnclear) {
		// The release works elsewhere, and any machine can die or fill its disk.
		tolerated = 1
	}
	if d.tooManyFail(failing, tolerated) {
		return d.describeFailing()
	}
	if unpullable, failure := d.pulls.Failure(); failure != nil && d.tooManyFail(failing+unpullable, tolerated) {
		return failure
	}
	if d.nodes.Size(rollout.Failing|rollout.ShutDown|rollout.TrialFails|rollout.TrialLacksRoom) == 0 {
		return nil
	}
	for _, holder := range d.slots.In(slot.Working) {
		n, _ := d.nodes.Get(holder.Name)
		if passedOver := d.proven() && n.In(rollout.TrialFails|rollout.TrialLacksRoom); !passedOver && !n.In(rollout.Failing|rollout.ShutDown) {
			continue
		}
		if n.In(rollout.Failing) && len(holder.Pods) == 0 && holder.Writes.CreateError != "" {
			// With no pod to show for it, the node would get stable and then be first in line again.
			return d.describeFailing()
		}
		d.recordReached(holder.Name)
		d.releaseEarly(holder.Name)
	}
	return nil
}

// lostTooMany records the nodes that went down with the target for good, and names them if they fail it. One such node fails
// nothing. But a release that kills each node it reaches must not be fed new ones.
func (d *decision) lostTooMany() (names []string) {
	progress, lost := d.next.Progress, slices.Clone(d.lostNodes)
	for name, n := range d.nodes.All(rollout.ShutDown) {
		lost = append(lost, v1alpha1.LostNode{Node: name, NodeUID: n.Entry.Node.UID, ShutDown: true})
	}
	for _, node := range lost {
		if len(progress.LostNodes) < maxLostNodes && !slices.Contains(progress.LostNodes, node) {
			progress.LostNodes = append(progress.LostNodes, node)
		}
	}
	died := 0
	for _, node := range progress.LostNodes {
		if names = append(names, node.Node); !node.ShutDown {
			died++
		}
	}
	healthy := d.nodes.Size(rollout.UpdatedAvailable)
	if died <= max(1, healthy) && (progress.Proven || len(names) <= max(toleratedShutdowns, healthy)) {
		return nil
	}
	slices.Sort(names)
	return names[:min(len(names), maxFailureNodes)]
}

func (d *decision) describeFailing() *v1alpha1.Failure {
	nodes := d.nodes.All(rollout.Failing)
	first := nodes.First()
	message := "on " + first.Name + ", " + first.Failure.Detail
	if others := d.nodes.Size(rollout.Failing) - 1; others > 0 {
		message += "; " + text.FirstFew(nodes.Where(func(n *rollout.Node) bool { return n != first }).Names(), others) + " failed too"
	}
	return &v1alpha1.Failure{Reason: first.Failure.Reason, Message: message, Nodes: nodes.FirstNames(maxFailureNodes)}
}

func (d *decision) describeGate(failed gate.Result) *v1alpha1.Failure {
	if failed.Reason == v1alpha1.ReasonWorkloadsHarmed {
		return &v1alpha1.Failure{Reason: failed.Reason, Message: failed.Detail, Nodes: d.harm.Nodes, Workloads: d.harm.Workloads}
	}
	return &v1alpha1.Failure{Reason: failed.Reason, Gate: failed.Gate, Message: failed.Detail, Nodes: d.nodes.All(rollout.Updated).FirstNames(maxFailureNodes)}
}

// fail gives up the target. It fills in the failure's revision and time.
func (d *decision) fail(failure *v1alpha1.Failure) status.Report {
	failure.Revision, failure.Message, failure.Time = d.next.TargetRevision, status.Clip(failure.Message), metav1.NewMicroTime(d.ds.Now)
	policy.Fail(d.next, *failure)
	d.releaseUnusedSlots()
	if d.ds.Rules.RollsBack(failure) {
		return d.rollingBack(failure)
	}
	return d.halted(failure)
}

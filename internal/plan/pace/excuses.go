package pace

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/gate"
	"rollcall.dev/rollcall/internal/plan/rollout"
	"rollcall.dev/rollcall/internal/plan/view"
)

// markPreexistingFailures records in status.excused, for nodes that have just been given a slot, whether they were unwell
// before it. The pod of an excused node cannot fail a gate. While one is unavailable, it proves nothing and counts towards maxDown.
func (d *decision) markPreexistingFailures(granted []*rollout.Node) {
	var add, remove []string
	for _, n := range granted {
		switch {
		case n.In(rollout.GivenUpUnready) && !d.hasTroubleOfItsOwn(n):
			// A node that an earlier revision broke keeps the excuse that it had then, or the lack of one.
		case !n.Entry.Node.Ready || !slices.ContainsFunc(n.Live(), n.Works):
			add = append(add, n.Name)
		default:
			remove = append(remove, n.Name)
		}
	}
	policy.EditNames(&d.next.Excused, add, remove)
}

// hasTroubleOfItsOwn reports whether a node whose pod is of a reverted release is unlikely to have been broken by that: few
// pods are failing, and no gate has blamed this one; or its pod is stuck with nothing to show for it. It must not be what closes the way back.
func (d *decision) hasTroubleOfItsOwn(n *rollout.Node) bool {
	if d.next.Reversion == nil {
		return false
	}
	if d.nodes.Size(rollout.Broken) > d.maxDown() {
		return n.Pod().Phase == corev1.PodPending && n.Pod().Trouble == nil
	}
	failure := policy.FailureOf(d.next, d.next.Reversion.From)
	return failure == nil || !slices.Contains(failure.Nodes, n.Name)
}

// recordNodes stores what the tracker has found about single nodes.
func (d *decision) recordNodes() {
	policy.EditNames(&d.next.Excused, nil, slices.Collect(d.nodes.All(rollout.Recovered).Names()))
	for _, n := range d.nodes.All(rollout.Recorded) {
		if len(d.next.NodeRecords) == gate.MaxStoredRecords {
			break
		}
		d.next.NodeRecords = append(d.next.NodeRecords, n.Record.Stored(n.Entry))
	}
	if d.next.ProbationStart == nil && d.rollout.State != view.Advancing {
		policy.EditNames(&d.next.Displaced, nil, slices.DeleteFunc(d.stored.DisplacedNodes.UnsortedList(), d.mayGoBack))
	}
}

// mayGoBack reports whether a node may yet need a pod of the stable revision in place of the target's.
func (d *decision) mayGoBack(name string) bool {
	n, _ := d.nodes.Get(name)
	return n != nil && n.Goal.KeepsPod && (d.slots.Has(name) || n.WantedPod() == nil)
}

// keepExcusedIfUnavailable removes from status.excused every node but those that have pods, none of which is healthy.
func (d *decision) keepExcusedIfUnavailable() {
	policy.EditNames(&d.next.Excused, nil, slices.DeleteFunc(d.stored.ExcusedNodes.UnsortedList(), func(name string) bool {
		e := d.ds.Fleet.Entry(name)
		return e != nil && len(e.Pods) > 0 && !e.HasHealthyPod()
	}))
}

package pace

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/rollout"
)

// markPreexistingFailures records in status.excused, for nodes that have just been given a slot, whether they were
// unhealthy before it. Excused nodes cannot fail a gate.
//
// An excuse outlasts the node's recovery, or a node that flaps would fail every release. The harm is bounded: while an
// excused node is unavailable, it proves nothing for its wave and counts towards maxDown.
func (d *decision) markPreexistingFailures(granted []*rollout.Node) {
	var excused sets.Set[string]
	for _, n := range granted {
		unhealthy := hasOwnTrouble(n.Entry)
		// A node that an earlier revision broke keeps the excuse that it had then, or the lack of one.
		if n.In(rollout.GivenUpUnready) || unhealthy == d.stored.ExcusedNodes.Has(n.Name) {
			continue
		}
		if excused == nil {
			excused = policy.Names(d.next.Excused)
		}
		if unhealthy {
			excused.Insert(n.Name)
		} else {
			excused.Delete(n.Name)
		}
	}
	if excused != nil {
		d.next.Excused = v1alpha1.NewNameSet(excused.UnsortedList()...)
	}
}

// hasOwnTrouble reports whether a node is unavailable for a reason that shows. A container that runs and is not Ready
// counts even while it may be warming up: to the second, timestamps cannot tell it from one that has just turned unready.
func hasOwnTrouble(e *fleet.Entry) bool {
	pod := e.Pod()
	return !e.HasHealthyPod() && (pod == nil || pod.Trouble != nil || !e.Node.Ready)
}

// keepExcused removes from status.excused every node that is gone, or for which keep returns false.
func (d *decision) keepExcused(keep func(*fleet.Entry) bool) {
	kept := slices.DeleteFunc(d.stored.ExcusedNodes.UnsortedList(), func(name string) bool {
		e := d.ds.Fleet.Entry(name)
		return e == nil || !keep(e)
	})
	if len(kept) != len(d.stored.ExcusedNodes) {
		d.next.Excused = v1alpha1.NewNameSet(kept...)
	}
}

// isUnavailable reports whether a node has pods, none of which is healthy.
func isUnavailable(e *fleet.Entry) bool { return len(e.Pods) > 0 && !e.HasHealthyPod() }

// stillReturning reports whether a node has yet to get back to the stable revision.
func (d *decision) stillReturning(e *fleet.Entry) bool {
	return d.slots.Has(e.Name) || slices.ContainsFunc(e.Pods, d.rollout.GivenUp)
}

package explain

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/slot"
	"rollcall.dev/rollcall/internal/plan/work"
	"rollcall.dev/rollcall/internal/text"
)

func (b *builder) explainNode(s *plan.NodeStatus) Node {
	n := Node{Name: s.Name, State: s.State, Updated: s.Updated, Wave: s.Wave, Desired: s.Verdict.Outcome == placement.Run}
	if pod := s.Pod(); pod != nil {
		n.Pod, n.Revision, n.Restarts = pod.Name, pod.Hash(), pod.Restarts
		n.Surging = b.ds.Strategy.Surge && len(s.Pods) > 1
	}
	n.Statuses = b.statuses(s)
	n.Reasons = append([]Reason{}, b.conditionReasons(s)...)
	n.Reasons = append(n.Reasons, b.placementReasons(s)...)
	n.Reasons = append(n.Reasons, b.startupReasons(s)...)
	switch {
	case n.Desired && n.Has(RunsNoDaemons):
		// Whatever its pod shows follows from that.
	case !b.podsUnseen || len(s.Pods) > 0:
		n.Reasons = append(n.Reasons, slices.Concat(b.podReasons(s), b.evictionReasons(s), b.creationReasons(s), b.orphanReasons(s), b.plannerReasons(s))...)
	case n.State == fleet.Missing:
		n.State = Unknown
	}
	b.noteManager(n.Reasons)
	slices.SortStableFunc(n.Reasons, compareSeverity)
	return n
}

// conditionReasons tells what the node itself reports, unless the verdict has already.
func (b *builder) conditionReasons(s *plan.NodeStatus) (reasons []Reason) {
	node := s.Node
	inVerdict := func(code placement.Code, taint string) bool {
		return slices.ContainsFunc(s.Verdict.Reasons, func(r placement.Reason) bool {
			return r.Code == code || (r.Code == placement.TaintTolerated && r.Taint.Key == taint)
		})
	}
	switch {
	case node.Down():
		reasons = append(reasons, b.notReady(s))
	case node.LacksNetwork:
		reasons = append(reasons, Reason{Code: NetworkUnavailable, Severity: Note, Message: "the node has no pod network yet; only hostNetwork pods can start on it"})
	}
	if node.CordonedByRollcall() {
		reasons = append(reasons, b.ownCordon(node))
	} else if node.Cordoned && !inVerdict(placement.Cordoned, corev1.TaintNodeUnschedulable) {
		reasons = append(reasons, Reason{Code: Code(placement.Cordoned), Severity: Note, Message: "the node is cordoned, which does not keep daemon pods off"})
	}
	for _, condition := range node.Pressure {
		if !inVerdict(placement.Pressure, "") {
			reasons = append(reasons, Reason{
				Code: Code(placement.Pressure), Severity: Note, groupKey: string(condition),
				Message: fmt.Sprintf("the node reports %s, so its kubelet may evict or reject the pod", condition),
			})
		}
	}
	if node.Leaving {
		reasons = append(reasons, Reason{Code: NodeLeaving, Severity: Note, Message: "the node is being deleted or scaled down"})
	}
	return reasons
}

func (b *builder) ownCordon(node *cluster.Node) Reason {
	reason := Reason{Code: Code(placement.Cordoned), Severity: Note, groupKey: node.Marks[cluster.CordonMark]}
	reason.Message = "rollcall has cordoned the node for " + text.Truncate(reason.groupKey, 200)
	if slices.ContainsFunc(node.CordonHolders(), func(h cluster.Holder) bool { return h.Roll }) {
		reason.Fix, reason.Command = "if that roll was killed, run it again or clean up", "rollcall cleanup"
	}
	return reason
}

func (b *builder) notReady(s *plan.NodeStatus) Reason {
	reason := Reason{
		Code: NodeNotReady, Severity: Cause, brief: "node down",
		Message: "the node has never reported that it is Ready",
		Fix:     "bring the node back, or delete it if it is gone for good",
		Command: kubectl("describe", "node", s.Name),
	}
	if s.Node.Leaving {
		reason.Fix, reason.Command = "", ""
	} else if s.State == fleet.NodeDown {
		reason.Severity = Fault
	}
	for _, c := range b.cluster.nodes[s.Name].Status.Conditions {
		if c.Type != corev1.NodeReady {
			continue
		}
		message := fmt.Sprintf("the node's Ready condition is %s", c.Status)
		if !c.LastTransitionTime.IsZero() {
			message += " since " + text.Clock(c.LastTransitionTime.Time)
		}
		reason.Message, reason.groupKey = quoting(message, cmp.Or(c.Message, c.Reason)), string(c.Status)
	}
	return reason
}

// plannerReasons tells what the node waits for, and what is about to happen to its pods.
func (b *builder) plannerReasons(s *plan.NodeStatus) (reasons []Reason) {
	for _, action := range s.Due {
		if action.Op != work.Delete || action.Pod.Finished() {
			continue
		}
		reason := Reason{Code: DeletionDue, Severity: Cause, groupKey: string(action.Cause), Message: "the pod is due to be deleted"}
		if len(action.Reasons) == 0 {
			reason.Message = "pod " + action.Pod.Name + " is due to be deleted: " + action.Detail
		}
		reasons = append(reasons, reason)
	}
	// Where no new pod can come, deleting an outdated one would not update it but lose it.
	if s.Wait != nil && (s.Wait.Code != work.WaitOnDelete || s.Verdict.Outcome == placement.Run) {
		return append(reasons, b.waitReason(s))
	}
	if s.State == fleet.Misscheduled && s.Verdict.Outcome == placement.Hold && s.Pod().Live() && len(reasons) == 0 {
		reasons = append(reasons, Reason{Code: PodKept, Severity: Note, Message: "the running pod stays, but would not be replaced if it went"})
	}
	return reasons
}

func (b *builder) waitReason(s *plan.NodeStatus) Reason {
	reason := Reason{Code: Code(s.Wait.Code), Severity: Cause, Message: s.Wait.Message}
	switch s.Wait.Code {
	case work.WaitOnDelete:
		reason.Fix = "delete the pod when the node can spare it, or roll node by node"
		reason.Command = b.ds.Commands().Rollcall("roll")
	case work.WaitForWave:
		if s.Wave != "" {
			reason.Message += " (" + s.Wave + ")"
		}
	case work.WaitUpdating:
		reason.groupKey = b.stepKey(s.Name)
	case work.WaitForLock:
		reason.groupKey = s.Wait.Message
	case work.WaitForDrain:
		reason.Fix, reason.Command = "drain the node when it can be spared", kubectl("drain", s.Name, "--ignore-daemonsets")
	case work.WaitRemovalHeld:
		reason.Fix = "undo the change; or, if the removals are meant, allow them"
		reason.Command = b.ds.Commands().Rollcall("promote", "--removals")
	default:
	}
	return reason
}

// stepKey keeps together the nodes that are at the same step and wait for the same kind of thing.
func (b *builder) stepKey(node string) string {
	i, ok := slices.BinarySearchFunc(b.survey.Steps, node, func(p slot.Position, node string) int { return cmp.Compare(p.Node, node) })
	if !ok {
		return ""
	}
	return string(b.survey.Steps[i].Step) + "/" + string(b.survey.Steps[i].WaitingFor.Reason)
}

package explain

import (
	"slices"

	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/text"
)

// noEligibleNode tells a change that dropped every node, as a typo does, from a DaemonSet whose nodes are yet to come.
func (q *inquiry) noEligibleNode() Reason {
	previous := q.previousRevision()
	matched := q.matchedBy(previous)
	if matched == 0 {
		const message = "no node is eligible"
		return Reason{Code: NoEligibleNode, Severity: Cause, brief: message, Message: message, Fix: "if that is not meant, look for a typo in the nodeSelector or affinity"}
	}
	if slices.ContainsFunc(q.report.Nodes, func(n Node) bool { return n.Updated }) {
		// Only a node that matched gets a pod of the template, so undoing that would mend the wrong thing.
		const message = "the nodes have changed, and none matches the template any more"
		return Reason{Code: AllNodesDropped, Severity: Fault, brief: message, Message: message, Fix: "restore their labels or taints, or make the template match them"}
	}
	message := "the template matches no node, though the previous one matches " + text.Count(matched, "node")
	return Reason{
		Code: AllNodesDropped, Severity: Fault, brief: message, Message: message,
		Fix:     "correct its nodeSelector, affinity or tolerations, or undo the change",
		Command: q.undo(previous),
	}
}

// previousRevision returns the DaemonSet's latest revision with another template, or nil.
func (q *inquiry) previousRevision() *revision.Stored {
	if earlier := q.survey.History.Earlier(); len(earlier) > 0 {
		return earlier[0]
	}
	return nil
}

// matchedBy counts the nodes that would be eligible under a revision; none if it is nil or unreadable.
func (q *inquiry) matchedBy(stored *revision.Stored) (nodes int) {
	if stored == nil {
		return 0
	}
	template, err := stored.Template()
	if err != nil {
		return 0
	}
	rules := placement.NewRules(&template.Typed.Spec, q.survey.Rules.Eligibility)
	for _, node := range q.daemon.Nodes {
		if rules.Judge(node).Outcome == placement.Run {
			nodes++
		}
	}
	return nodes
}

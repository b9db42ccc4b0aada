package explain

import (
	"fmt"
	"slices"
	"time"

	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/plan/work"
	"rollcall.dev/rollcall/internal/text"
)

// RecentTime is how far back a report looks for deletions.
const RecentTime = 24 * time.Hour

// AddDeletions adds a note to each node that has lost pods, given the recent deletions, oldest first. Unless all is
// set, it passes over nodes whose deletions were all expected: after a rollout, that is every node.
func (r *Report) AddDeletions(recent []ledger.Entry, all bool) {
	byNode := map[string][]*ledger.Entry{}
	for i := range recent {
		if e := &recent[i]; e.Namespace == r.Namespace && e.DaemonSet == r.Name {
			byNode[e.Node] = append(byNode[e.Node], e)
		}
	}
	for i := range r.Nodes {
		node := &r.Nodes[i]
		// The other reasons tell of a pod that is still terminating.
		lost := slices.DeleteFunc(byNode[node.Name], func(e *ledger.Entry) bool { return e.Partial && e.Pod == node.Pod })
		unusual := slices.DeleteFunc(slices.Clone(lost), func(e *ledger.Entry) bool { return ledger.Expected(e.Cause) })
		if len(unusual) > 0 || (all && len(lost) > 0) {
			node.Reasons = append(node.Reasons, deletionsNote(lost, unusual))
		}
	}
}

// deletionsNote counts a node's deletions, and tells of the last unusual one, or else of the last.
func deletionsNote(lost, unusual []*ledger.Entry) Reason {
	last, count := lost[len(lost)-1], text.Count(len(lost), "pod")+" deleted in the last day"
	if len(unusual) > 0 {
		last, count = unusual[len(unusual)-1], count+", "+countUnusual(unusual)
	}
	cause := last.Cause
	if last.Inferred {
		cause += ", inferred"
	}
	what := fmt.Sprintf("at %s (%s)", text.Clock(last.Time.Time), cause)
	message := count + ", most recently " + last.Pod + " " + what
	if len(lost) == 1 {
		message = "pod " + last.Pod + " was deleted " + what
	}
	return Reason{Code: RecentDeletions, Severity: Note, Message: quoting(message, last.Detail)}
}

// countUnusual names rollbacks apart. One is worth a look, as a release was given up, but it is the policy at work.
func countUnusual(unusual []*ledger.Entry) string {
	rollbacks := 0
	for _, e := range unusual {
		if work.Cause(e.Cause) == work.CauseRollback {
			rollbacks++
		}
	}
	switch others := len(unusual) - rollbacks; {
	case others == 0:
		return fmt.Sprintf("%d of them by a rollback", rollbacks)
	case rollbacks == 0:
		return fmt.Sprintf("%d of them unexpectedly", others)
	default:
		return fmt.Sprintf("%d of them by a rollback and %d unexpectedly", rollbacks, others)
	}
}

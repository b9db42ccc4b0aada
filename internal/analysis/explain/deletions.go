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

// deletionsNote counts a node's deletions and tells of the last, and of the last unusual one if that is another.
func deletionsNote(lost, unusual []*ledger.Entry) Reason {
	last, count := lost[len(lost)-1], text.Count(len(lost), "pod")+" deleted in the last day"
	if len(unusual) > 0 {
		count += ", " + countUnusual(unusual)
	}
	message, detail := count+", most recently "+last.Pod+" "+whenAndWhy(last), last.Detail
	switch {
	case len(lost) == 1:
		message = "pod " + last.Pod + " was deleted " + whenAndWhy(last)
	case len(unusual) > 0 && ledger.Expected(last.Cause):
		earlier := unusual[len(unusual)-1]
		message, detail = message+"; earlier, "+earlier.Pod+" "+whenAndWhy(earlier), earlier.Detail
	}
	return Reason{Code: RecentDeletions, Severity: Note, Message: quoting(message, detail)}
}

func whenAndWhy(e *ledger.Entry) string {
	cause := e.Cause
	if e.Inferred {
		cause += ", inferred"
	}
	return fmt.Sprintf("at %s (%s)", text.Clock(e.Time.Time), cause)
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

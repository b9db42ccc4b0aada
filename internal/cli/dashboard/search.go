package dashboard

import (
	"maps"
	"slices"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/plan/work"
)

// searchPhrases are what a node is found by, beside its cell and its labels: kubectl's words, and its reasons.
func searchPhrases(n *explain.Node) []string {
	phrases := slices.Clone(n.Statuses)
	for _, reason := range n.Reasons {
		message := reason.Message
		if reason.Code == explain.Code(work.WaitForSlot) {
			// The message names the holders. A search for one would find every node that waits, and each slot that went
			// to another node would have them all sent again.
			message = "waiting for its turn to be updated"
		}
		phrases = append(phrases, string(reason.Code), message)
	}
	return phrases
}

// faultWords are what a DaemonSet is found by in the list: the codes of its nodes' faults, and kubectl's words for them.
func faultWords(r *explain.Report) []string {
	words := map[string]bool{}
	for i := range r.Nodes {
		if fault := r.Nodes[i].Fault(); fault != nil {
			words[string(fault.Code)] = true
			for _, status := range r.Nodes[i].Statuses {
				words[status] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(words))
}

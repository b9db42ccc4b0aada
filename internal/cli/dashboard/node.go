package dashboard

import (
	"net/http"
	"slices"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/text"
)

// nodeDetail is what `rollcall explain --node` says of one node.
type nodeDetail struct {
	// Node is nil when there is no such node or DaemonSet, which is no error: either may have just been deleted.
	Node *explain.Node `json:"node,omitempty"`
	// OldRevision is what the node runs, if it is outdated.
	OldRevision *explain.OldRevision `json:"oldRevision,omitempty"`
	Deletions   []deletion           `json:"deletions,omitempty"`
	// Command gives the same answer in a terminal, if any can.
	Command string `json:"command,omitempty"`
}

func (d *Dashboard) serveNode(w http.ResponseWriter, r *http.Request) {
	m := d.recent()
	var a nodeDetail
	if ds := m.find(r.URL.Query().Get("ds")); ds != nil {
		// The stream reports a DaemonSet that cannot be read.
		if detail, err := m.detail(ds); err == nil {
			a = m.explain(detail, r.URL.Query().Get("node"))
		}
	}
	data, err := encode(a)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(data) // The browser may have left.
}

func (m *evaluation) explain(d *detail, name string) nodeDetail {
	report := d.report.Only(func(n *explain.Node) bool { return text.Safe(n.Name) == name })
	if len(report.Nodes) == 0 {
		return nodeDetail{}
	}
	node := &report.Nodes[0]
	// AddDeletions appends, and other pages share the reasons.
	node.Reasons = slices.Clip(node.Reasons)
	record := d.record().Only(ledger.Filter{Nodes: []string{node.Name}})
	report.AddDeletions(record.Only(ledger.Filter{Since: m.now.Add(-explain.RecentTime)}).Deletions, true)
	a := nodeDetail{Node: node, Deletions: latest(record.Deletions), Command: m.source.readingCommand(d.commands().Rollcall("explain", "--node", node.Name))}
	if node.Outdated() && len(report.OldRevisions) > 0 {
		a.OldRevision = &report.OldRevisions[0]
	}
	return a
}

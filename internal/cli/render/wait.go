package render

import (
	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/plan/work"
	"rollcall.dev/rollcall/internal/text"
)

// Failure says why a DaemonSet is not rolled out, by the nodes that are faulty or behind.
func Failure(p *terminal.Page, r *explain.Report) {
	Nodes(p, r.Only(func(n *explain.Node) bool {
		return n.Fault() != nil || n.Has(explain.DeletionDue) || n.Has(explain.Code(work.WaitRemovalHeld)) ||
			(n.Desired && (!n.Updated || n.State != fleet.Available)) || r.Desired == 0
	}), Options{})
}

// Success says that a DaemonSet is rolled out, and what is amiss even so.
func Success(p *terminal.Page, r *explain.Report) {
	spans := []terminal.Span{
		bold.Text(r.Namespace + "/" + r.Name), plain.Text(" is "), terminal.Good.Text("rolled out"),
		plain.Text(": " + coverage(r)),
	}
	if r.Policy != nil && !r.Policy.ProbationEnd.IsZero() {
		spans = append(spans, plain.Text("; on probation until "+text.Clock(r.Policy.ProbationEnd)))
	}
	if r.Reason != "" {
		spans = append(spans, terminal.Warn.Text("; but "+r.Reason))
	}
	p.Wrap(spans...)
}

package view

import (
	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/text"
)

// teller writes groups of nodes, and gives no advice twice.
type teller struct {
	*terminal.Page

	// whole turns the limits off.
	whole   bool
	advised map[string]bool
}

func newTeller(p *terminal.Page) *teller { return &teller{Page: p, advised: map[string]bool{}} }

func (t *teller) group(g explain.Group) {
	t.Gap()
	if len(g.Nodes) == 1 {
		t.heading(g, bold.Text(g.Nodes[0].Name), podOf(g.Nodes[0]))
	} else {
		names := make([]string, len(g.Nodes))
		for i, node := range g.Nodes {
			names[i] = node.Name
		}
		count := text.Count(len(names), "node") + ": "
		room := max(1, t.Width-terminal.Width(title(g))-len(count))
		if t.whole {
			room = 0
		}
		t.heading(g, plain.Text(count), bold.Text(text.Names(names, room)))
	}
	t.findings(g)
}

func title(g explain.Group) terminal.Span {
	text, style := string(g.State), stateStyle(g.State)
	if g.Outdated {
		text += ", outdated"
	}
	if g.Faulty {
		style = terminal.Bad
	} else if g.Outdated && g.State == fleet.Available {
		style = terminal.Busy
	}
	return style.Text(text + "  ")
}

func (t *teller) heading(g explain.Group, spans ...terminal.Span) { t.Hang(title(g), spans...) }

func podOf(n *explain.Node) terminal.Span {
	switch {
	case n.Pod == "":
		return plain.Text("")
	case n.Restarts > 0:
		return plain.Textf(" (pod %s, %s)", n.Pod, text.Count(int(n.Restarts), "restart"))
	default:
		return plain.Textf(" (pod %s)", n.Pod)
	}
}

var bullets = map[explain.Severity]terminal.Span{
	explain.Fault: terminal.Bad.Text("  ✗ "),
	explain.Cause: plain.Text("  - "),
	explain.Note:  faint.Text("  · "),
}

// namesWidth is the room for the nodes that one message is about.
const namesWidth = 36

func (t *teller) findings(g explain.Group) {
	indent := plain.Text("    ")
	for i, finding := range g.Findings {
		if i == findingsPerGroup && !t.whole && len(g.Nodes) > 1 {
			t.Line(indent, faint.Textf("%d more kinds of reason; -o wide shows all", len(g.Findings)-i))
			return
		}
		variants := finding.Variants
		if len(variants) > variantsPerFinding && !t.whole {
			variants = variants[:1]
		}
		for _, variant := range variants {
			style, where := plain, ""
			if variant.Severity == explain.Note {
				style = faint
			}
			if len(variant.Nodes) < len(g.Nodes) {
				where = text.Names(variant.Nodes, namesWidth)
				if len(variants) < len(finding.Variants) {
					where += "; likewise on " + text.Count(len(finding.Nodes)-len(variant.Nodes), "other node")
				}
				where = " [" + where + "]"
			}
			t.Hang(bullets[variant.Severity], style.Text(variant.Message), faint.Text(where))
		}
		if !repeats(g, i) {
			t.advise(variants[0].Reason)
		}
	}
}

// repeats reports whether the next finding has the same advice, which can then serve both.
func repeats(g explain.Group, i int) bool {
	if i+1 == len(g.Findings) || i+1 == findingsPerGroup {
		return false
	}
	this, next := g.Findings[i].Variants[0], g.Findings[i+1].Variants[0]
	return this.Fix == next.Fix && (this.Command == "" || this.Command == next.Command)
}

func (t *teller) advise(reason explain.Reason) {
	advice := reason.Fix + "\n" + reason.Command
	if reason.Fix == "" || t.advised[advice] {
		return
	}
	t.advised[advice] = true
	t.Hang(faint.Text("    fix: "), plain.Text(reason.Fix))
	command(t.Page, len("    "), reason.Command)
}

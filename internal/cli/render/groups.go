package render

import (
	"math"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/text"
)

// groupPrinter prints groups of nodes, and gives no advice twice.
type groupPrinter struct {
	*terminal.Page

	// unlimited turns off the limits on how many nodes and findings are shown.
	unlimited bool
	advised   map[string]bool
}

// groups prints nodes, grouped by their state and reasons.
func groups(page *terminal.Page, nodes []explain.Node, unlimited bool) {
	p, most := &groupPrinter{page, unlimited, map[string]bool{}}, groupsPerState
	if unlimited {
		most = math.MaxInt
	}
	for _, group := range explain.Groups(nodes, most) {
		p.group(group)
	}
}

func (p *groupPrinter) group(g explain.Group) {
	p.Gap()
	if len(g.Nodes) == 1 {
		p.Hang(title(g), bold.Text(g.Nodes[0].Name), podOf(g.Nodes[0]))
	} else {
		names := make([]string, len(g.Nodes))
		for i, node := range g.Nodes {
			names[i] = node.Name
		}
		count := text.Count(len(names), "node") + ": "
		room := max(1, p.Width-terminal.Width(title(g))-len(count))
		if p.unlimited {
			room = 0
		}
		p.Hang(title(g), plain.Text(count), bold.Text(text.Names(names, room)))
	}
	p.findings(g)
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

func (p *groupPrinter) findings(g explain.Group) {
	indent := plain.Text("    ")
	for i, finding := range g.Findings {
		if i == findingsPerGroup && !p.unlimited && len(g.Nodes) > 1 {
			p.Line(indent, faint.Textf("%d more kinds of reason; -o wide shows all", len(g.Findings)-i))
			return
		}
		variants := finding.Variants
		if len(variants) > variantsPerFinding && !p.unlimited {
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
			p.Hang(bullets[variant.Severity], style.Text(variant.Message), faint.Text(where))
		}
		if !sharesAdviceWithNext(g, i) {
			p.advise(variants[0].Reason)
		}
	}
}

// sharesAdviceWithNext reports whether the next finding has the same advice, which can then serve both.
func sharesAdviceWithNext(g explain.Group, i int) bool {
	if i+1 == len(g.Findings) || i+1 == findingsPerGroup {
		return false
	}
	this, next := g.Findings[i].Variants[0], g.Findings[i+1].Variants[0]
	return this.Fix == next.Fix && (this.Command == "" || this.Command == next.Command)
}

func (p *groupPrinter) advise(reason explain.Reason) {
	advice := reason.Fix + "\n" + reason.Command
	if reason.Fix == "" || p.advised[advice] {
		return
	}
	p.advised[advice] = true
	p.Hang(faint.Text("    fix: "), plain.Text(reason.Fix))
	command(p.Page, len("    "), reason.Command)
}

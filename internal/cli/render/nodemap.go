package render

import (
	"slices"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/model/fleet"
)

// mark is how a node looks on the map. A cell of several nodes shows the greatest.
type mark int

const (
	markUpdated mark = iota
	markOutdated
	markUnknown
	markLeaving
	markChanging
	markDown
	markFaulty
)

// The glyphs differ in shape, so the map reads without colour.
var legend = [...]struct {
	glyph, meaning string
	style          terminal.Style
}{
	markUpdated:  {"■", "updated", terminal.Good},
	markOutdated: {"□", "outdated", faint},
	markUnknown:  {"?", "unknown", faint},
	markLeaving:  {"-", "misscheduled", terminal.Warn},
	markChanging: {"▸", "changing", terminal.Busy},
	markDown:     {"!", "down", terminal.Warn},
	markFaulty:   {"✗", "failing", terminal.Bad},
}

func markOf(n *explain.Node) mark {
	switch {
	case n.State == fleet.NodeDown:
		return markDown
	case n.Fault() != nil:
		return markFaulty
	case n.State == explain.Unknown:
		return markUnknown
	case n.State == fleet.Misscheduled:
		return markLeaving
	case n.State != fleet.Available || n.Surging:
		return markChanging
	case n.Updated:
		return markUpdated
	default:
		return markOutdated
	}
}

// Mark says in a word how a node looks on the map.
func Mark(n *explain.Node) string { return legend[markOf(n)].meaning }

// block is how many cells stand together, for counting by eye.
const block = 10

// nodeMap draws the nodes in the order of their names, in at most a quarter of the screen. Ineligible ones are left out.
func nodeMap(p *terminal.Page, r *explain.Report) {
	var marks []mark
	var counts [len(legend)]int
	for i := range r.Nodes {
		if node := &r.Nodes[i]; node.State != fleet.Ineligible {
			marks = append(marks, markOf(node))
			counts[markOf(node)]++
		}
	}
	if len(marks) == 0 {
		return
	}
	perRow := (p.Width - labelWidth + 1) / (block + 1) * block
	room := perRow * max(1, p.Height/4)
	perCell := (len(marks) + room - 1) / room
	label := "Nodes"
	for row := range slices.Chunk(slices.Collect(slices.Chunk(marks, perCell)), perRow) {
		spans := []terminal.Span{faint.Text(label).Pad(labelWidth)}
		for i, nodes := range row {
			if i > 0 && i%block == 0 {
				spans = append(spans, plain.Text(" "))
			}
			look := legend[slices.Max(nodes)]
			spans = append(spans, look.style.Text(look.glyph))
		}
		p.Line(spans...)
		label = ""
	}
	var key []terminal.Span
	for m, look := range legend {
		if counts[m] > 0 {
			key = append(key, look.style.Text(look.glyph), plain.Textf(" %d %s  ", counts[m], look.meaning))
		}
	}
	if perCell > 1 {
		key = append(key, faint.Textf("(a cell is the worst of %d nodes)", perCell))
	}
	field(p, "", key...)
}

package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/text"
)

// These keep any fleet within about a screen. What they leave out is counted, and -o wide has it all.
const (
	groupsPerState     = 4
	findingsPerGroup   = 8
	variantsPerFinding = 3
	oldRevisions       = 3
	differences        = 8
	differenceWidth    = 200
)

// Options adjust an explanation.
type Options struct {
	// Wide gives each node a row.
	Wide bool
	// Differences shows how each old revision differs from the template.
	Differences bool
	// Few is set when the nodes were asked for by name, so that nothing about them is left out.
	Few bool
}

// Nodes explains a DaemonSet's nodes, grouped by their state and reasons.
func Nodes(p *terminal.Page, r *explain.Report, options Options) {
	p.Gap()
	p.Wrap(bold.Text(r.Title()), plain.Text(": "), phase(r), plain.Text(", "+coverage(r)))
	if r.Awaits != "" {
		field(p, "Now", plain.Text(r.Awaits))
	}
	policy(p, r, false)
	findings(p, r)
	if options.Differences {
		outdated(p, r, options.Wide)
	}
	if options.Wide {
		p.Gap()
		nodeTable(p, "NODE", r.Nodes, func(i int) string { return r.Nodes[i].Name })
		return
	}
	groups(p, r.Nodes, options.Few)
}

// Daemons explains every DaemonSet on one node. Each report has just that node.
func Daemons(p *terminal.Page, node string, reports []*explain.Report, options Options) {
	reports = slices.Clone(reports)
	slices.SortStableFunc(reports, func(a, b *explain.Report) int { return explain.ByUrgency(&a.Nodes[0], &b.Nodes[0]) })
	name := func(i int) string { return reports[i].Namespace + "/" + reports[i].Name }
	var nodes []explain.Node
	counts := map[fleet.State]int{}
	for _, r := range reports {
		nodes = append(nodes, r.Nodes[0])
		counts[r.Nodes[0].State]++
	}
	p.Wrap(append([]terminal.Span{bold.Text("node/" + node), plain.Textf(": %s; ", text.Count(len(reports), "DaemonSet"))}, stateCounts(counts)...)...)
	p.Gap()
	if options.Wide {
		nodeTable(p, "DAEMONSET", nodes, name)
		return
	}
	printer := &groupPrinter{Page: p, unlimited: true, advised: map[string]bool{}}
	for i, r := range reports {
		group := explain.Groups(r.Nodes, 1)[0]
		if len(group.Findings) > 0 || (i > 0 && len(nodes[i-1].Reasons) > 0) {
			p.Gap()
		}
		p.Hang(title(group), bold.Text(name(i)), podOf(&nodes[i]))
		printer.findings(group)
		if options.Differences {
			for _, old := range r.OldRevisions {
				differencesOf(p, old, true)
			}
		}
	}
}

func nodeTable(p *terminal.Page, first string, nodes []explain.Node, name func(int) string) {
	rows := make([][]terminal.Span, len(nodes))
	for i, n := range nodes {
		var messages []string
		for _, reason := range n.Reasons {
			messages = append(messages, reason.Message)
		}
		updated, restarts := "", ""
		if n.Pod != "" {
			updated, restarts = map[bool]string{true: "yes", false: "no"}[n.Updated], fmt.Sprint(n.Restarts)
		}
		rows[i] = []terminal.Span{
			plain.Text(name(i)), stateStyle(n.State).Text(string(n.State)), cell(updated), cell(n.Revision),
			cell(n.Pod), cell(restarts), cell(n.Wave), plain.Text(strings.Join(messages, "; ")),
		}
	}
	p.Listing([]string{first, "STATE", "UPDATED", "REVISION", "POD", "RESTARTS", "WAVE", "REASONS"}, rows, true)
}

func outdated(p *terminal.Page, r *explain.Report, whole bool) {
	for i, old := range r.OldRevisions {
		p.Gap()
		if i == oldRevisions && !whole {
			p.Line(faint.Textf("%s more; -o wide shows all", text.Count(len(r.OldRevisions)-i, "old revision")))
			return
		}
		p.Wrap(bold.Text(strings.TrimSpace("Revision "+old.Revision)), plain.Textf(", on %s, differs from the template in:", text.Count(old.Nodes, "node")))
		differencesOf(p, old, whole)
	}
}

func differencesOf(p *terminal.Page, old explain.OldRevision, whole bool) {
	indent := plain.Text("  ")
	for i, d := range old.Differences {
		if i == differences && !whole {
			p.Line(indent, faint.Textf("%s more; -o wide shows all", text.Count(len(old.Differences)-i, "field")))
			break
		}
		if line := plain.Text(d.String()); terminal.Width(indent, line) <= p.Width {
			p.Line(indent, line)
			continue
		}
		p.Line(indent, plain.Text(d.Path+":"))
		for _, side := range [][2]string{{"    was ", d.From}, {"    now ", d.To}} {
			value := plain.Text(cmp.Or(side[1], "absent"))
			if !whole {
				value = value.Clip(differenceWidth)
			}
			p.Hang(faint.Text(side[0]), value)
		}
	}
	if old.ImagesOnly {
		p.Hang(indent, faint.Text("(the revision could not be read, so only images were compared)"))
	}
}

func stateStyle(state fleet.State) terminal.Style {
	switch state {
	case fleet.Available:
		return terminal.Good
	case fleet.Starting, fleet.Terminating:
		return terminal.Busy
	case fleet.Failing, fleet.Unschedulable, fleet.NodeDown:
		return terminal.Bad
	case fleet.Missing, fleet.Misscheduled:
		return terminal.Warn
	default:
		return bold
	}
}

package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/preview"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/text"
)

// planListed is how many changes, reasons or waves a plan lists without -o wide.
const planListed = 8

type planPage struct {
	*terminal.Page

	wide bool
}

// Plans lays out each plan: what is lost first, then the warnings, then the course of the rollout. Several get a total.
func Plans(page *terminal.Page, results []*preview.Result, wide bool) {
	p := planPage{page, wide}
	var total preview.Result
	for _, r := range results {
		p.Gap()
		p.one(r)
		total.Create, total.Replace = append(total.Create, r.Create...), append(total.Replace, r.Replace...)
		total.Remove, total.Held = append(total.Remove, r.Remove...), append(total.Held, r.Held...)
		total.Outdated, total.Blocked = append(total.Outdated, r.Outdated...), append(total.Blocked, r.Blocked...)
		total.Stalls = total.Stalls || r.Stalls
	}
	if len(results) > 1 {
		p.Gap()
		p.Wrap(append([]terminal.Span{bold.Textf("All %d: ", len(results))}, planCounts(&total)...)...)
	}
}

// NodeList adds a section with a title and nodes, as a plan has them; nothing if there are none.
func NodeList(page *terminal.Page, title terminal.Span, nodes []string, wide bool) {
	planPage{page, wide}.section(title, nodes)
}

func (p planPage) one(r *preview.Result) {
	p.Wrap(slices.Concat([]terminal.Span{bold.Textf("%s/%s", r.Namespace, r.Name), plain.Text(planEdits(r) + ": ")}, planCounts(r))...)
	if r.ClusterPolicy != "" {
		p.Hang(faint.Text("  rules: "), plain.Text("from cluster policy "+r.ClusterPolicy))
	}
	p.listed(len(r.Changes), "change", func(i int) {
		change := r.Changes[i]
		change.Path = strings.TrimPrefix(change.Path, "spec.")
		line := plain.Text(change.String())
		if !p.wide {
			line = line.Clip(2 * (p.Width - 8))
		}
		p.Hang(faint.Text("  ~ "), line)
	})

	p.reasons(terminal.Bad.Textf("REMOVE the pod from %d of %s", len(r.Remove), text.Count(r.Running, "node")), r.Removals)
	p.reasons(terminal.Bad.Textf("REMOVE the pod from %d of %s, HELD back for now", len(r.Held), text.Count(r.Running, "node")), r.Holds)
	for _, warning := range r.Warnings {
		p.warning(warning)
	}
	p.section(terminal.Good.Text("Create a pod on "+text.Count(len(r.Create), "node")), r.Create)
	p.replacements(r)
	p.steps(r)
	p.section(terminal.Bad.Text("The new pod never becomes available on "+text.Count(len(r.Stuck), "node")), r.Stuck)
	p.section(terminal.Warn.Textf("Outdated on %s: under OnDelete, each pod stays until it is deleted", text.Count(len(r.Outdated), "node")), r.Outdated)
	p.reasons(terminal.Warn.Text("Not reached: "+text.Count(len(r.Blocked), "node")), r.Blocks)
	p.timing(r)
	if r.Approximate {
		p.Gap()
		p.Wrap(faint.Textf("Approximate (%s): the defaults are rollcall's, and admission control had no say.", r.ApproximateBecause))
	}
}

// planEdits says what the files do to the DaemonSet and its policy, unless they only change the DaemonSet.
func planEdits(r *preview.Result) string {
	policy := map[preview.Edit]string{preview.Created: "new policy", preview.Changed: "policy changed", preview.Removed: "loses its policy"}[r.Policy]
	switch {
	case r.DaemonSet == preview.Created && policy != "":
		return " (new, " + policy + ")"
	case r.DaemonSet == preview.Created:
		return " (new)"
	case policy != "":
		return " (" + policy + ")"
	case r.DaemonSet == preview.Unchanged:
		return " (unchanged)"
	default:
		return ""
	}
}

func planCounts(r *preview.Result) (spans []terminal.Span) {
	add := func(style terminal.Style, text string) {
		if len(spans) > 0 {
			spans = append(spans, plain.Text(", "))
		}
		spans = append(spans, style.Text(text))
	}
	for _, count := range []struct {
		nodes []string
		style terminal.Style
		text  string
	}{
		{r.Remove, terminal.Bad, "to REMOVE"}, {r.Held, terminal.Bad, "to REMOVE but held"}, {r.Create, terminal.Good, "to create"},
		{r.Replace, terminal.Busy, "to replace"}, {r.Outdated, terminal.Warn, "outdated"}, {r.Blocked, terminal.Warn, "not reached"},
	} {
		if len(count.nodes) > 0 {
			add(count.style, fmt.Sprintf("%d %s", len(count.nodes), count.text))
		}
	}
	if len(spans) == 0 {
		add(terminal.Good, "no pod changes")
	}
	if r.Stalls {
		add(terminal.Bad, "the rollout STALLS")
	}
	return spans
}

// shown is how many of n things to list. Leaving out one would save no line.
func (p planPage) shown(n int) int {
	if p.wide || n <= planListed+1 {
		return n
	}
	return planListed
}

func (p planPage) listed(n int, noun string, show func(i int)) {
	for i := range p.shown(n) {
		show(i)
	}
	if rest := n - p.shown(n); rest > 0 {
		p.Line(faint.Textf("  and %s; -o wide lists all", text.Count(rest, "more "+noun)))
	}
}

func (p planPage) names(nodes []string, width int) terminal.Span {
	if p.wide {
		width = 0
	}
	return plain.Text(text.Names(nodes, width))
}

func (p planPage) section(title terminal.Span, nodes []string) {
	if len(nodes) > 0 {
		p.Gap()
		p.Wrap(title)
		p.Hang(plain.Text("  "), p.names(nodes, 3*(p.Width-12)))
	}
}

func (p planPage) reasons(title terminal.Span, findings []preview.Finding) {
	if len(findings) == 0 {
		return
	}
	p.Gap()
	p.Wrap(title)
	p.listed(len(findings), "reason", func(i int) {
		p.Hang(plain.Text("  "), plain.Text(findings[i].Message))
		prefix := faint.Textf("    %s: ", text.Count(len(findings[i].Nodes), "node"))
		p.Hang(prefix, p.names(findings[i].Nodes, 2*(p.Width-terminal.Width(prefix)-8)))
	})
}

func (p planPage) warning(w preview.Finding) {
	p.Gap()
	p.Hang(terminal.Warn.Text("Warning: "), plain.Text(w.Message))
	// The nodes that a narrower selector drops are listed with the removals.
	if len(w.Nodes) > 0 && w.Code != preview.SelectorNarrowed {
		p.Hang(faint.Text("  nodes: "), p.names(w.Nodes, p.Width-9))
	}
	if w.Fix != "" {
		p.Hang(faint.Text("    fix: "), plain.Text(w.Fix))
	}
}

func (p planPage) replacements(r *preview.Result) {
	title := terminal.Busy.Textf("Replace the pod on %s (%s)", text.Count(len(r.Replace), "node"), r.Pace)
	if r.Rollback {
		title = terminal.Busy.Textf("Roll back the pod on %s (%s); no wave, approval or window applies", text.Count(len(r.Replace), "node"), r.Pace)
	}
	if len(r.Waves) == 0 {
		p.section(title, r.Replace)
		if len(r.Replace)+len(r.Blocked) > 1 && len(r.Replace) > 0 && !r.Paced {
			p.Hang(plain.Text("  "), faint.Text("That is rollcall's order; the stock controller's is not fixed."))
		}
		return
	}
	if r.Staged {
		title = terminal.Busy.Text("The first install goes in these waves, in batches that double")
	}
	if r.ForNextTemplate {
		title = terminal.Busy.Textf("The next template change would go in these waves (%s)", r.Pace)
	}
	p.Gap()
	p.Wrap(title)
	header := []string{"WAVE", "NODES", "STARTS", "THEN", "IN ORDER"}
	var rows [][]terminal.Span
	for _, wave := range r.Waves[:p.shown(len(r.Waves))] {
		rows = append(rows, []terminal.Span{
			plain.Text(wave.Name), plain.Textf("%d", len(wave.Nodes)), plain.Text("+" + planSpan(wave.Start)), plain.Text(afterWave(wave)),
		})
	}
	room := p.Width - 2
	for i, width := range terminal.ColumnWidths(rows) {
		room -= max(width, len(header[i])) + 2
	}
	for i := range rows {
		rows[i] = append(rows[i], p.names(r.Waves[i].Nodes, max(room, 1)))
	}
	p.Table(2, header, rows)
	p.listed(len(r.Waves), "wave", func(int) {})
	if r.Probation > 0 {
		p.Hang(plain.Text("  "), faint.Textf("It is then Stable, and on probation for %s.", planSpan(r.Probation)))
	}
	if pull := r.PrePull; pull != nil {
		p.Hang(faint.Text("  Pre-pull: "), plain.Textf("%s on %s, before the pod is touched there", text.Count(len(pull.Images), "image"), text.Count(len(pull.Nodes), "node")))
	}
	p.gates(r.Gates)
	if len(r.Stops) > 0 {
		p.Gap()
		p.Line(bold.Text("Stops on the way, taken to pass at once"))
		p.listed(len(r.Stops), "stop", func(i int) { p.Hang(plain.Text("  - "), plain.Text(r.Stops[i].Message)) })
	}
}

func (p planPage) gates(gates []preview.Gate) {
	var rules []string
	for _, gate := range gates {
		rules = append(rules, gate.Rule)
	}
	if len(rules) > 0 {
		p.Hang(faint.Text("  Gates: "), plain.Text(strings.Join(rules, ", ")))
	}
	for _, gate := range gates {
		if gate.Blind != "" {
			p.Hang(terminal.Warn.Textf("    %s: ", gate.Name), plain.Text(gate.Blind))
		}
		if p.wide && len(gate.Nodes) > 0 {
			p.Hang(faint.Text("      nodes: "), p.names(gate.Nodes, 0))
		}
	}
}

func afterWave(wave preview.Wave) string {
	var steps []string
	if wave.Soak > 0 {
		steps = append(steps, "soak "+planSpan(wave.Soak))
	}
	if wave.Approval != v1alpha1.ApprovalAuto {
		steps = append(steps, "approval")
	}
	return cmp.Or(strings.Join(steps, ", "), "-")
}

func (p planPage) timing(r *preview.Result) {
	finishes := func(row preview.Sizing) bool { return !row.Stalls }
	table := len(r.Sizing) > 1 && slices.ContainsFunc(r.Sizing, finishes)
	if r.Estimate == nil || (r.Stalls && !table) {
		return
	}
	basis := fmt.Sprintf("today's pods took %s to be ready (slowest %s)", planSpan(r.Startup.Median), planSpan(r.Startup.Slowest))
	if r.Startup.Pods == 0 {
		basis = fmt.Sprintf("no pod shows its start-up time, so %s is assumed", planSpan(r.Startup.Median))
	}
	p.Gap()
	if r.Stalls || slices.ContainsFunc(r.Sizing, func(row preview.Sizing) bool { return row.Planned && row.Stalls }) {
		p.Wrap(bold.Text("Another budget gets through"), plain.Text("; "+basis))
	} else {
		p.Wrap(bold.Text("Takes about "+planSpan(r.Estimate.Duration)), plain.Text("; "+basis))
	}
	if !table {
		return
	}
	var rows [][]terminal.Span
	for _, row := range r.Sizing {
		style, mark, duration, gap := plain, "", planSpan(row.Duration), "none"
		if row.Planned {
			style, mark = bold, "<- this plan"
		}
		if row.GapNodes > 0 {
			gap = fmt.Sprintf("%s without a pod, %s each", text.Count(row.GapNodes, "node"), planSpan(row.Gap))
		}
		if row.Stalls {
			duration, gap = "stalls", "-"
		}
		rows = append(rows, []terminal.Span{style.Text(row.Budget), style.Textf("%d", row.Nodes), style.Text(duration), style.Text(gap), style.Text(mark)})
	}
	p.Table(2, []string{"BUDGET", "NODES", "DURATION", "WORST COVERAGE GAP", ""}, rows)
}

// planSpan writes an estimate in its two largest units.
func planSpan(s preview.Seconds) string {
	d := s.Duration()
	if d >= time.Hour {
		d = d.Round(time.Minute)
	}
	return text.Duration(d)
}

// Package render lays out the commands' reports on a page. It decides only what to show, and how much of it. The
// dashboard takes its words and emphases from here too, so that the two never differ.
package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/text"
)

const (
	plain = terminal.Plain
	bold  = terminal.Bold
	faint = terminal.Faint

	labelWidth = 11
	// wavesWidth is the room for a list of waves, of which eachValueOf can make one for each node.
	wavesWidth = 100
)

// List gives each DaemonSet a row. Where policies are in use, it adds the source of the rules, and names those that are unguarded.
func List(p *terminal.Page, reports []*explain.Report, namespaces, wide bool) {
	var rows [][]terminal.Span
	noteTitle := ""
	inUse := slices.ContainsFunc(reports, func(r *explain.Report) bool { return r.PoliciesInUse })
	for _, r := range reports {
		note, wave := strings.TrimPrefix(r.Reason+Remaining(r), "; "), cmp.Or(r.Policy, &explain.Policy{}).Wave
		if note != "" {
			noteTitle = "NOTE"
		}
		row := []terminal.Span{
			cell(r.Namespace), cell(r.Name), phase(r), ofDesired(r, r.Available), ofDesired(r, r.Updated),
			cell(r.Revision), cell(wave), cell(r.Strategy), cell(strings.Join(r.Images, ",")),
		}
		if r.Context != "" {
			row = slices.Insert(row, 0, plain.Text(r.Context))
		}
		if inUse && r.Unanswered() {
			row = append(row, cell(""))
		} else if inUse {
			row = append(row, plain.Text(r.Rules.Brief()))
		}
		rows = append(rows, append(row, plain.Text(note)))
	}
	header := []string{"NAMESPACE", "NAME", "PHASE", "AVAILABLE", "UPDATED", "REVISION", "WAVE", "STRATEGY", "IMAGES"}
	if len(reports) > 0 && reports[0].Context != "" {
		header = slices.Insert(header, 0, "CONTEXT")
	}
	if !inUse {
		listing(p, append(header, noteTitle), rows, namespaces, wide)
		return
	}
	listing(p, append(header, "RULES", noteTitle), rows, namespaces, wide)
	unguardedList(p, reports, namespaces)
}

// wideColumns are the titles of the columns that a listing has only with -o wide.
var wideColumns = []string{"DAEMONSET", "REVISION", "WAVE", "STRATEGY", "IMAGES"}

// listing adds a table, without the NAMESPACE column and the wideColumns unless those are asked for.
func listing(p *terminal.Page, header []string, rows [][]terminal.Span, namespaces, wide bool) {
	for i, title := range slices.Backward(header) {
		if (title == "NAMESPACE" && !namespaces) || (slices.Contains(wideColumns, title) && !wide) {
			header = slices.Delete(header, i, i+1)
			for row := range rows {
				rows[row] = slices.Delete(rows[row], i, i+1)
			}
		}
	}
	p.Listing(header, rows, wide)
}

func cell(text string) terminal.Span {
	if text == "" {
		return faint.Text("-")
	}
	return plain.Text(text)
}

func ofDesired(r *explain.Report, count int) terminal.Span {
	if r.Unanswered() {
		return cell("")
	}
	return plain.Textf("%d/%d", count, r.Desired)
}

func coverage(r *explain.Report) string {
	return fmt.Sprintf("%d/%d available, %d/%d updated", r.Available, r.Desired, r.Updated, r.Desired)
}

// Progress is one line of a log. It leaves out the estimate, so that it changes only when the DaemonSet does.
func Progress(r *explain.Report) string {
	if r.Unanswered() {
		return text.Safe(fmt.Sprintf("%s %s: %s", r.Title(), r.Phase, r.Reason))
	}
	line := fmt.Sprintf("%s %s: %s", r.Title(), r.Phase, coverage(r))
	if r.Reason != "" {
		line += "; " + r.Reason
	}
	return text.Safe(line)
}

// Remaining ends a line of Progress; it is empty without an estimate.
func Remaining(r *explain.Report) string {
	if estimate := Estimate(r); estimate != "" {
		return "; " + estimate + " left"
	}
	return ""
}

// Estimate gives the time that a rollout has left, rounded to what it is worth; it is empty without an estimate.
func Estimate(r *explain.Report) string {
	d, unit := time.Duration(r.SecondsRemaining)*time.Second, 5*time.Second
	switch {
	case d == 0:
		return ""
	case d >= time.Hour:
		unit = 10 * time.Minute
	case d >= 2*time.Minute:
		unit = time.Minute
	}
	return "about " + text.Duration(max(d.Round(unit), unit))
}

// PhaseStyle is the emphasis of a report's phase.
func PhaseStyle(r *explain.Report) terminal.Style {
	switch {
	case !r.Healthy:
		return terminal.Bad
	case len(r.Warnings) > 0:
		return terminal.Warn
	case r.Phase == v1alpha1.PhaseStable:
		return terminal.Good
	case r.Phase == v1alpha1.PhaseProgressing:
		return terminal.Busy
	default:
		return terminal.Warn
	}
}

func phase(r *explain.Report) terminal.Span {
	if r.Phase == "" {
		return cell("")
	}
	return PhaseStyle(r).Text(string(r.Phase))
}

func field(p *terminal.Page, label string, spans ...terminal.Span) {
	p.Hang(faint.Text(label).Pad(labelWidth), spans...)
}

func command(p *terminal.Page, indent int, line string) {
	if line != "" {
		p.Line(faint.Text("").Pad(indent), faint.Text("$ "), plain.Text(line))
	}
}

// Detail is the status of one DaemonSet, with its faulty nodes.
func Detail(p *terminal.Page, r *explain.Report) {
	progress(p, r)
	field(p, "Template", plain.Text(strings.Join(r.Images, ", ")), faint.Text(" (revision "+cmp.Or(r.Revision, "unknown")+")"))
	field(p, "Strategy", plain.Text(r.Strategy))
	field(p, "Nodes", stateCounts(r.States)...)
	policy(p, r, true)
	steps(p, r)
	findings(p, r)
	faults(p, r)
}

// Live is Detail for a screen that is redrawn: it has a map of the nodes, and what matters most comes first.
func Live(p *terminal.Page, r *explain.Report) {
	progress(p, r)
	policy(p, r, false)
	steps(p, r)
	p.Gap()
	nodeMap(p, r)
	p.Gap()
	findings(p, r)
	faults(p, r)
}

func progress(p *terminal.Page, r *explain.Report) {
	p.Wrap(bold.Text(r.Namespace+"/"+r.Name), plain.Text(": "), phase(r))
	p.Gap()
	width := min(40, p.Width-labelWidth-len("  5000 of 5000 nodes"))
	for _, row := range []struct {
		label string
		count int
		style terminal.Style
	}{{"Available", r.Available, terminal.Good}, {"Updated", r.Updated, terminal.Busy}} {
		filled := share(row.count, r.Desired, width)
		p.Line(faint.Text(row.label).Pad(labelWidth), row.style.Text(strings.Repeat("█", filled)), faint.Text(strings.Repeat("░", width-filled)),
			plain.Textf("  %d of %s", row.count, text.Count(r.Desired, "node")))
	}
	if r.SecondsRemaining > 0 {
		field(p, "Remaining", plain.Text(Estimate(r)))
	}
	if r.Awaits != "" {
		field(p, "Now", plain.Text(r.Awaits))
	}
}

// share scales part of a whole to width. Only none is empty, and only all is full.
func share(part, whole, width int) int {
	switch {
	case part <= 0 || whole <= 0:
		return 0
	case part >= whole:
		return width
	default:
		return max(1, part*width/whole)
	}
}

func stateCounts(counts map[fleet.State]int) (spans []terminal.Span) {
	for _, state := range explain.States {
		if n := counts[state]; n > 0 {
			spans = append(spans, plain.Text(", "), stateStyle(state).Textf("%d %s", n, state))
		}
	}
	return spans[min(1, len(spans)):]
}

func policy(p *terminal.Page, r *explain.Report, withGates bool) {
	rules(p, r)
	policy := r.Policy
	if policy == nil || !policy.Observed {
		return
	}
	summary := string(policy.Phase) + ": " + policy.WithoutLimits(policy.Reason)
	if !policy.Current {
		summary = "(out of date) " + summary
	}
	field(p, "Policy", plain.Text(summary))
	if policy.Limits != "" {
		p.Hang(terminal.Warn.Text("Limited").Pad(labelWidth), plain.Text(policy.Limits))
	}
	if policy.Paused && policy.Phase != v1alpha1.PhasePaused {
		field(p, "Paused", plain.Text("no pod is replaced until "+text.Inline(policy.Resume)))
	}
	if policy.StableRevision != "" && policy.StableRevision != policy.TargetRevision {
		field(p, "Revisions", plain.Textf("stable %s, target %s", r.Titled(policy.StableRevision), r.Titled(policy.TargetRevision)))
	}
	if policy.WayBack != "" && withGates {
		field(p, "Previous", plain.Textf("revision %s; to return to it:", r.Titled(policy.PreviousRevision)))
		command(p, labelWidth, policy.WayBack)
	}
	if policy.WaveNumber > 0 {
		wave := fmt.Sprintf("%s, %d of %d (%s)", policy.Wave, policy.WaveNumber, len(policy.Waves), text.Names(policy.Waves, wavesWidth))
		if !policy.SoakEnd.IsZero() && policy.Phase == v1alpha1.PhasePaused {
			wave += "; its soak ends at " + text.Clock(policy.SoakEnd)
		}
		field(p, "Wave", plain.Text(wave))
	}
	if policy.Paced && withGates {
		otherwise := "halt"
		if policy.RollsBack {
			otherwise = "roll back"
		}
		field(p, "Gates", plain.Text(strings.Join(policy.Gates, ", ")+"; else "+otherwise))
	}
	if failure := policy.Failure; failure != nil {
		detail := " at " + text.Clock(failure.Time.Time)
		if len(failure.Nodes) > 0 {
			detail += ", on " + text.Names(failure.Nodes, 0)
		}
		// The Policy line has the message while this failure is why the rollout is halted, rolling back or rolled back.
		if policy.Code != failure.Reason && policy.Code != v1alpha1.ReasonRollingBack && policy.Phase != v1alpha1.PhaseRolledBack {
			detail += ": " + failure.Message
		}
		field(p, "Failure", terminal.Bad.Text(string(failure.Reason)), plain.Text(detail))
	}
	for _, harm := range policy.Harm {
		label := "Harmed"
		if policy.Failure == nil {
			label = "Suspected"
		}
		field(p, label, plain.Text(harm.Message))
	}
	if policy.HeldRemovals > 0 {
		field(p, "Removals", terminal.Bad.Textf("%d held", policy.HeldRemovals), plain.Text(" by removal.limit"))
	}
}

var verdicts = map[explain.Verdict]string{
	explain.BadRelease: "bad release", explain.BadNode: "bad node", explain.Unclear: "unclear",
	explain.Incompatible: "incompatible nodes",
}

// Verdict puts a diagnosis in two words.
func Verdict(d *explain.Diagnosis) string { return verdicts[d.Verdict] }

// findings shows the diagnosis and the warnings.
func findings(p *terminal.Page, r *explain.Report) {
	if d := r.Diagnosis; d != nil {
		field(p, "Diagnosis", terminal.Bad.Text(Verdict(d)), plain.Text(": "+d.Message))
		command(p, labelWidth, d.Command)
	}
	for _, warning := range r.Warnings {
		p.Hang(terminal.Warn.Text("Warning").Pad(labelWidth), plain.Text(warning.Message+"; "+warning.Fix))
		command(p, labelWidth, warning.Command)
	}
}

// faults shows the nodes that need a person.
func faults(p *terminal.Page, r *explain.Report) {
	groups(p, r.Only(func(n *explain.Node) bool { return n.Fault() != nil || r.Desired == 0 }).Nodes, false)
}

package render

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/text"
)

// shownGaps is how many of the latest gaps a page lists.
const shownGaps = 5

func utcTime(at time.Time) string { return at.UTC().Format(time.DateTime) }

func causeStyle(cause string) terminal.Style {
	if ledger.Expected(cause) {
		return plain
	}
	return terminal.Warn
}

// The sources of a cause that rollcall did not decide itself.
const (
	sourceInferred = "inferred from the pod, its node and its DaemonSet"
	sourcePartial  = "not recorded; inferred from events and present state"
)

// Deletions lists a log's deletions, counts them by cause, and says what the log lacks.
func Deletions(p *terminal.Page, r *ledger.Log, summary []ledger.CauseCount, namespaces, wide bool) {
	listDeletions(p, r.Deletions, namespaces, wide)
	summarizeDeletions(p, summary)
	noteOmissions(p, r, namespaces)
}

func listDeletions(p *terminal.Page, entries []ledger.Entry, namespaces, wide bool) {
	if len(entries) == 0 {
		return
	}
	var rows [][]terminal.Span
	marks := map[string]bool{}
	for _, e := range entries {
		var row []terminal.Span
		for _, value := range []string{utcTime(e.Time.Time), e.Namespace, e.DaemonSet, e.Pod, e.Node, e.Revision} {
			row = append(row, plain.Text(cmp.Or(value, "-")))
		}
		mark := ""
		if e.Partial {
			mark = "?"
		} else if e.Inferred {
			mark = "*"
		}
		marks[mark] = true
		rows = append(rows, append(row, causeStyle(e.Cause).Text(e.Cause+mark), plain.Text(e.Detail)))
	}
	listing(p, []string{"TIME (UTC)", "NAMESPACE", "DAEMONSET", "POD", "NODE", "REVISION", "CAUSE", "DETAIL"}, rows, namespaces, wide)
	p.Gap()
	if marks["*"] {
		p.Hang(faint.Text("* "), faint.Text(sourceInferred))
	}
	if marks["?"] {
		p.Hang(faint.Text("? "), faint.Text(sourcePartial))
	}
}

func summarizeDeletions(p *terminal.Page, summary []ledger.CauseCount) {
	if len(summary) == 0 {
		return
	}
	total, unexpected := 0, 0
	for _, cause := range summary {
		total += cause.Count
		if !cause.Expected {
			unexpected += cause.Count
		}
	}
	verdict := plain.Text(", none unexpected")
	if unexpected > 0 {
		verdict = terminal.Warn.Textf(", %d unexpected", unexpected)
	}
	p.Gap()
	p.Line(bold.Text(text.Count(total, "deletion")), verdict)
	var rows [][]terminal.Span
	for _, cause := range summary {
		row := []terminal.Span{plain.Textf("%*d", len(fmt.Sprint(total)), cause.Count), causeStyle(cause.Cause).Text(cause.Cause)}
		if !cause.Expected {
			row = append(row, faint.Text("unexpected"))
		}
		rows = append(rows, row)
	}
	p.Table(2, nil, rows)
}

// noteOmissions says what the log lacks. Namespaces that share a gap share its line.
func noteOmissions(p *terminal.Page, r *ledger.Log, namespaces bool) {
	var gaps []string
	where := map[string][]string{}
	for _, gap := range r.Gaps {
		text := describeGap(gap.Gap)
		if where[text] = append(where[text], gap.Namespace); len(where[text]) == 1 {
			gaps = append(gaps, text)
		}
	}
	if len(gaps)+len(r.Dropped) > 0 {
		p.Gap()
	}
	note := func(label, what string, in ...string) {
		if namespaces && len(in) > 0 {
			what += " (" + text.Names(in, 40) + ")"
		}
		p.Hang(bold.Text(label).Pad(len("Dropped  ")), plain.Text(what))
	}
	if hidden := len(gaps) - shownGaps; hidden > 0 {
		note("Gap", text.Count(hidden, "earlier gap")+"; -o json lists all")
		gaps = gaps[hidden:]
	}
	for _, text := range gaps {
		note("Gap", text, where[text]...)
	}
	for _, dropped := range r.Dropped {
		note("Dropped", describeDrop(dropped.Dropped), dropped.Namespace)
	}
}

// UnrecordedSource says where an answer comes from when there is no record.
const UnrecordedSource = "pieced together from present state and from events, which expire within the hour"

// describeGap says when nothing was recording, and what that cost.
func describeGap(gap v1alpha1.Gap) string {
	from := utcTime(gap.From.Time)
	if gap.To.IsZero() {
		return "since " + from + " UTC no controller has been keeping the record"
	}
	to := utcTime(gap.To.Time)
	if day := len(time.DateOnly); from[:day] == to[:day] {
		to = strings.TrimSpace(to[day:])
	}
	var outcome string
	switch gap.Recovery {
	case v1alpha1.RecoveryFull:
		outcome = "every deletion from then was recovered"
	case v1alpha1.RecoveryPartial:
		outcome = "pods that came and went in that time may be missing"
	default:
		outcome = "deletions from then may be missing"
	}
	return fmt.Sprintf("from %s to %s UTC no controller is known to have been recording; %s", from, to, outcome)
}

var dropReasons = map[v1alpha1.DropReason]string{
	v1alpha1.DroppedForAge:      "for being older than --deletions-max-age",
	v1alpha1.DroppedForCount:    "to keep within --deletions-max-count",
	v1alpha1.DroppedForFlapping: "so that a flapping node does not push out the others",
	v1alpha1.DroppedUnwritten:   "because the controller could not write them",
}

// describeDrop says which records are no longer kept, and why.
func describeDrop(d v1alpha1.Dropped) string {
	what := text.Count(int(d.Count), "record")
	if d.DaemonSet != "" {
		what += " of " + d.DaemonSet + " on " + d.Node
	}
	what += " up to " + text.Clock(d.Newest.Time) + ", "
	return what + cmp.Or(dropReasons[d.Reason], "for "+string(d.Reason))
}

// Omissions says what the log of one namespace lacks.
func Omissions(r *ledger.Log) (notes []string) {
	for _, gap := range r.Gaps[max(0, len(r.Gaps)-shownGaps):] {
		notes = append(notes, describeGap(gap.Gap))
	}
	for _, dropped := range r.Dropped {
		notes = append(notes, "dropped "+describeDrop(dropped.Dropped))
	}
	return notes
}

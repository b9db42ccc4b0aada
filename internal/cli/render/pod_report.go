package render

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/duration"

	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/text"
)

// Pod says when and why a pod was deleted, and which pods came before and after it.
func Pod(p *terminal.Page, r *ledger.PodReport) {
	row := func(label string, spans ...terminal.Span) {
		p.Hang(faint.Text("  "+label).Pad(len("  Replaced by  ")), spans...)
	}
	title := bold.Text(r.Namespace + "/" + r.Pod)
	p.Gap()
	switch {
	case r.Cause == "" && r.Terminating():
		p.Wrap(title, plain.Text(" is being deleted; the cause will be recorded within half a minute"))
	case r.Cause == "":
		p.Wrap(title, plain.Text(" has not been deleted"))
	default:
		verdict := "unexpected"
		if r.Expected {
			verdict = "expected"
		}
		p.Wrap(title, plain.Text(" was deleted: "), causeStyle(r.Cause).Textf("%s (%s)", r.Cause, verdict))
		row("Why", plain.Text(r.Detail))
		row("Source", plain.Text(sourceOf(&r.Entry)))
	}
	row("DaemonSet", plain.Text(r.DaemonSet+ofRevision(r.Revision)))
	row("Node", plain.Text(cmp.Or(r.Node, "not known")))
	if before := r.Replaced; before != nil {
		row("Replaced", plain.Text(describeNeighbour(before)))
	}
	if !r.PodCreated.IsZero() {
		row("Created", plain.Text(text.Clock(r.PodCreated.Time)))
	}
	if r.Cause != "" {
		when := text.Clock(r.Time.Time)
		if !r.PodCreated.IsZero() {
			when += ", after " + duration.HumanDuration(max(0, r.Time.Sub(r.PodCreated.Time)))
		}
		row("Deleted", plain.Text(when))
	}
	if r.State != "" {
		row("State", plain.Text(r.State))
	}
	if r.ReplacedBy != nil {
		row("Replaced by", plain.Text(describeNeighbour(r.ReplacedBy)))
	} else if r.Cause != "" && r.Node != "" {
		row("Replaced by", plain.Text("no pod that can be seen"))
	}
	if r.Current != nil {
		row("Latest", plain.Text(describeNeighbour(r.Current)))
	}
}

func sourceOf(e *ledger.Entry) string {
	switch {
	case e.Partial:
		return sourcePartial
	case e.Inferred:
		return sourceInferred
	default:
		return "rollcall made this deletion"
	}
}

func ofRevision(hash string) string {
	if hash == "" {
		return ""
	}
	return ", revision " + hash
}

func describeNeighbour(n *ledger.Neighbour) string {
	name := n.Pod + ofRevision(n.Revision)
	if n.Cause == "" {
		return name + ": " + n.State
	}
	return name + ": deleted at " + text.Clock(n.Deleted.Time) + " (" + n.Cause + ")"
}

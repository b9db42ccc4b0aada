package view

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/duration"

	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/plan"
)

// Story tells when and why a pod was deleted, and which pods came before and after it.
func Story(p *terminal.Page, s *ledger.Story) {
	row := func(label string, spans ...terminal.Span) {
		p.Hang(faint.Text("  "+label).Pad(len("  Replaced by  ")), spans...)
	}
	title := bold.Text(s.Namespace + "/" + s.Pod)
	p.Gap()
	switch {
	case s.Cause == "" && s.Terminating():
		p.Wrap(title, plain.Text(" is being deleted; the cause will be recorded within half a minute"))
	case s.Cause == "":
		p.Wrap(title, plain.Text(" has not been deleted"))
	default:
		verdict := "unexpected"
		if s.Expected {
			verdict = "expected"
		}
		p.Wrap(title, plain.Text(" was deleted: "), causeStyle(s.Cause).Textf("%s (%s)", s.Cause, verdict))
		row("Why", plain.Text(s.Detail))
		row("Source", plain.Text(sourceOf(&s.Entry)))
	}
	row("DaemonSet", plain.Text(s.DaemonSet+ofRevision(s.Revision)))
	row("Node", plain.Text(cmp.Or(s.Node, "not known")))
	if before := s.Replaced; before != nil {
		row("Replaced", plain.Text(describeNeighbour(before)))
	}
	if !s.PodCreated.IsZero() {
		row("Created", plain.Text(plan.Clock(s.PodCreated.Time)))
	}
	if s.Cause != "" {
		when := plan.Clock(s.Time.Time)
		if !s.PodCreated.IsZero() {
			when += ", after " + duration.HumanDuration(max(0, s.Time.Sub(s.PodCreated.Time)))
		}
		row("Deleted", plain.Text(when))
	}
	if s.State != "" {
		row("State", plain.Text(s.State))
	}
	if s.ReplacedBy != nil {
		row("Replaced by", plain.Text(describeNeighbour(s.ReplacedBy)))
	} else if s.Cause != "" && s.Node != "" {
		row("Replaced by", plain.Text("no pod that can be seen"))
	}
	if s.Current != nil {
		row("Latest", plain.Text(describeNeighbour(s.Current)))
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
	text := n.Pod + ofRevision(n.Revision)
	if n.Cause == "" {
		return text + ": " + n.State
	}
	return text + ": deleted at " + plan.Clock(n.Deleted.Time) + " (" + n.Cause + ")"
}

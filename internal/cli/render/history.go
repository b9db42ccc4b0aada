package render

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/rollouts"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/text"
)

func outcomeStyle(outcome v1alpha1.Outcome) terminal.Style {
	switch outcome {
	case v1alpha1.OutcomeCompleted:
		return terminal.Good
	case v1alpha1.OutcomeInProgress:
		return terminal.Busy
	case v1alpha1.OutcomeHalted, v1alpha1.OutcomeRolledBack:
		return terminal.Bad
	default:
		return plain
	}
}

func imagesOfRollout(r *rollouts.Rollout) string {
	images := strings.Join(r.Images, ", ")
	if r.DroppedImages > 0 {
		images += fmt.Sprintf(" and %d more", r.DroppedImages)
	}
	return images
}

// History tells one DaemonSet's rollouts step by step, and which revisions it can return to.
func History(p *terminal.Page, report *rollouts.Report, connection text.Connection) {
	for _, note := range report.Dropped.Notes() {
		p.Hang(faint.Text("Note: "), plain.Text(note))
	}
	var earlier []rollouts.Step
	for _, action := range report.Actions {
		earlier = append(earlier, action.Step())
	}
	if len(earlier) > 0 {
		p.Gap()
		p.Line(bold.Text("Outside any recorded rollout"))
		listSteps(p, earlier, plain)
	}
	for i := range report.Rollouts {
		r := &report.Rollouts[i]
		head := []terminal.Span{bold.Textf("Revision %s", r.Revision), plain.Text(": "), outcomeStyle(r.Outcome).Text(string(r.Outcome))}
		if r.Stable {
			head = append(head, plain.Text(", and stable now"))
		}
		p.Gap()
		p.Wrap(head...)
		started := rollouts.Step{Time: r.Started, Title: "started", Text: imagesOfRollout(r)}
		if kind := r.Kind(); kind != "" {
			started.Text += " (" + kind + ")"
		}
		listSteps(p, append([]rollouts.Step{started}, r.Steps()...), outcomeStyle(r.Outcome))
	}
	if report.Deleted {
		p.Gap()
		p.Line(plain.Text("The DaemonSet has been deleted."))
	}
	if len(report.RollbackTo) > 0 {
		p.Gap()
		p.Line(bold.Text("Revisions to return to, the latest first"))
	}
	for _, target := range report.RollbackTo {
		command := target.Command(text.DaemonSet{Namespace: report.Namespace, Name: report.Name})
		p.Hang(plain.Text("  "), plain.Text(target.Revision+"  "+strings.Join(target.Images, ", ")))
		p.Line(plain.Text("    "), faint.Text(connection.Command(command)))
	}
}

func listSteps(p *terminal.Page, steps []rollouts.Step, ending terminal.Style) {
	for _, step := range steps {
		spans := []terminal.Span{plain.Text(step.Title)}
		switch {
		case step.Kind == rollouts.StepAction:
			spans[0] = bold.Text(step.Title)
		case step.Kind == rollouts.StepOutcome && step.Text != "":
			spans[0] = ending.Text(step.Title)
		}
		if step.Text != "" {
			spans = append(spans, plain.Text(": "+step.Text))
		}
		p.Hang(faint.Text("  "+text.Clock(step.Time)+"  "), spans...)
	}
}

// Histories lists the rollouts of several DaemonSets, and then the actions taken on them.
func Histories(p *terminal.Page, items []rollouts.Rollout, reports []*rollouts.Report, namespaces, wide bool) {
	var rows, actions [][]terminal.Span
	addActions := func(namespace, name, revision string, taken []rollouts.Action) {
		for _, a := range taken {
			actions = append(actions, plainRow(utcTime(a.Time), namespace, name, revision, string(a.Action), a.Who(), a.Step().Text))
		}
	}
	for _, report := range reports {
		addActions(report.Namespace, report.Name, "-", report.Actions)
	}
	returnable := false
	for i := range items {
		r, took := &items[i], "-"
		if !r.Completed.IsZero() {
			// Its end may be a rollback, long afterwards.
			took = text.Duration(r.Completed.Sub(r.Started).Round(time.Second))
		} else if r.Ended != nil {
			took = text.Duration(r.Ended.Sub(r.Started).Round(time.Second))
		}
		revision, detail := r.Revision, imagesOfRollout(r)
		if r.CanRollBackTo {
			revision, returnable = revision+"*", true
		}
		for _, more := range []string{r.Kind(), r.Reason} {
			if more != "" {
				detail += "; " + more
			}
		}
		row := plainRow(utcTime(r.Started), r.Namespace, r.Name, revision, took, strconv.Itoa(len(r.Waves)+int(r.DroppedWaves)))
		rows = append(rows, append(row, outcomeStyle(r.Outcome).Text(string(r.Outcome)), plain.Text(detail)))
		addActions(r.Namespace, r.Name, r.Revision, r.Actions)
	}
	if len(rows) > 0 {
		listing(p, []string{"STARTED (UTC)", "NAMESPACE", "NAME", "REV", "TOOK", "WAVES", "OUTCOME", "IMAGES AND REASON"}, rows, namespaces, wide)
	}
	if returnable {
		p.Hang(faint.Text("* "), faint.Text("rollback --to can return to this revision"))
	}
	if len(actions) > 0 {
		p.Gap()
		listing(p, []string{"TIME (UTC)", "NAMESPACE", "NAME", "REV", "ACTION", "USER", "REASON"}, actions, namespaces, wide)
	}
	for _, report := range reports {
		for _, note := range report.Dropped.Notes() {
			p.Gap()
			p.Hang(faint.Text("Note: "), plain.Text(report.Namespace+"/"+report.Name+": "+note))
		}
	}
}

func plainRow(values ...string) (row []terminal.Span) {
	for _, value := range values {
		row = append(row, plain.Text(value))
	}
	return row
}

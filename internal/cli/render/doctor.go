package render

import (
	"cmp"
	"strings"

	"rollcall.dev/rollcall/internal/cli/doctor"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/text"
)

var (
	actingTitles = map[doctor.Acting]string{
		doctor.Stock:     "the stock controller alone",
		doctor.Replace:   "rollcall, in place of the stock controller",
		doctor.Companion: "the stock controller, with rollcall as its companion",
		doctor.Both:      "the stock controller, though rollcall is set to replace it",
		doctor.None:      "no controller",
		doctor.Unknown:   "cannot be told",
	}
	checkTitles = map[doctor.Check]string{doctor.CheckControllerRights: "The controller's rights", doctor.CheckUserRights: "Your rights"}
	resultLooks = map[doctor.Result]terminal.Style{
		doctor.OK: terminal.Good, doctor.Warning: terminal.Warn, doctor.Problem: terminal.Bad, doctor.Unchecked: terminal.Busy,
	}
)

// Doctor lays out the findings check by check.
func Doctor(page *terminal.Page, report *doctor.Report) {
	const margin = len("  unchecked  ")
	page.Wrap(bold.Text("Acting: "), plain.Text(actingTitles[report.Acting]))
	var check doctor.Check
	for _, finding := range report.Findings {
		if finding.Check != check {
			check = finding.Check
			page.Gap()
			page.Line(bold.Text(cmp.Or(checkTitles[check], string(check))))
		}
		page.Hang(resultLooks[finding.Result].Text("  "+strings.ToLower(string(finding.Result))).Pad(margin), plain.Text(finding.Message))
		if finding.Fix != "" {
			page.Hang(terminal.Span{}.Pad(margin), faint.Text("fix: "), plain.Text(finding.Fix))
		}
	}
	page.Gap()
	page.Wrap(plain.Textf("%s, %s, %d unchecked",
		text.Count(report.Count(doctor.Problem), "problem"), text.Count(report.Count(doctor.Warning), "warning"), report.Count(doctor.Unchecked)))
}

package render

import (
	"cmp"
	"slices"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/plan/slot"
	"rollcall.dev/rollcall/internal/text"
)

const stepsShown = 5

// FirstSteps returns the few nodes with a slot that a page has room for, and how many more there are. Those that have yet to
// come to their pod's replacement are first, as they can wait the longest.
func FirstSteps(r *explain.Report) (first []slot.Position, more int) {
	if r.Policy == nil {
		return nil, 0
	}
	rank := func(p slot.Position) int {
		return slices.Index([]v1alpha1.SlotStep{v1alpha1.StepReplace, v1alpha1.StepVerify}, p.Step)
	}
	all := slices.SortedStableFunc(slices.Values(r.Policy.Steps), func(a, b slot.Position) int { return cmp.Compare(rank(a), rank(b)) })
	shown := min(len(all), stepsShown)
	return all[:shown], len(all) - shown
}

func steps(p *terminal.Page, r *explain.Report) {
	first, more := FirstSteps(r)
	label := "Steps"
	for _, position := range first {
		field(p, label, bold.Text(position.Node), plain.Text(" is "+position.String()))
		label = ""
	}
	if more > 0 {
		field(p, "", faint.Text(text.Count(more, "more node")+"; explain shows all"))
	}
}

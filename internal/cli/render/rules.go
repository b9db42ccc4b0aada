package render

import (
	"slices"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/text"
)

// UnguardedStyle is the emphasis of the word Unguarded. Where nobody uses policies, it is no surprise.
func UnguardedStyle(r *explain.Report) terminal.Style {
	if r.PoliciesInUse {
		return terminal.Warn
	}
	return faint
}

// rules says where one DaemonSet's rules come from, and why it is unguarded if it is.
func rules(p *terminal.Page, r *explain.Report) {
	if r.Unguarded == nil || r.Unguarded.Code != explain.NoPolicy {
		field(p, "Rules", plain.Text(r.Rules.Message))
	}
	if u := r.Unguarded; u != nil {
		message := u.Message
		if u.Fix != "" && r.PoliciesInUse {
			message += "; " + u.Fix
		}
		p.Hang(UnguardedStyle(r).Text("Unguarded").Pad(labelWidth), plain.Text(message))
	}
}

// unguardedList names the DaemonSets of a listing that are unguarded, grouped by the reason.
func unguardedList(p *terminal.Page, reports []*explain.Report, namespaces bool) {
	unguarded := slices.DeleteFunc(slices.Clone(reports), func(r *explain.Report) bool { return r.Unguarded == nil })
	for i, alike := range explain.Partition(unguarded, func(r *explain.Report) string { return r.Unguarded.Message }) {
		if i == 0 {
			p.Gap()
		}
		var names []string
		for _, r := range alike {
			if names = append(names, r.Name); namespaces || r.Context != "" {
				names[len(names)-1] = r.Title()
			}
		}
		p.Hang(terminal.Warn.Text("Unguarded").Pad(labelWidth), bold.Text(text.Names(names, 0)), plain.Text(": "+alike[0].Unguarded.Message))
	}
}

package view

import (
	"rollcall.dev/rollcall/internal/explain"
	"rollcall.dev/rollcall/internal/ledger"
	"rollcall.dev/rollcall/internal/terminal"
)

// The dashboard takes these words and emphases from here, so that a page and a terminal never differ.

// Mark says in a word how a node looks on the map.
func Mark(n *explain.Node) string { return legend[markOf(n)].meaning }

// PhaseStyle is the emphasis of a report's phase.
func PhaseStyle(r *explain.Report) terminal.Style { return phase(r).Style() }

// Estimate gives the time that a rollout has left; it is empty without an estimate.
func Estimate(r *explain.Report) string {
	if r.SecondsRemaining == 0 {
		return ""
	}
	return about(r.Remaining())
}

// Verdict puts a diagnosis in two words.
func Verdict(d *explain.Diagnosis) string { return verdicts[d.Verdict] }

// Omissions tells what the record of one namespace lacks.
func Omissions(r *ledger.Record) (notes []string) {
	for _, gap := range r.Gaps[max(0, len(r.Gaps)-shownGaps):] {
		notes = append(notes, DescribeGap(gap.Gap))
	}
	for _, dropped := range r.Dropped {
		notes = append(notes, "dropped "+DescribeDrop(dropped.Dropped))
	}
	return notes
}

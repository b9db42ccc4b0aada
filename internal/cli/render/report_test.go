package render_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/cli/render"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/model/fleet"
)

func wantOnPage(t *testing.T, draw func(*terminal.Page), want map[string]bool) {
	t.Helper()
	page := terminal.Screen{Width: math.MaxInt16, Height: 24}.Page()
	draw(page)
	for phrase, present := range want {
		if strings.Contains(page.String(), phrase) != present {
			t.Errorf("%q should be there: %t\n%s", phrase, present, page)
		}
	}
}

func TestAnEstimateIsRoundedToWhatItIsWorth(t *testing.T) {
	for seconds, want := range map[int]string{
		0: "", 1: "; about 5s left", 93: "; about 1m35s left", 150: "; about 3m left", 3590: "; about 1h left", 5500: "; about 1h30m left",
	} {
		if got := render.Remaining(&explain.Report{SecondsRemaining: seconds}); got != want {
			t.Errorf("%d seconds: got %q, want %q", seconds, got, want)
		}
	}
}

func TestOnlyNoneIsAnEmptyBarAndOnlyAllAFullOne(t *testing.T) {
	for available, filled := range map[int]int{0: 0, 1: 1, 4999: 39, 5000: 40} {
		bar := "Available  " + strings.Repeat("█", filled) + strings.Repeat("░", 40-filled) + " "
		wantOnPage(t, func(p *terminal.Page) { render.Detail(p, &explain.Report{Desired: 5000, Available: available}) }, map[string]bool{bar: true})
	}
}

func TestWhatIsLeftOutIsCountedAndCanBeAskedFor(t *testing.T) {
	r := &explain.Report{Nodes: []explain.Node{{Name: "n1", State: fleet.Ineligible}, {Name: "n2", State: fleet.Ineligible}}}
	var differences []explain.Difference
	for i := range 10 {
		differences = append(differences, explain.Difference{Path: fmt.Sprint("field-", i), To: "x"})
		for n := range r.Nodes {
			r.Nodes[n].Reasons = append(r.Nodes[n].Reasons, explain.Reason{Code: explain.Code(fmt.Sprint(i)), Severity: explain.Cause, Message: fmt.Sprint("reason-", i)})
		}
	}
	for i := range 5 {
		r.OldRevisions = append(r.OldRevisions, explain.OldRevision{Revision: fmt.Sprint("old-", i), Differences: differences})
	}
	for options, want := range map[render.Options]map[string]bool{
		{Differences: true}: {
			"old-2": true, "old-3": false, "2 old revisions more": true,
			"field-7": true, "field-8": false, "2 fields more": true,
			"reason-7": true, "reason-8": false, "2 more kinds of reason": true,
		},
		{Differences: true, Wide: true}: {"old-4": true, "field-9": true, "reason-9": true, "more": false},
		{Few: true}:                     {"reason-9": true, "more": false},
	} {
		wantOnPage(t, func(p *terminal.Page) { render.Nodes(p, r, options) }, want)
	}
}

func TestAPolicySaysWhatItsReasonDoesNot(t *testing.T) {
	soakEnd := time.Date(2026, time.March, 6, 12, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		policy explain.Policy
		want   map[string]bool
	}{
		{explain.Policy{Phase: v1alpha1.PhaseStable}, map[string]bool{"(out of date) Stable": true}},
		{explain.Policy{Current: true, Phase: v1alpha1.PhasePaused, Paused: true, Resume: "rollcall resume", WaveNumber: 1, SoakEnd: soakEnd},
			map[string]bool{"its soak ends at 2026-03-06 12:00:00 UTC": true, "until `rollcall resume`": false, "out of date": false}},
		{explain.Policy{Current: true, Phase: v1alpha1.PhaseProgressing, Paused: true, Resume: "rollcall resume", WaveNumber: 1, SoakEnd: soakEnd},
			map[string]bool{"its soak ends": false, "until `rollcall resume`": true}},
		{explain.Policy{Current: true, Phase: v1alpha1.PhaseStable, Reason: "rolled out (no surge)", Limits: "no surge"},
			map[string]bool{"Stable: rolled out\n": true, "Limited    no surge": true}},
	} {
		c.policy.Observed = true
		wantOnPage(t, func(p *terminal.Page) { render.Detail(p, &explain.Report{Policy: &c.policy}) }, c.want)
	}
}

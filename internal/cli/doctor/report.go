// Package doctor checks an installation of rollcall. Examine gathers facts, by reads, dry runs and access reviews, and
// Diagnose, which is pure, turns them into findings.
package doctor

import (
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"rollcall.dev/rollcall/internal/text"
)

// Acting says who does the DaemonSet controller's work.
type Acting string

// The values of Acting. They appear in JSON output, as do those of Check and Result.
const (
	Stock     Acting = "stock"
	Replace   Acting = "replace"
	Companion Acting = "companion"
	// Both is rollcall in replace mode with the stock controller still on.
	Both    Acting = "both"
	None    Acting = "none"
	Unknown Acting = "unknown"
)

// Check is what a finding is about.
type Check string

// The values of Check, in the order of a report.
const (
	CheckController       Check = "Controller"
	CheckCRDs             Check = "CRDs"
	CheckControllerRights Check = "ControllerRights"
	CheckUserRights       Check = "UserRights"
	CheckWebhooks         Check = "Webhooks"
	CheckGuard            Check = "Guard"
	CheckPolicies         Check = "Policies"
	CheckNotifications    Check = "Notifications"
)

// Result is the severity of a finding.
type Result string

// The values of Result.
const (
	OK Result = "OK"
	// Warning may be as intended. Problem is not.
	Warning Result = "Warning"
	Problem Result = "Problem"
	// Unchecked is a check that could not be made.
	Unchecked Result = "Unchecked"
)

// Finding is the outcome of one check. Its text may come from the cluster.
type Finding struct {
	Check   Check  `json:"check"`
	Result  Result `json:"result"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// Report is all that was found.
type Report struct {
	Acting   Acting    `json:"acting"`
	Findings []Finding `json:"items"`
	// LeaseUnreadable is set when it is unknown whether rollcall runs, so that a report without problems proves little.
	LeaseUnreadable bool `json:"-"`
	// marking is set while the pods of some DaemonSet are being marked for the guard, which is no problem yet.
	marking bool
}

// Count returns how many findings have a result.
func (r *Report) Count(result Result) (n int) {
	for _, finding := range r.Findings {
		if finding.Result == result {
			n++
		}
	}
	return n
}

// MayBeStarting reports whether something is found that a controller shows until it has started, and has guarded the DaemonSets.
func (r *Report) MayBeStarting() bool {
	return r.marking || slices.ContainsFunc(r.Findings, func(f Finding) bool {
		return f.Result == Problem && (f.Check == CheckController || f.Check == CheckWebhooks || f.Check == CheckGuard)
	})
}

// Diagnose says what is in order, and what to do about the rest.
func Diagnose(facts *Facts) *Report {
	d := &diagnosis{Facts: facts, Report: Report{LeaseUnreadable: facts.Leases.Err != nil}}
	d.run(CheckController, d.controller)
	d.run(CheckCRDs, d.crds)
	d.run(CheckControllerRights, d.controllerRights)
	d.run(CheckUserRights, d.userRights)
	d.run(CheckWebhooks, d.webhooks)
	d.run(CheckGuard, d.guard)
	d.run(CheckPolicies, d.policies)
	d.run(CheckPolicies, d.daemonSetRules)
	d.run(CheckNotifications, d.notifications)
	return &d.Report
}

type diagnosis struct {
	*Facts
	Report

	check Check
}

func (d *diagnosis) run(check Check, addFinding func()) {
	d.check = check
	addFinding()
}

func (d *diagnosis) addFinding(result Result, fix, format string, args ...any) {
	d.Findings = append(d.Findings, Finding{d.check, result, fmt.Sprintf(format, args...), fix})
}

func (d *diagnosis) ok(format string, args ...any) { d.addFinding(OK, "", format, args...) }

func (d *diagnosis) unchecked(what string, err error) {
	fix := "run this again"
	if apierrors.IsForbidden(err) || errors.As(err, &gapError{}) {
		fix = "run this as a user who has that right"
	}
	d.addFinding(Unchecked, fix, "%s: %v", what, err)
}

// firstFew joins the first three names, and counts the rest.
func firstFew(names []string) string { return text.FirstFew(slices.Values(names), len(names)) }

// Connect completes the commands in the findings.
func (r *Report) Connect(c text.Connection) {
	for i := range r.Findings {
		r.Findings[i].Fix = c.Message(r.Findings[i].Fix)
	}
}

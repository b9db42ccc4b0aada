package ledger

import (
	"strings"
	"time"

	"rollcall.dev/rollcall/internal/plan/work"
)

// claimTTL is how long a claim holds. A command deletes a pod within two minutes of marking it; the rest allows for
// a workstation's clock.
const claimTTL = 10 * time.Minute

// Claim returns the value of cluster.DeletionCauseAnnotation for a pod that a command is about to delete. It is dated,
// because a command that is killed leaves it on a pod that someone else may delete much later.
func Claim(cause work.Cause, now time.Time) string {
	return string(cause) + " " + now.UTC().Format(time.RFC3339)
}

// claimedCause returns the cause in a claim; empty if no command gives that cause, or if the claim had expired by the
// deletion. A deletion whose time is not known, and so zero, is credited to the claim.
func claimedCause(claim string, deleted time.Time) work.Cause {
	name, date, _ := strings.Cut(claim, " ")
	made, err := time.Parse(time.RFC3339, date)
	if cause := work.Cause(name); err == nil && deleted.Sub(made) <= claimTTL && (cause == work.CauseRollout || cause == CauseRestart) {
		return cause
	}
	return ""
}

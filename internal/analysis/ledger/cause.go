// Package ledger is the record of why daemon pods were deleted. It does no I/O.
//
// An [Observer] turns what the controller's watches show into records, each with a cause. A [PageWriter] lays one
// namespace's records out in DeletionLog pages, [Prune] keeps those within limits, and [Read] reads them back as a [Log].
package ledger

import (
	"slices"

	"rollcall.dev/rollcall/internal/plan"
)

// The causes of deletions that the planner does not make. They are public names.
const (
	CauseDaemonSetDeleted plan.Cause = "DaemonSetDeleted"
	CauseEvicted          plan.Cause = "Evicted"
	CausePreempted        plan.Cause = "Preempted"
	CauseRestart          plan.Cause = "Restart"
	CauseExternal         plan.Cause = "External"
	CauseUnknown          plan.Cause = "Unknown"
)

var (
	// expected causes follow from a change that someone made on purpose.
	expected = []plan.Cause{
		plan.CauseRollout, CauseRestart, plan.CausePlacement, plan.CauseTaint, plan.CauseCordon, plan.CauseNodeRemoved, CauseDaemonSetDeleted,
	}
	unexpected = []plan.Cause{
		plan.CauseRollback, plan.CausePodFailed, plan.CausePodSucceeded, plan.CauseDuplicate, CauseEvicted, CausePreempted, CauseExternal, CauseUnknown,
	}
)

// Causes returns every cause of a deletion.
func Causes() []plan.Cause { return slices.Concat(expected, unexpected) }

// Expected reports whether a cause follows from a deliberate change. One that this release does not know is not.
func Expected(cause string) bool { return slices.Contains(expected, plan.Cause(cause)) }

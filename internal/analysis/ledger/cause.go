// Package ledger is the record of why daemon pods were deleted. It does no I/O.
//
// An [Observer] turns what the controller's watches show into records, each with a cause. A [PageWriter] lays one
// namespace's records out in DeletionLog pages, [Prune] keeps those within limits, and [Read] reads them back as a [Log].
package ledger

import (
	"slices"

	"rollcall.dev/rollcall/internal/plan/work"
)

// The causes of deletions that the planner does not make. They are public names.
const (
	CauseDaemonSetDeleted work.Cause = "DaemonSetDeleted"
	CauseEvicted          work.Cause = "Evicted"
	CausePreempted        work.Cause = "Preempted"
	CauseRestart          work.Cause = "Restart"
	CauseExternal         work.Cause = "External"
	CauseUnknown          work.Cause = "Unknown"
)

var (
	// expected causes follow from a change that someone made on purpose.
	expected = []work.Cause{
		work.CauseRollout, CauseRestart, work.CausePlacement, work.CauseTaint, work.CauseCordon, work.CauseNodeRemoved, CauseDaemonSetDeleted,
	}
	unexpected = []work.Cause{
		work.CauseRollback, work.CausePodFailed, work.CausePodSucceeded, work.CauseDuplicate, CauseEvicted, CausePreempted, CauseExternal, CauseUnknown,
	}
)

// Causes returns every cause of a deletion.
func Causes() []work.Cause { return slices.Concat(expected, unexpected) }

// Expected reports whether a cause follows from a deliberate change. One that this release does not know is not.
func Expected(cause string) bool { return slices.Contains(expected, work.Cause(cause)) }

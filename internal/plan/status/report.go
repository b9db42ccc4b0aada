// Package status turns what the other parts report, and the fleet's counts, into the statuses of a DaemonSet and its
// policy. It decides nothing about pods, and holds no state.
package status

import (
	"fmt"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
)

// Report says where a rollout stands. The zero one says nothing, so that cmp.Or picks the first that applies.
type Report struct {
	Phase   v1alpha1.Phase
	Reason  v1alpha1.Reason
	Message string
	// UnknownGate is the gate that the rollout waits for, because it cannot be evaluated.
	UnknownGate string
	// AwaitsRecovery is set when the rollout waits for updated nodes to be available again.
	AwaitsRecovery bool
}

// Reportf returns a report with a formatted message.
func Reportf(phase v1alpha1.Phase, reason v1alpha1.Reason, format string, args ...any) Report {
	return Report{Phase: phase, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Progressing reports a rollout that goes on by itself.
func Progressing(reason v1alpha1.Reason, format string, args ...any) Report {
	return Reportf(v1alpha1.PhaseProgressing, reason, format, args...)
}

// Waiting reports a rollout that waits for something outside it.
func Waiting(reason v1alpha1.Reason, format string, args ...any) Report {
	return Reportf(v1alpha1.PhaseWaiting, reason, format, args...)
}

// IsZero reports whether the report says nothing.
func (r Report) IsZero() bool { return r.Phase == "" }

// Stalled reports whether the rollout cannot succeed as it is.
func (r Report) Stalled() bool { return policy.Stalled(r.Phase, r.Reason) }

// Merge returns the one report of a rollout and its removals. Held removals need a person, and so come before all but a
// stalled rollout. Removals in their grace are told only when the rollout has nothing to tell.
func Merge(rollout, removals Report) Report {
	held := removals.Reason == v1alpha1.ReasonRemovalsHeld
	switch {
	case held && rollout.Stalled():
		rollout.Message += "; also, " + removals.Message
	case held || (!removals.IsZero() && rollout.Phase == v1alpha1.PhaseStable):
		return removals
	}
	return rollout
}

package explain

import (
	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/fleet"
)

// These are the phases of a report that stands for a cluster, among several, that gave no answer.
const (
	Unreachable v1alpha1.Phase = "Unreachable"
	// Unread is for a cluster that was reached, but refused to be read or lacks the DaemonSet.
	Unread v1alpha1.Phase = "Unknown"
)

// Unanswered returns the report that takes the place of a cluster's own. Its phase is empty if nothing is wrong.
func Unanswered(context, namespace, name string, phase v1alpha1.Phase, reason string) *Report {
	return &Report{
		Context: context, Namespace: namespace, Name: name, Phase: phase, Reason: reason, Healthy: phase == "",
		States: map[fleet.State]int{}, Images: []string{}, Rules: Rules{Source: FromUnknown},
	}
}

// Unanswered reports whether the function of that name made the report, so that its counts mean nothing.
func (r *Report) Unanswered() bool {
	return r.Phase == "" || r.Phase == Unreachable || r.Phase == Unread
}

// Title names the DaemonSet, and its cluster if that is one of several.
func (r *Report) Title() string {
	switch {
	case r.Context == "":
		return r.Namespace + "/" + r.Name
	case r.Unanswered():
		return r.Context + ":"
	default:
		return r.Context + ": " + r.Namespace + "/" + r.Name
	}
}

package gate

import (
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/plan/check"
)

// This file has what the gates share that ask an endpoint about the updated nodes.

// TimestampResolution is that of a pod's status.
const TimestampResolution = time.Second

// Available is some nodes, each with the time since which its pod has been available.
type Available interface {
	// First returns the earliest of those times.
	First() (since time.Time, exists bool)
	// Since names the nodes whose time is no later than the given one. It visits every node.
	Since(latest time.Time) []string
}

// ask is consult for an endpoint, whose answer a simulation takes for granted.
func (r Rollout) ask(need check.Need, reason v1alpha1.Reason) Result {
	if r.DaemonSet.AssumeAnswers {
		return pass
	}
	return r.consult(need, reason)
}

// nothingToAsk is the result of a gate while no updated node is available. Were it never a pass, no first node could be updated.
func (r Rollout) nothingToAsk() Result {
	if r.NotBefore.IsZero() {
		return pass
	}
	return Result{}
}

// inCountedWave reports whether the wave in progress has a count, which bounds what an unjudged release can cost.
func (r Rollout) inCountedWave() bool {
	waves := r.DaemonSet.Rules.Rollout.Waves
	id, ok := waves.At(r.Memory.Progress)
	return ok && waves[id.Index].Count != nil
}

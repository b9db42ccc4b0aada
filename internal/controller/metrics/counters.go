package metrics

import (
	"maps"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/work"
)

// Counters are the values of one DaemonSet's counter metrics. The zero value is ready, and not safe for concurrent use.
type Counters struct {
	deletions map[work.Cause]int
	checks    map[checkResult]int
	failures  map[v1alpha1.Reason]int
}

type checkResult struct {
	kind  check.Kind
	state check.State
}

// Deleted counts the deletion of a pod.
func (c *Counters) Deleted(cause work.Cause) { count(&c.deletions, cause) }

// Checked counts the evaluation of a gate.
func (c *Counters) Checked(kind check.Kind, state check.State) {
	count(&c.checks, checkResult{kind, state})
}

// Failed counts a revision that has failed a gate.
func (c *Counters) Failed(reason v1alpha1.Reason) { count(&c.failures, reason) }

// Clone returns a copy that later counting does not change.
func (c *Counters) Clone() Counters {
	return Counters{maps.Clone(c.deletions), maps.Clone(c.checks), maps.Clone(c.failures)}
}

func count[K comparable](counts *map[K]int, key K) {
	if *counts == nil {
		*counts = map[K]int{}
	}
	(*counts)[key]++
}

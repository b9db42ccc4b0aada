package metrics

import (
	"maps"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/plan"
)

// Counters are the values of one DaemonSet's counter metrics. The zero value is ready, and not safe for concurrent use.
type Counters struct {
	deletions map[plan.Cause]int
	answers   map[answer]int
	failures  map[v1alpha1.Reason]int
}

type answer struct {
	topic  plan.Topic
	result plan.Result
}

// Deleted counts the deletion of a pod.
func (c *Counters) Deleted(cause plan.Cause) { count(&c.deletions, cause) }

// Answered counts the evaluation of a gate.
func (c *Counters) Answered(topic plan.Topic, result plan.Result) {
	count(&c.answers, answer{topic, result})
}

// Failed counts a revision that has failed a gate.
func (c *Counters) Failed(reason v1alpha1.Reason) { count(&c.failures, reason) }

// Clone returns a copy that later counting does not change.
func (c *Counters) Clone() Counters {
	return Counters{maps.Clone(c.deletions), maps.Clone(c.answers), maps.Clone(c.failures)}
}

func count[K comparable](counts *map[K]int, key K) {
	if *counts == nil {
		*counts = map[K]int{}
	}
	(*counts)[key]++
}

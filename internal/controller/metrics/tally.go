package metrics

import (
	"maps"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/plan"
)

// Tally counts what has happened to one DaemonSet. The zero one is empty. It is not safe for concurrent use.
type Tally struct {
	deletions map[plan.Cause]int
	answers   map[answer]int
	failures  map[v1alpha1.Reason]int
}

type answer struct {
	topic  plan.Topic
	result plan.Result
}

// Deleted counts the deletion of a pod.
func (t *Tally) Deleted(cause plan.Cause) { count(&t.deletions, cause) }

// Answered counts the evaluation of a gate.
func (t *Tally) Answered(topic plan.Topic, result plan.Result) {
	count(&t.answers, answer{topic, result})
}

// Failed counts a revision that a gate has failed.
func (t *Tally) Failed(reason v1alpha1.Reason) { count(&t.failures, reason) }

// Clone returns a copy that later counting does not change.
func (t *Tally) Clone() Tally {
	return Tally{maps.Clone(t.deletions), maps.Clone(t.answers), maps.Clone(t.failures)}
}

func count[K comparable](counts *map[K]int, key K) {
	if *counts == nil {
		*counts = map[K]int{}
	}
	(*counts)[key]++
}

package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/work"
)

// Counters are one DaemonSet's counter metrics. They are safe for concurrent use.
type Counters struct{ deletions, gateResults, failures *prometheus.CounterVec }

// NewCounters returns the counters of a DaemonSet or, for an empty name, those of the DaemonSets that are gone.
func NewCounters(namespace, daemonSet string) Counters {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		constant := prometheus.Labels{namespaceLabel: namespace, daemonSetLabel: daemonSet}
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help, ConstLabels: constant}, labels)
	}
	c := Counters{
		deletions:   counter("rollcall_pod_deletions_total", "Deletions of daemon pods, by anyone. Those of a deleted DaemonSet have empty DaemonSet labels.", "cause"),
		gateResults: counter("rollcall_gate_results_total", "Evaluations of the gates that are polled.", "gate", "result"),
		failures:    counter("rollcall_rollout_failures_total", "Revisions that were given up because a gate failed.", "reason"),
	}
	// Counters start at 0 for every value of their labels, or increase() would miss the first increment.
	for _, cause := range ledger.Causes() {
		c.deletions.WithLabelValues(string(cause))
	}
	for _, kind := range check.Kinds {
		for _, state := range []check.State{check.Pass, check.Fail, check.Unknown} {
			c.gateResults.WithLabelValues(string(kind), string(state))
		}
	}
	for _, reason := range []v1alpha1.Reason{
		v1alpha1.ReasonTooManyRestarts, v1alpha1.ReasonDeadlineExceeded, v1alpha1.ReasonNodeWentDown, v1alpha1.ReasonMetricOutOfRange,
		v1alpha1.ReasonWebhookGateFailed, v1alpha1.ReasonWorkloadsHarmed, v1alpha1.ReasonNodeConditionTrue, v1alpha1.ReasonImagePullFailed,
	} {
		c.failures.WithLabelValues(string(reason))
	}
	return c
}

// Deleted counts the deletion of a pod.
func (c Counters) Deleted(cause work.Cause) { c.deletions.WithLabelValues(string(cause)).Inc() }

// Checked counts the evaluation of a gate.
func (c Counters) Checked(kind check.Kind, state check.State) {
	c.gateResults.WithLabelValues(string(kind), string(state)).Inc()
}

// Failed counts a revision that has failed a gate.
func (c Counters) Failed(reason v1alpha1.Reason) { c.failures.WithLabelValues(string(reason)).Inc() }

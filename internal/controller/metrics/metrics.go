// Package metrics defines the controller's Prometheus metrics. The names and labels are public.
//
// State is read at each scrape, so nothing is kept for a DaemonSet that is gone.
package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/check"
)

// State is the controller's state at one scrape.
type State struct {
	// Mode is replace or companion.
	Mode string
	// Leader is set while the process holds the Lease or needs none, Synced once its caches have synced too, and
	// StandingBy while it makes no writes because the stock controller is running.
	Leader, Synced, StandingBy bool
	DaemonSets                 []DaemonSet
	// OwnerDeleted counts the deletions of pods whose DaemonSet is gone.
	OwnerDeleted Counters
}

// DaemonSet is the state of one DaemonSet.
type DaemonSet struct {
	Namespace, Name string
	OnDelete        bool
	Counts          fleet.Counts
	// Policy is nil when there is none.
	Policy   *v1alpha1.DaemonSetPolicy
	Counters Counters
}

// ofDaemonSet describes a metric of one DaemonSet. Prometheus sets the label `namespace` to that of the controller's
// pod, so the DaemonSet's namespace needs another label.
func ofDaemonSet(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{"daemonset_namespace", "daemonset"}, labels...), nil)
}

var (
	leader     = prometheus.NewDesc("rollcall_leader", "1 if this replica holds the Lease, or runs without leader election.", []string{"mode"}, nil)
	acting     = prometheus.NewDesc("rollcall_acting", "1 if this replica leads, has read the cluster, and is not standing by.", []string{"mode"}, nil)
	standingBy = prometheus.NewDesc("rollcall_standing_by", "1 if this replica has stopped writing because the stock DaemonSet controller is on.", []string{"mode"}, nil)

	daemonSetInfo = ofDaemonSet("rollcall_daemonset_info", "Always 1. Gives the DaemonSet's update strategy.", "strategy")
	nodes         = ofDaemonSet("rollcall_daemonset_nodes", "Nodes by their state with the DaemonSet. Each node is in one state.", "state")
	desired       = ofDaemonSet("rollcall_daemonset_desired_nodes", "Nodes that should run a pod of the DaemonSet's template.")
	updated       = ofDaemonSet("rollcall_daemonset_updated_nodes", "Desired nodes whose pod is of the DaemonSet's template.")
	deletions     = ofDaemonSet("rollcall_pod_deletions_total", "Deletions of daemon pods, by anyone. Those of a deleted DaemonSet have empty DaemonSet labels.", "cause")

	phase       = ofDaemonSet("rollcall_rollout_phase", "1 for the phase that the policy is in, and 0 for the others.", "phase")
	rolloutInfo = ofDaemonSet("rollcall_rollout_info", "Always 1. Gives the policy's reason, wave and revisions.", "reason", "wave", "stable_revision", "target_revision")
	slots       = ofDaemonSet("rollcall_rollout_slots", "Nodes whose pod the policy is replacing now.")
	failures    = ofDaemonSet("rollcall_rollout_failures_total", "Revisions that were given up because a gate failed.", "reason")
	gateResults = ofDaemonSet("rollcall_gate_results_total", "Evaluations of the gates that are polled.", "gate", "result")
	held        = ofDaemonSet("rollcall_held_removals", "Pods whose removal is past the policy's removal.limit, and waits for approval.")
)

var phases = []v1alpha1.Phase{
	v1alpha1.PhaseStable, v1alpha1.PhaseProgressing, v1alpha1.PhaseWaiting, v1alpha1.PhasePaused, v1alpha1.PhaseHalted, v1alpha1.PhaseRolledBack,
}

// Collector exports the state that it returns. It is called once for each scrape.
type Collector func() State

// Describe implements prometheus.Collector.
func (Collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		leader, acting, standingBy, daemonSetInfo, nodes, desired, updated, deletions, phase, rolloutInfo, slots, failures, gateResults, held,
	} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (c Collector) Collect(out chan<- prometheus.Metric) {
	state := c()
	process := series{out, []string{state.Mode}}
	process.gauge(leader, oneIf(state.Leader))
	process.gauge(acting, oneIf(state.Leader && state.Synced && !state.StandingBy))
	process.gauge(standingBy, oneIf(state.StandingBy))
	if !state.Leader || !state.Synced {
		return
	}
	series{out, []string{"", ""}}.deletions(state.OwnerDeleted)
	for i := range state.DaemonSets {
		ds := &state.DaemonSets[i]
		s := series{out, []string{ds.Namespace, ds.Name}}
		s.coverage(ds)
		s.deletions(ds.Counters)
		if ds.Policy != nil {
			s.rollout(&ds.Policy.Status)
			s.gates(ds.Counters)
		}
	}
}

// series emits metrics whose first labels are the same.
type series struct {
	out    chan<- prometheus.Metric
	labels []string
}

func (s series) emit(desc *prometheus.Desc, kind prometheus.ValueType, value int, labels ...string) {
	metric, err := prometheus.NewConstMetric(desc, kind, float64(value), slices.Concat(s.labels, labels)...)
	if err != nil {
		metric = prometheus.NewInvalidMetric(desc, err)
	}
	s.out <- metric
}

func (s series) gauge(desc *prometheus.Desc, value int, labels ...string) {
	s.emit(desc, prometheus.GaugeValue, value, labels...)
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func (s series) coverage(ds *DaemonSet) {
	strategy := "RollingUpdate"
	if ds.OnDelete {
		strategy = "OnDelete"
	}
	s.gauge(daemonSetInfo, 1, strategy)
	s.gauge(desired, ds.Counts.Desired)
	s.gauge(updated, ds.Counts.Updated)
	for _, state := range fleet.States {
		s.gauge(nodes, ds.Counts.In(state), string(state))
	}
}

func (s series) rollout(status *v1alpha1.DaemonSetPolicyStatus) {
	for _, p := range phases {
		s.gauge(phase, oneIf(status.Phase == p), string(p))
	}
	s.gauge(rolloutInfo, 1, string(policy.ReasonOf(status)), status.Wave, status.StableRevision, status.TargetRevision)
	s.gauge(slots, len(status.Slots))
	s.gauge(held, int(status.Removals.Held))
}

// Counters start at 0 for every value of their labels, or increase() would miss the first increment.

func (s series) deletions(counters Counters) {
	for _, cause := range ledger.Causes() {
		s.emit(deletions, prometheus.CounterValue, counters.deletions[cause], string(cause))
	}
}

var gateFailures = []v1alpha1.Reason{
	v1alpha1.ReasonTooManyRestarts, v1alpha1.ReasonDeadlineExceeded, v1alpha1.ReasonNodeWentDown, v1alpha1.ReasonMetricOutOfRange,
}

func (s series) gates(counters Counters) {
	for _, kind := range check.Kinds {
		for _, state := range []check.State{check.Pass, check.Fail, check.Unknown} {
			s.emit(gateResults, prometheus.CounterValue, counters.checks[checkResult{kind, state}], string(kind), string(state))
		}
	}
	for _, reason := range gateFailures {
		s.emit(failures, prometheus.CounterValue, counters.failures[reason], string(reason))
	}
}

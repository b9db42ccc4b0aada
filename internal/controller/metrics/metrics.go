// Package metrics defines the controller's Prometheus metrics. The names and labels are public.
//
// State is read at each scrape, so nothing is kept for a DaemonSet that is gone.
package metrics

import (
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/guarding"
	"rollcall.dev/rollcall/internal/buildinfo"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/slot"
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
	Standing guarding.Standing
	HeldBack policy.Held
	Counters Counters
	Steps    []slot.Position
	// TaintedNodes counts those whose start-up taint waits for the DaemonSet.
	TaintedNodes int
}

// Prometheus sets the label `namespace` to that of the controller's pod, so the DaemonSet's namespace needs another.
const namespaceLabel, daemonSetLabel = "daemonset_namespace", "daemonset"

func ofDaemonSet(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{namespaceLabel, daemonSetLabel}, labels...), nil)
}

var (
	buildInfo  = prometheus.NewDesc("rollcall_build_info", "Always 1. Gives the version and commit of this build.", []string{"version", "revision", "goversion"}, nil)
	leader     = prometheus.NewDesc("rollcall_leader", "1 if this replica holds the Lease, or runs without leader election.", []string{"mode"}, nil)
	acting     = prometheus.NewDesc("rollcall_acting", "1 if this replica leads, has read the cluster, and is not standing by.", []string{"mode"}, nil)
	standingBy = prometheus.NewDesc("rollcall_standing_by", "1 if this replica has stopped writing because the stock DaemonSet controller is on.", []string{"mode"}, nil)

	daemonSetInfo = ofDaemonSet("rollcall_daemonset_info", "Always 1. Gives the DaemonSet's update strategy.", "strategy")
	nodes         = ofDaemonSet("rollcall_daemonset_nodes", "Nodes by their state with the DaemonSet. Each node is in one state.", "state")
	desired       = ofDaemonSet("rollcall_daemonset_desired_nodes", "Nodes that should run a pod of the DaemonSet's template.")
	updated       = ofDaemonSet("rollcall_daemonset_updated_nodes", "Desired nodes whose pod is of the DaemonSet's template.")
	guarded       = ofDaemonSet("rollcall_daemonset_guarded", "1 if rollcall protects the DaemonSet. Gives the reason either way.", "reason")
	heldBack      = ofDaemonSet("rollcall_daemonset_held_back", "1 while a failed template or removals stay held, though no policy paces the DaemonSet.")

	policyInfo  = ofDaemonSet("rollcall_daemonset_policy_info", "Always 1. Gives the kind and name of the policy that the DaemonSet's rules come from.", "kind", "policy")
	phase       = ofDaemonSet("rollcall_rollout_phase", "1 for the phase that the policy is in, and 0 for the others.", "phase")
	rolloutInfo = ofDaemonSet("rollcall_rollout_info", "Always 1. Gives the policy's reason, wave and revisions.", "reason", "wave", "stable_revision", "target_revision")
	slots       = ofDaemonSet("rollcall_rollout_slots", "Nodes whose pod the policy is replacing now.")
	nodeStep    = ofDaemonSet("rollcall_rollout_node_step", "Always 1. Gives the step of a node that is being updated, and what that waits for.", "node", "step", "undoing", "waiting_for")
	locked      = ofDaemonSet("rollcall_rollout_locked_node", "Always 1. Gives a node that waits for another DaemonSet of the exclusion group, and which.", "node", "held_by")
	tainted     = ofDaemonSet("rollcall_startup_taint_nodes", "Nodes that keep the policy's startupTaint until the DaemonSet is available on them.")
	changed     = ofDaemonSet("rollcall_changed_configmaps", "ConfigMaps that no longer hold what the stable revision has worked with.")
	held        = ofDaemonSet("rollcall_held_removals", "Pods whose removal is past the policy's removal.limit, and waits for approval.")
)

var phases = []v1alpha1.Phase{
	v1alpha1.PhaseStable, v1alpha1.PhaseProgressing, v1alpha1.PhaseWaiting, v1alpha1.PhasePaused, v1alpha1.PhaseHalted, v1alpha1.PhaseRolledBack,
}

// Collector exports the state that it returns. It is called once for each scrape.
type Collector func() State

// Describe implements prometheus.Collector. It describes nothing, because each DaemonSet's counters have descriptors
// of their own.
func (Collector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c Collector) Collect(out chan<- prometheus.Metric) {
	state, build := c(), buildinfo.Read()
	series{out: out}.gauge(buildInfo, 1, build.Version, build.Commit, build.GoVersion)
	process := series{out, []string{state.Mode}}
	process.gauge(leader, oneIf(state.Leader))
	process.gauge(acting, oneIf(state.Synced && !state.StandingBy))
	process.gauge(standingBy, oneIf(state.StandingBy))
	if !state.Synced {
		return
	}
	state.OwnerDeleted.deletions.Collect(out)
	for i := range state.DaemonSets {
		ds := &state.DaemonSets[i]
		s := series{out, []string{ds.Namespace, ds.Name}}
		s.coverage(ds)
		ds.Counters.deletions.Collect(out)
		if ds.Policy != nil {
			s.source(ds.Policy)
			s.rollout(&ds.Policy.Status)
			for _, p := range ds.Steps {
				s.gauge(nodeStep, 1, p.Node, string(p.Step), strconv.FormatBool(p.Undoing), string(p.WaitingFor.Reason))
			}
			if ds.Policy.Spec.StartupTaint != "" {
				s.gauge(tainted, ds.TaintedNodes)
			}
			ds.Counters.gateResults.Collect(out)
			ds.Counters.failures.Collect(out)
		}
	}
}

// series emits metrics whose first labels are the same.
type series struct {
	out    chan<- prometheus.Metric
	labels []string
}

func (s series) gauge(desc *prometheus.Desc, value int, labels ...string) {
	metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, float64(value), slices.Concat(s.labels, labels)...)
	if err != nil {
		metric = prometheus.NewInvalidMetric(desc, err)
	}
	s.out <- metric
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
	s.gauge(guarded, oneIf(ds.Standing.Guarded), string(ds.Standing.Reason))
	s.gauge(heldBack, oneIf(ds.HeldBack != policy.NothingHeld))
	s.gauge(desired, ds.Counts.Desired)
	s.gauge(updated, ds.Counts.Updated)
	for _, state := range fleet.States {
		s.gauge(nodes, ds.Counts.In(state), string(state))
	}
}

func (s series) source(p *v1alpha1.DaemonSetPolicy) {
	if from := policy.InheritedFrom(p); from != "" {
		s.gauge(policyInfo, 1, v1alpha1.ClusterPolicyKind.Kind, from)
	} else {
		s.gauge(policyInfo, 1, v1alpha1.PolicyKind.Kind, p.Name)
	}
}

func (s series) rollout(status *v1alpha1.DaemonSetPolicyStatus) {
	for _, p := range phases {
		s.gauge(phase, oneIf(status.Phase == p), string(p))
	}
	s.gauge(rolloutInfo, 1, string(policy.ReasonOf(status)), status.Wave, status.StableRevision, status.TargetRevision)
	s.gauge(slots, len(status.Slots))
	// Whoever may write a status could list a node twice, which would fail the whole scrape.
	for _, n := range sets.New(status.LockedNodes...).UnsortedList() {
		s.gauge(locked, 1, n.Node, n.HeldBy)
	}
	s.gauge(changed, len(status.ChangedConfigMaps))
	s.gauge(held, int(status.Removals.Held))
}

package metrics_test

import (
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/controller/metrics"
	"rollcall.dev/rollcall/internal/plan/slot"
)

func TestNodesThatWaitHaveSeries(t *testing.T) {
	policy := &v1alpha1.DaemonSetPolicy{Spec: v1alpha1.DaemonSetPolicySpec{StartupTaint: "example.com/cni"}}
	policy.Status.Phase, policy.Status.ObservedGeneration = v1alpha1.PhaseProgressing, 1
	policy.Status.LockedNodes = []v1alpha1.LockedNode{{Node: "n2", HeldBy: "ops/csi"}, {Node: "n2", HeldBy: "ops/csi"}}
	state := metrics.State{Synced: true, DaemonSets: []metrics.DaemonSet{{
		Namespace: "ops", Name: "agent", Policy: policy, TaintedNodes: 3, Counters: metrics.NewCounters("ops", "agent"),
		Steps: []slot.Position{{Node: "n1", Step: v1alpha1.StepDrain, WaitingFor: v1alpha1.StepWait{Reason: v1alpha1.WaitPodsEnding}}},
	}}, OwnerDeleted: metrics.NewCounters("", "")}
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.Collector(func() metrics.State { return state }))
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	var scrape strings.Builder
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(&scrape, family); err != nil {
			t.Fatal(err)
		}
	}
	for _, want := range []string{
		`rollcall_rollout_node_step{daemonset="agent",daemonset_namespace="ops",node="n1",step="Drain",undoing="false",waiting_for="PodsEnding"} 1`,
		`rollcall_rollout_locked_node{daemonset="agent",daemonset_namespace="ops",held_by="ops/csi",node="n2"} 1`,
		`rollcall_startup_taint_nodes{daemonset="agent",daemonset_namespace="ops"} 3`,
	} {
		if !strings.Contains(scrape.String(), want) {
			t.Errorf("no %s in\n%s", want, &scrape)
		}
	}
}

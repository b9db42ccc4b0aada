package operate_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/test/harness"
)

// steps returns the reasons of the events on the agent's policy, oldest first, each as often as it was recorded.
func (r *rig) steps() (reasons []string) {
	r.t.Helper()
	list, err := sandbox.Client.CoreV1().Events(r.Namespace).List(r.t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.kind=DaemonSetPolicy"})
	harness.Must(r.t, err)
	// An event's name ends in the time at which it was made.
	slices.SortFunc(list.Items, func(a, b corev1.Event) int { return cmp.Compare(a.Name, b.Name) })
	for _, event := range list.Items {
		reasons = append(reasons, slices.Repeat([]string{event.Reason}, int(event.Count))...)
	}
	return reasons
}

// awaitSteps waits until the events are those that were told so far, and then these.
func (r *rig) awaitSteps(told *[]string, more string) {
	r.t.Helper()
	*told = append(*told, strings.Fields(more)...)
	harness.Eventually(r.t, fmt.Sprint("the events ", *told), func() error {
		// A repeat is counted in the first event, so only the sorted lists can be compared.
		if got := r.steps(); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(*told))) {
			return fmt.Errorf("%v", got)
		}
		return nil
	})
}

func TestMetricsAndEventsFollowARollout(t *testing.T) {
	sandbox.InstallCRDs(t)
	t.Run("replace", func(t *testing.T) { followRollout(t, "replace") })
	t.Run("companion", func(t *testing.T) {
		sandbox.Stock(t)
		followRollout(t, "companion", sandbox.Webhooks(t).Register().Flags()...)
	})
}

func followRollout(t *testing.T, mode string, flags ...string) {
	role := func(name string, value int) string { return fmt.Sprintf("rollcall_%s{mode=%q} %d", name, mode, value) }
	first, second := newExporter(t), newExporter(t)
	flags = append(flags, "--mode="+mode)
	leader := startController(t, append(flags, first.flag())...)
	r := newRig(t, 3)
	r.CreateDaemonSet(agent, "agent:v1", harness.OnDelete)
	first.await(role("leader", 1), role("acting", 1), role("standing_by", 0), `rollcall_build_info{goversion="go*",version="*"} 1`,
		r.of("daemonset_nodes", `state="Available"`, 3), r.of("daemonset_desired_nodes", "", 3), r.of("daemonset_info", `strategy="OnDelete"`, 1))
	if text := first.text(); strings.Contains(text, "rollcall_rollout_") {
		t.Error("a DaemonSet without a policy has a rollout's metrics")
	}

	var told []string
	r.ApplyPolicy(agent, harness.Brisk(t, `
rollout: {waves: [{name: canary, count: 1, approval: Manual}], onFailure: Rollback, gates: {maxRestarts: 1}}
removal: {limit: 0}`))
	first.await(r.of("rollout_phase", `phase="Stable"`, 1))
	r.SetImage(agent, "agent:v2")
	r.awaitSteps(&told, "RolloutStarted WaveStarted AwaitingApproval")
	first.await(r.of("rollout_phase", `phase="Waiting"`, 1), r.of("rollout_phase", `phase="Stable"`, 0), r.of("daemonset_updated_nodes", "", 1),
		r.of("rollout_info", `reason="AwaitingApproval",*,wave="canary"`, 1), r.deletions("Rollout", 1), r.deletions("Rollback", 0))
	if text := first.text(); hasSample(text, r.of("gate_results_total", `gate="DryRun",result="Pass"`, 0)) {
		t.Error("a pod was replaced, and no dry run is counted")
	}
	r.rollcall("pause")
	r.awaitSteps(&told, "RolloutPaused")
	harness.Equal(t, "the events in order", r.steps(), told)

	// The next leader repeats no event, and reports the same state.
	if mode == "replace" {
		startController(t, append(flags, second.flag())...)
		second.await(role("leader", 0), role("acting", 0))
		if strings.Contains(second.text(), r.Namespace) {
			t.Error("a standby reports on DaemonSets")
		}
		harness.Must(t, leader.Stop())
	} else {
		// Two replicas cannot share the webhooks' port.
		harness.Must(t, leader.Stop())
		startController(t, append(flags, second.flag())...)
	}
	second.await(role("acting", 1), r.of("rollout_phase", `phase="Paused"`, 1), r.of("daemonset_updated_nodes", "", 1))
	r.rollcall("resume")
	r.awaitSteps(&told, "RolloutResumed AwaitingApproval")
	r.rollcall("promote")
	r.awaitSteps(&told, "WavePassed WaveStarted WavePassed RolloutCompleted")

	r.SetImage(agent, "agent:crash")
	r.awaitSteps(&told, "RolloutStarted WaveStarted GateFailed RollingBack RolledBack")
	second.await(r.of("rollout_phase", `phase="RolledBack"`, 1), r.of("rollout_failures_total", `reason="TooManyRestarts"`, 1), r.of("rollout_slots", "", 0),
		r.deletions("Rollout", 3), r.deletions("Rollback", 1), `rollcall_deletion_records_written_total{cause="Rollout"} *`,
		`workqueue_queue_duration_seconds_count{controller="daemonset",name="daemonset"} *`, `workqueue_work_duration_seconds_count{*`, `workqueue_depth{*`,
		`rest_client_request_duration_seconds_count{*,verb="DELETE"} *`, `rest_client_rate_limiter_duration_seconds_count{*`, "go_goroutines *")
	wantConventional(t, second.text())
	if described := r.Kubectl("describe", "daemonsetpolicy", agent); !hasSample(described, "  Warning  GateFailed *rollcall  revision * failed (TooManyRestarts): on "+r.Namespace+"*") {
		t.Errorf("kubectl describe lacks the event:\n%s", described)
	}
	if listed := r.Kubectl("events", "--for=daemonsetpolicy/"+agent); !strings.Contains(listed, "RolloutCompleted") {
		t.Errorf("kubectl events lacks the event:\n%s", listed)
	}

	if mode == "replace" {
		r.LabelNode(r.Nodes[0], harness.ScopeLabel, "none")
		defer r.DeleteNode(r.Nodes[0])
		second.await(r.of("held_removals", "", 1), r.of("daemonset_nodes", `state="Misscheduled"`, 1))
		r.awaitSteps(&told, "RemovalsHeld")
	} else {
		second.await(`controller_runtime_webhook_latency_seconds_count{webhook="/pods"} *`)
	}

	r.Kubectl("delete", "ds", agent)
	second.await(`rollcall_pod_deletions_total{cause="DaemonSetDeleted",daemonset="",daemonset_namespace=""} 3`)
	harness.Eventually(t, "the DaemonSet's series to go", func() error {
		if strings.Contains(second.text(), r.Namespace) {
			return errors.New("some are left")
		}
		return nil
	})
}

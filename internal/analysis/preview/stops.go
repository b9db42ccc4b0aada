package preview

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/check"
)

func (r *run) stop(reason v1alpha1.Reason, format string, args ...any) {
	r.stops.add(Code(reason), fmt.Sprintf(format, args...), "")
}

// withoutOutsideWaits returns a policy, which may be nil, with its windows always open and its Prometheus gates
// passed, and notes each as a stop. The run's clock then counts only work and soaks.
func (r *run) withoutOutsideWaits(object *v1alpha1.DaemonSetPolicy) *v1alpha1.DaemonSetPolicy {
	rollout := r.rules.Rollout
	if rollout == nil || r.rules.Problem != nil {
		return object
	}
	object = object.DeepCopy()
	spec := object.Spec.Rollout
	var windows, gates []string
	for _, window := range spec.Windows {
		windows = append(windows, strings.TrimSpace(fmt.Sprintf("%s from %q %s", window.Duration, window.Cron, window.TimeZone)))
	}
	if open, next := rollout.Windows.Open(r.now); !open {
		r.stop(v1alpha1.ReasonOutsideWindow, "pods are replaced only in a window (%s); the next opens at %s",
			strings.Join(windows, "; "), next.UTC().Format("2006-01-02 15:04 MST"))
	} else if len(windows) > 0 {
		r.stop(v1alpha1.ReasonOutsideWindow, "pods are replaced only in a window (%s); one is open now", strings.Join(windows, "; "))
	}
	for _, gate := range rollout.Prometheus {
		gates = append(gates, gate.Name)
	}
	if len(gates) > 0 {
		r.stop(v1alpha1.ReasonGateUnknown, "each wave must pass the Prometheus gates: %s", strings.Join(gates, ", "))
		spec.Gates.Prometheus = nil
	}
	spec.Windows = nil
	return object
}

// check passes what a preview takes for granted: that pods can be created, and that other workloads roll out.
func (r *run) check(request check.Request) check.Result {
	if !slices.Contains([]check.Kind{check.DryRun, check.Webhook, check.WaitFor}, request.Kind) {
		return check.Result{State: check.Unknown, Detail: "a preview cannot tell"}
	}
	for _, dependency := range request.Workloads {
		condition := "has rolled out"
		if dependency.SameLabel != "" {
			condition += " with the same " + string(dependency.SameLabel)
		}
		r.stop(v1alpha1.ReasonAwaitingWorkload, "the first wave waits until %s %s %s", dependency.Kind, dependency.Name, condition)
	}
	return check.Result{State: check.Pass}
}

// steer plays the operator, who does at once what a rollout waits for, and never waves a removal through.
func (r *run) steer(plan.Decision) {
	if !r.rules.Paced() {
		return
	}
	status := &r.sim.Policy.Status
	wave, title := r.wave()
	if wave != nil && status.Progress.Wave.SoakStart != nil && !status.Progress.Promoted {
		r.busy(status.Progress.Wave.SoakStart.Add(wave.Soak))
	}
	// A status that is not yet about this change says nothing of what it waits for.
	if ds := r.sim.DaemonSet; policy.Lag(r.sim.Policy, &metav1.ObjectMeta{UID: ds.UID, Generation: ds.Generation}) != nil {
		return
	}
	switch reason := policy.ReasonOf(status); {
	case status.Paused && status.Progress != nil:
		r.stop(v1alpha1.ReasonPaused, "the rollout is paused, and waits for `rollcall resume`")
		r.command(policy.Resume)
	case reason == v1alpha1.ReasonAwaitingDrain:
		r.stop(reason, "each node waits until it is cordoned and drained, so the drains set the order and the time")
		r.drain()
	case wave == nil || status.Progress.Wave.Approved:
	case reason == v1alpha1.ReasonEmptyWave:
		r.emptyWaves = append(r.emptyWaves, status.Reason)
		r.command(policy.Promote)
	case reason == v1alpha1.ReasonAwaitingApproval && wave.Approval == v1alpha1.ApprovalEachNode:
		r.stop(reason, "after each node of wave %s, it %s", title, r.approval())
		r.command(policy.Promote)
	case reason == v1alpha1.ReasonAwaitingApproval:
		r.stop(reason, "after wave %s, it %s", title, r.approval())
		r.command(policy.Promote)
	}
}

// approval says how the rollout comes by one.
func (r *run) approval() string {
	if !r.rules.Mode.Stored() {
		return "asks whether to go on"
	}
	return "waits for `rollcall promote`"
}

// command steers the rollout. If the command does not apply, the run ends there and reports the stall.
func (r *run) command(command policy.Command) {
	steered := r.sim.Policy.DeepCopy()
	if _, err := command(steered, r.rules, r.sim.Now); err == nil {
		r.sim.SetPolicy(steered)
	}
}

// drain marks every node as drained, and leaves its cordon as it is.
func (r *run) drain() {
	for _, node := range r.daemon.Nodes {
		if !r.sim.Nodes[node.Name].Drained {
			drained := *node
			drained.Drained = true
			r.sim.SetNode(&drained)
		}
	}
}

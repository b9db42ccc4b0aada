package preview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/text"
)

// stop notes, once, a place where the real rollout would wait.
func (s *simulation) stop(reason v1alpha1.Reason, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if !slices.ContainsFunc(s.stops, func(f Finding) bool { return f.Message == message }) {
		s.stops = append(s.stops, Finding{Code: Code(reason), Message: message})
	}
}

// withoutOutsideWaits returns a policy, which may be nil, with its windows always open, and notes those and the gates
// that ask the outside as stops. The simulated clock then counts only work and soaks.
func (s *simulation) withoutOutsideWaits(object *v1alpha1.DaemonSetPolicy) *v1alpha1.DaemonSetPolicy {
	rollout := s.rules.Rollout
	if !s.rules.FollowsRollout() || s.rules.Problem != nil {
		return object
	}
	object = object.DeepCopy()
	spec := object.Spec.Rollout
	var windows []string
	for _, window := range spec.Windows {
		windows = append(windows, fmt.Sprintf("%s from %q %s", window.Duration, window.Cron, cmp.Or(window.TimeZone, "UTC")))
	}
	if open, next := rollout.Windows.Open(s.start); !open {
		s.stop(v1alpha1.ReasonOutsideWindow, "pods are replaced only in a window (%s); the next opens at %s",
			strings.Join(windows, "; "), next.UTC().Format("2006-01-02 15:04 MST"))
	} else if len(windows) > 0 {
		s.stop(v1alpha1.ReasonOutsideWindow, "pods are replaced only in a window (%s); one is open now", strings.Join(windows, "; "))
	}
	s.noteGatesThatAsk()
	spec.Windows = nil
	return object
}

func (s *simulation) noteGatesThatAsk() {
	var queries, webhooks []string
	for _, gate := range s.rules.Rollout.Prometheus {
		queries = append(queries, fmt.Sprintf("%s, from %s after a node's pod is available", gate.Name, text.Duration(gate.Delay)))
	}
	if len(queries) > 0 {
		s.stop(v1alpha1.ReasonGateUnknown, "each wave must pass the Prometheus gates: %s", strings.Join(queries, "; "))
	}
	for _, gate := range s.rules.Rollout.Webhooks {
		webhooks = append(webhooks, fmt.Sprintf("%s, at the endpoint %s", gate.Name, gate.Endpoint))
	}
	if len(webhooks) > 0 {
		s.stop(v1alpha1.ReasonGateUnknown, "each wave must pass the webhook gates: %s", strings.Join(webhooks, "; "))
	}
}

// check passes what a preview takes for granted: that pods which are not known to be refused can be created, and that other workloads roll out.
func (s *simulation) check(request check.Request) check.Result {
	if request.Kind == check.Drain {
		return s.drainAtOnce(request)
	}
	if !slices.Contains([]check.Kind{check.DryRun, check.Webhook, check.WaitFor}, request.Kind) {
		return check.Result{State: check.Unknown, Detail: "a preview cannot tell"}
	}
	if request.Kind == check.DryRun && s.kubelet.fits.podOf(request.Revision.Template).Refusal != nil {
		// The planner would ask for ever. By the second time it has done all else that it can.
		s.refusals++
		s.sim.Stopped = s.refusals > 1
		return check.Result{State: check.Fail, Detail: refusedDetail}
	}
	if request.Kind == check.WaitFor {
		s.awaited = request.Workloads
	}
	for _, dependency := range request.Workloads {
		condition := "has rolled out"
		if dependency.SameLabel != "" {
			condition += " with the same " + string(dependency.SameLabel)
		}
		s.stop(v1alpha1.ReasonAwaitingWorkload, "the first wave waits until %s %s %s", dependency.Kind, dependency.Name, condition)
	}
	return check.Result{State: check.Pass}
}

// steer acts as an operator who does at once what a rollout waits for, but never allows held removals.
func (s *simulation) steer(plan.Decision) {
	if !s.rules.FollowsRollout() {
		return
	}
	status := &s.sim.Policy.Status
	wave, title := s.wave()
	if wave != nil && status.Progress.Wave.SoakStart != nil && !status.Progress.Promoted {
		s.busy(status.Progress.Wave.SoakStart.Add(s.soak(wave)))
	}
	if status.ProbationStart != nil && len(s.waves) > 0 {
		s.probation = seconds(s.rules.Rollout.Probation)
	}
	// A status that is not yet about this change says nothing of what it waits for.
	if ds := s.sim.DaemonSet; policy.Lag(s.sim.Policy, &metav1.ObjectMeta{UID: ds.UID, Generation: ds.Generation}) != nil {
		return
	}
	switch reason := policy.ReasonOf(status); {
	case status.Paused && status.Progress != nil:
		s.stop(v1alpha1.ReasonPaused, "the rollout is paused, and waits for %s", s.sim.DaemonSet.Commands().Hint("resume"))
		s.command(policy.Resume)
	case reason == v1alpha1.ReasonAwaitingDrain:
		s.stop(reason, "each node waits until it is cordoned and drained, so the drains set the order and the time")
		s.drain()
	case wave == nil || status.Progress.Wave.Approved:
	case reason == v1alpha1.ReasonEmptyWave:
		s.emptyWaves = append(s.emptyWaves, Finding{Code: EmptyWave, Message: "the rollout will wait: " + status.Reason})
		s.command(policy.Promote)
	case reason == v1alpha1.ReasonAwaitingApproval:
		after, waits := "wave", "waits for "+s.sim.DaemonSet.Commands().Hint("promote")
		if wave.Approval == v1alpha1.ApprovalEachNode {
			after = "each node of wave"
		}
		if !s.rules.Mode.Stored() {
			waits = "asks whether to go on"
		}
		s.stop(reason, "after %s %s, it %s", after, title, waits)
		s.command(policy.Promote)
	}
}

// command steers the rollout. If the command does not apply, the simulation ends there and reports the stall.
func (s *simulation) command(command policy.Command) {
	steered := s.sim.Policy.DeepCopy()
	if _, err := command(steered, s.rules, s.sim.Now); err == nil {
		s.sim.SetPolicy(steered)
	}
}

// drain marks every node as drained, and leaves its cordon as it is.
func (s *simulation) drain() {
	for _, node := range s.inputs.Nodes {
		if !s.sim.Nodes[node.Name].Drained {
			drained := *node
			drained.Drained = true
			s.sim.SetNode(&drained)
		}
	}
}

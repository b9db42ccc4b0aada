package roll

import (
	"errors"
	"fmt"
	"slices"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/harm"
)

// Stop is the error of a roll or restart that ends early for an expected reason, such as a refusal or a timeout.
type Stop struct{ message string }

func (s *Stop) Error() string { return s.message }

func stopf(format string, args ...any) *Stop { return &Stop{fmt.Sprintf(format, args...)} }

func isStop(err error) bool {
	_, is := errors.AsType[*Stop](err)
	return is
}

// Failed is the error of a roll whose revision failed a gate.
type Failed struct {
	v1alpha1.Failure

	// Former is the revision to undo to; nil if none is stored.
	Former *revision.Stored
	// FormerServes is set if pods of Former were available when the roll began.
	FormerServes bool
	Counts       v1alpha1.NodeCounts
	// Suffering has a line for each of Workloads, with its name.
	Suffering []string
}

func (f *Failed) Error() string { return "revision " + f.Revision + " failed: " + f.Message }

// stopError returns an error if the rollout has failed, or is blocked by something that only the user can fix.
func (r *Roll) stopError() error {
	status := &r.policy.Status
	if failure := policy.FailureOf(&status.Memory, status.TargetRevision); failure != nil {
		failed := &Failed{Failure: *failure, Former: r.start.Former, FormerServes: r.start.FormerServes, Counts: status.Nodes}
		for _, counts := range failure.Workloads {
			failed.Suffering = append(failed.Suffering, r.nameOf(counts.ID)+": "+harm.Describe(counts))
		}
		return failed
	}
	switch reason := policy.ReasonOf(status); {
	case reason == v1alpha1.ReasonInvalidPolicy:
		return errors.New(status.Reason)
	case status.Phase == v1alpha1.PhaseHalted, reason == v1alpha1.ReasonNoMatchingNode, reason == v1alpha1.ReasonDependencyCycle,
		reason == v1alpha1.ReasonSoakInterrupted:
		return stopf("%s", status.Reason)
	case reason == v1alpha1.ReasonEmptyWave && !r.Attended:
		return stopf("%s; fix the wave or its nodes, or roll from a terminal without --yes to be asked whether to skip it", status.Reason)
	case reason == v1alpha1.ReasonUnproven && !r.canTryAnother():
		return stopf("%s; fix the cause or change the template, and roll again", status.Reason)
	case reason == v1alpha1.ReasonPodsFailing && !r.onlyExcusedFail():
		return stopf("%s", status.Reason)
	case reason == v1alpha1.ReasonCreationRefused && r.refusals > 1 && len(status.Slots) == 0:
		// A single refusal is not final: a ResourceQuota may still count the pod that was just deleted.
		return stopf("%s", status.Reason)
	}
	return nil
}

// nameOf names the workload that a pod which suffers, and has an ID, is of.
func (r *Roll) nameOf(id string) string {
	for pod := range r.others.Suffering() {
		if pod.ID.String() == id {
			return pod.Revision().String()
		}
	}
	return "a workload that has since recovered"
}

// canTryAnother reports whether a person can be asked to let an unproven revision have one more node.
func (r *Roll) canTryAnother() bool {
	nodes := r.policy.Status.Nodes
	return r.Attended && nodes.Updated < nodes.Desired
}

// onlyExcusedFail reports whether the user has excused every node that is up and lacks a working pod.
func (r *Roll) onlyExcusedFail() bool {
	return !slices.ContainsFunc(r.mirror.survey().Nodes, func(node plan.NodeStatus) bool {
		needsPod := node.Verdict.Outcome == placement.Run || (node.Verdict.Outcome == placement.Hold && node.Pod() != nil)
		return needsPod && !node.Node.Down() && !node.HasHealthyPod() && !slices.Contains(r.Excused, node.Name)
	})
}

// finished reports whether the last wave has passed. It counts only if stopError finds nothing.
func (r *Roll) finished() bool {
	status := &r.policy.Status
	return status.Phase == v1alpha1.PhaseStable || policy.ReasonOf(status) == v1alpha1.ReasonPodsFailing
}

// Result describes a roll that finished.
type Result struct {
	Revision string
	Counts   v1alpha1.NodeCounts
	// Replaced counts the pods that this roll deleted.
	Replaced int
	// Skipped are the nodes that are left without an available pod of the revision, grouped by reason.
	Skipped map[string][]string
}

func (r *Roll) result() *Result {
	status := &r.policy.Status
	result := &Result{Revision: status.TargetRevision, Counts: status.Nodes, Replaced: r.reporter.deleted, Skipped: map[string][]string{}}
	for _, node := range r.mirror.survey().Nodes {
		var why string
		undrained := slices.IndexFunc(status.Undrained, func(u v1alpha1.UndrainedNode) bool { return u.Node == node.Name })
		switch pod := node.Pod(); {
		case node.Verdict.Outcome == placement.Remove || node.State == fleet.Ineligible:
			continue
		case node.Node.Down():
			why = "the node is down"
		case node.Updated && node.Available(pod):
			continue
		case undrained >= 0:
			why = describeUndrained(status.Undrained[undrained])
		case node.Node.Leaving:
			why = "the node is being removed"
		case node.Verdict.Outcome != placement.Run:
			why = "it could get no new pod: " + node.Verdict.String()
		default:
			why = describePod(pod, r.Clock.Now())
		}
		result.Skipped[why] = append(result.Skipped[why], node.Name)
	}
	return result
}

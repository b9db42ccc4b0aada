package gate

import (
	"cmp"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/plan/check"
)

// waitFor is spec.rollout.waitFor.
type waitFor struct{ workloads []v1alpha1.Dependency }

func (waitFor) Name() string { return "waitFor" }

func (waitFor) Describe() string { return "other workloads have rolled out" }

func (waitFor) Caused(*v1alpha1.Failure) bool { return false }

func (g waitFor) JudgeRollout(r Rollout) Result {
	need := check.Need{Request: check.Request{Kind: check.WaitFor, Revision: r.DaemonSet.Rollout.Target, Workloads: g.workloads}}
	result := r.consult(need, v1alpha1.ReasonAwaitingWorkload)
	if r.Checks.Result(need, r.DaemonSet.Now).Cycle {
		result.Reason = v1alpha1.ReasonDependencyCycle
	}
	result.Detail = cmp.Or(result.Detail, "checking the workloads")
	return result
}

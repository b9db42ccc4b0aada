package gate

import (
	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/harm"
)

// workloads is gates.workloads. Harm that is only suspected passes here: harm.Watch has the wave wait for it, for a bounded time.
type workloads struct{}

func (workloads) Name() string { return "workloads" }

func (workloads) Describe() string { return "other pods unharmed" }

func (workloads) Caused(f *v1alpha1.Failure) bool { return f.Reason == v1alpha1.ReasonWorkloadsHarmed }

func (workloads) JudgeRollout(r Rollout) Result {
	if r.Harm.Verdict != harm.Clear {
		return pass
	}
	return Result{State: check.Fail, Reason: v1alpha1.ReasonWorkloadsHarmed, Detail: r.Harm.Summary}
}

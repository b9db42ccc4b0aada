package policy_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/text"
)

// stage builds a status: by default, of a rollout from revision a to b that has not started.
type stage v1alpha1.DaemonSetPolicyStatus

func during(phase v1alpha1.Phase, reason v1alpha1.Reason) stage {
	return stage{
		Phase: phase, Conditions: []metav1.Condition{{Type: v1alpha1.ConditionReady, Reason: string(reason)}},
		Memory: v1alpha1.Memory{DaemonSetUID: "ds", StableRevision: "a", TargetRevision: "b"},
	}
}

func (s stage) with(edit func(*stage)) stage {
	edit(&s)
	return s
}

func (s stage) revisions(stable, target string) stage {
	return s.with(func(s *stage) { s.StableRevision, s.TargetRevision = stable, target })
}

func (s stage) in(wave string) stage {
	name, value, _ := strings.Cut(wave, "/")
	return s.with(func(s *stage) {
		s.Progress = &v1alpha1.Progress{Wave: &v1alpha1.WaveProgress{Name: name, Value: value, Begun: true}}
	})
}

func (s stage) failed(reason v1alpha1.Reason) stage {
	return s.with(func(s *stage) { s.FailedRevisions = []v1alpha1.Failure{{Revision: "b", Reason: reason}} })
}

func TestEvents(t *testing.T) {
	const crashed = v1alpha1.ReasonTooManyRestarts
	var (
		stable   = during(v1alpha1.PhaseStable, v1alpha1.ReasonUpToDate).revisions("a", "a")
		updating = during(v1alpha1.PhaseProgressing, v1alpha1.ReasonUpdating)
		begun    = updating.with(func(s *stage) { s.Progress = &v1alpha1.Progress{} })
		canary   = updating.in("canary")
		asking   = during(v1alpha1.PhaseWaiting, v1alpha1.ReasonAwaitingApproval).in("canary")
		paused   = during(v1alpha1.PhasePaused, v1alpha1.ReasonPaused).in("canary").with(func(s *stage) { s.Paused = true })
		halted   = during(v1alpha1.PhaseHalted, crashed).in("canary").failed(crashed)
		leaving  = during(v1alpha1.PhaseProgressing, v1alpha1.ReasonRollingBack).in("canary")
		back     = during(v1alpha1.PhaseRolledBack, crashed).in("canary").failed(crashed)
		holding  = func(n int32) stage {
			return during(v1alpha1.PhaseWaiting, v1alpha1.ReasonRemovalsHeld).with(func(s *stage) { s.Removals.Held = n })
		}
	)
	// A warning ends in an exclamation mark.
	for name, c := range map[string]struct {
		before, after stage
		want, message string
	}{
		"a new policy":                   {stage{}, stable, "", ""},
		"one that recalls a failure":     {stage{}, back.with(func(s *stage) { s.Progress = nil }), "RolledBack!", ""},
		"a new template":                 {stable, begun, "RolloutStarted", "revision b; the stable one is a"},
		"the first wave":                 {begun, canary, "WaveStarted", "wave canary"},
		"work within a wave":             {canary, during(v1alpha1.PhaseProgressing, v1alpha1.ReasonSoaking).in("canary"), "", ""},
		"the next wave":                  {asking, updating.in("zones/a"), "WavePassed WaveStarted", "wave canary has passed"},
		"the next value":                 {updating.in("zones/a"), updating.in("zones/b"), "WavePassed WaveStarted", "wave zones/b starts"},
		"an empty wave":                  {updating.in("gpu").with(func(s *stage) { s.Progress.Wave.Begun = false }), canary, "WavePassed WaveStarted", "gpu had no node"},
		"the last wave":                  {canary, updating.revisions("b", "b"), "WavePassed RolloutCompleted", ""},
		"an approval":                    {canary, asking, "AwaitingApproval", ""},
		"a window":                       {canary, during(v1alpha1.PhaseWaiting, v1alpha1.ReasonOutsideWindow).in("canary"), "RolloutWaiting", "OutsideWindow"},
		"a blind gate":                   {canary, during(v1alpha1.PhaseWaiting, v1alpha1.ReasonGateUnknown).in("canary"), "RolloutWaiting!", "GateUnknown"},
		"a pause":                        {canary.with(func(s *stage) { s.Paused = true }), paused, "RolloutPaused", ""},
		"its end":                        {paused.with(func(s *stage) { s.Paused = false }), canary, "RolloutResumed", ""},
		"a failure in a pause":           {paused, halted.with(func(s *stage) { s.Paused = true }), "GateFailed! RolloutHalted!", "(TooManyRestarts)"},
		"a failure that rolls back":      {canary, leaving.failed(crashed), "GateFailed! RollingBack!", ""},
		"an abort is no gate":            {canary.failed(v1alpha1.ReasonAborted), leaving.failed(v1alpha1.ReasonAborted), "RollingBack!", ""},
		"the end of a rollback":          {leaving.failed(crashed), back, "RolledBack!", ""},
		"an undo completes nothing":      {canary, leaving.revisions("a", "a").with(func(s *stage) { s.Progress = nil }), "RollingBack!", ""},
		"the end of an undo":             {leaving.revisions("a", "a").with(func(s *stage) { s.Progress = nil }), stable, "RolledBack", "revision a"},
		"a retry":                        {during(v1alpha1.PhaseProgressing, v1alpha1.ReasonRetrying), begun, "RolloutStarted", ""},
		"a new template in mid-rollout":  {canary, canary.revisions("a", "c"), "RolloutStarted WaveStarted", "revision c"},
		"a wave that the policy dropped": {canary, updating, "", ""},
		"spec.rollout is removed":        {canary, updating.revisions("", "b"), "", ""},
		"another DaemonSet":              {canary, stable.revisions("b", "b").with(func(s *stage) { s.DaemonSetUID = "new" }), "", ""},
		"removals are held":              {stable, holding(2), "RemovalsHeld!", "2 so far"},
		"more are held":                  {holding(2), holding(3), "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			before, after := v1alpha1.DaemonSetPolicyStatus(c.before), v1alpha1.DaemonSetPolicyStatus(c.after)
			var kinds []string
			var messages string
			for _, event := range policy.Events(text.DaemonSet{Namespace: "ops", Name: "agent"}, &before, &after) {
				kinds, messages = append(kinds, string(event.Reason)+map[bool]string{true: "!"}[event.Warning]), messages+event.Message+"\n"
			}
			if got := strings.Join(kinds, " "); got != c.want || !strings.Contains(messages, c.message) {
				t.Errorf("got %q, want %q with %q:\n%s", got, c.want, c.message, messages)
			}
			if again := policy.Events(text.DaemonSet{Namespace: "ops", Name: "agent"}, &after, &after); len(again) > 0 {
				t.Errorf("writing the status again tells %v", again)
			}
		})
	}
}

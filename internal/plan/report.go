package plan

import (
	"fmt"
	"iter"
	"strings"

	"rollcall.dev/rollcall/api/v1alpha1"
)

// report says where a rollout stands. The zero one says nothing, so that cmp.Or picks the first that applies.
type report struct {
	phase   v1alpha1.Phase
	reason  v1alpha1.Reason
	message string
	// unknownGate is the Prometheus gate that the rollout waits for.
	unknownGate string
	// relapse is set when it waits for updated nodes to be available again.
	relapse bool
}

func reportf(phase v1alpha1.Phase, reason v1alpha1.Reason, format string, args ...any) report {
	return report{phase: phase, reason: reason, message: fmt.Sprintf(format, args...)}
}

func progressing(reason v1alpha1.Reason, format string, args ...any) report {
	return reportf(v1alpha1.PhaseProgressing, reason, format, args...)
}

func waiting(reason v1alpha1.Reason, format string, args ...any) report {
	return reportf(v1alpha1.PhaseWaiting, reason, format, args...)
}

// stalled reports whether the rollout cannot succeed as it is.
func (r report) stalled() bool {
	return r.phase == v1alpha1.PhaseHalted || r.phase == v1alpha1.PhaseRolledBack || r.reason == v1alpha1.ReasonInvalidPolicy
}

// advice returns a clause to append that names a steering command, or nothing where those have no policy to steer.
func (s *step) advice(clause string) string {
	if s.options.Unstored {
		return ""
	}
	return "; " + clause
}

func (s *step) invalid() report {
	if s.rules.Problem == nil {
		return report{}
	}
	return waiting(v1alpha1.ReasonInvalidPolicy, "the policy cannot be followed: %v", s.rules.Problem)
}

func (s *step) paused() report {
	if !s.next.Paused {
		return report{}
	}
	return reportf(v1alpha1.PhasePaused, v1alpha1.ReasonPaused, "paused%s", s.advice("run `rollcall resume` to go on"))
}

func (s *step) outsideWindow() report {
	open, next := s.rules.Rollout.Windows.Open(s.now)
	if open {
		return report{}
	}
	s.wakeAt(next)
	return waiting(v1alpha1.ReasonOutsideWindow, "the next window opens at %s", Clock(next))
}

func (s *step) awaitingDrain(nodes iter.Seq[*track], total int) report {
	if total == 0 {
		return report{}
	}
	return waiting(v1alpha1.ReasonAwaitingDrain, "waiting for the drain of %s", nameNodes(nodes, total))
}

func (s *step) updating(wave string) report {
	var parts []string
	if n := len(s.next.Slots); n > 0 {
		parts = append(parts, "updating "+nameNodes(s.slotHolders(), n))
	}
	if n := s.index.size(relapsed); n > 0 {
		parts = append(parts, "waiting for "+nameNodes(s.index.all(relapsed), n)+" to be available")
	}
	for t := range s.slotHolders() {
		if t.objection != "" {
			parts = append(parts, "the pod on "+t.name()+" cannot be deleted: "+t.objection)
			break
		}
		if t.refusal != "" {
			parts = append(parts, "the pod for "+t.name()+" cannot be created: "+t.refusal)
			break
		}
	}
	if len(parts) == 0 {
		parts = append(parts, "about to update the next node")
	}
	r := progressing(v1alpha1.ReasonUpdating, "wave %s: %s", wave, strings.Join(parts, "; "))
	r.relapse = s.index.size(relapsed) > 0
	return r
}

func (s *step) haltedBy(failure *v1alpha1.Failure) report {
	wayBack := "`rollcall abort`"
	if !s.options.givesStable() {
		wayBack = "`kubectl rollout undo`"
	}
	return reportf(v1alpha1.PhaseHalted, failure.Reason, "revision %s failed: %s%s",
		failure.Revision, failure.Message, s.advice("change the template, or run "+wayBack+" or `rollcall retry`"))
}

func (s *step) rollingBack(failure *v1alpha1.Failure) report {
	return progressing(v1alpha1.ReasonRollingBack, "rolling back to %s, because revision %s failed: %s",
		s.stance.stable.Hash, failure.Revision, failure.Message)
}

func (s *step) rolledBack(failure *v1alpha1.Failure) report {
	return reportf(v1alpha1.PhaseRolledBack, failure.Reason, "revision %s failed: %s; rolled back to %s%s%s",
		failure.Revision, failure.Message, s.stance.stable.Hash, s.stragglers(), s.advice("change the template, or run `rollcall retry`"))
}

func (s *step) atRest() report {
	if s.stance.installing && s.fleet.Counts().Desired > 0 {
		return progressing(v1alpha1.ReasonInstalling, "no pod is available yet on %s", nameNodes(s.index.all(down), s.index.size(down)))
	}
	return reportf(v1alpha1.PhaseStable, v1alpha1.ReasonUpToDate, "revision %s is rolled out%s", s.stance.target.Hash, s.stragglers())
}

func (s *step) stragglers() string {
	if n := s.index.size(deferred); n > 0 {
		return "; " + nameNodes(s.index.all(deferred), n) + " will catch up when able"
	}
	return ""
}

// followingStrategy reports for a policy that does not pace.
func (s *step) followingStrategy() report {
	if c := s.fleet.Counts(); c.Updated < c.Desired && !s.ds.Strategy.OnDelete {
		return progressing(v1alpha1.ReasonUpdating, "%d of %d nodes are updated, by the DaemonSet's own strategy", c.Updated, c.Desired)
	}
	return reportf(v1alpha1.PhaseStable, v1alpha1.ReasonUpToDate, "updates follow the DaemonSet's own strategy")
}

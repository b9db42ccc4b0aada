package gate

import (
	"fmt"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/work"
	"rollcall.dev/rollcall/internal/text"
)

// retryAfter is the pause after a failure that failureLimit tolerates. It is a usual scrape interval, so that one bad sample
// counts once.
const retryAfter = 30 * time.Second

// prometheus is one entry of gates.prometheus.
type prometheus struct{ spec policy.PrometheusGate }

func (g prometheus) Name() string { return g.spec.Name }

func (g prometheus) Describe() string {
	rule := g.spec.Name
	if g.spec.Min != "" {
		rule = string(g.spec.Min) + " <= " + rule
	}
	if g.spec.Max != "" {
		rule += " <= " + string(g.spec.Max)
	}
	if g.spec.Delay > 0 {
		rule += " after " + text.Duration(g.spec.Delay)
	}
	if g.spec.FailureLimit > 0 {
		rule += " (tolerates " + text.Count(int(g.spec.FailureLimit), "failure") + ")"
	}
	return rule
}

func (g prometheus) Caused(f *v1alpha1.Failure) bool {
	return f.Reason == v1alpha1.ReasonMetricOutOfRange && f.Gate == g.spec.Name
}

func (g prometheus) JudgeRollout(r Rollout) Result {
	now, used := r.DaemonSet.Now, policy.ToleratedBy(r.Memory, g.spec.Name)
	retry := used.Time.Add(retryAfter)
	if used.Count > 0 && retry.After(now) {
		return g.waitUntil(retry, "was out of bounds, which makes %d of the %d times that its failureLimit allows; it is asked again", used.Count, g.spec.FailureLimit)
	}
	result := r.ask(check.Need{
		Request:   check.Request{Kind: check.Prometheus, Gate: g.spec.Name, Revision: r.DaemonSet.Rollout.Target, Query: g.spec.PrometheusGate},
		NotBefore: r.NotBefore,
		CountedAt: used.Time.Time,
		Complete: func(request *check.Request) {
			cutoff := now.Add(-g.spec.Delay)
			if !r.NotBefore.IsZero() {
				// After a restart, rounding must not leave out the wave's last node.
				cutoff = cutoff.Add(TimestampResolution)
			}
			if request.Nodes = r.Updated.Since(cutoff); g.spec.Compares {
				request.OtherNodes = r.Others.Since(cutoff)
			}
		},
	}, v1alpha1.ReasonMetricOutOfRange)

	// A failure stands even if the nodes that showed it have since become unavailable.
	switch {
	case result.State != check.Fail:
		if instead, early := g.beforeAsking(r); early {
			return instead
		}
	case used.Count < g.spec.FailureLimit:
		return Result{Detail: result.Detail, Tolerated: []string{g.spec.Name}, Work: work.List{Wake: now.Add(retryAfter)}}
	case used.Count > 0:
		result.Detail += fmt.Sprintf("; it has been out of bounds %d times, and its failureLimit is %d", used.Count+1, g.spec.FailureLimit)
	}
	return result
}

// beforeAsking returns the gate's result for as long as $nodes or $otherNodes would be empty.
func (g prometheus) beforeAsking(r Rollout) (result Result, applies bool) {
	since, anyUpdated := r.Updated.First()
	if g.spec.Compares {
		othersSince, anyOther := r.Others.First()
		if !anyOther {
			return pass, true
		}
		since = latest(since, othersSince)
	}
	switch due := since.Add(g.spec.Delay); {
	case !anyUpdated:
		return r.nothingToAsk(), true
	case !due.After(r.DaemonSet.Now):
		return result, false
	case r.NotBefore.IsZero() && r.inCountedWave():
		// The wave's nodes sit out the delay together. One with no count may be the whole fleet, and waits for a first result.
		return Result{State: check.Pass, Work: work.List{Wake: due}}, true
	default:
		return g.waitUntil(due, "judges a node once its pod has been available for %s, and is first asked", text.Duration(g.spec.Delay)), true
	}
}

func (g prometheus) waitUntil(at time.Time, format string, args ...any) Result {
	detail := fmt.Sprintf("Prometheus gate %s %s at %s", g.spec.Name, fmt.Sprintf(format, args...), text.Clock(at))
	return Result{Detail: detail, Work: work.List{Wake: at}}
}

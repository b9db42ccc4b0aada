package gate

import (
	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/plan/check"
)

// prometheus is one entry of gates.prometheus.
type prometheus struct{ spec v1alpha1.PrometheusGate }

func (g prometheus) Name() string { return g.spec.Name }

func (g prometheus) Describe() string {
	rule := g.spec.Name
	if g.spec.Min != "" {
		rule = string(g.spec.Min) + " <= " + rule
	}
	if g.spec.Max != "" {
		rule += " <= " + string(g.spec.Max)
	}
	return rule
}

func (g prometheus) Caused(f *v1alpha1.Failure) bool {
	return f.Reason == v1alpha1.ReasonMetricOutOfRange && f.Gate == g.spec.Name
}

func (g prometheus) JudgeRollout(r Rollout) Result {
	if r.Updated == 0 {
		// There is nothing to ask about, and no first node could be updated otherwise.
		return pass
	}
	return r.consult(check.Need{
		Request:   check.Request{Kind: check.Prometheus, Gate: g.spec.Name, Revision: r.DaemonSet.Rollout.Target, Query: g.spec},
		NotBefore: r.NotBefore,
		Complete:  func(request *check.Request) { request.Nodes = r.UpdatedNodes() },
	}, v1alpha1.ReasonMetricOutOfRange)
}

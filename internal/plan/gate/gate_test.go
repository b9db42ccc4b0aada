package gate_test

import (
	"testing"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/gate"
	"rollcall.dev/rollcall/internal/plan/view"
)

// results are check results by the name of their gate.
type results map[string]check.State

func (r results) Result(need check.Need, _ time.Time) check.Result {
	return check.Result{State: r[need.Request.Gate], Detail: "about " + need.Request.Gate}
}

var twoGates = gate.For(&policy.Rollout{Prometheus: []policy.PrometheusGate{
	{PrometheusGate: v1alpha1.PrometheusGate{Name: "a"}}, {PrometheusGate: v1alpha1.PrometheusGate{Name: "b"}},
}})

type longAvailable struct{}

func (longAvailable) First() (time.Time, bool) { return time.Time{}, true }

func (longAvailable) Since(time.Time) []string { return []string{"node-1"} }

func TestGatesPassOnlyIfEachHasPassed(t *testing.T) {
	gates := twoGates.Wave
	for name, c := range map[string]struct {
		results results
		want    check.State
		gate    string
	}{
		"both pass":                    {results{"a": check.Pass, "b": check.Pass}, check.Pass, ""},
		"nobody has evaluated either":  {results{}, check.Pending, "a"},
		"nobody has evaluated one":     {results{"a": check.Pass}, check.Pending, "b"},
		"one has no data":              {results{"a": check.Pass, "b": check.Unknown}, check.Unknown, "b"},
		"both have no data":            {results{"a": check.Unknown, "b": check.Unknown}, check.Unknown, "a"},
		"no data hides no failure":     {results{"a": check.Unknown, "b": check.Fail}, check.Fail, "b"},
		"a slow gate hides no failure": {results{"b": check.Fail}, check.Fail, "b"},
		"a state that nobody knows":    {results{"a": check.Pass, "b": "Skipped"}, check.Unknown, "b"},
	} {
		got := gates.Judge(gate.Rollout{DaemonSet: &view.DaemonSet{}, Checks: c.results, Updated: longAvailable{}, Memory: &v1alpha1.Memory{}})
		if got.State != c.want || got.Gate != c.gate || (c.gate != "" && got.Detail != "about "+c.gate) || len(got.Work.Needs) != 2 {
			t.Errorf("%s: got %+v; want %q from gate %q, and the checks of both", name, got, c.want, c.gate)
		}
	}
}

func TestEachFailureHasOneGate(t *testing.T) {
	gates := twoGates.CanFail()
	for _, c := range []struct {
		failure v1alpha1.Failure
		want    string
	}{
		{v1alpha1.Failure{Reason: v1alpha1.ReasonTooManyRestarts}, "maxRestarts"},
		{v1alpha1.Failure{Reason: v1alpha1.ReasonDeadlineExceeded}, "progressDeadline"},
		{v1alpha1.Failure{Reason: v1alpha1.ReasonNodeWentDown}, "progressDeadline"},
		{v1alpha1.Failure{Reason: v1alpha1.ReasonMetricOutOfRange, Gate: "b"}, "b"},
		{v1alpha1.Failure{Reason: v1alpha1.ReasonAborted}, ""},
	} {
		got := ""
		for _, g := range gates {
			if g.Caused(&c.failure) {
				got += g.Name()
			}
		}
		if got != c.want {
			t.Errorf("%s is put down to %q, want %q", c.failure.Reason, got, c.want)
		}
	}
}

package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/prometheus/common/model"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/promql"
	"rollcall.dev/rollcall/internal/model/redact"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/text"
)

// Query runs a Prometheus gate's query. Any sample out of range fails; short of that, no value is Unknown.
func (e Endpoints) Query(ctx context.Context, r check.Request) check.Result {
	gate := r.Query
	unknown := func(why string) check.Result {
		return check.Result{State: check.Unknown, Detail: fmt.Sprintf("Prometheus gate %s cannot be evaluated: %s", gate.Name, why)}
	}
	if e.Prometheus == nil {
		return unknown("there is no Prometheus address")
	}
	lowest, errMin := bound(gate.Min, math.Inf(-1))
	highest, errMax := bound(gate.Max, math.Inf(1))
	if err := errors.Join(errMin, errMax); err != nil {
		return unknown(err.Error())
	}
	all, err := e.queryInParts(ctx, r)
	if err != nil {
		return unknown(err.Error())
	}

	result := check.Result{State: check.Pass}
	switch {
	case len(all.samples) == 0:
		result = unknown("the query returned no data")
	case all.warning != "":
		result = unknown("the result may be partial: " + all.warning)
	}
	for _, sample := range all.samples {
		switch v := float64(sample.Value); {
		case math.IsNaN(v) || sample.Histogram != nil:
			result = unknown("the query returned NaN or a histogram")
		case v > highest:
			return outOfRange(gate, sample, "above its max of "+string(gate.Max), all.secrets)
		case v < lowest:
			return outOfRange(gate, sample, "below its min of "+string(gate.Min), all.secrets)
		}
	}
	return result
}

// queryInParts returns the result for all the nodes, however many queries that takes.
func (e Endpoints) queryInParts(ctx context.Context, r check.Request) (all vector, err error) {
	queries, merge := promql.Expand(r.Query.Query, r.Nodes, r.OtherNodes)
	for _, query := range queries {
		part, err := instantQuery(ctx, e.Prometheus, query)
		if err != nil {
			return all, err
		}
		all = vector{samples: append(all.samples, part.samples...), warning: cmp.Or(all.warning, part.warning), secrets: part.secrets}
	}
	if merge != promql.Indivisible && merge != promql.Union {
		all.samples = combine(all.samples, merge)
	}
	return all, nil
}

// combine makes one sample of those that have the same labels. As in PromQL, min and max prefer a number to NaN.
func combine(samples model.Vector, merge promql.Merge) (combined model.Vector) {
	byLabels := map[string]*model.Sample{}
	for _, next := range samples {
		switch sofar := byLabels[next.Metric.String()]; {
		case sofar == nil:
			byLabels[next.Metric.String()], combined = next, append(combined, next)
		case next.Histogram != nil:
			sofar.Histogram = next.Histogram
		case merge == promql.Sum:
			sofar.Value += next.Value
		case math.IsNaN(float64(sofar.Value)), merge == promql.Max && next.Value > sofar.Value, merge == promql.Min && next.Value < sofar.Value:
			sofar.Value = next.Value
		}
	}
	return combined
}

func outOfRange(gate v1alpha1.PrometheusGate, sample *model.Sample, how string, secrets redact.Secrets) check.Result {
	detail := fmt.Sprintf("Prometheus gate %s is %.6g, %s", gate.Name, float64(sample.Value), how)
	if len(sample.Metric) > 0 {
		detail += ", for " + text.Safe(secrets.Scrub(sample.Metric.String()))
	}
	return check.Result{State: check.Fail, Detail: detail}
}

func bound(number v1alpha1.Number, none float64) (float64, error) {
	if number == "" {
		return none, nil
	}
	return strconv.ParseFloat(string(number), 64)
}

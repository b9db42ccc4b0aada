package evaluator

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/plan"
)

// Prometheus evaluates gates against one server.
type Prometheus struct{ api promv1.API }

// NewPrometheus returns a client for the server at an http or https address.
func NewPrometheus(address string) (*Prometheus, error) {
	if parsed, err := url.Parse(address); err != nil || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return nil, errors.New("it must be an address such as http://prometheus.monitoring:9090")
	}
	client, err := api.NewClient(api.Config{Address: address})
	if err != nil {
		return nil, err
	}
	return &Prometheus{api: promv1.NewAPI(client)}, nil
}

// Evaluate runs every gate for the given nodes. Any failure fails; short of that, any gate without a value is Unknown.
func (p *Prometheus) Evaluate(ctx context.Context, gates []v1alpha1.PrometheusGate, nodes []string) plan.Answer {
	pattern := nodePattern(nodes)
	answers := make([]plan.Answer, len(gates))
	// At once, so that a slow query cannot use up the time of one that would fail.
	var queries sync.WaitGroup
	for i, gate := range gates {
		queries.Go(func() { answers[i] = p.evaluate(ctx, gate, strings.ReplaceAll(gate.Query, "$nodes", pattern)) })
	}
	queries.Wait()
	for _, result := range []plan.Result{plan.Fail, plan.Unknown} {
		for _, answer := range answers {
			if answer.Result == result {
				return answer
			}
		}
	}
	return plan.Answer{Result: plan.Pass}
}

// nodePattern matches exactly the given names. It has no quote and no backslash, so it means the same in each of
// PromQL's string forms and can end none. It is one group, so that a query can add to it, as in $nodes:9100.
func nodePattern(nodes []string) string {
	var pattern strings.Builder
	for i, name := range nodes {
		if i > 0 {
			pattern.WriteByte('|')
		}
		for _, r := range name {
			switch {
			case r == '.':
				pattern.WriteString("[.]")
			case r == '-' || ('a' <= r && r <= 'z') || ('0' <= r && r <= '9'):
				pattern.WriteRune(r)
			default:
				// The API server allows no other character in a node's name.
				pattern.WriteByte('.')
			}
		}
	}
	return "(?:" + pattern.String() + ")"
}

func (p *Prometheus) evaluate(ctx context.Context, gate v1alpha1.PrometheusGate, query string) plan.Answer {
	unknown := func(why string) plan.Answer {
		return plan.Answer{Result: plan.Unknown, Gate: gate.Name, Detail: fmt.Sprintf("Prometheus gate %s cannot be evaluated: %s", gate.Name, why)}
	}
	lowest, errMin := bound(gate.Min, math.Inf(-1))
	highest, errMax := bound(gate.Max, math.Inf(1))
	if err := errors.Join(errMin, errMax); err != nil {
		return unknown(err.Error())
	}
	value, warnings, err := p.api.Query(ctx, query, time.Time{})
	if err != nil {
		return unknown(cause(err))
	}
	var samples model.Vector
	switch value := value.(type) {
	case *model.Scalar:
		samples = model.Vector{{Value: value.Value}}
	case model.Vector:
		samples = value
	default:
		return unknown("the query must return an instant vector or a scalar")
	}

	answer := plan.Answer{Result: plan.Pass}
	switch {
	case len(samples) == 0:
		answer = unknown("the query returned no data")
	case len(warnings) > 0:
		answer = unknown("the result may be partial: " + warnings[0])
	}
	for _, sample := range samples {
		switch v := float64(sample.Value); {
		case math.IsNaN(v) || sample.Histogram != nil:
			answer = unknown("the query returned NaN or a histogram")
		case v > highest:
			return outOfRange(gate, sample, "above its max of "+string(gate.Max))
		case v < lowest:
			return outOfRange(gate, sample, "below its min of "+string(gate.Min))
		}
	}
	return answer
}

func outOfRange(gate v1alpha1.PrometheusGate, sample *model.Sample, how string) plan.Answer {
	detail := fmt.Sprintf("Prometheus gate %s is %.6g, %s", gate.Name, float64(sample.Value), how)
	if len(sample.Metric) > 0 {
		detail += ", for " + sample.Metric.String()
	}
	return plan.Answer{Result: plan.Fail, Gate: gate.Name, Detail: detail}
}

func bound(number v1alpha1.Number, none float64) (float64, error) {
	if number == "" {
		return none, nil
	}
	return strconv.ParseFloat(string(number), 64)
}

// cause leaves out the request's URL: the text goes into a policy's status, and the address is not its author's.
func cause(err error) string {
	var request *url.Error
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return "Prometheus did not answer in time"
	case errors.As(err, &request):
		return "Prometheus cannot be reached: " + request.Err.Error()
	default:
		return err.Error()
	}
}

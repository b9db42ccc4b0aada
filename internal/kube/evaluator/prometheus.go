package evaluator

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/plan/check"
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

// nodePattern matches exactly the given names. It has no quote and no backslash, so it means the same in each of
// PromQL's string forms and can end none. It is one group, so that a query can add to it, as in $nodes:9100.
func nodePattern(nodes []string) string {
	patterns := make([]string, len(nodes))
	for i, name := range nodes {
		patterns[i] = notLiteral.ReplaceAllStringFunc(name, func(character string) string {
			if character == "." {
				return "[.]"
			}
			return "." // The API server allows no other character in a node's name.
		})
	}
	return "(?:" + strings.Join(patterns, "|") + ")"
}

var notLiteral = regexp.MustCompile(`[^-a-z0-9]`)

// Evaluate runs a gate's query for the given nodes. Any sample out of range fails; short of that, no value is Unknown.
func (p *Prometheus) Evaluate(ctx context.Context, gate v1alpha1.PrometheusGate, nodes []string) check.Result {
	unknown := func(why string) check.Result {
		return check.Result{State: check.Unknown, Detail: fmt.Sprintf("Prometheus gate %s cannot be evaluated: %s", gate.Name, why)}
	}
	lowest, errMin := bound(gate.Min, math.Inf(-1))
	highest, errMax := bound(gate.Max, math.Inf(1))
	if err := errors.Join(errMin, errMax); err != nil {
		return unknown(err.Error())
	}
	value, warnings, err := p.api.Query(ctx, strings.ReplaceAll(gate.Query, "$nodes", nodePattern(nodes)), time.Time{})
	if err != nil {
		return unknown(describeError(err))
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

	result := check.Result{State: check.Pass}
	switch {
	case len(samples) == 0:
		result = unknown("the query returned no data")
	case len(warnings) > 0:
		result = unknown("the result may be partial: " + warnings[0])
	}
	for _, sample := range samples {
		switch v := float64(sample.Value); {
		case math.IsNaN(v) || sample.Histogram != nil:
			result = unknown("the query returned NaN or a histogram")
		case v > highest:
			return outOfRange(gate, sample, "above its max of "+string(gate.Max))
		case v < lowest:
			return outOfRange(gate, sample, "below its min of "+string(gate.Min))
		}
	}
	return result
}

func outOfRange(gate v1alpha1.PrometheusGate, sample *model.Sample, how string) check.Result {
	detail := fmt.Sprintf("Prometheus gate %s is %.6g, %s", gate.Name, float64(sample.Value), how)
	if len(sample.Metric) > 0 {
		detail += ", for " + sample.Metric.String()
	}
	return check.Result{State: check.Fail, Detail: detail}
}

func bound(number v1alpha1.Number, none float64) (float64, error) {
	if number == "" {
		return none, nil
	}
	return strconv.ParseFloat(string(number), 64)
}

// describeError leaves out the request's URL: the text goes into a policy's status, whose readers need not know the address.
func describeError(err error) string {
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

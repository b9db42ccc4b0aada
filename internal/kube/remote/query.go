package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"rollcall.dev/rollcall/internal/files/endpoints"
	"rollcall.dev/rollcall/internal/model/promql"
	"rollcall.dev/rollcall/internal/model/redact"
)

// maxQueryAnswer has room for ten series from each of 5,000 nodes.
const maxQueryAnswer = 16 << 20

// notePrefix starts a remark on a query's style. Prometheus sends those as infos, and Thanos among the warnings.
const notePrefix = "PromQL info"

// vector is the result of an instant query.
type vector struct {
	samples model.Vector
	// warning says why some may be missing.
	warning string
	secrets redact.Secrets
}

// queryResponse is that of Prometheus' HTTP API.
type queryResponse struct {
	Status   string   `json:"status"`
	Error    string   `json:"error"`
	Warnings []string `json:"warnings"`
	// IsPartial is VictoriaMetrics' warning.
	IsPartial bool `json:"isPartial"`
	Data      struct {
		ResultType string          `json:"resultType"`
		Result     json.RawMessage `json:"result"`
	} `json:"data"`
}

func instantQuery(ctx context.Context, endpoint *endpoints.Endpoint, query string) (v vector, err error) {
	a, err := send(ctx, endpoint, http.MethodPost, query)
	if a.method == http.MethodGet || slices.Contains([]int{http.StatusForbidden, http.StatusMethodNotAllowed, http.StatusNotImplemented}, a.status) {
		// Most redirects drop the body, and some proxies let only reads through.
		a, err = send(ctx, endpoint, http.MethodGet, query)
	}
	if err != nil {
		return v, fmt.Errorf("Prometheus %w", err) //nolint:staticcheck // It is a name.
	}
	var response queryResponse
	if err := json.Unmarshal(a.body, &response); err != nil || response.Status != "success" || a.status/100 != 2 {
		return v, refusal(a, response.Error, query)
	}

	v.secrets = a.secrets
	if i := slices.IndexFunc(response.Warnings, func(w string) bool { return !strings.HasPrefix(w, notePrefix) }); i >= 0 {
		v.warning = cmp.Or(quote(a.secrets, response.Warnings[i]), "the server warns of it")
	} else if response.IsPartial {
		v.warning = "some of the server's storage did not answer"
	}
	switch response.Data.ResultType {
	case model.ValScalar.String():
		scalar := model.Scalar{Value: model.SampleValue(math.NaN())}
		err = json.Unmarshal(response.Data.Result, &scalar)
		v.samples = model.Vector{{Value: scalar.Value}}
	case model.ValVector.String():
		err = json.Unmarshal(response.Data.Result, &v.samples)
	default:
		return v, errors.New("the query must return an instant vector or a scalar")
	}
	if err != nil || slices.Contains(v.samples, nil) {
		return v, refusal(a, "", query)
	}
	return v, nil
}

func send(ctx context.Context, endpoint *endpoints.Endpoint, method, query string) (answer, error) {
	address, form := endpoint.URL.JoinPath("api/v1/query"), url.Values{"query": {query}}.Encode()
	if method == http.MethodGet {
		address.RawQuery, form = strings.TrimPrefix(address.RawQuery+"&"+form, "&"), ""
	}
	request, err := http.NewRequestWithContext(ctx, method, address.String(), strings.NewReader(form))
	if err != nil {
		return answer{}, describe(err)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return exchange(endpoint, request, maxQueryAnswer)
}

// refusal says why an answer has no result. Complaint is the API's own error, if it gave one.
func refusal(a answer, complaint, query string) error {
	why := "Prometheus " + describeStatus(a.status)
	switch {
	case a.status == http.StatusUnauthorized || a.status == http.StatusForbidden:
		return errors.New(why + "; give it credentials or a tenant's header in the httpConfig of --endpoints")
	case complaint != "":
		why += ": " + quote(a.secrets, complaint)
	case a.status/100 == 2:
		why += ", but not with a query's result"
	}
	if len(query) > promql.MaxLength && a.status/100 == 4 {
		why += fmt.Sprintf("; the query has %d bytes, and splitting it would change its meaning: raise the server's limit, or make it a sum, count, min or max over $nodes", len(query))
	}
	return errors.New(why)
}

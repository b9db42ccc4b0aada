package remote

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/files/endpoints"
	"rollcall.dev/rollcall/internal/model/promql"
	"rollcall.dev/rollcall/internal/plan/check"
)

// prometheus is the endpoints of a file that names only that.
type prometheus Endpoints

func (p prometheus) Evaluate(ctx context.Context, gate v1alpha1.PrometheusGate, nodes []string) check.Result {
	return Endpoints(p).Query(ctx, check.Request{Query: gate, Nodes: nodes})
}

func mock(t *testing.T, handler http.HandlerFunc) (prometheus, *httptest.Server) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	endpoint, err := endpoints.At(server.URL + "/private")
	if err != nil {
		t.Fatal(err)
	}
	return prometheus{Prometheus: endpoint}, server
}

// echo answers each query with the query's own text, which is how a test chooses the response.
func echo(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.FormValue("query")) }

func result(kind, value string) string {
	return fmt.Sprintf(`{"status": "success", "data": {"resultType": %q, "result": %s}}`, kind, value)
}

func samples(values ...string) string {
	for i, value := range values {
		values[i] = fmt.Sprintf(`{"metric": {"node": "n%d"}, "value": [0, %q]}`, i, value)
	}
	return result("vector", "["+strings.Join(values, ",")+"]")
}

func gateFor(query string) v1alpha1.PrometheusGate {
	return v1alpha1.PrometheusGate{Name: "g0", Query: query, Min: "1", Max: "5"}
}

func expect(t *testing.T, got check.Result, want check.State, detail string) {
	t.Helper()
	if got.State != want || !strings.Contains(got.Detail, detail) {
		t.Errorf("got %+v, want %s with %q", got, want, detail)
	}
}

func TestPrometheusAnswers(t *testing.T) {
	warned := func(response string) string { return `{"warnings": ["a store is away"], ` + response[1:] }
	p, _ := mock(t, echo)
	for name, c := range map[string]struct {
		response string
		want     check.State
		detail   string
	}{
		"on the bounds":            {samples("1", "5"), check.Pass, ""},
		"a scalar":                 {result("scalar", `[0, "2"]`), check.Pass, ""},
		"above":                    {samples("2", "5.5"), check.Fail, `g0 is 5.5, above its max of 5, for {node="n1"}`},
		"below":                    {samples("0"), check.Fail, "below its min of 1"},
		"infinite":                 {samples("+Inf"), check.Fail, "above its max"},
		"empty":                    {samples(), check.Unknown, "no data"},
		"NaN":                      {samples("NaN", "2"), check.Unknown, "NaN"},
		"a NaN scalar":             {result("scalar", `[0, "NaN"]`), check.Unknown, "NaN"},
		"NaN beside a failure":     {samples("NaN", "6"), check.Fail, "is 6"},
		"a histogram":              {result("vector", `[{"metric": {}, "histogram": [0, {"count": "1", "sum": "1"}]}]`), check.Unknown, "histogram"},
		"a range":                  {result("matrix", "[]"), check.Unknown, "instant vector"},
		"partial":                  {warned(samples("2")), check.Unknown, "a store is away"},
		"partial, with a failure":  {warned(samples("6")), check.Fail, "is 6"},
		"a note from Thanos":       {`{"warnings": ["PromQL info: metric might not be a counter"], ` + samples("2")[1:], check.Pass, ""},
		"a note and a warning":     {`{"warnings": ["PromQL info: a", "dial 10.1.2.3:10901: refused"], ` + samples("2")[1:], check.Unknown, "partial: dial (hidden): refused"},
		"an empty warning":         {`{"warnings": [""], ` + samples("2")[1:], check.Unknown, "partial"},
		"VictoriaMetrics' partial": {`{"isPartial": true, ` + samples("2")[1:], check.Unknown, "partial"},
		"a null sample":            {result("vector", "[null]"), check.Unknown, "not with a query's result"},
		"a null scalar":            {result("scalar", "null"), check.Unknown, "g0 cannot be evaluated"},
		"a refused query":          {`{"status": "error", "errorType": "bad_data", "error": "parse error"}`, check.Unknown, "parse error"},
		"a login page":             {"<html>", check.Unknown, "g0 cannot be evaluated"},
	} {
		t.Run(name, func(t *testing.T) { expect(t, p.Evaluate(t.Context(), gateFor(c.response), nil), c.want, c.detail) })
	}
}

func TestPrometheusThatIsDownNeitherPassesNorFails(t *testing.T) {
	p, server := mock(t, func(w http.ResponseWriter, _ *http.Request) {
		// A connection that was kept open would fail in another way.
		w.Header().Set("Connection", "close")
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	expect(t, p.Evaluate(t.Context(), gateFor("up"), nil), check.Unknown, "503")
	server.Close()
	answer := p.Evaluate(t.Context(), gateFor("up"), nil)
	expect(t, answer, check.Unknown, "cannot be reached")
	if strings.Contains(answer.Detail, "private") || strings.Contains(answer.Detail, "127.0.0.1") {
		t.Errorf("the controller's URL is shown to the policy's author: %s", answer.Detail)
	}
}

func TestSlowQueryIsUnknown(t *testing.T) {
	p, _ := mock(t, func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("query") == "slow" {
			<-r.Context().Done()
			return
		}
		echo(w, r)
	})
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	expect(t, p.Evaluate(ctx, gateFor("slow"), nil), check.Unknown, "did not answer in time")
}

func TestNodeNamesAreEscaped(t *testing.T) {
	sent := make(chan string, 1)
	p, _ := mock(t, func(_ http.ResponseWriter, r *http.Request) { sent <- r.FormValue("query") })
	p.Evaluate(t.Context(), gateFor(`$nodes:9100`), []string{"a.b", "c-1", `x"}\` + "`'"})
	query := <-sent
	if strings.ContainsAny(query, `"'\}`+"`") {
		t.Errorf("%s could end the string that it is in", query)
	}
	// Prometheus anchors a label's expression.
	pattern := regexp.MustCompile("^(?:" + query + ")$")
	for instance, want := range map[string]bool{"a.b:9100": true, "c-1:9100": true, "axb:9100": false, "c-10:9100": false, "a.b": false} {
		if pattern.MatchString(instance) != want {
			t.Errorf("%s matches %s: %t", query, instance, !want)
		}
	}
}

func TestNoPrometheusIsUnknown(t *testing.T) {
	expect(t, Endpoints{}.Query(t.Context(), check.Request{}), check.Unknown, "no Prometheus address")
}

func TestAProxyThatTakesOnlyReads(t *testing.T) {
	p, _ := mock(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || r.URL.Path != "/private/api/v1/query" {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		echo(w, r)
	})
	expect(t, p.Evaluate(t.Context(), gateFor(samples("2")), nil), check.Pass, "")
}

func TestTheQueryOutlastsARedirect(t *testing.T) {
	p, _ := mock(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/moved" {
			http.Redirect(w, r, "/moved?"+r.URL.RawQuery, http.StatusMovedPermanently)
			return
		}
		echo(w, r)
	})
	expect(t, p.Evaluate(t.Context(), gateFor(samples("2")), nil), check.Pass, "")
}

func TestCredentialsAndHeadersAreSentAndNeverShown(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		switch {
		case user != "reader" || password != "opensesame" || r.Header.Get("X-Scope-OrgID") != "tenant-blue":
			http.Error(w, "no org id", http.StatusUnauthorized)
		case r.FormValue("query") == "up":
			fmt.Fprint(w, samples("1"))
		default:
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, `{"status": "error", "error": "%s with %s in %s at %s"}`, user, password, r.Header.Get("X-Scope-OrgID"), r.Host)
		}
	}))
	defer server.Close()
	expect(t, prometheus(load(t, "prometheus: {url: %s}", server.URL)).Evaluate(t.Context(), gateFor("up"), nil), check.Unknown, "401 Unauthorized; give it credentials")
	p := prometheus(load(t, `prometheus:
  url: %s
  httpConfig: {basic_auth: {username: reader, password: opensesame}, http_headers: {X-Scope-OrgID: {values: [tenant-blue]}}}`, server.URL))
	expect(t, p.Evaluate(t.Context(), gateFor("up"), nil), check.Pass, "")
	expect(t, p.Evaluate(t.Context(), gateFor("down"), nil), check.Unknown, "400 Bad Request: (hidden) with (hidden) in (hidden) at (hidden)")
}

// The server refuses long queries, and has the value i for the ith node.
func TestALargeFleetGetsTheResultOfTheWholeQuery(t *testing.T) {
	nodes := make([]string, 2000)
	for i := range nodes {
		nodes[i] = fmt.Sprintf("i-%.9x.eu-west-1.compute.internal", sha256.Sum256([]byte(strconv.Itoa(i))))
	}
	p, _ := mock(t, func(w http.ResponseWriter, r *http.Request) {
		query := r.FormValue("query")
		if len(query) > promql.MaxLength {
			w.WriteHeader(http.StatusUnprocessableEntity)
			fmt.Fprint(w, `{"status": "error", "error": "too long"}`)
			return
		}
		pattern, values, sum := regexp.MustCompile("^"+strings.Split(query, `"`)[1]+"$"), []int{}, 0
		for i, node := range nodes {
			if pattern.MatchString(node) {
				values, sum = append(values, i), sum+i
			}
		}
		value := map[string]int{"sum": sum, "cou": len(values), "min": slices.Min(values), "max": slices.Max(values)}[query[:3]]
		fmt.Fprint(w, samples(strconv.Itoa(value)))
	})
	for aggregation, want := range map[string]v1alpha1.Number{"sum": "1999000", "count": "2000", "min": "0", "max": "1999"} {
		gate := v1alpha1.PrometheusGate{Query: aggregation + `(drops{node=~"$nodes"})`, Min: want, Max: want}
		expect(t, p.Evaluate(t.Context(), gate, nodes), check.Pass, "")
	}
	expect(t, p.Evaluate(t.Context(), gateFor(`avg(drops{node=~"$nodes"})`), nodes), check.Unknown, "splitting it would change its meaning")
}

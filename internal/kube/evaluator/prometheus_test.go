package evaluator

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/plan"
)

func mock(t *testing.T, handler http.HandlerFunc) (*Prometheus, *httptest.Server) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	p, err := NewPrometheus(server.URL + "/private")
	if err != nil {
		t.Fatal(err)
	}
	return p, server
}

// echo answers each query with the query's own text, which is how a test chooses the response.
func echo(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.FormValue("query")) }

func result(kind, value string) string {
	return fmt.Sprintf(`{"status": "success", "data": {"resultType": %q, "result": %s}}`, kind, value)
}

func vector(values ...string) string {
	for i, value := range values {
		values[i] = fmt.Sprintf(`{"metric": {"node": "n%d"}, "value": [0, %q]}`, i, value)
	}
	return result("vector", "["+strings.Join(values, ",")+"]")
}

func gatesFor(queries ...string) (gates []v1alpha1.PrometheusGate) {
	for i, query := range queries {
		gates = append(gates, v1alpha1.PrometheusGate{Name: fmt.Sprint("g", i), Query: query, Min: "1", Max: "5"})
	}
	return gates
}

func check(t *testing.T, got plan.Answer, want plan.Result, detail string) {
	t.Helper()
	if got.Result != want || !strings.Contains(got.Detail, detail) {
		t.Errorf("got %+v, want result %d with %q", got, want, detail)
	}
}

func TestPrometheusAnswers(t *testing.T) {
	warned := func(response string) string { return `{"warnings": ["a store is away"], ` + response[1:] }
	p, _ := mock(t, echo)
	for name, c := range map[string]struct {
		responses []string
		want      plan.Result
		detail    string
	}{
		"on the bounds":           {[]string{vector("1", "5")}, plan.Pass, ""},
		"a scalar":                {[]string{result("scalar", `[0, "2"]`)}, plan.Pass, ""},
		"above":                   {[]string{vector("2", "5.5")}, plan.Fail, `g0 is 5.5, above its max of 5, for {node="n1"}`},
		"below":                   {[]string{vector("0")}, plan.Fail, "below its min of 1"},
		"infinite":                {[]string{vector("+Inf")}, plan.Fail, "above its max"},
		"empty":                   {[]string{vector()}, plan.Unknown, "no data"},
		"NaN":                     {[]string{vector("NaN", "2")}, plan.Unknown, "NaN"},
		"a NaN scalar":            {[]string{result("scalar", `[0, "NaN"]`)}, plan.Unknown, "NaN"},
		"NaN beside a failure":    {[]string{vector("NaN", "6")}, plan.Fail, "is 6"},
		"a histogram":             {[]string{result("vector", `[{"metric": {}, "histogram": [0, {"count": "1", "sum": "1"}]}]`)}, plan.Unknown, "histogram"},
		"a range":                 {[]string{result("matrix", "[]")}, plan.Unknown, "instant vector"},
		"partial":                 {[]string{warned(vector("2"))}, plan.Unknown, "a store is away"},
		"partial, with a failure": {[]string{warned(vector("6"))}, plan.Fail, "is 6"},
		"a refused query":         {[]string{`{"status": "error", "errorType": "bad_data", "error": "parse error"}`}, plan.Unknown, "parse error"},
		"a login page":            {[]string{"<html>"}, plan.Unknown, "g0 cannot be evaluated"},
		"one gate of two empty":   {[]string{vector("2"), vector()}, plan.Unknown, "g1"},
		"failure outranks empty":  {[]string{vector(), vector("6")}, plan.Fail, "g1"},
	} {
		t.Run(name, func(t *testing.T) { check(t, p.Evaluate(t.Context(), gatesFor(c.responses...), nil), c.want, c.detail) })
	}
}

func TestAnswerNamesItsGate(t *testing.T) {
	p, _ := mock(t, echo)
	for want, responses := range map[string][]string{"": {vector("2")}, "g0": {vector(), vector("2")}, "g1": {vector(), vector("6")}} {
		if got := p.Evaluate(t.Context(), gatesFor(responses...), nil); got.Gate != want {
			t.Errorf("got %+v, want gate %q", got, want)
		}
	}
}

func TestPrometheusThatIsDownNeitherPassesNorFails(t *testing.T) {
	p, server := mock(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	check(t, p.Evaluate(t.Context(), gatesFor("up"), nil), plan.Unknown, "503")
	server.Close()
	answer := p.Evaluate(t.Context(), gatesFor("up"), nil)
	check(t, answer, plan.Unknown, "cannot be reached")
	if strings.Contains(answer.Detail, "private") {
		t.Errorf("the controller's URL is shown to the policy's author: %s", answer.Detail)
	}
}

func TestSlowQueryWaitsAndHidesNoFailure(t *testing.T) {
	p, _ := mock(t, func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("query") == "slow" {
			<-r.Context().Done()
			return
		}
		echo(w, r)
	})
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	check(t, p.Evaluate(ctx, gatesFor("slow"), nil), plan.Unknown, "did not answer in time")

	ctx, cancel = context.WithTimeout(t.Context(), 3*time.Second)
	defer cancel()
	check(t, p.Evaluate(ctx, gatesFor("slow", vector("6")), nil), plan.Fail, "g1 is 6")
}

func TestNodeNamesAreEscaped(t *testing.T) {
	sent := make(chan string, 1)
	p, _ := mock(t, func(_ http.ResponseWriter, r *http.Request) { sent <- r.FormValue("query") })
	p.Evaluate(t.Context(), gatesFor(`$nodes:9100`), []string{"a.b", "c-1", `x"}\` + "`'"})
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

func TestPrometheusAddress(t *testing.T) {
	for _, address := range []string{"prometheus:9090", "ftp://prometheus", "http://", "http://a b"} {
		if _, err := NewPrometheus(address); err == nil {
			t.Errorf("%q was accepted", address)
		}
	}
	check(t, (&Keeper{}).Answer(t.Context(), nil, plan.Question{Topic: plan.Metrics}), plan.Unknown, "no Prometheus address")
}

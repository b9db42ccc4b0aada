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
	"rollcall.dev/rollcall/internal/plan/check"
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
		"on the bounds":           {vector("1", "5"), check.Pass, ""},
		"a scalar":                {result("scalar", `[0, "2"]`), check.Pass, ""},
		"above":                   {vector("2", "5.5"), check.Fail, `g0 is 5.5, above its max of 5, for {node="n1"}`},
		"below":                   {vector("0"), check.Fail, "below its min of 1"},
		"infinite":                {vector("+Inf"), check.Fail, "above its max"},
		"empty":                   {vector(), check.Unknown, "no data"},
		"NaN":                     {vector("NaN", "2"), check.Unknown, "NaN"},
		"a NaN scalar":            {result("scalar", `[0, "NaN"]`), check.Unknown, "NaN"},
		"NaN beside a failure":    {vector("NaN", "6"), check.Fail, "is 6"},
		"a histogram":             {result("vector", `[{"metric": {}, "histogram": [0, {"count": "1", "sum": "1"}]}]`), check.Unknown, "histogram"},
		"a range":                 {result("matrix", "[]"), check.Unknown, "instant vector"},
		"partial":                 {warned(vector("2")), check.Unknown, "a store is away"},
		"partial, with a failure": {warned(vector("6")), check.Fail, "is 6"},
		"a refused query":         {`{"status": "error", "errorType": "bad_data", "error": "parse error"}`, check.Unknown, "parse error"},
		"a login page":            {"<html>", check.Unknown, "g0 cannot be evaluated"},
	} {
		t.Run(name, func(t *testing.T) { expect(t, p.Evaluate(t.Context(), gateFor(c.response), nil), c.want, c.detail) })
	}
}

func TestPrometheusThatIsDownNeitherPassesNorFails(t *testing.T) {
	p, server := mock(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	expect(t, p.Evaluate(t.Context(), gateFor("up"), nil), check.Unknown, "503")
	server.Close()
	answer := p.Evaluate(t.Context(), gateFor("up"), nil)
	expect(t, answer, check.Unknown, "cannot be reached")
	if strings.Contains(answer.Detail, "private") {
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

func TestACheckThatNothingRunsIsUnknown(t *testing.T) {
	expect(t, (&Evaluator{}).Check(t.Context(), nil, check.Request{Kind: "Job"}), check.Unknown, "Job")
}

func TestPrometheusAddress(t *testing.T) {
	for _, address := range []string{"prometheus:9090", "ftp://prometheus", "http://", "http://a b"} {
		if _, err := NewPrometheus(address); err == nil {
			t.Errorf("%q was accepted", address)
		}
	}
	expect(t, (&Evaluator{}).Check(t.Context(), nil, check.Request{Kind: check.Prometheus}), check.Unknown, "no Prometheus address")
}

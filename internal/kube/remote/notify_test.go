package remote_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"rollcall.dev/rollcall/internal/analysis/notice"
	"rollcall.dev/rollcall/internal/files/endpoints"
	"rollcall.dev/rollcall/internal/kube/remote"
)

func TestAReceiversAnswers(t *testing.T) {
	type headers = map[string]string
	const limited = "answered 429 Too Many Requests"
	for name, c := range map[string]struct {
		status  int
		headers headers
		body    string
		want    notice.Result
	}{
		"accepted":      {202, nil, "", notice.Result{}},
		"seconds":       {429, headers{"Retry-After": "30"}, "", notice.Result{Failure: limited, Pause: 30 * time.Second}},
		"a wrong clock": {429, headers{"Date": "Mon, 01 Jan 2001 00:00:00 GMT", "Retry-After": "Mon, 01 Jan 2001 00:02:00 GMT"}, "", notice.Result{Failure: limited, Pause: 2 * time.Minute}},
		"a past date":   {429, headers{"Retry-After": "Mon, 01 Jan 2001 00:02:00 GMT"}, "", notice.Result{Failure: limited}},
		"nonsense":      {429, headers{"Retry-After": "-1"}, "", notice.Result{Failure: limited}},
		"for ever":      {429, headers{"Retry-After": "99999999999999999999999"}, "", notice.Result{Failure: limited, Pause: (1<<31 - 1) * time.Second}},
		"unavailable":   {503, headers{"Retry-After": "5"}, "", notice.Result{Failure: "answered 503 Service Unavailable", Pause: 5 * time.Second}},
		"Slack's fault": {500, nil, "rollup_error", notice.Result{Failure: "answered 500 Internal Server Error (rollup_error)"}},
		"our fault":     {400, nil, "invalid_payload", notice.Result{Failure: "answered 400 Bad Request (invalid_payload)", Final: true}},
		"retired":       {410, nil, "channel_is_archived", notice.Result{Failure: "answered 410 Gone (channel_is_archived)", Final: true, Pause: time.Hour}},
		"turned off":    {404, nil, "no_active_hooks", notice.Result{Failure: "answered 404 Not Found (no_active_hooks)", Final: true}},
		"an echo":       {404, nil, "no %2Fhush here", notice.Result{Failure: "answered 404 Not Found", Final: true}},
		"a redirect":    {307, headers{"Location": "/hush2"}, "", notice.Result{Failure: "answered 307 Temporary Redirect, and redirects are not followed", Final: true}},
		"a bad one":     {307, headers{"Location": "/hush%"}, "", notice.Result{Failure: "cannot be reached: the request failed"}},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodPost || r.URL.Path != "/hush" || r.Header.Get("Content-Type") != "application/json" {
				t.Errorf("%s: got %s %s as %s", name, r.Method, r.URL, r.Header.Get("Content-Type"))
			}
			for key, value := range c.headers {
				w.Header().Set(key, value)
			}
			w.WriteHeader(c.status)
			_, _ = w.Write([]byte(c.body))
		}))
		path := filepath.Join(t.TempDir(), "endpoints.yaml")
		if err := os.WriteFile(path, []byte("notifications: [{name: a, format: Slack, url: '"+server.URL+"/hush'}]"), 0o600); err != nil {
			t.Fatal(err)
		}
		file, err := endpoints.Load(path)
		if err != nil {
			t.Fatal(err)
		}
		if got := remote.Notify(t.Context(), file.Notifications[0], notice.Cluster{}, notice.NewTest("1", time.Now())); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
		server.Close()
	}
}

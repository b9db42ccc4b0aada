package remote

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"rollcall.dev/rollcall/internal/files/endpoints"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/check"
)

// load reads a file of endpoints, beside which lies one named token.
func load(t *testing.T, format string, args ...any) Endpoints {
	t.Helper()
	dir := t.TempDir()
	for name, content := range map[string]string{"endpoints.yaml": fmt.Sprintf(format, args...), "token": "from-a-file\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	file, err := endpoints.Load(filepath.Join(dir, "endpoints.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	return Endpoints(file)
}

func post(ctx context.Context, t *testing.T, address string) check.Result {
	t.Helper()
	e := load(t, `gates: [{name: tests, url: "%s/hooks/private?key=letmein", httpConfig: {follow_redirects: true, authorization: {credentials_file: token}}}]`, address)
	result := e.Post(ctx, &cluster.DaemonSet{Namespace: "ops", Name: "agent"}, check.Request{
		Gate: "smoke", Endpoint: "tests", Revision: &revision.Revision{Hash: "new"}, Stable: &revision.Revision{Hash: "old"},
		Stage: check.StageWaveEnd, Wave: "canary", Nodes: []string{"n1"},
	})
	for _, secret := range []string{"127.0.0.1", "private", "letmein", "from-a-file"} {
		if strings.Contains(result.Detail, secret) {
			t.Errorf("%q shows %s", result.Detail, secret)
		}
	}
	return result
}

func TestTroubleWithCredentialsIsNotBlamedOnTheEndpoint(t *testing.T) {
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("scope") == "hang" {
			<-r.Context().Done()
		}
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer issuer.Close()
	token := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(token, []byte("a"), 0o600); err != nil {
		t.Fatal(err)
	}
	e := load(t, `gates:
- {name: refused, url: %[1]s, httpConfig: {oauth2: {client_id: a, token_url: %[1]s}}}
- {name: hung, url: %[1]s, httpConfig: {oauth2: {client_id: a, token_url: %[1]s, scopes: [hang]}}}
- {name: lost, url: %[1]s, httpConfig: {bearer_token_file: %[2]s}}`, issuer.URL, token)
	if err := os.Remove(token); err != nil {
		t.Fatal(err)
	}
	ask := func(ctx context.Context, endpoint, want string) {
		expect(t, e.Post(ctx, &cluster.DaemonSet{}, check.Request{Endpoint: endpoint, Revision: &revision.Revision{}}), check.Unknown, "was not asked, as "+want)
	}
	ask(t.Context(), "refused", "the OAuth2 server gave no token")
	ask(t.Context(), "lost", "a file that its httpConfig names cannot be read")

	// No request waits past its own time for another's token.
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	var all sync.WaitGroup
	start := time.Now()
	for range 3 {
		all.Go(func() { ask(ctx, "hung", "the OAuth2 server did not answer in time") })
	}
	if all.Wait(); time.Since(start) >= webhookTimeout {
		t.Errorf("the requests took %s", time.Since(start))
	}
}

func TestWebhookAnswers(t *testing.T) {
	answers := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) }
	}
	endless := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			for w.WriteHeader(status); r.Context().Err() == nil; {
				fmt.Fprint(w, strings.Repeat("x", 1<<16))
			}
		}
	}
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		want    check.State
		detail  string
	}{
		"200":                {answers(200, "fine"), check.Pass, ""},
		"204":                {answers(204, ""), check.Pass, ""},
		"412":                {answers(412, "3 probes\nlost"), check.Fail, `smoke answered 412 Precondition Failed: "3 probes lost"`},
		"412 with an escape": {answers(412, "\x1b[2J\xff"), check.Fail, `: "\x1b[2J\xff"`},
		"412 at length":      {answers(412, strings.Repeat("x", 5000)), check.Fail, `: "` + strings.Repeat("x", maxQuote) + `..."`},
		"412 without end":    {endless(412), check.Fail, "412"},
		"200 without end":    {endless(200), check.Unknown, "more than 1 MiB"},
		"401":                {answers(401, "private"), check.Unknown, "the endpoint tests answered 401 Unauthorized"},
		"503":                {answers(503, ""), check.Unknown, "503"},
		"412 that repeats the request": {func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, fmt.Sprint("saw ", r.Host, r.URL, " ", r.Header.Get("Authorization")), http.StatusPreconditionFailed)
		}, check.Fail, "saw (hidden)"},
		"200 that is cut off": {func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "10") }, check.Unknown, "closed the connection"},
		"a hang-up":           {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, check.Unknown, "has not passed"},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(c.handler)
			defer server.Close()
			expect(t, post(t.Context(), t, server.URL), c.want, c.detail)
		})
	}
}

func TestWebhookRequest(t *testing.T) {
	sent := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		sent <- strings.Join([]string{r.Method, r.URL.String(), r.Header.Get("Authorization"), r.Header.Get("Content-Type"), string(body)}, " ")
	}))
	defer server.Close()
	expect(t, post(t.Context(), t, server.URL), check.Pass, "")
	want := `POST /hooks/private?key=letmein Bearer from-a-file application/json {"gate":"smoke","namespace":"ops","daemonSet":"agent",` +
		`"targetRevision":"new","stableRevision":"old","stage":"WaveEnd","wave":"canary","nodes":["n1"]}`
	if got := <-sent; got != want {
		t.Errorf("sent %s\nwant %s", got, want)
	}
}

func TestWebhookRedirectIsNotFollowed(t *testing.T) {
	var followed atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { followed.Store(true) }))
	defer elsewhere.Close()
	server := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer server.Close()
	if expect(t, post(t.Context(), t, server.URL), check.Unknown, "redirects are not followed"); followed.Load() {
		t.Error("the request went on")
	}
}

func TestNoAnswerIsNoPass(t *testing.T) {
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	expect(t, post(ctx, t, silent.URL), check.Unknown, "did not answer in time")
	expect(t, post(t.Context(), t, strings.Replace(silent.URL, "http", "https", 1)), check.Unknown, "does not speak TLS")
	silent.Close()
	expect(t, post(t.Context(), t, silent.URL), check.Unknown, "cannot be reached")

	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	expect(t, post(t.Context(), t, untrusted.URL), check.Unknown, "unknown authority")
}

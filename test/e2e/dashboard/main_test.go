// Package dashboard_test runs `rollcall dashboard` against a real control plane. The tests named Browser also need
// Chromium: `make test-browser` runs them.
package dashboard_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"sync/atomic"
	"testing"

	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/process"
	"rollcall.dev/rollcall/test/harness/proxy"
)

// sandbox has no controller of its own. Tests run one after another, and each starts the one it needs.
var sandbox *harness.Sandbox

func TestMain(m *testing.M) { harness.Main(m, &sandbox, harness.Options{}, 1) }

// server is a running `rollcall dashboard`.
type server struct {
	*process.Process

	// printed is the address that it gave, and origin is that without a path.
	printed, origin string
}

var printedAddress = regexp.MustCompile(`(?m)^(http://[^/\s]+)/\S*\n`)

// serve runs the dashboard on a free port, unless args name one.
func serve(t testing.TB, args ...string) server {
	t.Helper()
	cmd := sandbox.RollcallCommand(t, append([]string{"dashboard", "--listen=127.0.0.1:0"}, args...)...)
	// The test's context ends before its tabs are closed, and they would report the loss.
	cmd.Cancel = nil
	s := server{Process: sandbox.Spawn(t, "dashboard", cmd)}
	harness.Eventually(t, "the dashboard's address", func() error {
		if !s.Running() {
			t.Fatal(s.Died())
		}
		found := printedAddress.FindStringSubmatch(s.Log())
		if found == nil {
			return errors.New(s.Log())
		}
		s.printed, s.origin = found[0][:len(found[0])-1], found[1]
		return nil
	})
	return s
}

// front gives one address to dashboards that follow each other. A port that one let go could be taken by any process.
type front struct {
	*httptest.Server

	// target is nil while there is no dashboard.
	target atomic.Pointer[httputil.ReverseProxy]
}

func newFront(t *testing.T, first server) *front {
	f := &front{}
	f.lead(t, first)
	f.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		target := f.target.Load()
		if target == nil {
			panic(http.ErrAbortHandler)
		}
		target.ServeHTTP(w, r)
	}))
	t.Cleanup(f.Close)
	return f
}

func (f *front) lead(t *testing.T, to server) {
	address, err := url.Parse(to.origin)
	harness.Must(t, err)
	target := httputil.NewSingleHostReverseProxy(address)
	target.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	f.target.Store(target)
}

// link is a way to the API server that can be cut, or can hang.
type link struct {
	*proxy.Proxy

	down, hung atomic.Bool
	// writes counts the requests that were not reads.
	writes atomic.Int64
}

func newLink(t *testing.T) *link {
	l := &link{}
	l.Proxy = proxy.New(t, sandbox.Kubeconfig, func(w http.ResponseWriter, r *http.Request, server *httputil.ReverseProxy) {
		if r.Method != http.MethodGet {
			l.writes.Add(1)
		}
		if l.down.Load() {
			panic(http.ErrAbortHandler)
		}
		// What has hung stays so, even when new requests get through again.
		hang := func() {
			if l.hung.Load() {
				<-r.Context().Done()
			}
		}
		hang()
		server.ModifyResponse = func(response *http.Response) error {
			response.Body = hangingBody{response.Body, hang}
			return nil
		}
		server.ServeHTTP(w, r)
	})
	return l
}

type hangingBody struct {
	io.ReadCloser

	hang func()
}

func (b hangingBody) Read(p []byte) (int, error) {
	defer b.hang()
	return b.ReadCloser.Read(p)
}

func (l *link) cut() {
	l.down.Store(true)
	l.CloseClientConnections()
}

func (l *link) mend() { l.down.Store(false) }

func startController(t testing.TB) {
	t.Helper()
	sandbox.Controller(t, "--mode=replace", "--leader-elect=false")
}

// withAgent returns a scope in which the DaemonSet agent is available on every node.
func withAgent(t *testing.T, nodes int) *harness.Scope {
	t.Helper()
	startController(t)
	sc := sandbox.Scope(t, nodes)
	sc.CreateDaemonSet("agent", "agent:v1")
	sc.WaitRolledOut("agent", nodes)
	return sc
}

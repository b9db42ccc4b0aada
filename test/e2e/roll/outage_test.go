package roll_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"

	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/proxy"
	"rollcall.dev/rollcall/test/harness/simulate"
)

// link is a proxy to the API server that can fail.
type link struct {
	*proxy.Proxy

	flag string
	// While down is set every request fails. While deaf is set, watches of pods stay open and bring nothing.
	down, deaf atomic.Bool
}

func newLink(t *testing.T) *link {
	l := &link{}
	l.Proxy = proxy.New(t, sandbox.Kubeconfig, func(w http.ResponseWriter, r *http.Request, server *httputil.ReverseProxy) {
		if l.down.Load() {
			http.Error(w, "no route", http.StatusBadGateway)
			return
		}
		if proxy.IsWatch(r) && strings.HasSuffix(r.URL.Path, "/pods") {
			server.ModifyResponse = func(response *http.Response) error {
				response.Body = &deafBody{response.Body, &l.deaf}
				return nil
			}
		}
		server.ServeHTTP(w, r)
	})
	l.flag = "--kubeconfig=" + l.Kubeconfig
	return l
}

type deafBody struct {
	io.ReadCloser

	deaf *atomic.Bool
}

func (b *deafBody) Read(data []byte) (int, error) {
	for {
		if n, err := b.ReadCloser.Read(data); err != nil || !b.deaf.Load() {
			return n, err
		}
	}
}

func TestRollWaitsOutAnOutage(t *testing.T) {
	r, l := newRig(t, 2), newLink(t)
	r.setHeldV2()
	p := r.roll(l.flag).await("deleted pod")
	l.down.Store(true)
	l.CloseClientConnections()
	p.await("lost the cluster")
	r.letGo(r.Nodes[0])
	l.down.Store(false)
	r.letGo(r.Nodes[1])
	p.ends(0, "the cluster is back", "2 pods replaced")
	r.wantPeak(1)
}

func TestRollDoesNotActOnAWatchThatHasGoneSilent(t *testing.T) {
	r, l := newRig(t, 2), newLink(t)
	r.SetImage(app, v2)
	p := r.attend("roll", l.flag, "--confirm", "node", "--yes").await("Go on?")
	l.deaf.Store(true)
	r.SetPodBehavior(r.WaitPod(app, r.Nodes[0], v2).Name, simulate.Crash)
	harness.Eventually(t, "the canary to turn unready", func() error {
		if pod := r.WaitPod(app, r.Nodes[0], v2); harness.PodReady(pod) {
			return errors.New("it is ready")
		}
		return nil
	})
	p.answer("Go on?", "y\n").await("the watch of pods is more than 10s behind")
	l.deaf.Store(false)
	p.ends(1, "restarted more than 2 times")
	r.wantDeleted(r.Nodes[0])
	harness.Equal(t, "the annotations of the pod that stayed", r.WaitPod(app, r.Nodes[1], v1).Annotations, nil)
}

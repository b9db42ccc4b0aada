package rollout_test

import (
	"io"
	"net/http"
	"net/http/httputil"
	"path"
	"sync"
	"testing"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/proxy"
)

// laggingBody holds back what it has read for as long as lag is locked.
type laggingBody struct {
	io.ReadCloser

	lag *sync.RWMutex
}

func (b laggingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.lag.RLock()
	defer b.lag.RUnlock()
	return n, err
}

func TestALoosenedPolicyDoesNotReleaseTheTemplateThatWasJustReplaced(t *testing.T) {
	needCRD(t)
	var lag sync.RWMutex
	between := proxy.New(t, sandbox.ChartKubeconfig(t, harness.Replace), func(w http.ResponseWriter, r *http.Request, server *httputil.ReverseProxy) {
		if proxy.IsWatch(r) && path.Base(r.URL.Path) == "daemonsets" {
			server.ModifyResponse = func(response *http.Response) error {
				response.Body = laggingBody{response.Body, &lag}
				return nil
			}
		}
		server.ServeHTTP(w, r)
	})
	replace.startController(t, sandbox, "--kubeconfig="+between.Kubeconfig)
	r := newRig(t, sandbox, replace, 3)
	r.start(`rollout: {waves: [{name: canary, count: 1, soak: 0s, approval: Manual}, {name: others, soak: 0s}]}`)
	r.release("v2")
	r.await(v1alpha1.ReasonAwaitingApproval)

	func() {
		lag.Lock()
		defer lag.Unlock()
		r.release("v3")
		r.patchPolicy(`rollout: {waves: [{name: canary, count: 1, soak: 0s}, {name: others, soak: 0s}]}`)
		r.staysAt(r.Nodes[0])
	}()
	r.awaitStable("v3")
}

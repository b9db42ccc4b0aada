package rollout_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
)

// endpointsFlag writes a file of endpoints, and returns the flag that names it.
func endpointsFlag(t *testing.T, format string, args ...any) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "endpoints.yaml")
	harness.Must(t, os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o600))
	return "--endpoints=" + path
}

func TestWebhookGate(t *testing.T) {
	needCRD(t)
	const token, path = "planted-token", "/planted-path"
	var ready atomic.Bool
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var state struct{ Stage, Wave string }
		switch err := json.NewDecoder(r.Body).Decode(&state); {
		case err != nil || r.Header.Get("Authorization") != "Bearer "+token:
			w.WriteHeader(http.StatusBadRequest)
		case !ready.Load():
			http.Error(w, r.Host+r.URL.Path, http.StatusServiceUnavailable)
		case state.Stage == "WaveEnd" && state.Wave == "rest":
			http.Error(w, "probes lost, says "+r.Host+r.URL.Path+" to "+token, http.StatusPreconditionFailed)
		}
	}))
	t.Cleanup(service.Close)
	wantExit(t, sandbox.Rollcall(t, "controller", endpointsFlag(t, "gates:\n- name: tests\n  uri: %s", service.URL)), 2, "endpoints.yaml:3", "did you mean url?")
	controller := replace.startController(t, sandbox, "--v=7",
		endpointsFlag(t, "gates: [{name: tests, url: %q, httpConfig: {authorization: {credentials: %s}}}]", service.URL+path, token))

	r := newRig(t, sandbox, replace, 2)
	const spec = `rollout: {onFailure: Rollback, waves: [{name: canary, count: 1}], gates: {webhooks: [{name: smoke, endpoint: %s}]}}`
	r.install()
	r.applyPolicy(fmt.Sprintf(spec, "test"))
	r.await(v1alpha1.ReasonInvalidPolicy, `no endpoint named "test"`, "one of tests")
	r.applyPolicy(fmt.Sprintf(spec, "tests"))
	r.await(v1alpha1.ReasonUpToDate)

	r.release("v2")
	waiting := r.await(v1alpha1.ReasonGateUnknown, "503")
	harness.Equal(t, "the unknown gate", waiting.UnknownGate, "smoke")
	r.wantDeleted(r.Nodes[0])
	ready.Store(true)
	r.awaitRolledBack("v2", v1alpha1.ReasonWebhookGateFailed, "smoke", "probes lost")
	r.wantReached("v2", r.Nodes...)

	status := r.Sandbox.Rollcall(t, "status", "ds/"+agent, "--namespace="+r.Namespace).Stdout
	harness.Must(t, harness.Contains(status, "webhook smoke passes"))
	shown := waiting.Reason + status + controller.Log() + r.Kubectl("get", "dsp,events", "-o", "yaml")
	for _, secret := range []string{token, path, service.Listener.Addr().String()} {
		if strings.Contains(shown, secret) {
			t.Errorf("%s is shown in:\n%s", secret, shown)
		}
	}
}

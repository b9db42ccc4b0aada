package endpoints_test

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"k8s.io/client-go/util/cert"

	"rollcall.dev/rollcall/internal/files/endpoints"
	"rollcall.dev/rollcall/test/harness"
)

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func echoCredentials(w http.ResponseWriter, r *http.Request) {
	fmt.Fprint(w, r.Header.Get("Authorization"), r.Header.Values("X-Tenant"))
}

// asker returns a function that asks a Prometheus with some settings, and gives its answer.
func asker(t *testing.T, address, settings string) func() string {
	t.Helper()
	file, err := load(t, "prometheus: {url: '"+address+"', httpConfig: {"+settings+"}}")
	harness.Must(t, err)
	return func() string { return get(t, file.Prometheus, address) }
}

func get(t *testing.T, endpoint *endpoints.Endpoint, address string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	harness.Must(t, err)
	response, err := endpoint.Client.Do(request)
	harness.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	harness.Must(t, err)
	return string(body)
}

func TestCredentialsAreSentAsConfigured(t *testing.T) {
	server, token := serve(t, echoCredentials), harness.TempFile(t, "token", "first\n")
	issuer := serve(t, func(w http.ResponseWriter, r *http.Request) {
		id, secret, _ := r.BasicAuth()
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token": "%s-%s-%s"}`, id, secret, r.FormValue("scope"))
	})
	for settings, want := range map[string]string{
		"basic_auth: {username: u, password: p}":                                                     "Basic dTpw[]",
		"authorization: {type: Key, credentials_file: " + token + "}":                                "Key first[]",
		"http_headers: {x-tenant: {values: [a], files: [" + token + "]}}":                            "[a first]",
		"oauth2: {client_id: me, client_secret: s, scopes: [read], token_url: '" + issuer.URL + "'}": "Bearer me-s-read[]",
	} {
		harness.Equal(t, settings, asker(t, server.URL, settings)(), want)
	}
	ask := asker(t, server.URL, "bearer_token_file: "+token)
	harness.Must(t, os.WriteFile(token, []byte("second"), 0o600))
	harness.Equal(t, "a rotated token", ask(), "Bearer second[]")
}

func TestAFileOfCredentialsFromWindows(t *testing.T) {
	server := serve(t, echoCredentials)
	for encoding, content := range map[string]string{"UTF-8": "\ufeffab\r\n", "UTF-16": "\xff\xfea\x00b\x00\r\x00\n\x00"} {
		harness.Equal(t, encoding, asker(t, server.URL, "bearer_token_file: "+harness.TempFile(t, "token", content))(), "Bearer ab[]")
	}
}

func TestCredentialsDoNotFollowARedirectToAnotherServer(t *testing.T) {
	first := serve(t, http.RedirectHandler(serve(t, echoCredentials).URL, http.StatusFound).ServeHTTP)
	harness.Equal(t, "what the second server got", asker(t, first.URL, "bearer_token: t, http_headers: {X-Tenant: {secrets: [a]}}")(), "[]")
}

func TestCredentialsDoNotLeaveTLS(t *testing.T) {
	plain := serve(t, echoCredentials)
	file, err := load(t, "prometheus: {url: 'https://"+plain.Listener.Addr().String()+"', httpConfig: {bearer_token: t}}")
	harness.Must(t, err)
	harness.Equal(t, "what a request without TLS has", get(t, file.Prometheus, plain.URL), "[]")
}

func TestAProxyIsUsed(t *testing.T) {
	proxy := serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RequestURI) })
	target := serve(t, echoCredentials).URL + "/"
	harness.Equal(t, "what the proxy was asked for", asker(t, target, "proxy_url: '"+proxy.URL+"'")(), target)
}

func TestBothSidesShowTheirCertificates(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.TLS.PeerCertificates[0].DNSNames) }))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	t.Cleanup(server.Close)
	own, key, err := cert.GenerateSelfSignedCertKey("rollcall", nil, nil)
	harness.Must(t, err)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	settings := fmt.Sprintf("tls_config: {ca: %q, cert_file: %s, key: %q}", authority, harness.TempFile(t, "cert", string(own)), key)
	harness.Equal(t, "the client's name", asker(t, server.URL, settings)(), "[rollcall]")
}

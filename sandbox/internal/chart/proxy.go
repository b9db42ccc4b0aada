package chart

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"
)

// Proxy takes the place of the cluster's network, which a sandbox lacks. The API server sends it what is meant for any Service,
// and it passes all that to the controller's webhooks on loopback.
type Proxy struct {
	server http.Server
	// dir is short, as the path of a socket must be.
	dir      string
	webhooks atomic.Pointer[net.TCPAddr]
}

const egressConfig = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- name: cluster
  connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %q}}}
`

// StartProxy returns a proxy that the caller must Close.
func StartProxy() (*Proxy, error) {
	dir, err := os.MkdirTemp("", "rollcall-")
	if err != nil {
		return nil, err
	}
	p, socket := &Proxy{dir: dir}, filepath.Join(dir, "cluster")
	p.server.Handler, p.server.ReadHeaderTimeout = p, time.Minute
	listener, err := net.Listen("unix", socket)
	if err == nil {
		go p.server.Serve(listener) //nolint:errcheck // It ends only with Close.
		err = os.WriteFile(p.EgressConfig(), fmt.Appendf(nil, egressConfig, socket), 0o600)
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// EgressConfig returns the path of the file that has an API server use the proxy.
func (p *Proxy) EgressConfig() string { return filepath.Join(p.dir, "egress.yaml") }

// Close stops the proxy, and removes its files.
func (p *Proxy) Close() error { return errors.Join(p.server.Close(), os.RemoveAll(p.dir)) }

// NewPort finds a free port for the webhooks, and connects to that from now on.
func (p *Proxy) NewPort() (int, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, err
	}
	address, _ := listener.Addr().(*net.TCPAddr)
	p.webhooks.Store(address)
	return address.Port, listener.Close()
}

// ServeHTTP answers a CONNECT request.
func (p *Proxy) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	webhooks, err := net.DialTCP("tcp", nil, p.webhooks.Load())
	if err != nil {
		http.Error(w, "rollcall is not running", http.StatusBadGateway)
		return
	}
	defer webhooks.Close()
	caller, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer caller.Close()
	// Either side's error just ends the connection.
	_, _ = io.WriteString(caller, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(webhooks, caller)
		_ = webhooks.Close()
	}()
	_, _ = io.Copy(caller, webhooks)
}

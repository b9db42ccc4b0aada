package harness

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
)

// These ports lie below those that Linux and macOS hand out, so no connection and no listener on port 0 gets one.
const firstPort, ports = 20000, 10000

var portsTried atomic.Int64

// FreeAddress returns a loopback address that nothing listens on, and that no other test gets until this one ends.
func FreeAddress(t testing.TB) string {
	t.Helper()
	for range ports {
		address := fmt.Sprint("127.0.0.1:", firstPort+portsTried.Add(1)%ports)
		// Holding the UDP port of that number keeps other test processes off, and leaves the TCP port free.
		claim, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		if listener, err := net.Listen("tcp", address); err == nil {
			Must(t, listener.Close())
			return address
		}
	}
	t.Fatalf("no port from %d to %d is free on loopback", firstPort, firstPort+ports-1)
	return ""
}

// Fetch returns the body at a URL. Any status but 200 is an error.
func Fetch(url string) (string, error) {
	response, err := http.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", response.Status, body)
	}
	return string(body), err
}

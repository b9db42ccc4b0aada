package cli

import (
	"net"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"
)

func TestDashboardWarnsUnlessItIsOnLoopback(t *testing.T) {
	for _, c := range []struct {
		host, bound, address string
		warns                bool
	}{
		{"127.0.0.1", "127.0.0.1", "http://127.0.0.1:7655/", false},
		{"localhost", "127.0.0.1", "http://localhost:7655/", false},
		{"::1", "::1", "http://[::1]:7655/", false},
		{"", "::", "http://localhost:7655/", true},
		{"0.0.0.0", "0.0.0.0", "http://localhost:7655/", true},
		{"ops.example", "192.0.2.7", "http://ops.example:7655/", true},
	} {
		streams, _, stdout, stderr := genericiooptions.NewTestIOStreams()
		err := (&app{IOStreams: streams}).announce(c.host, &net.TCPAddr{IP: net.ParseIP(c.bound), Port: 7655}, "/")
		if err != nil || stdout.String() != c.address+"\n" || strings.Contains(stderr.String(), "no authentication") != c.warns {
			t.Errorf("host %q: stdout %q, stderr %q, error %v", c.host, stdout, stderr, err)
		}
	}
}

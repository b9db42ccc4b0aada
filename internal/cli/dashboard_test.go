package cli

import (
	"context"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/tools/clientcmd"

	"rollcall.dev/rollcall/test/harness"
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
		err := (&app{IOStreams: streams, connection: newConnection()}).announce(c.host, &net.TCPAddr{IP: net.ParseIP(c.bound), Port: 7655}, "/")
		if err != nil || stdout.String() != c.address+"\n" || strings.Contains(stderr.String(), "no authentication") != c.warns {
			t.Errorf("host %q: stdout %q, stderr %q, error %v", c.host, stdout, stderr, err)
		}
	}
}

// inFolderWith changes to a new folder, in which each file is a kubeconfig whose current context has the file's name.
func inFolderWith(t *testing.T, files ...string) string {
	folder := t.TempDir()
	t.Chdir(folder)
	for _, name := range files {
		harness.Must(t, os.WriteFile(name, []byte("current-context: "+name), 0o600))
	}
	return folder + string(filepath.Separator)
}

func connectionOf(t *testing.T, args ...string) *connection {
	c, flags := newConnection(), pflag.NewFlagSet("", pflag.ContinueOnError)
	c.addFlags(flags)
	harness.Must(t, flags.Parse(args))
	return c
}

func TestSuggestedCommandsSelectTheClusterWithoutItsSecrets(t *testing.T) {
	folder, home := inFolderWith(t, "a", "b", "home"), clientcmd.RecommendedHomeFile
	clientcmd.RecommendedHomeFile = folder + "home"
	defer func() { clientcmd.RecommendedHomeFile = home }()
	for _, c := range []struct {
		env  string
		args []string
		want connectionFlags
	}{
		{"", nil, connectionFlags{kubeconfig: folder + "home", context: "home"}},
		{"a", nil, connectionFlags{kubeconfig: folder + "a", context: "a"}},
		{"a", []string{"--kubeconfig=b", "--token=secret"}, connectionFlags{kubeconfig: folder + "b", context: "b"}},
		{"b" + string(filepath.ListSeparator) + "a", nil, connectionFlags{context: "b"}},
		{"absent", []string{"--context=c", "--cluster=d", "-s", "https://me:se@cret@api.example/k8s"}, connectionFlags{context: "c", cluster: "d", server: "https://api.example/k8s"}},
		{"absent", []string{"--as=me", "--as-group=a", "--as-group=b"}, connectionFlags{as: "me", groups: []string{"a", "b"}}},
		{"absent", []string{"-s", "me:secret@api.example:6443"}, connectionFlags{server: "api.example:6443"}},
		{"absent", []string{"-s", "https://api.example/clusters/me@prod"}, connectionFlags{server: "https://api.example/clusters/me@prod"}},
	} {
		t.Setenv("KUBECONFIG", c.env)
		if got := connectionOf(t, c.args...).resolvedFlags(); !slices.Equal(got.words(), c.want.words()) {
			t.Errorf("KUBECONFIG=%s %q: got %+v, want %+v", c.env, c.args, got, c.want)
		}
	}
	harness.Equal(t, "the flags", connectionFlags{kubeconfig: "/my files/a", context: "it's; $x", groups: []string{"ops"}}.words(),
		[]string{"--kubeconfig='/my files/a'", `--context='it'\''s; $x'`, "--as-group=ops"})
}

func TestErrorsNameTheServerWithoutItsPassword(t *testing.T) {
	t.Setenv("KUBECONFIG", inFolderWith(t)+"absent")
	c := connectionOf(t, "-s", "https://me:secret@api.example")
	_, err := c.config()
	harness.Must(t, err)
	for _, failure := range []error{apierrors.NewUnauthorized(""), &url.Error{Err: context.DeadlineExceeded}, &url.Error{Err: syscall.ECONNREFUSED}} {
		harness.Must(t, harness.Contains(c.describeError(failure).Error(), "the API server at https://api.example"))
	}
}

func TestADumpIsNamedOnlyIfItCanBeReadAgain(t *testing.T) {
	folder := inFolderWith(t, "a", "-")
	t.Setenv("KUBECONFIG", "a")
	a := &app{connection: connectionOf(t)}
	for from, want := range map[string][]string{"a .": {folder + "a", filepath.Clean(folder)}, "a -": nil, "/dev/stdin": nil, os.DevNull: nil} {
		in := &input{from: strings.Fields(from)}
		sel, err := a.selection(in, nil)
		harness.Must(t, err)
		source := a.dumpSource(in, sel)
		harness.Equal(t, "the paths of "+from, source.Connection.Dumps, want)
		harness.Equal(t, "the flags", source.Connection.Flags, nil)
	}
}

package cli_test

import (
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"rollcall.dev/rollcall/internal/cli"
	"rollcall.dev/rollcall/test/harness"
)

func TestWideIsRefusedWhereItWouldAddNothing(t *testing.T) {
	for _, command := range []string{"doctor", "why", "version"} {
		streams, _, out, errOut := genericiooptions.NewTestIOStreams()
		harness.Equal(t, command, cli.Main(t.Context(), []string{"rollcall", command, "--kubeconfig=testdata/no-such-file", "-o", "wide"}, streams), 2)
		harness.Must(t, harness.Contains(errOut.String(), `"wide"`, "the formats are json and yaml"))
		harness.Equal(t, "stdout", out.String(), "")
	}
}

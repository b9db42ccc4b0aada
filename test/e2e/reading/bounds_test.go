package reading_test

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"rollcall.dev/rollcall/test/harness"
)

func TestOversizedInputIsRefusedUnderAMemoryCap(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux counts mapped memory against ulimit -d")
	}
	rollcall, err := harness.RollcallBinary()
	harness.Must(t, err)
	for name, c := range map[string]struct{ writer, args, want string }{
		"an endless list":   {`echo items:; yes -- '- {apiVersion: v1, kind: Pod, metadata: {name: p}}'`, "status --from -", "stdin: larger than the limit of 2 GiB"},
		"endless noise":     {"base64 /dev/urandom", "plan -f -", "limit of 16 MiB for one YAML object"},
		"a string too long": {`printf '{"a": "'; yes x | head -c 200000000 | tr -d '\n'`, "explain --from /dev/stdin", "limit of 32 MiB for one object"},
	} {
		t.Run(name, func(t *testing.T) {
			script := "(" + c.writer + `) 2>/dev/null | (ulimit -d 786432 && exec "$0" ` + c.args + ")"
			cmd := exec.CommandContext(t.Context(), "sh", "-c", script, rollcall)
			cmd.Env = append(os.Environ(), "KUBECONFIG="+sandbox.Kubeconfig, "GOMAXPROCS=4")
			if got := harness.Run(t, cmd); got.ExitCode != 2 || !strings.Contains(got.Stderr, c.want) {
				t.Errorf("want exit code 2 and %q, got %d and %.500s", c.want, got.ExitCode, got.Stderr)
			}
		})
	}
}

func TestASignalEndsACommandWhoseStdinIsBlocked(t *testing.T) {
	for line, exit := range map[string]int{
		"plan -f -": 2, "status --from -": 2, "deletions --from -": 2, "dashboard --listen 127.0.0.1:0 --from -": 2, "roll ds/agent --policy -": 1,
	} {
		for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
			t.Run(line+", "+signal.String(), func(t *testing.T) {
				var stderr strings.Builder
				cmd := sandbox.RollcallCommand(t, strings.Fields(line)...)
				cmd.Stderr = &stderr
				stdin, err := cmd.StdinPipe()
				harness.Must(t, err)
				harness.Must(t, cmd.Start())
				// This is more than a pipe holds, so the command is reading when the write returns.
				_, err = stdin.Write([]byte(strings.Repeat("# more to come\n", 1<<17)))
				harness.Must(t, err)
				harness.Must(t, cmd.Process.Signal(signal))
				if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != exit || !strings.HasPrefix(stderr.String(), "error: interrupted") {
					t.Errorf("want exit code %d, got %v and %s", exit, cmd.ProcessState, &stderr)
				}
			})
		}
	}
}

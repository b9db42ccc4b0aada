package harness

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// Run runs cmd to its end. A non-zero exit code does not fail the test.
func Run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		Must(t, err)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: cmd.ProcessState.ExitCode()}
}

// Output runs cmd, which must succeed, and returns its stdout.
func Output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	result := Run(t, cmd)
	if result.ExitCode != 0 {
		t.Fatalf("%s: exit code %d\n%s%s", cmd, result.ExitCode, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// WithStdin gives cmd a text to read, and returns it.
func WithStdin(cmd *exec.Cmd, text string) *exec.Cmd {
	cmd.Stdin = strings.NewReader(text)
	return cmd
}

// TempFile writes a text to a file of that name, which lasts until the test ends, and returns its path.
func TempFile(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// Kubectl runs the real kubectl as the administrator, and returns its stdout. It must succeed.
func (s *Sandbox) Kubectl(t testing.TB, args ...string) string {
	t.Helper()
	return Output(t, s.KubectlCommand(t, args...))
}

// KubectlCommand prepares kubectl, for a test that gives it stdin or expects it to fail.
func (s *Sandbox) KubectlCommand(t testing.TB, args ...string) *exec.Cmd {
	return s.command(t, s.kubectl, args)
}

// Rollcall runs rollcall as the administrator.
func (s *Sandbox) Rollcall(t testing.TB, args ...string) Result {
	t.Helper()
	return Run(t, s.RollcallCommand(t, args...))
}

// RollcallCommand prepares rollcall, for a test that gives it stdin or signals.
func (s *Sandbox) RollcallCommand(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	rollcall, err := RollcallBinary()
	Must(t, err)
	return s.command(t, rollcall, args)
}

// Paste runs a command line that rollcall has suggested, in a shell that knows no cluster of its own.
func (s *Sandbox) Paste(t testing.TB, line string) Result {
	t.Helper()
	rollcall, err := RollcallBinary()
	Must(t, err)
	programs := t.TempDir()
	Must(t, os.Symlink(rollcall, filepath.Join(programs, "rollcall")))
	Must(t, os.Symlink(s.kubectl, filepath.Join(programs, "kubectl")))
	cmd := s.command(t, "sh", []string{"-c", line})
	cmd.Env = append(cmd.Env, "KUBECONFIG="+filepath.Join(programs, "none"), "PATH="+programs+string(os.PathListSeparator)+os.Getenv("PATH"))
	return Run(t, cmd)
}

// command keeps the developer's own kubeconfig, preferences and cache out of the test.
func (s *Sandbox) command(t testing.TB, path string, args []string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+s.Kubeconfig, "KUBERC=off", "KUBECACHEDIR="+filepath.Join(s.scratch, "cache"))
	return cmd
}

package harness

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"rollcall.dev/rollcall/test/harness/process"
)

const logLinesOnFailure = 80

// Controller runs `rollcall controller` until the test ends, and shows its log if the test fails.
// It has the rights that the chart gives its mode, and no metrics or health port, unless args say otherwise.
// It returns at once, without waiting for the controller to be ready.
func (s *Sandbox) Controller(t testing.TB, args ...string) *process.Process {
	t.Helper()
	p, err := s.startController(args)
	Must(t, err)
	endWithTest(t, p)
	return p
}

// ReleasedController is Controller with the binary of the LastRelease.
func (s *Sandbox) ReleasedController(t testing.TB, args ...string) *process.Process {
	t.Helper()
	p, err := s.startControllerOf(ReleasedBinary(t), args)
	Must(t, err)
	endWithTest(t, p)
	return p
}

// StartController is Controller for TestMain. A Scope whose test fails shows the log lines that name it.
func (s *Sandbox) StartController(args ...string) (*process.Process, error) {
	p, err := s.startController(args)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shared = append(s.shared, p)
	return p, nil
}

// ControllerKubeconfig returns the kubeconfig that Controller would use with these arguments.
func (s *Sandbox) ControllerKubeconfig(t testing.TB, args ...string) string {
	t.Helper()
	release, namespace := releaseFor(args)
	path, err := s.chartKubeconfig(t.Context(), release, namespace)
	Must(t, err)
	return path
}

func (s *Sandbox) startController(args []string) (*process.Process, error) {
	rollcall, err := RollcallBinary()
	if err != nil {
		return nil, err
	}
	return s.startControllerOf(rollcall, args)
}

func (s *Sandbox) startControllerOf(rollcall string, args []string) (*process.Process, error) {
	release, namespace := releaseFor(args)
	kubeconfig, err := s.chartKubeconfig(context.Background(), release, namespace)
	if err != nil {
		return nil, err
	}
	defaults := []string{"controller", "--kubeconfig=" + kubeconfig, "--metrics-bind-address=0", "--health-probe-bind-address=0"}
	return s.start("rollcall", exec.Command(rollcall, append(defaults, args...)...))
}

func (s *Sandbox) sharedControllers() []*process.Process {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.shared)
}

// Flags for the stock controller, which otherwise runs as under kubeadm: as StockUser, at 20 requests a second.
const (
	// FastStock raises its rate limit, for tests that share it or would only wait for it.
	FastStock = "--kube-api-qps=1000"
	// SharedUser has it act as system:kube-controller-manager, which the guard does not name.
	SharedUser = "--shared-user"
)

// Stock runs Kubernetes' DaemonSet controller until the test ends, with args for `rollcall-sandbox stock-controller`.
// The process is kube-controller-manager itself, so SIGTERM may end it with a non-zero status.
func (s *Sandbox) Stock(t testing.TB, args ...string) *process.Process {
	t.Helper()
	p, err := s.start("stock-controller", exec.Command(s.binary, append([]string{"stock-controller", "--dir=" + s.Dir}, args...)...))
	Must(t, err)
	endWithTest(t, p)
	return p
}

// Spawn runs any command until the test ends, and shows its log if the test fails.
func (s *Sandbox) Spawn(t testing.TB, name string, cmd *exec.Cmd) *process.Process {
	t.Helper()
	p, err := s.start(name, cmd)
	Must(t, err)
	endWithTest(t, p)
	return p
}

func endWithTest(t testing.TB, p *process.Process) {
	t.Cleanup(func() {
		_ = p.Stop() // The test may have killed it, or expected it to fail.
		if err := crashReport(p); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			t.Logf("the end of the log of %s:\n%s", p.Name, p.Tail(logLinesOnFailure))
		}
	})
}

var crash = regexp.MustCompile(`(?m)(^WARNING: DATA RACE|^panic: |^fatal error: |Observed a panic).*(\n.*){0,60}`)

// crashReport finds faults that a test could otherwise pass over.
func crashReport(p *process.Process) error {
	if report := crash.FindString(p.Log()); report != "" {
		return fmt.Errorf("%s crashed:\n%s", p.Name, report)
	}
	return nil
}

// WaitLog waits until a process has logged text.
func WaitLog(t testing.TB, p *process.Process, text string) {
	t.Helper()
	Eventually(t, fmt.Sprintf("%s to log %q", p.Name, text), func() error {
		running := p.Running()
		if strings.Contains(p.Log(), text) {
			return nil
		}
		if !running {
			t.Fatal(p.Died())
		}
		return errors.New(p.Tail(5))
	})
}

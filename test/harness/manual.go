package harness

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// Step is a command after the prompt of a console block in the manual, and the output that is shown below it.
type Step struct{ Heading, Command, Shown string }

// Steps returns those of a page, in order.
func Steps(t testing.TB, page string) (steps []Step) {
	t.Helper()
	text, err := os.ReadFile(InCheckout(t, page))
	Must(t, err)
	heading, language := "", ""
	for line := range strings.Lines(string(text)) {
		opens, fence := strings.CutPrefix(strings.TrimSpace(line), "```")
		switch command, prompted := strings.CutPrefix(line, "$ "); {
		case fence:
			language = opens
		case language == "" && strings.HasPrefix(line, "#"):
			heading = strings.Trim(line, "# \n")
		case language == "console" && prompted:
			steps = append(steps, Step{Heading: heading, Command: strings.TrimSpace(command)})
		case language == "console":
			steps[len(steps)-1].Shown += line
		}
	}
	return steps
}

var (
	// varying are what differs from run to run: hashes, the names of pods and nodes, times and durations.
	varying = regexp.MustCompile(`\b([4-9bcdf]{7,10}|(agent|cni)-\w{5}|node-\d+|[\d-]{10} [\d:]{8}|(\d+[hms])+)\b`)
	// onlyReads are the commands that a person would repeat until the cluster has caught up.
	onlyReads = regexp.MustCompile(`^(kubectl get|(go run \./cmd/)?rollcall (status|explain|plan|history|held))\b`)
)

// check fails unless the output has all that is shown, in order. Three dots stand for anything.
func (s Step) check(output string) error {
	rest := Unwrapped(varying.ReplaceAllString(output, "X"))
	for part := range strings.SplitSeq(varying.ReplaceAllString(s.Shown, "X"), "...") {
		var found bool
		if _, rest, found = strings.Cut(rest, Unwrapped(part)); !found {
			return fmt.Errorf("the manual shows\n%s\nbut the output is\n%s", s.Shown, output)
		}
	}
	return nil
}

// Follow runs the step in a folder, and checks its output. `go run ./cmd/rollcall` is the rollcall on the environment's PATH.
func (s Step) Follow(t testing.TB, dir string, env []string) {
	t.Helper()
	shell := func(flags string) *exec.Cmd {
		command, _, _ := strings.Cut(strings.Replace(s.Command, "go run ./cmd/", "", 1), " #")
		cmd := exec.CommandContext(t.Context(), "bash", "-c", "exec "+command+flags)
		cmd.Dir, cmd.Env = dir, env
		return cmd
	}
	run := func() error {
		result := Run(t, shell(""))
		// Exit code 1 of a command that only reads is an answer.
		if result.ExitCode > 1 || (result.ExitCode == 1 && !onlyReads.MatchString(s.Command)) {
			return fmt.Errorf("exit code %d:\n%s%s", result.ExitCode, result.Stdout, result.Stderr)
		}
		return s.check(result.Stderr + result.Stdout + result.Stderr)
	}
	switch {
	case strings.Contains(s.Command, "rollcall dashboard"):
		visitDashboard(t, shell(" --listen=127.0.0.1:0"))
	case onlyReads.MatchString(s.Command):
		Eventually(t, s.Command, run)
	default:
		if err := run(); err != nil {
			t.Fatalf("%s: %v", s.Command, err)
		}
	}
}

func visitDashboard(t testing.TB, cmd *exec.Cmd) {
	t.Helper()
	stdout, err := cmd.StdoutPipe()
	Must(t, err)
	Must(t, cmd.Start())
	address, err := bufio.NewReader(stdout).ReadString('\n')
	Must(t, err)
	_, err = Fetch(strings.TrimSpace(address))
	Must(t, err)
	Must(t, cmd.Process.Signal(os.Interrupt))
	Must(t, cmd.Wait())
}

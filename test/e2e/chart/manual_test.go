package chart_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"rollcall.dev/rollcall/test/harness"
)

// block is a fenced block of the manual.
type block struct {
	heading, language, text string
}

// manual returns the blocks of the pages that operate rollcall, in order.
var manual = sync.OnceValues(func() (blocks []*block, err error) {
	root, err := harness.Root()
	if err != nil {
		return nil, err
	}
	for _, page := range []string{"install.md", "runbooks.md", "replace-mode.md", "guides/gitops.md", "guides/on-call.md", "reference/chart.md", "reference/owners.md"} {
		text, err := os.ReadFile(filepath.Join(root, "docs", page))
		if err != nil {
			return nil, err
		}
		var heading string
		var open *block
		for line := range strings.Lines(string(text)) {
			language, fence := strings.CutPrefix(strings.TrimSpace(line), "```")
			switch {
			case fence && open == nil:
				open = &block{heading: heading, language: language}
			case fence:
				blocks, open = append(blocks, open), nil
			case open != nil:
				open.text += line
			case strings.HasPrefix(line, "#"):
				heading = strings.Trim(line, "# \n")
			}
		}
	}
	return blocks, nil
})

// ran holds the blocks that a test has taken.
var ran sync.Map

// section returns the text of the numbered blocks under a heading, counting from 1.
func section(t *testing.T, heading string, numbers ...int) string {
	t.Helper()
	all, err := manual()
	harness.Must(t, err)
	var under []*block
	for _, b := range all {
		if b.heading == heading {
			under = append(under, b)
		}
	}
	var text strings.Builder
	for _, number := range numbers {
		if number > len(under) {
			t.Fatalf("the manual has no block %d under %q", number, heading)
		}
		ran.Store(under[number-1], true)
		text.WriteString(under[number-1].text)
	}
	return text.String()
}

func everyBlockRan() error {
	all, err := manual()
	for _, b := range all {
		if _, ok := ran.Load(b); !ok && b.language == "sh" {
			err = errors.Join(err, fmt.Errorf("no test runs this block under %q:\n%s", b.heading, b.text))
		}
	}
	return err
}

// follow runs blocks of the manual, which must succeed, and returns their output.
func (c *cluster) follow(heading string, numbers ...int) string {
	c.t.Helper()
	return c.must(section(c.t, heading, numbers...))
}

func (c *cluster) must(script string) string {
	c.t.Helper()
	result := c.shell(script)
	if result.ExitCode != 0 {
		c.t.Fatalf("%s\nexit code %d\n%s%s", script, result.ExitCode, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// hookInterval is how often a command that is still running is checked for having started the uninstall's Job.
const hookInterval = 500 * time.Millisecond

// shell runs a script up to its first failure. Before each command, and after the last, the controller's process is
// brought in line with the Deployment.
func (c *cluster) shell(script string) harness.Result {
	c.t.Helper()
	asks, ask, errAsk := os.Pipe()
	answers, answer, errAnswer := os.Pipe()
	harness.Must(c.t, errors.Join(errAsk, errAnswer))
	defer asks.Close()
	defer answer.Close()

	// The manual's own timeouts suit real fleets.
	ctx, cancel := context.WithTimeout(c.t.Context(), 3*harness.Timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", "trap 'echo >&3; read -r <&4' DEBUG\n"+script)
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = &stdout, &stderr, []*os.File{ask, answers}
	cmd.Dir, cmd.Env = c.dir, c.env
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	harness.Must(c.t, errors.Join(cmd.Start(), ask.Close(), answers.Close()))
	for {
		harness.Must(c.t, asks.SetReadDeadline(time.Now().Add(hookInterval)))
		_, err := asks.Read(make([]byte, 1))
		if errors.Is(err, os.ErrDeadlineExceeded) {
			c.runHook()
			continue
		} else if err != nil {
			break
		}
		c.syncController()
		_, err = answer.WriteString("\n")
		harness.Must(c.t, err)
	}
	if err := cmd.Wait(); cmd.ProcessState == nil {
		c.t.Fatal(err)
	}
	c.syncController()
	return harness.Result{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: cmd.ProcessState.ExitCode()}
}

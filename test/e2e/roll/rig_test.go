package roll_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/creack/pty"
	appsv1 "k8s.io/api/apps/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

const (
	app      = "agent"
	v1       = "agent:v1"
	v2       = "agent:v2"
	crashing = "agent:crash"
	missing  = "agent:missing"
	// quiet is how long a test watches for what must not happen.
	quiet = 3 * time.Second
)

// rig is a scope with an OnDelete DaemonSet that runs v1, and an observer of its pods.
type rig struct {
	*harness.Scope

	t        *testing.T
	observer *harness.Observer
}

func newRig(t *testing.T, nodes int, edits ...func(*appsv1.DaemonSet)) *rig {
	t.Parallel()
	return rigIn(t, sandbox, nodes, edits...)
}

func rigIn(t *testing.T, s *harness.Sandbox, nodes int, edits ...func(*appsv1.DaemonSet)) *rig {
	sc := s.Scope(t, nodes)
	sc.CreateDaemonSet(app, v1, slices.Insert(edits, 0, harness.OnDelete)...)
	sc.WaitRolledOut(app, nodes)
	return &rig{Scope: sc, t: t, observer: sc.Observe(app)}
}

// setHeldV2 sets v2, so that its pods stay unready until they are let go.
func (r *rig) setHeldV2() {
	r.UpdateDaemonSet(app, func(ds *appsv1.DaemonSet) {
		ds.Spec.Template.Spec.Containers[0].Image = v2
		ds.Spec.Template.Annotations = map[string]string{simulate.BehaviorKey: string(simulate.Unready)}
	})
}

func (r *rig) letGo(nodes ...string) {
	r.t.Helper()
	for _, node := range nodes {
		r.SetPodBehavior(r.WaitPod(app, node, v2).Name, simulate.Healthy)
	}
}

func (r *rig) deleted() []string { return r.observer.History().Deletions().Nodes() }

func (r *rig) wantDeleted(nodes ...string) {
	r.t.Helper()
	harness.Equal(r.t, "the nodes whose pod was deleted", r.deleted(), nodes)
}

func (r *rig) wantNoMoreDeletedThan(n int) {
	r.t.Helper()
	harness.Consistently(r.t, quiet, "no further deletion", func() error {
		if deleted := r.deleted(); len(deleted) != n {
			return fmt.Errorf("want %d deletions, got those on %v", n, deleted)
		}
		return nil
	})
}

func (r *rig) wantPeak(nodes int) {
	r.t.Helper()
	if peak := r.observer.History().PeakUnavailable(r.Nodes); peak > nodes {
		r.t.Errorf("%d nodes were unavailable at once, want at most %d", peak, nodes)
	}
}

func (r *rig) wantCause(cause string) {
	r.t.Helper()
	for _, deletion := range r.observer.History().Deletions() {
		claimed, _, _ := strings.Cut(deletion.Pod.Annotations[cluster.DeletionCauseAnnotation], " ")
		harness.Equal(r.t, "the cause on "+deletion.Pod.Name, claimed, cause)
	}
}

func (r *rig) file(text string) string { return harness.TempFile(r.t, "policy.yaml", text) }

func policyOf(spec string) string {
	return "apiVersion: rollcall.dev/v1alpha1\nkind: DaemonSetPolicy\nmetadata: {name: " + app + "}\nspec:\n" + spec + "\n"
}

// run is a command under way.
type run struct {
	t    *testing.T
	cmd  *exec.Cmd
	keys io.Writer
	done chan struct{}

	mutex sync.Mutex
	raw   strings.Builder
}

func (r *rig) prepare(verb string, args []string) *run {
	cmd := r.Sandbox.RollcallCommand(r.t, append([]string{verb, "ds/" + app, "-n", r.Namespace}, args...)...)
	return &run{t: r.t, cmd: cmd, done: make(chan struct{})}
}

// start runs a command with no terminal.
func (r *rig) start(verb string, args ...string) *run {
	p := r.prepare(verb, args)
	p.cmd.Stdout, p.cmd.Stderr = p, p
	harness.Must(r.t, p.cmd.Start())
	go func() { _ = p.cmd.Wait(); close(p.done) }()
	return p
}

// brisk turns off the default canary and its soak, for tests of something else. Later flags override these.
func brisk(args []string) []string {
	if slices.Contains(args, "--policy") {
		return args
	}
	return append([]string{"--canary=0", "--soak=0", "--pre-pull=Never"}, args...)
}

func (r *rig) roll(args ...string) *run { return r.start("roll", append(brisk(args), "--yes")...) }

// attend runs a command on a terminal of 80 columns.
func (r *rig) attend(verb string, args ...string) *run {
	if verb == "roll" {
		args = brisk(args)
	}
	p := r.prepare(verb, args)
	p.cmd.Env = append(p.cmd.Env, "TERM=xterm")
	terminal, err := pty.StartWithSize(p.cmd, &pty.Winsize{Cols: 80, Rows: 40})
	harness.Must(r.t, err)
	p.keys = terminal
	go func() {
		_, _ = io.Copy(p, terminal) // It ends with an error when the command does.
		_, _ = p.cmd.Wait(), terminal.Close()
		close(p.done)
	}()
	return p
}

func (p *run) Write(data []byte) (int, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.raw.Write(data)
}

func (p *run) output() string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.raw.String()
}

var spaces = regexp.MustCompile(`\s+`)

// said reports whether the output has a text, however it was wrapped and styled.
func (p *run) said(text string) bool {
	return strings.Contains(spaces.ReplaceAllString(ansi.Strip(p.output()), " "), text)
}

func (p *run) await(text string) *run {
	p.t.Helper()
	harness.Eventually(p.t, fmt.Sprintf("the output %q", text), func() error {
		if !p.said(text) {
			return fmt.Errorf("so far:\n%s", ansi.Strip(p.output()))
		}
		return nil
	})
	return p
}

func (p *run) answer(question, keys string) *run {
	p.t.Helper()
	_, err := io.WriteString(p.await(question).keys, keys)
	harness.Must(p.t, err)
	return p
}

func (p *run) signal(signal os.Signal) *run {
	harness.Must(p.t, p.cmd.Process.Signal(signal))
	return p
}

// ends waits for the end, and checks the exit code and that the output has each text.
func (p *run) ends(code int, texts ...string) *run {
	p.t.Helper()
	return p.endsWithin(2*harness.Timeout, code, texts...)
}

func (p *run) endsWithin(limit time.Duration, code int, texts ...string) *run {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(limit):
		p.t.Fatalf("%s did not end:\n%s", p.cmd, ansi.Strip(p.output()))
	}
	lacking := slices.DeleteFunc(slices.Clone(texts), p.said)
	if got := p.cmd.ProcessState.ExitCode(); got != code || len(lacking) > 0 {
		p.t.Fatalf("%s: exit code %d, want %d; the output lacks %q:\n%s", p.cmd, got, code, lacking, ansi.Strip(p.output()))
	}
	return p
}

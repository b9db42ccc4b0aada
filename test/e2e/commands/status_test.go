package commands_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/explain"
	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

// outputIs checks the exit code, and that stdout or stderr has each phrase, wherever lines were broken.
func outputIs(result harness.Result, code int, phrases ...string) error {
	output := result.Stdout + result.Stderr
	if result.ExitCode != code {
		return fmt.Errorf("exit code %d, want %d:\n%s", result.ExitCode, code, output)
	}
	for _, phrase := range phrases {
		if err := harness.Contains(harness.Unwrapped(output), harness.Unwrapped(phrase)); err != nil {
			return err
		}
	}
	return nil
}

func wantOutput(t *testing.T, result harness.Result, code int, phrases ...string) {
	t.Helper()
	harness.Must(t, outputIs(result, code, phrases...))
}

// running is a command in the background, whose output so far can be read.
type running struct {
	t   *testing.T
	cmd *exec.Cmd
	dir string
}

func inBackground(t *testing.T, sc *harness.Scope, args ...string) *running {
	t.Helper()
	r := &running{t, sc.Sandbox.RollcallCommand(t, append(args, "-n", sc.Namespace)...), t.TempDir()}
	create := func(name string) *os.File {
		file, err := os.Create(filepath.Join(r.dir, name))
		harness.Must(t, err)
		t.Cleanup(func() { _ = file.Close() })
		return file
	}
	r.cmd.Stdout, r.cmd.Stderr = create("stdout"), create("stderr")
	harness.Must(t, r.cmd.Start())
	return r
}

func (r *running) soFar() harness.Result {
	stdout, outErr := os.ReadFile(filepath.Join(r.dir, "stdout"))
	stderr, errErr := os.ReadFile(filepath.Join(r.dir, "stderr"))
	harness.Must(r.t, errors.Join(outErr, errErr))
	return harness.Result{Stdout: string(stdout), Stderr: string(stderr)}
}

func (r *running) await(phrase string) {
	r.t.Helper()
	harness.Eventually(r.t, "the output", func() error { return outputIs(r.soFar(), 0, phrase) })
}

func (r *running) end() harness.Result {
	_ = r.cmd.Wait() // The exit code tells.
	result := r.soFar()
	result.ExitCode = r.cmd.ProcessState.ExitCode()
	return result
}

func TestStatusNamesTheNodesAndCauseOfAStalledRollout(t *testing.T) {
	t.Parallel()
	sc := sandbox.Scope(t, 6)
	sc.CreateDaemonSet("agent", "agent:v1", pt.Budget("2", "0"))
	sc.WaitRolledOut("agent", 6)
	sc.SetImage("agent", "agent:crash")

	var bad []string
	explainedBothWays(t, sc, "json", func(r *explain.Report) error {
		bad = nil
		for _, pod := range sc.Pods("agent") {
			if pod.Spec.Containers[0].Image == "agent:crash" {
				bad = append(bad, pod.Spec.NodeName)
			}
		}
		if slices.Sort(bad); len(bad) != 2 {
			return fmt.Errorf("the new image is on %v", bad)
		}
		errs := []error{phaseIs(r, explain.Stalled, explain.BadRelease)}
		for _, node := range sc.Nodes {
			if slices.Contains(bad, node) {
				errs = append(errs, nodeIs(r, node, fleet.Failing, "CrashLoop: exit code 1"))
			} else {
				errs = append(errs, nodeIs(r, node, fleet.Available, "WaitingForSlot: waiting for its turn, after "+strings.Join(bad, ", ")))
			}
		}
		return errors.Join(errs...)
	})
	// Between its first crashes, a container counts as starting.
	harness.Eventually(t, "status to name the nodes", func() error {
		return errors.Join(
			outputIs(sandbox.Rollcall(t, "status", "-n", sc.Namespace), 1, "agent Stalled 4/6 2/6 bad release: crash loop on "+strings.Join(bad, ", ")),
			outputIs(sandbox.Rollcall(t, "status", "agent", "-n", sc.Namespace, "--wait", "--timeout=1ms"), 1,
				"timed out after 1ms", "Failing 2 nodes: "+strings.Join(bad, ", "), "keeps crashing", "--to-revision=1"),
		)
	})

	sc.Kubectl("rollout", "undo", "ds/agent", "--to-revision=1")
	wantOutput(t, sandbox.Rollcall(t, "status", "agent", "-n", sc.Namespace, "--wait", "--timeout=90s"), 0, "rolled out: 6/6 available, 6/6 updated")
}

// status starts with the pods of one namespace, and must add the others before it answers.
func TestStatusWaitNamesAPodOfAnotherNamespaceThatIsInTheWay(t *testing.T) {
	t.Parallel()
	sc, other := sandbox.Scope(t, 1), sandbox.Scope(t, 0)
	holdHostPort(other, sc.Nodes[0])
	sc.CreateDaemonSet("agent", "agent:v1", pt.HostPort)
	harness.Eventually(t, "status to name the pod", func() error {
		return outputIs(sandbox.Rollcall(t, "status", "agent", "-n", sc.Namespace, "--wait", "--timeout=1ms"), 1, "is held by pod "+other.Namespace+"/exporter")
	})
}

func TestStatusBlamesTheNodeWhenTheReleaseWorksElsewhere(t *testing.T) {
	t.Parallel()
	sc := sandbox.Scope(t, 3)
	sc.SetNodeBehavior(sc.Nodes[1], simulate.Crash)
	sc.CreateDaemonSet("agent", "agent:v1")
	harness.Eventually(t, "the diagnosis", func() error {
		return outputIs(sandbox.Rollcall(t, "status", "ds/agent", "-n", sc.Namespace), 1, "Degraded", "bad node", "Failing "+sc.Nodes[1])
	})
}

func TestStatusWaitsUnderOnDeleteAndExplainShowsWhatIsOutdated(t *testing.T) {
	t.Parallel()
	sc := sandbox.Scope(t, 2)
	sc.CreateDaemonSet("agent", "agent:v1", pt.OnDelete)
	sc.WaitRolledOut("agent", 2)
	sc.UpdateDaemonSet("agent", func(ds *appsv1.DaemonSet) {
		ds.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "LOG_LEVEL", Value: "debug"}}
	})
	waiter, watcher := inBackground(t, sc, "status", "agent", "--wait", "--timeout=3m"), inBackground(t, sc, "status", "--watch")
	waiter.await("Waiting: 2/2 available, 0/2 updated")
	watcher.await("Waiting: 2/2 available, 0/2 updated")

	pods := sc.Pods("agent")
	sc.Kubectl("delete", "pod", pods[0].Name)
	explainedBothWays(t, sc, "json", func(r *explain.Report) error {
		return errors.Join(phaseIs(r, v1alpha1.PhaseWaiting, ""), nodeIs(r, pods[0].Spec.NodeName, fleet.Available),
			nodeIs(r, pods[1].Spec.NodeName, fleet.Available, "OnDelete: only when someone deletes it"))
	})
	outdated := explained(t, sc, "--outdated", "--show-values")
	if len(outdated.Nodes) != 1 || outdated.Nodes[0].Pod != pods[1].Name || len(outdated.OldRevisions) != 1 ||
		fmt.Sprint(outdated.OldRevisions[0].Differences) != `[spec.containers[main].env[LOG_LEVEL]: added {"name":"LOG_LEVEL","value":"debug"}]` {
		t.Errorf("want only pod %s, lacking LOG_LEVEL; got %+v", pods[1].Name, outdated)
	}

	sc.Kubectl("delete", "pod", pods[1].Name)
	wantOutput(t, waiter.end(), 0, "rolled out: 2/2 available, 2/2 updated")
	watcher.await("Stable: 2/2 available, 2/2 updated")
	harness.Must(t, watcher.cmd.Process.Signal(os.Interrupt))
	if result := watcher.end(); result.ExitCode != 0 || result.Stderr != "" || strings.Contains(result.Stdout, "\x1b") {
		t.Errorf("want plain lines on stdout and exit code 0, got %+v", result)
	}
}

// The test writes the policy's status itself. It has a cluster of its own, so that the others have nothing installed.
func TestStatusWaitsForAPolicysCurrentStatusAndEndsAtAHalt(t *testing.T) {
	t.Parallel()
	own := harness.New(t, harness.Options{Stock: true})
	own.InstallCRDs(t)
	sc := own.Scope(t, 1)
	sc.CreateDaemonSet("agent", "agent:v1")
	// This comes before the wait begins: its watch of policies could overtake that of DaemonSets.
	sc.SetImage("agent", "agent:v2")
	sc.WaitRolledOut("agent", 1)
	sc.ApplyPolicy("agent", "{rollout: {}}")
	report := func(status string) {
		sc.Kubectl("patch", "daemonsetpolicy", "agent", "--subresource=status", "--type=merge", "-p", "status: "+status)
	}

	waiter := inBackground(t, sc, "status", "agent", "--wait", "--timeout=3m")
	waiter.await("no controller has seen the policy")
	report("{observedGeneration: 1, observedDaemonSetGeneration: 1, phase: Stable}")
	waiter.await("1/1 available, 1/1 updated; the controller has not yet seen the change to the DaemonSet")
	report(`{observedDaemonSetGeneration: 2, phase: Halted, reason: the gate drops failed, targetRevision: v2,
		failedRevisions: [{revision: v2, reason: MetricOutOfRange, time: "2026-03-06T11:58:00.000000Z"}]}`)
	wantOutput(t, waiter.end(), 1, "the rollout failed", "the gate drops failed", "MetricOutOfRange")
}

func TestKubectlRunsAndCompletesThePlugin(t *testing.T) {
	t.Parallel()
	sc := sandbox.Scope(t, 1)
	sc.CreateDaemonSet("log-shipper", "shipper:v1")
	sc.WaitRolledOut("log-shipper", 1)
	rollcall, err := harness.RollcallBinary()
	harness.Must(t, err)
	dir := t.TempDir()
	for _, name := range []string{"kubectl-rollcall", "kubectl_complete-rollcall"} {
		harness.Must(t, os.Symlink(rollcall, filepath.Join(dir, name)))
	}
	kubectl := func(args ...string) harness.Result {
		cmd := sandbox.KubectlCommand(t, args...)
		cmd.Env = append(cmd.Env, "PATH="+dir)
		return harness.Run(t, cmd)
	}

	wantOutput(t, kubectl("rollcall", "status", "-n", sc.Namespace), 0, "log-shipper Stable 1/1 1/1")
	wantOutput(t, kubectl("rollcall", "status", "log-shipper"), 2, "not found in namespace default; did you mean -n "+sc.Namespace+"?")
	wantOutput(t, kubectl("rollcall", "explain", "--help"), 0, "kubectl rollcall explain [NAME")
	for typed, want := range map[string]string{
		"stat":                                 "status",
		"status -n " + sc.Namespace + " lo":    "log-shipper :4",
		"explain -n " + sc.Namespace + " ds/":  "ds/log-shipper :4",
		"explain node/" + sc.Namespace + "-no": "node/" + sc.Nodes[0] + " :4",
		"explain --state F":                    "Failing",
		"status -n " + sc.Namespace:            sc.Namespace,
	} {
		wantOutput(t, kubectl(append([]string{"__complete", "rollcall"}, strings.Fields(typed)...)...), 0, want)
	}
}

// Package test checks the built rollcall-sandbox from outside.
package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

func TestWithStock(t *testing.T) {
	s := harness.New(t, harness.Options{Nodes: 2, Stock: true})
	for name, test := range map[string]func(*testing.T, *harness.Sandbox){
		"images": testImages, "overrides": testOverrides, "grace period": testGracePeriod, "node down": testNodeDown,
		"pressure": testPressure, "RBAC": testRBAC, "kubectl plugin": testPlugin, "node commands": testNodeCommands, "refusals": testRefusals,
		"clock skew": testClockSkew, "reboot": testReboot, "shutdown": testShutdown, "flap": testFlap, "stuck node": testStuckNode,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, s)
		})
	}
}

// waitForPod returns the first of app's pods to match.
func waitForPod(t *testing.T, sc *harness.Scope, app, state string, match func(*corev1.Pod) bool) (found *corev1.Pod) {
	t.Helper()
	harness.Eventually(t, "a pod of "+app+" to be "+state, func() error {
		pods := sc.Pods(app)
		for i := range pods {
			if found = &pods[i]; match(found) {
				return nil
			}
		}
		return fmt.Errorf("pods:\n%s", harness.DescribePods(pods))
	})
	return found
}

func waitForEvent(t *testing.T, sc *harness.Scope, reason string) {
	t.Helper()
	harness.Eventually(t, "an event", func() error {
		events, err := sc.Sandbox.Client.CoreV1().Events(sc.Namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "reason=" + reason})
		if err == nil && len(events.Items) == 0 {
			return fmt.Errorf("none with reason %s", reason)
		}
		return err
	})
}

func waiting(reason string, restarts int32) func(*corev1.Pod) bool {
	return func(p *corev1.Pod) bool {
		return slices.ContainsFunc(p.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
			return c.State.Waiting != nil && c.State.Waiting.Reason == reason && c.RestartCount >= restarts
		})
	}
}

func runningUnready(p *corev1.Pod) bool {
	return p.Status.Phase == corev1.PodRunning && !harness.PodReady(p)
}

// createPod makes a pod that no controller replaces.
func createPod(t *testing.T, sc *harness.Scope, name, image string, annotations map[string]string) {
	t.Helper()
	template := sc.DaemonSet(name, image).Spec.Template
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: template.Labels, Annotations: annotations}, Spec: template.Spec}
	_, err := sc.Sandbox.Client.CoreV1().Pods(sc.Namespace).Create(t.Context(), pod, metav1.CreateOptions{})
	harness.Must(t, err)
}

func waitForTaint(t *testing.T, sc *harness.Scope, node, key string, effect corev1.TaintEffect) {
	t.Helper()
	harness.Eventually(t, "the taint "+key, func() error {
		taints := sc.Node(node).Spec.Taints
		if !slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.Key == key && t.Effect == effect }) {
			return fmt.Errorf("taints %v", taints)
		}
		return nil
	})
}

func waitForNoPod(t *testing.T, sc *harness.Scope) {
	t.Helper()
	harness.Eventually(t, "the pods to go", func() error { return podCount(sc, 0) })
}

func podCount(sc *harness.Scope, want int) error {
	if pods := sc.Pods(""); len(pods) != want {
		return fmt.Errorf("%d pods:\n%s", len(pods), harness.DescribePods(pods))
	}
	return nil
}

func testImages(t *testing.T, s *harness.Sandbox) {
	sc := s.Scope(t, 1)
	for _, tag := range []string{"crash", "missing", "unready", "late"} {
		createPod(t, sc, tag, "agent:"+tag, map[string]string{simulate.FailAfter: "500ms"})
	}
	waitForPod(t, sc, "crash", "crash-looping", waiting("CrashLoopBackOff", 1))
	waitForPod(t, sc, "late", "crash-looping", waiting("CrashLoopBackOff", 1))
	waitForPod(t, sc, "missing", "backing off", waiting("ImagePullBackOff", 0))
	waitForPod(t, sc, "unready", "running and unready", runningUnready)
	waitForEvent(t, sc, "Unhealthy")
}

func testOverrides(t *testing.T, s *harness.Sandbox) {
	sc := s.Scope(t, 1)
	createPod(t, sc, "a", "agent:crash", nil)
	sc.SetPodBehavior("a", simulate.Healthy)
	waitForPod(t, sc, "a", "ready", harness.PodReady)
	sc.SetPodBehavior("a", simulate.Succeed)
	waitForPod(t, sc, "a", "succeeded", func(p *corev1.Pod) bool { return p.Status.Phase == corev1.PodSucceeded })

	createPod(t, sc, "b", "agent:v1", nil)
	waitForPod(t, sc, "b", "ready", harness.PodReady)
	sc.SetNodeBehavior(sc.Nodes[0], simulate.Evict)
	waitForPod(t, sc, "b", "evicted", func(p *corev1.Pod) bool { return p.Status.Phase == corev1.PodFailed && p.Status.Reason == "Evicted" })
}

func testFlap(t *testing.T, s *harness.Sandbox) {
	sc := s.Scope(t, 1)
	createPod(t, sc, "a", "agent:flap", nil)
	pod := sc.WaitRestarted("a", 2)
	harness.Equal(t, "the last exit code", pod.Status.ContainerStatuses[0].LastTerminationState.Terminated.ExitCode, 1)
}

func testStuckNode(t *testing.T, s *harness.Sandbox) {
	sc := s.Scope(t, 1)
	sc.SetNodeBehavior(sc.Nodes[0], simulate.Stuck)
	createPod(t, sc, "a", "agent:v1", nil)
	waitForEvent(t, sc, "FailedCreatePodSandBox")
	waitForPod(t, sc, "a", "being created", waiting("ContainerCreating", 0))
	sc.SetNodeBehavior(sc.Nodes[0], "")
	waitForPod(t, sc, "a", "ready", harness.PodReady)
}

func testGracePeriod(t *testing.T, s *harness.Sandbox) {
	sc := s.Scope(t, 1)
	createPod(t, sc, "slow", "agent:v1", map[string]string{simulate.StopDelay: "1h"})
	waitForPod(t, sc, "slow", "ready", harness.PodReady)
	began := time.Now()
	harness.Must(t, s.Client.CoreV1().Pods(sc.Namespace).Delete(t.Context(), "slow", *metav1.NewDeleteOptions(1)))
	waitForNoPod(t, sc)
	if took := time.Since(began); took < time.Second {
		t.Errorf("the pod went after %s, before the end of its grace period", took)
	}
}

func testNodeDown(t *testing.T, s *harness.Sandbox) {
	sc := s.Scope(t, 1)
	node := sc.Nodes[0]
	sc.CreateDaemonSet("agent", "agent:v1")
	sc.WaitRolledOut("agent", 1)
	sc.NodeDown(node)
	waitForTaint(t, sc, node, corev1.TaintNodeUnreachable, corev1.TaintEffectNoExecute)
	old := waitForPod(t, sc, "agent", "unready", runningUnready)

	harness.Must(t, s.Client.CoreV1().Pods(sc.Namespace).Delete(t.Context(), old.Name, metav1.DeleteOptions{}))
	harness.Consistently(t, time.Second, "the pod to be stuck", func() error {
		_, err := s.Client.CoreV1().Pods(sc.Namespace).Get(t.Context(), old.Name, metav1.GetOptions{})
		return err
	})
	sc.NodeUp(node)
	waitForPod(t, sc, "agent", "new and ready", func(p *corev1.Pod) bool { return p.UID != old.UID && harness.PodReady(p) })
}

func testPressure(t *testing.T, s *harness.Sandbox) {
	sc := s.Scope(t, 0)
	node := sc.AddNode()
	sc.AnnotateNode(node, simulate.Pressure, "disk")
	waitForTaint(t, sc, node, corev1.TaintNodeDiskPressure, corev1.TaintEffectNoSchedule)
	harness.Eventually(t, "the node's lease", func() error {
		_, err := s.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(t.Context(), node, metav1.GetOptions{})
		return err
	})
}

func testClockSkew(t *testing.T, s *harness.Sandbox) {
	sc := s.Scope(t, 1)
	sc.AnnotateNode(sc.Nodes[0], simulate.ClockSkew, "-1h")
	// The kubelet has seen the skew once it has acted on a later change.
	sc.NodeDown(sc.Nodes[0])
	sc.NodeUp(sc.Nodes[0])
	sc.CreateDaemonSet("agent", "agent:v1")
	pod := waitForPod(t, sc, "agent", "ready", harness.PodReady)
	if behind := pod.CreationTimestamp.Sub(pod.Status.StartTime.Time); behind > time.Hour || behind < time.Hour-harness.Timeout {
		t.Errorf("the pod says that it started %s before its creation", behind)
	}
}

func testRBAC(t *testing.T, s *harness.Sandbox) {
	sc := s.Scope(t, 0)
	kubeconfig := s.KubeconfigFor(t, sc.Namespace, "reader")
	list := func() harness.Result {
		return harness.Run(t, s.KubectlCommand(t, "--kubeconfig", kubeconfig, "get", "pods"))
	}
	if got := list(); got.ExitCode == 0 || !strings.Contains(got.Stderr, `:reader" cannot list resource "pods"`) {
		t.Fatalf("an account with no rights got %+v", got)
	}
	sc.Kubectl("create", "rolebinding", "reader", "--clusterrole=view", "--serviceaccount="+sc.Namespace+":reader")
	harness.Eventually(t, "the binding to count", func() error {
		if got := list(); got.ExitCode != 0 {
			return fmt.Errorf("%+v", got)
		}
		return nil
	})
}

func sandboxCommand(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	binary, err := harness.SandboxBinary()
	harness.Must(t, err)
	return exec.CommandContext(t.Context(), binary, args...)
}

func testPlugin(t *testing.T, s *harness.Sandbox) {
	dir := t.TempDir()
	harness.Must(t, os.Symlink("/bin/sh", filepath.Join(dir, "kubectl-shell")))
	for _, cmd := range []*exec.Cmd{s.KubectlCommand(t), sandboxCommand(t, "kubectl")} {
		cmd.Args = append(cmd.Args, "shell", "-c", "echo hello")
		cmd.Env = append(cmd.Environ(), "PATH="+dir)
		if got := harness.Output(t, cmd); got != "hello\n" {
			t.Errorf("%s printed %q", cmd, got)
		}
	}
}

func testNodeCommands(t *testing.T, s *harness.Sandbox) {
	added := harness.Output(t, sandboxCommand(t, "node", "add", "--dir", s.Dir))
	node := strings.TrimSuffix(strings.TrimPrefix(added, "node/"), " added\n")
	for _, step := range [][2]string{{"down", "Unknown"}, {"up", "True"}, {"shutdown", "False"}, {"reboot", "True"}} {
		harness.Output(t, sandboxCommand(t, "node", step[0], node, "--dir", s.Dir))
		s.Kubectl(t, "wait", "node/"+node, "--for=condition=Ready="+step[1], "--timeout="+harness.Timeout.String())
	}
}

func testRefusals(t *testing.T, s *harness.Sandbox) {
	empty := t.TempDir()
	for want, args := range map[string][]string{
		"choose another --dir":              {"up", "--dir", s.Dir},
		"--zones must be from 1 to 26":      {"up", "--dir", empty, "--zones=0"},
		"--binaries must hold":              {"up", "--dir", empty, "--binaries", empty},
		"no sandbox is running in":          {"node", "add", "--dir", empty},
		"there is no component":             {"restart", "kubelet", "--dir", s.Dir},
		"already runs the stock controller": {"stock-controller", "--dir", s.Dir},
	} {
		if got := harness.Run(t, sandboxCommand(t, args...)); got.ExitCode != 1 || !strings.Contains(got.Stderr, want) {
			t.Errorf("%v gave %+v, want %q", args, got, want)
		}
	}
	if _, err := os.Stat(s.Kubeconfig); err != nil {
		t.Errorf("a refused command harmed the running sandbox: %v", err)
	}
}

package rollout_test

import (
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/text"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/proxy"
	"rollcall.dev/rollcall/test/harness/simulate"
)

func TestCommandsSayWhatIsWrong(t *testing.T) {
	needCRD(t)
	replace.startController(t, sandbox)
	r := newRig(t, sandbox, replace, 1)
	r.install()
	run := func(args ...string) harness.Result { return sandbox.Rollcall(t, append(args, "-n", r.Namespace)...) }
	wantExit(t, run("pause"), 2, "rollcall pause ds/NAME")
	wantExit(t, run("pause", "deploy/agent"), 2, "not a DaemonSet")
	wantExit(t, run("pause", "ds/agnet"), 2, "not found", "did you mean agent")
	wantExit(t, run("pause", "agent"), 2, "has no policy", r.Namespace)
	wantExit(t, run("promote", "agent", "--full", "--removals"), 2, "full", "removals")

	r.applyPolicy(`removal: {limit: 1}`)
	wantExit(t, r.rollcall("pause"), 1, "no spec.rollout")
	r.applyPolicy(`rollout: {}`)
	wantExit(t, r.rollcall("promote"), 1, "no rollout is in progress")
	wantExit(t, r.rollcall("abort"), 1, "no rollout is in progress")
	wantExit(t, r.rollcall("resume"), 0, "was not paused")
	wantExit(t, r.rollcall("pause"), 0, "ds/agent: paused")
	wantExit(t, r.rollcall("pause"), 0, "already paused")

	// Each refusal names the next right that is missing, until these three are enough.
	kubeconfig := "--kubeconfig=" + sandbox.KubeconfigFor(t, r.Namespace, "operator")
	for _, right := range []struct{ role, verb, resource string }{
		{"a", "get", "daemonsets"}, {"b", "get", "daemonsetpolicies"}, {"c", "update", "daemonsetpolicies/status"},
	} {
		wantExit(t, r.rollcall("resume", kubeconfig), 2, "needs the right to "+right.verb+" "+right.resource+" in namespace")
		r.grant("operator", right.role, right.verb, right.resource)
	}
	wantExit(t, r.rollcall("resume", kubeconfig), 0, "resumed")
}

func TestCommandsNeverActOnAStaleStatus(t *testing.T) {
	needCRD(t)
	controller := replace.startController(t, sandbox)
	r := newRig(t, sandbox, replace, 2)
	r.start(manualCanary)
	r.release("v2")
	r.await(v1alpha1.ReasonAwaitingApproval)
	controller.Kill()

	r.release("v3")
	wantExit(t, r.rollcall("promote", "--timeout=300ms"), 2, "not yet seen the change to the DaemonSet", "controller is running")
	r.patchPolicy(`rollout: {maxDown: 1}`)
	wantExit(t, r.rollcall("abort", "--timeout=0"), 2, "not yet seen the change to the policy")
	if status := r.GetPolicy(agent).Status; status.Progress.Wave.Approved || len(status.FailedRevisions) > 0 {
		t.Fatalf("a refused command changed the status: %+v", status)
	}
	wantExit(t, r.rollcall("pause", "--timeout=0"), 0, "ds/agent: paused")

	// A command waits for a controller that is on its way, and is then about the new template.
	replace.startController(t, sandbox)
	r.steer("promote", "--full")
	r.await(v1alpha1.ReasonPaused)
	r.steer("resume")
	r.awaitStable("v3")
}

func TestCommandsAfterAConflict(t *testing.T) {
	needCRD(t)
	replace.startController(t, sandbox)
	nextWave := func(r *rig) {
		r.steer("promote")
		r.await(v1alpha1.ReasonAwaitingApproval, "wave second")
	}
	nextRevision := func(r *rig) {
		r.release("v3")
		r.await(v1alpha1.ReasonAwaitingApproval)
	}
	for name, c := range map[string]struct {
		args    []string
		between func(*rig)
		exit    int
		says    string
		then    v1alpha1.Reason
		wave    string
	}{
		"promote goes on in the same wave": {[]string{"promote"}, func(r *rig) { r.awaitPods("v1", r.AddNode()); r.await(v1alpha1.ReasonAwaitingApproval) },
			0, "wave canary", v1alpha1.ReasonAwaitingApproval, "wave second"},
		"promote stops at another wave":        {[]string{"promote"}, nextWave, 1, "moved on from wave canary", v1alpha1.ReasonAwaitingApproval, "wave second"},
		"promote stops at another revision":    {[]string{"promote"}, nextRevision, 1, "moved on", v1alpha1.ReasonAwaitingApproval, "wave canary"},
		"full promotion stops at another, too": {[]string{"promote", "--full"}, nextRevision, 1, "moved on", v1alpha1.ReasonAwaitingApproval, "wave canary"},
		"abort goes on in another wave":        {[]string{"abort"}, nextWave, 0, "aborted", v1alpha1.ReasonAborted, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, sandbox, replace, 3)
			r.start(`rollout: {waves: [{name: canary, count: 1, approval: Manual}, {name: second, count: 1, approval: Manual}]}`)
			r.release("v2")
			r.await(v1alpha1.ReasonAwaitingApproval)
			wantExit(t, r.rollcallInterrupted(c.args, c.between), c.exit, c.says)
			r.await(c.then, c.wave)
		})
	}
}

// rollcallInterrupted runs a command through a proxy, which holds its first write back until between has run.
func (r *rig) rollcallInterrupted(args []string, between func(*rig)) harness.Result {
	r.t.Helper()
	writing, released := make(chan struct{}), make(chan struct{})
	announce, release := sync.OnceFunc(func() { close(writing) }), sync.OnceFunc(func() { close(released) })
	front := proxy.New(r.t, r.Sandbox.Kubeconfig, func(w http.ResponseWriter, request *http.Request, server *httputil.ReverseProxy) {
		if request.Method == http.MethodPut {
			announce()
			<-released
		}
		server.ServeHTTP(w, request)
	})
	defer release()
	var stdout, stderr strings.Builder
	cmd := r.Sandbox.RollcallCommand(r.t, append(r.commandLine(args), "--kubeconfig="+front.Kubeconfig)...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	harness.Must(r.t, cmd.Start())
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // The exit code is part of the result.
		close(ended)
	}()
	select {
	case <-writing:
	case <-ended:
		r.t.Fatalf("the command ended without writing:\n%s%s", &stdout, &stderr)
	}
	between(r)
	release()
	<-ended
	return harness.Result{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: cmd.ProcessState.ExitCode()}
}

// grant gives a service account one right in the rig's namespace, and waits until the server honours it.
func (r *rig) grant(account, role, verb, resource string) {
	r.t.Helper()
	r.Kubectl("create", "role", role, "--verb="+verb, "--resource="+resource)
	r.Kubectl("create", "rolebinding", role, "--role="+role, "--serviceaccount="+r.Namespace+":"+account)
	resource, subresource, _ := strings.Cut(resource, "/")
	harness.Eventually(r.t, "the right to take effect", func() error {
		return r.Sandbox.KubectlCommand(r.t, "auth", "can-i", verb, resource, "--subresource="+subresource,
			"--namespace="+r.Namespace, "--as=system:serviceaccount:"+r.Namespace+":"+account).Run()
	})
}

// Each command is pasted into a shell that has no kubeconfig and another namespace.
func TestWhatARolloutAdvisesRunsAsWritten(t *testing.T) {
	needCRD(t)
	replace.startController(t, sandbox)
	r := newRig(t, sandbox, replace, 3)
	follow := func(verb string) {
		t.Helper()
		page := sandbox.Rollcall(t, "status", agent, "-n", r.Namespace, "--kubeconfig", sandbox.Kubeconfig).Stdout
		commands := text.InlineCommands(page)
		i := slices.IndexFunc(commands, func(command string) bool { return strings.HasPrefix(command, "rollcall "+verb) })
		if i < 0 {
			t.Fatalf("no command to %s in:\n%s", verb, page)
		}
		wantExit(t, sandbox.Paste(t, commands[i]), 0)
	}
	r.start(`rollout: {onFailure: Halt, waves: [{count: 1, approval: Manual}]}`)
	r.release("v2")
	r.await(v1alpha1.ReasonAwaitingApproval)
	r.steer("pause")
	r.await(v1alpha1.ReasonPaused)
	follow("resume")
	r.await(v1alpha1.ReasonAwaitingApproval)
	follow("promote")
	r.awaitStable("v2")

	r.release("crash")
	r.awaitPhase(v1alpha1.PhaseHalted, v1alpha1.ReasonTooManyRestarts)
	follow("abort")
	r.await(v1alpha1.ReasonTooManyRestarts, "rolled back to")
	follow("retry")
	r.await(v1alpha1.ReasonTooManyRestarts, "rollcall abort")
}

func TestWaitingEndsWithARolloutThatPassedOverAFullNode(t *testing.T) {
	needCRD(t)
	replace.startController(t, sandbox)
	r := newRig(t, sandbox, replace, 3)
	full := r.AddNode(func(n *corev1.Node) {
		n.Status.Allocatable = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")}
	})
	r.ApplyPolicy(agent, harness.Brisk(t, `rollout: {}`))
	r.CreateDaemonSet(agent, "agent:v1", previewtest.CPU("1"))
	wantExit(t, r.rollcall("status", "--wait", "--timeout=1m"), 0, "is rolled out", full)
	r.SetImage(agent, "agent:v2")
	wantExit(t, r.rollcall("status", "--wait", "--timeout=1m"), 0, "is rolled out", full)
	r.awaitPods("v2", r.Nodes[:3]...)
}

func TestWaitingEndsThoughANodeWasCrashingBeforeTheRelease(t *testing.T) {
	needCRD(t)
	replace.startController(t, sandbox)
	r := newRig(t, sandbox, replace, 4)
	sick := r.Nodes[3]
	r.ApplyPolicy(agent, harness.Brisk(t, `rollout: {}`))
	r.CreateDaemonSet(agent, "agent:v1")
	r.awaitStable("v1")
	r.SetNodeBehavior(sick, simulate.Crash)
	r.deletePod(sick)
	r.awaitCrashLoop(sick)
	r.SetImage(agent, "agent:v2")
	wantExit(t, r.rollcall("status", "--wait", "--timeout=1m"), 0, "is rolled out", sick)
	r.awaitPods("v2", r.Nodes[:3]...)
}

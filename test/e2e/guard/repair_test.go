package guard_test

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/proxy"
)

const (
	repairTime = 10 * time.Second
	// backOffGrowth is how long the stock controller is refused before its next attempt is further off than repairTime.
	backOffGrowth = 22 * time.Second
)

// awkwardSelector has characters that a shell would act on.
func awkwardSelector(ds *appsv1.DaemonSet) {
	ds.Spec.Selector.MatchExpressions = []metav1.LabelSelectorRequirement{
		{Key: "app", Operator: metav1.LabelSelectorOpIn, Values: []string{agent, "other"}},
		{Key: "example.com/debug", Operator: metav1.LabelSelectorOpDoesNotExist},
	}
}

var liftCommand = regexp.MustCompile(`lift the guard with: (kubectl .*)$`)

// advice returns the command that a person finds in the DaemonSet's events.
func (d *daemon) advice() (command string) {
	d.t.Helper()
	harness.Eventually(d.t, "an event that says how to lift the guard", func() error {
		events, err := d.Sandbox.Client.CoreV1().Events(d.Namespace).List(d.t.Context(),
			metav1.ListOptions{FieldSelector: "reason=FailedDelete,involvedObject.name=" + d.name})
		harness.Must(d.t, err)
		for i := range events.Items {
			if match := liftCommand.FindStringSubmatch(events.Items[i].Message); match != nil {
				command = match[1]
				return nil
			}
		}
		return fmt.Errorf("the events are %v", events.Items)
	})
	return command
}

// lift runs the command as a person who pastes it would.
func (d *daemon) lift(command string) {
	d.t.Helper()
	kubectl := d.Sandbox.KubectlCommand(d.t)
	shell := exec.CommandContext(d.t.Context(), "sh", "-c", command)
	shell.Env = append(kubectl.Environ(), "PATH="+filepath.Dir(kubectl.Path)+string(os.PathListSeparator)+os.Getenv("PATH"))
	harness.Output(d.t, shell)
}

// repair does as the guard's message says, and checks that the first node soon runs the image.
func (d *daemon) repair(image string) {
	d.t.Helper()
	command, broken := d.advice(), d.Nodes[0]
	d.SetImage(d.name, image)
	d.awaitStock("seen the fix", func(*appsv1.DaemonSetStatus) bool { return true })
	if *full {
		d.observer.HistoryAfter(backOffGrowth)
	}
	d.losesOnly(broken)

	began := time.Now()
	d.lift(command)
	d.WaitRestarted(d.WaitPod(d.name, broken, image).Name, 0)
	for _, m := range d.observer.History() {
		if m.At.After(began) && harness.NodeOf(m.Pod) == broken && m.Pod.Spec.Containers[0].Image == image && harness.PodReady(m.Pod) {
			took := m.At.Sub(began)
			if d.t.Logf("%s repaired the node in %s", command, took); took > repairTime {
				d.t.Errorf("want at most %s", repairTime)
			}
			return
		}
	}
	d.t.Error("the repair was not observed")
}

func TestRepairWithRollcallCutOff(t *testing.T) {
	prepare(t)
	webhooks := sandbox.Webhooks(t)
	webhooks.ShippedTimeouts = true
	webhooks.Register()
	// Once cut off, rollcall gets no answers, and so its webhook gives none: each new pod waits for the timeout.
	var cut atomic.Bool
	mended := make(chan struct{})
	network := proxy.New(t, sandbox.ChartKubeconfig(t, harness.Companion), func(w http.ResponseWriter, r *http.Request, server *httputil.ReverseProxy) {
		if !cut.Load() {
			server.ServeHTTP(w, r)
			return
		}
		select {
		case <-r.Context().Done():
		case <-mended:
		}
		panic(http.ErrAbortHandler)
	})
	lead(t, sandbox, append(webhooks.Flags(), "--kubeconfig="+network.Kubeconfig)...)
	nodes, _ := fleetSize()
	d := newRig(t, sandbox, nodes).guarded(awkwardSelector)
	d.midCanary()
	cut.Store(true)
	network.CloseClientConnections()

	d.repair(v1)

	cut.Store(false)
	close(mended)
	d.awaitMarks(true)
	d.awaitGuarded()
	d.losesOnly(d.Nodes[0], d.Nodes[0])

	// The next release is paced again.
	d.observeAfresh()
	d.SetImage(agent, v3)
	d.await(v1alpha1.ReasonSoaking)
	d.losesOnly(d.Nodes[0])
}

// The guard, the policies and the webhook configurations outlive rollcall's namespace.
func TestRepairWithRollcallGone(t *testing.T) {
	in := install(t)
	d := newRig(t, sandbox, 4).guarded()
	d.SetImage(agent, "agent:unready")
	d.WaitPod(agent, d.Nodes[0], "agent:unready")
	in.kill()

	d.repair(v2)
	d.runs(v2)

	// Nothing is left to lift.
	d.SetImage(agent, v3)
	d.runs(v3)
}

func TestLiftingTheGuardWithRollcallUp(t *testing.T) {
	install(t)
	d := newRig(t, sandbox, 4).guarded()
	d.midCanary()
	d.observeAfresh()
	d.lift(d.advice())
	d.runs(v2)
	d.awaitMarks(true)
	d.AwaitGuarded(policy.InheritedName(agent), v1alpha1.ReasonGuardProved)
	harness.Equal(t, "the nodes that lost a pod", slices.Sorted(slices.Values(d.observer.HistoryAfter(quiet).Deletions().Nodes())), d.Nodes[1:])
}

func TestRollbackNeedsNoWebhook(t *testing.T) {
	in := install(t)
	d := newRig(t, sandbox, 4).guarded()
	in.standby.Kill()
	d.rollsBack()
	canary := d.Nodes[0]
	d.observer.HistoryAfter(quiet)
	for _, node := range append(d.crashedOn(), d.observer.History().Deletions().Nodes()...) {
		harness.Equal(t, "a node that the crash cost", node, canary)
	}

	// The stock controller gives a joining node the template, and that is taken back too.
	d.AddNode()
	d.runs(v1)
	d.awaitMarks(true)
	d.observeAfresh()
	d.losesOnly()
}

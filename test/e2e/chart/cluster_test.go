package chart_test

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/process"
)

const repository = "registry.test/rollcall"

// cluster is a sandbox as an operator with the manual sees it. Its scope holds the DaemonSet agent.
type cluster struct {
	*harness.Scope

	t *testing.T
	// dir and env are the shell's.
	dir string
	env []string
	// webhookPort is on loopback, and is the Service's port too.
	webhookPort string

	// controller stands in for the pods of the Deployment; running describes their template, and home is their namespace.
	controller    *replica
	running, home string
	stock         *process.Process
	// hook is the latest run of the uninstall's Job.
	hook harness.Result
}

// replica is a controller's process.
type replica struct {
	*process.Process

	mode string
	// outlived is where in the log the release may have gone, or gone on to another mode, and taken rights away; 0 if it has not.
	outlived int
	// seen is the log's length when the Deployment was last found unchanged.
	seen int
}

func modeOf(container corev1.Container) string {
	return regexp.MustCompile(`--mode=\w+`).FindString(strings.Join(container.Args, " "))
}

func newCluster(t *testing.T, nodes int) *cluster {
	t.Helper()
	needHelm(t)
	c := &cluster{t: t, dir: t.TempDir()}
	bin := programs(t)
	s := harness.New(t, harness.Options{Binaries: bin})
	s.Kubectl(t, "apply", "-f", "testdata/loopback.yaml")
	c.Scope = s.Scope(t, nodes)
	harness.Eventually(t, "the webhooks' Service to lead to loopback", func() error {
		service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "rollcall-webhook"}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 443}}}}
		service, err := s.Client.CoreV1().Services(c.Namespace).Create(t.Context(), service, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil && service.Spec.Type != corev1.ServiceTypeExternalName {
			err = fmt.Errorf("its type is %s", service.Spec.Type)
		}
		return err
	})

	server, errServer := url.Parse(s.Config.Host)
	_, port, errPort := net.SplitHostPort(harness.FreeAddress(t))
	harness.Must(t, errors.Join(errServer, errPort, os.Symlink(harness.InCheckout(t, "deploy"), filepath.Join(c.dir, "deploy"))))
	c.webhookPort = port
	c.env = append(helmEnvironment(c.dir, s.Kubeconfig), "PATH="+bin+":"+os.Getenv("PATH"), "CHART="+c.localChart(),
		"REPOSITORY="+repository, "API_HOST="+server.Hostname(), "API_PORT="+server.Port(), "NAMESPACE="+c.Namespace)
	return c
}

// programs returns a folder with the manual's programs and the control plane's. The API server there also has the
// admission plugin that asks the most of whoever creates a DaemonSet's pods.
func programs(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	sandbox, errSandbox := harness.SandboxBinary()
	rollcall, errRollcall := harness.RollcallBinary()
	harness.Must(t, errors.Join(errSandbox, errRollcall))
	for name, target := range map[string]string{
		"helm": helmBinary, "rollcall": rollcall, "kubectl": sandbox, "kube-scheduler": sandbox, "kube-controller-manager": sandbox,
		"sandbox": sandbox, "kube-apiserver": harness.InCheckout(t, "test/e2e/chart/testdata/kube-apiserver"),
	} {
		harness.Must(t, os.Symlink(target, filepath.Join(dir, name)))
	}
	return dir
}

// localChart returns a copy of the chart that is fit for the sandbox.
func (c *cluster) localChart() string {
	c.t.Helper()
	dir := filepath.Join(c.t.TempDir(), "rollcall")
	harness.Must(c.t, os.CopyFS(dir, os.DirFS(shippedChart(c.t))))
	c.fitToSandbox(dir, "  port: 0")
	return dir
}

// fitToSandbox gives a chart's Service the process's port, and the chart time limits that outlast a starved machine. With a Lease
// that long, no controller leads unless the last one released it.
func (c *cluster) fitToSandbox(dir, portValue string) {
	c.t.Helper()
	rewrite(c.t, filepath.Join(dir, "values.yaml"), "servicePort: 443", "servicePort: "+c.webhookPort, portValue, "  port: "+c.webhookPort,
		"leaseDuration: 15s", "leaseDuration: 1h", "renewDeadline: 10s", "renewDeadline: 2m")
	rewrite(c.t, filepath.Join(dir, "files/webhooks.yaml"), "timeoutSeconds: 3\n", "timeoutSeconds: 30\n", "timeoutSeconds: 10\n", "timeoutSeconds: 30\n")
}

func (c *cluster) set(variable, value string) { c.env = append(c.env, variable+"="+value) }

// syncController runs what the Deployment asks for, as its ServiceAccount.
func (c *cluster) syncController() {
	c.t.Helper()
	list, err := c.Sandbox.Client.AppsV1().Deployments("").List(c.t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=rollcall"})
	harness.Must(c.t, err)
	wanted := ""
	if len(list.Items) > 0 && *list.Items[0].Spec.Replicas > 0 {
		wanted = list.Items[0].Spec.Template.String()
	}
	if old := c.controller; old != nil && wanted == c.running {
		old.seen = len(old.Log())
		return
	} else if old != nil {
		uninstalled := len(list.Items) == 0
		if uninstalled || modeOf(list.Items[0].Spec.Template.Spec.Containers[0]) != old.mode {
			old.outlived = old.seen
		}
		harness.Must(c.t, old.Stop())
		if uninstalled {
			// It had no right left to release its Lease, which here would take an hour to lapse.
			c.Sandbox.Kubectl(c.t, "patch", "lease/rollcall", "--namespace="+c.home, "--patch", `{"spec": {"holderIdentity": ""}}`)
		}
	}
	if c.controller, c.running = nil, wanted; wanted != "" {
		pod := list.Items[0].Spec.Template.Spec
		c.home = list.Items[0].Namespace
		// A process starts sooner than a pod, and could try a guard that the API server has yet to load.
		c.Sandbox.AwaitGuardLoaded(c.t)
		c.controller = c.runContainer(pod.Containers[0], "--kubeconfig="+c.Sandbox.KubeconfigFor(c.t, c.home, pod.ServiceAccountName))
	}
}

var refusal = regexp.MustCompile(`.*( cannot \w+ resource |cannot set blockOwnerDeletion|cannot set an ownerRef).*`)

// runContainer runs a container's arguments, but on loopback, until the process leads and passes the readiness probe.
func (c *cluster) runContainer(container corev1.Container, identity ...string) *replica {
	c.t.Helper()
	health := harness.FreeAddress(c.t)
	local := []string{"--health-probe-bind-address=" + health, "--metrics-bind-address=0", "--webhook-host=127.0.0.1"}
	cmd := c.Sandbox.RollcallCommand(c.t, slices.Concat(container.Args, local, identity)...)
	if strings.HasSuffix(container.Image, ":"+releasedTag) {
		cmd.Path = harness.ReleasedBinary(c.t)
	}
	p := c.Sandbox.Spawn(c.t, "rollcall", cmd)
	r := &replica{Process: p, mode: modeOf(container)}
	c.t.Cleanup(func() {
		log := p.Log()
		if line := refusal.FindString(log[:cmp.Or(r.outlived, len(log))]); line != "" {
			c.t.Errorf("the controller lacked a right: %s", line)
		}
	})
	harness.WaitLog(c.t, p, "Managing DaemonSets")
	for _, probe := range []*corev1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		harness.Eventually(c.t, probe.HTTPGet.Path, func() error {
			_, err := harness.Fetch("http://" + health + probe.HTTPGet.Path)
			return err
		})
	}
	if slices.ContainsFunc(container.Args, func(arg string) bool { return strings.HasPrefix(arg, "--webhook-port") }) {
		c.awaitWebhook()
	}
	return r
}

func (c *cluster) awaitWebhook() {
	c.t.Helper()
	webhooks := c.Sandbox.Webhooks(c.t)
	harness.Eventually(c.t, "the API server to reach the pod webhook", func() error { return webhooks.Reached(c.Namespace) })
	// The other configuration gets its bundle by a later write.
	harness.Eventually(c.t, "the DaemonSet webhook to have a bundle", func() error {
		registered, err := c.Sandbox.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(c.t.Context(), harness.WebhookConfiguration, metav1.GetOptions{})
		if err == nil && len(registered.Webhooks[0].ClientConfig.CABundle) == 0 {
			err = errors.New("it has none")
		}
		return err
	})
}

func (c *cluster) stockOn() { c.stock = c.Sandbox.Stock(c.t) }

func (c *cluster) stockOff() {
	_ = c.stock.Stop() // Its exit code means nothing.
}

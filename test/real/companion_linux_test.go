package real_test

import (
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
)

// serveWebhookService does kube-proxy's job for the one Service, in the test's own network namespace.
func (c *realCluster) serveWebhookService() {
	service, err := c.Client.CoreV1().Services(metav1.NamespaceSystem).Get(c.t.Context(), "rollcall-webhook", metav1.GetOptions{})
	harness.Must(c.t, err)
	harness.Output(c.t, exec.Command("ip", "address", "add", service.Spec.ClusterIP+"/32", "dev", "lo"))
	listener, err := net.Listen("tcp", net.JoinHostPort(service.Spec.ClusterIP, "443"))
	harness.Must(c.t, err)
	c.t.Cleanup(func() { harness.Must(c.t, listener.Close()) })
	controller := c.waitController()
	ports := controller.Spec.Containers[0].Ports
	target := slices.IndexFunc(ports, func(port corev1.ContainerPort) bool { return port.Name == service.Spec.Ports[0].TargetPort.StrVal })
	if target < 0 || !labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(controller.Labels)) {
		c.t.Fatalf("the Service %+v does not lead to pod %s", service.Spec, controller.Name)
	}
	endpoint := net.JoinHostPort(controller.Status.PodIP, strconv.Itoa(int(ports[target].ContainerPort)))
	go func() {
		for caller, err := listener.Accept(); err == nil; caller, err = listener.Accept() {
			go func() {
				defer caller.Close()
				if pod, err := net.Dial("tcp", endpoint); err == nil {
					defer pod.Close()
					go io.Copy(pod, caller)     //nolint:errcheck // An error just ends the connection.
					_, _ = io.Copy(caller, pod) // Likewise.
				}
			}()
		}
	}()
}

func TestTheDefaultInstallGuardsAnUneditedDaemonSet(t *testing.T) {
	isolated(t, func(t *testing.T) {
		c := newCluster(t)
		c.load(packaged(t, "*_image.oci.tar"))
		c.Stock(t)
		sc := c.Scope(t, 0)
		harness.Must(t, os.WriteFile(cniConfigDir+"/pods.conflist", podNetwork(t), 0o644))
		c.waitNode(corev1.ConditionTrue, "")
		sc.CreateDaemonSet("agent", firstImage, onRealNode)
		c.waitRunning(sc, firstImage, "agent v1")
		observer := sc.Observe("agent")

		server, err := url.Parse(c.Config.Host)
		harness.Must(t, err)
		harness.Output(t, exec.Command(os.Getenv(envHelm), "install", "rollcall", packaged(t, "rollcall-*.tgz"),
			"--kubeconfig="+c.Kubeconfig, "--namespace=kube-system", "--wait", "--timeout="+patience.String(),
			"--set=defaultPolicy.enabled=true,replicas=1,image.repository="+repository+",apiServer.host="+server.Hostname()+",apiServer.port="+server.Port()))
		c.serveWebhookService()
		await := func(condition string) {
			sc.Kubectl("wait", "daemonsetpolicy/agent.inherited", "--for="+condition, "--timeout="+patience.String())
		}
		await("create")
		await("condition=" + v1alpha1.ConditionGuarded)
		harness.Eventually(t, "the API server to reach the webhook", func() error { return c.Webhooks(t).Reached(sc.Namespace) })

		sc.UpdateDaemonSet("agent", func(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.NodeSelector[corev1.LabelOSStable] = "linxu" })
		await(`jsonpath={.status.conditions[?(@.type=="Ready")].reason}=` + string(v1alpha1.ReasonNoMatchingNode))
		harness.Equal(t, "the pods that the install and the typo have cost", len(observer.History().Deletions()), 0)

		sc.UpdateDaemonSet("agent", func(ds *appsv1.DaemonSet) {
			onRealNode(ds)
			ds.Spec.Template.Spec.Containers[0].Image = crashImage
		})
		await("jsonpath={.status.phase}=" + string(v1alpha1.PhaseRolledBack))
		c.waitRunning(sc, firstImage, "agent v1")

		// The stock controller makes the next pod from the failed template, and the webhook makes that the stable one.
		replaced := sc.Observe("agent")
		sc.Kubectl("delete", "pods", "--selector=app=agent")
		c.waitRunning(sc, firstImage, "agent v1")
		for _, m := range replaced.History().Creations() {
			harness.Equal(t, "the new pod's image", m.Pod.Spec.Containers[0].Image, firstImage)
		}
	})
}

package real_test

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"rollcall.dev/rollcall/test/harness"
)

const (
	envDist = "ROLLCALL_DIST"
	envHelm = "ROLLCALL_HELM_BINARY"
	// repository is the name that the image has in its archive.
	repository = "localhost/rollcall"
	noCNI      = "cni plugin not initialized"
)

// With no probe, a container that crashes is Ready for the moments in which it runs. The soak outlasts them.
const policy = `
apiVersion: rollcall.dev/v1alpha1
kind: DaemonSetPolicy
metadata: {name: agent}
spec:
  rollout:
    waves: [{name: canary, count: 1, soak: 15s}]
    onFailure: Rollback
    gates: {maxRestarts: 1}
`

func TestTheChartBringsUpANetworkAndRollsBackABrokenRelease(t *testing.T) {
	isolated(t, func(t *testing.T) {
		c := newCluster(t)
		c.load(packaged(t, "*_image.oci.tar"))
		server, err := url.Parse(c.Config.Host)
		harness.Must(t, err)
		harness.Output(t, exec.Command(os.Getenv(envHelm), "install", "rollcall", packaged(t, "rollcall-*.tgz"),
			"--kubeconfig="+c.Kubeconfig, "--namespace=kube-system", "--wait", "--timeout="+patience.String(),
			"--set=mode=replace,replicas=1,image.repository="+repository+",apiServer.host="+server.Hostname()+",apiServer.port="+server.Port()))
		controller := c.waitController()
		harness.Equal(t, "rollcall's account", controller.Spec.ServiceAccountName, "rollcall")

		sc := c.Scope(t, 0)
		c.installCNI(sc)

		sc.CreateDaemonSet("agent", firstImage, onRealNode, func(ds *appsv1.DaemonSet) { ds.Spec.MinReadySeconds = 5 })
		c.waitRunning(sc, firstImage, "agent v1")
		sc.Create(policy)
		waitPhase(t, sc, "Stable")

		sc.SetImage("agent", secondImage)
		c.waitRunning(sc, secondImage, "agent v2")
		waitPhase(t, sc, "Stable")

		observer := sc.Observe("agent")
		sc.SetImage("agent", crashImage)
		waitPhase(t, sc, "RolledBack")
		c.waitRunning(sc, secondImage, "agent v2")
		restarts := observer.History().Peak(func(m harness.Moment) int {
			if m.Pod == nil || m.Pod.Spec.Containers[0].Image != crashImage || len(m.Pod.Status.ContainerStatuses) == 0 {
				return 0
			}
			return int(m.Pod.Status.ContainerStatuses[0].RestartCount)
		})
		if restarts < 2 {
			t.Errorf("the broken release was rolled back after %d restarts, within the policy's limit", restarts)
		}
		harness.Equal(t, "the DaemonSet's image", sc.GetDaemonSet("agent").Spec.Template.Spec.Containers[0].Image, crashImage)
		if said := c.Rollcall(t, "explain", "--namespace="+sc.Namespace, "ds/agent").Stdout; !strings.Contains(said, "TooManyRestarts") {
			t.Errorf("explain does not name the failed gate:\n%s", said)
		}
		harness.Eventually(t, "the rollback to be recorded", func() error {
			if said := c.Rollcall(t, "deletions", "--namespace="+sc.Namespace, "--cause=Rollback", "--output=json"); !strings.Contains(said.Stdout, `"inferred": false`) {
				return fmt.Errorf("%+v", said)
			}
			return nil
		})
		harness.Equal(t, "rollcall's restarts", c.waitController().Status.ContainerStatuses[0].RestartCount, 0)

		uninstall := func() harness.Result {
			return harness.Run(t, exec.Command(os.Getenv(envHelm), "uninstall", "rollcall", "--kubeconfig="+c.Kubeconfig, "--namespace=kube-system"))
		}
		harness.Equal(t, "the exit code of an uninstall that would release the broken release", uninstall().ExitCode, 1)
		harness.Must(t, harness.Contains(containerLogs("kube-system_rollcall-held-*"), "its template has failed"))
		sc.SetImage("agent", secondImage)
		waitPhase(t, sc, "Stable")
		harness.Equal(t, "the exit code of an uninstall with nothing held", uninstall().ExitCode, 0)
	})
}

func TestTheStaticPodBringsUpANetwork(t *testing.T) {
	isolated(t, func(t *testing.T) {
		c := newCluster(t)
		c.load(packaged(t, "*_image.oci.tar"))
		c.Kubectl(t, "apply", "--filename="+harness.InCheckout(t, "deploy/static/rbac.yaml"))

		// The sandbox knows only tokens, so the administrator's stands in for a certificate of the user rollcall.
		config, err := clientcmd.LoadFromFile(c.Kubeconfig)
		harness.Must(t, err)
		for _, user := range config.AuthInfos {
			user.Impersonate = "rollcall"
		}
		const kubeconfig = "/run/rollcall.conf"
		harness.Must(t, clientcmd.WriteToFile(*config, kubeconfig))
		harness.Must(t, os.Chown(kubeconfig, 65532, 65532))

		manifest, err := os.ReadFile(harness.InCheckout(t, "deploy/static/pod.yaml"))
		harness.Must(t, err)
		filled := strings.NewReplacer("image: REPOSITORY", "image: "+repository, "{path: /etc/kubernetes/rollcall.conf", "{path: "+kubeconfig).Replace(string(manifest))
		harness.Must(t, os.WriteFile(filepath.Join(staticPodDir, "rollcall.yaml"), []byte(filled), 0o600))
		if controller := c.waitController(); controller.Annotations[corev1.MirrorPodAnnotationKey] == "" {
			t.Errorf("%s is not a static pod", controller.Name)
		}
		c.installCNI(c.Scope(t, 0))
	})
}

// packaged returns the path of the one file of `make dist` that matches pattern.
func packaged(t *testing.T, pattern string) string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(os.Getenv(envDist), pattern))
	if err != nil || len(paths) != 1 {
		t.Fatalf("%s must be a folder with one %s, as make test-real sets it; found %v", envDist, pattern, paths)
	}
	return paths[0]
}

func (c *realCluster) waitController() (pod *corev1.Pod) {
	c.t.Helper()
	harness.EventuallyWithin(c.t, patience, "rollcall's pod to be Ready", func() error {
		pods, err := c.Client.CoreV1().Pods(metav1.NamespaceSystem).List(c.t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=rollcall"})
		if err != nil {
			return err
		}
		if len(pods.Items) != 1 || !harness.PodReady(&pods.Items[0]) {
			return fmt.Errorf("pods:\n%s", harness.DescribePods(pods.Items))
		}
		pod = &pods.Items[0]
		return nil
	})
	return pod
}

func onRealNode(ds *appsv1.DaemonSet) {
	ds.Spec.Template.Spec.NodeSelector = map[string]string{corev1.LabelHostname: nodeName}
	ds.Spec.Template.Spec.DNSPolicy = corev1.DNSDefault
}

// installCNI takes a node that has never been Ready, and has rollcall run a DaemonSet that makes it so.
func (c *realCluster) installCNI(sc *harness.Scope) {
	c.t.Helper()
	c.waitNode(corev1.ConditionFalse, noCNI)
	sc.CreateDaemonSet("cni", firstImage, onRealNode, func(ds *appsv1.DaemonSet) {
		spec := &ds.Spec.Template.Spec
		spec.HostNetwork = true
		spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}}
		spec.Volumes = []corev1.Volume{{Name: "config", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: cniConfigDir}}}}
		spec.InitContainers = []corev1.Container{{
			Name: "install", Image: firstImage,
			Command:      []string{"/sh", "-c", `echo "$CONFIG" >/config/pods.conflist`},
			Env:          []corev1.EnvVar{{Name: "CONFIG", Value: string(podNetwork(c.t))}},
			VolumeMounts: []corev1.VolumeMount{{Name: "config", MountPath: "/config"}},
		}}
	})
	sc.WaitRolledOut("cni", 1)
	harness.Equal(c.t, "the creator of the CNI's pod", harness.Creator(&sc.Pods("cni")[0]), "rollcall")
	c.waitNode(corev1.ConditionTrue, "")
}

// waitRunning waits for the agent's one pod to be Ready on the pod network, with a container that has really spoken.
func (c *realCluster) waitRunning(sc *harness.Scope, image, greeting string) {
	c.t.Helper()
	harness.EventuallyWithin(c.t, patience, "the agent to run "+image, func() error {
		pods := sc.Pods("agent")
		if len(pods) != 1 || pods[0].Spec.Containers[0].Image != image || !harness.PodReady(&pods[0]) || pods[0].DeletionTimestamp != nil {
			return fmt.Errorf("pods:\n%s", harness.DescribePods(pods))
		}
		if log := containerLogs(sc.Namespace + "_" + pods[0].Name); !strings.Contains(log, greeting) || pods[0].Status.PodIP == nodeIP {
			return fmt.Errorf("its address is %s, and it logged %q", pods[0].Status.PodIP, log)
		}
		return nil
	})
}

// waitPhase waits for the agent's policy to be in that phase for the DaemonSet as it now is.
func waitPhase(t *testing.T, sc *harness.Scope, phase string) {
	t.Helper()
	for _, condition := range []string{fmt.Sprint("{.status.observedDaemonSetGeneration}=", sc.GetDaemonSet("agent").Generation), "{.status.phase}=" + phase} {
		sc.Kubectl("wait", "daemonsetpolicy/agent", "--for=jsonpath="+condition, "--timeout="+patience.String())
	}
}

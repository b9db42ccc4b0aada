package chart_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
)

// restrictedNamespace makes a namespace that enforces the restricted Pod Security Standard.
func (c *cluster) restrictedNamespace() string {
	c.t.Helper()
	namespace := c.Sandbox.Scope(c.t, 0).Namespace
	c.Sandbox.Kubectl(c.t, "label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
	return namespace
}

// replicas returns the pods of the Deployment once there are two, and checks that they have a node each.
func (c *cluster) replicas(namespace string) (pods []corev1.Pod) {
	c.t.Helper()
	harness.Eventually(c.t, "two replicas", func() error {
		list, err := c.Sandbox.Client.CoreV1().Pods(namespace).List(c.t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=rollcall"})
		harness.Must(c.t, err)
		if pods = list.Items; len(pods) != 2 || pods[0].Spec.NodeName == "" || pods[1].Spec.NodeName == "" {
			return errors.New(harness.DescribePods(pods))
		}
		return nil
	})
	if pods[0].Spec.NodeName == pods[1].Spec.NodeName {
		c.t.Errorf("the replicas share a node:\n%s", harness.DescribePods(pods))
	}
	return pods
}

// wantRestrictedButForTheHost checks that Pod Security objects to nothing in a pod but its use of the host.
func (c *cluster) wantRestrictedButForTheHost(spec corev1.PodSpec, want ...string) {
	c.t.Helper()
	spec.ServiceAccountName, spec.DeprecatedServiceAccount, spec.NodeName = "", "", ""
	pods := c.Sandbox.Client.CoreV1().Pods(c.restrictedNamespace())
	harness.Eventually(c.t, "Pod Security's verdict", func() error {
		_, err := pods.Create(c.t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: spec}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		_, verdict, _ := strings.Cut(fmt.Sprint(err), `"restricted:latest": `)
		if got := strings.Split(regexp.MustCompile(` \(.*?\)`).ReplaceAllString(verdict, ""), ", "); !slices.Equal(got, want) {
			return fmt.Errorf("objections %q in: %w", got, err)
		}
		return nil
	})
}

func TestCompanionInARestrictedNamespace(t *testing.T) {
	c := newCluster(t, 2)
	namespace := c.restrictedNamespace()
	c.set("HOME_NAMESPACE", namespace)
	c.stockOn()
	notes := c.must(`helm install tools "$CHART" --namespace "$HOME_NAMESPACE" --set image.repository="$REPOSITORY" --wait \
		--set networkPolicy.enabled=true --set 'networkPolicy.webhooksFrom[0].ipBlock.cidr=127.0.0.0/8'
		rollcall doctor`)
	wantText(t, "the notes", notes, "companion mode", "--namespace "+namespace)
	c.wantRights(namespace, harness.Companion)
	replica := c.replicas(namespace)[0]
	harness.Equal(t, "the priority class away from kube-system", replica.Spec.PriorityClassName, "")
	c.checkWiring(&replica)
	c.must(`kubectl wait pdb/rollcall --namespace "$HOME_NAMESPACE" --for=jsonpath='{.status.disruptionsAllowed}'=1 --timeout=90s`)

	second := c.shell(`helm install second "$CHART" --namespace kube-system --set image.repository="$REPOSITORY"`)
	wantText(t, "the refusal of a second release", second.Stderr, "exists and cannot be imported")

	c.wantPriority("system:serviceaccount:"+namespace+":rollcall", namespace)
	c.checkRolesForPeople(true)
	c.deploy(agent)
	c.follow("Where the guard cannot work", 1)
	c.guard(agent, asksFirst)
	c.SetImage(agent, v2)
	c.await(agent, v1alpha1.PhaseWaiting, v1alpha1.ReasonAwaitingApproval)
	wantText(t, "the refusal of a viewer", c.shell(`rollcall pause ds/agent --namespace "$NAMESPACE" --as view`).Stderr, "needs the right to update")
	c.must(`for verb in pause resume promote; do rollcall $verb ds/agent --namespace "$NAMESPACE" --as rollcall-steer; done`)
	c.await(agent, v1alpha1.PhaseStable)

	c.must(`kubectl scale deployment/rollcall --namespace "$HOME_NAMESPACE" --replicas=0
		helm upgrade tools "$CHART" --namespace "$HOME_NAMESPACE" --reuse-values --set replicas=0,webhooks.enabled=false,rbac.aggregate=false`)
	c.wantRights(namespace, harness.BareCompanion)
	c.checkRolesForPeople(false)
	c.must(`helm uninstall tools --namespace "$HOME_NAMESPACE"`)
	wantText(t, "the output of the hook, whose pod is restricted too", c.hook.Stdout, "Nothing is held")
}

// checkWiring checks what the sandbox cannot try: that Services and probes lead to the ports that the process opens.
func (c *cluster) checkWiring(pod *corev1.Pod) {
	c.t.Helper()
	container := pod.Spec.Containers[0]
	opens := func(port, flag string) {
		c.t.Helper()
		i := slices.IndexFunc(container.Ports, func(p corev1.ContainerPort) bool { return p.Name == port })
		if i < 0 || !slices.ContainsFunc(container.Args, regexp.MustCompile(fmt.Sprintf(`^--%s=(.*:)?%d$`, flag, container.Ports[i].ContainerPort)).MatchString) {
			c.t.Errorf("the port %q is not that of --%s: %v %v", port, flag, container.Ports, container.Args)
		}
	}
	for _, probe := range []*corev1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		opens(probe.HTTPGet.Port.StrVal, "health-probe-bind-address")
	}
	for name, flag := range map[string]string{"rollcall-webhook": "webhook-port", "rollcall-metrics": "metrics-bind-address"} {
		service, err := c.Sandbox.Client.CoreV1().Services(pod.Namespace).Get(c.t.Context(), name, metav1.GetOptions{})
		harness.Must(c.t, err)
		opens(service.Spec.Ports[0].TargetPort.StrVal, flag)
		if len(service.Spec.Selector) == 0 || !labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Labels)) {
			c.t.Errorf("%s selects %v, but the pod has %v", name, service.Spec.Selector, pod.Labels)
		}
	}
}

// There are as many nodes as replicas, so an upgrade that needed a spare host port would never end.
func TestReplaceModeOnAClusterWithNoNetwork(t *testing.T) {
	c := newCluster(t, 2)
	for _, node := range c.Nodes {
		c.Sandbox.Kubectl(t, "patch", "node", node, "--subresource=status", "--patch", `{"status": {"conditions": [
			{"type": "Ready", "status": "False", "message": "cni plugin not initialized", "lastHeartbeatTime": "2100-01-01T00:00:00Z"},
			{"type": "NetworkUnavailable", "status": "True", "message": "no route"}]}}`)
		c.UpdateNode(node, func(n *corev1.Node) {
			n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: "node-role.kubernetes.io/control-plane", Effect: corev1.TaintEffectNoSchedule},
				corev1.Taint{Key: "node.cloudprovider.kubernetes.io/uninitialized", Value: "true", Effect: corev1.TaintEffectNoSchedule})
		})
		harness.Eventually(t, "Kubernetes to taint "+node, func() error {
			if taints := fmt.Sprint(c.Node(node).Spec.Taints); !strings.Contains(taints, corev1.TaintNodeNotReady) || !strings.Contains(taints, corev1.TaintNodeNetworkUnavailable) {
				return errors.New(taints)
			}
			return nil
		})
	}

	c.follow("Take over from stock", 1, 2)
	c.CreateDaemonSet("cni", v1, func(ds *appsv1.DaemonSet) {
		ds.Spec.Template.Spec.HostNetwork, ds.Spec.Template.Spec.Tolerations = true, []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	})
	c.WaitImages("cni", harness.Everywhere(v1, c.Nodes...))
	spec := c.replicas("kube-system")[0].Spec
	harness.Equal(t, "DNS and priority", []string{string(spec.DNSPolicy), spec.PriorityClassName}, []string{"Default", "system-cluster-critical"})
	env := spec.Containers[0].Env[1:]
	harness.Equal(t, "the API server's address", fmt.Sprintf("%s %s https://%s:%s", env[0].Name, env[1].Name, env[0].Value, env[1].Value),
		"KUBERNETES_SERVICE_HOST KUBERNETES_SERVICE_PORT "+c.Sandbox.Config.Host)
	c.wantRestrictedButForTheHost(spec, "host namespaces", "hostPort", "probe or lifecycle host")

	c.must(`helm upgrade rollcall "$CHART" --namespace kube-system --reuse-values --set image.tag=next --wait
		kubectl rollout status deployment/rollcall --namespace kube-system`)
	for _, pod := range c.replicas("kube-system") {
		harness.Equal(t, "the image of "+pod.Name, pod.Spec.Containers[0].Image, repository+":next")
	}
}

func TestStaticPod(t *testing.T) {
	c := newCluster(t, 2)
	c.follow("As a static pod", 1)
	c.must("kubectl create --dry-run=server --validate=strict -f rollcall.yaml")
	manifest, err := os.ReadFile(filepath.Join(c.dir, "rollcall.yaml"))
	harness.Must(t, err)
	var pod corev1.Pod
	harness.Must(t, yaml.UnmarshalStrict(manifest, &pod))
	harness.Equal(t, "the image", pod.Spec.Containers[0].Image, repository+":"+appVersion(t))
	c.wantRestrictedButForTheHost(pod.Spec, "host namespaces", "hostPort", "probe or lifecycle host", "restricted volume types")

	static := c.runContainer(pod.Spec.Containers[0], "--kubeconfig="+c.Sandbox.Kubeconfig, "--as=rollcall", "--leader-elect-lease-duration=1h", "--leader-elect-renew-deadline=2m")
	c.wantPriority("rollcall", "kube-system")
	c.deploy(agent)
	c.guard(agent, rollsBack)
	c.fail(agent, bad)

	// Without this right, the admission plugin that these sandboxes have would have refused every pod.
	rules := slices.DeleteFunc(harness.Replace.ClusterRules(), func(r rbacv1.PolicyRule) bool { return r.Resources[0] == "daemonsets/finalizers" })
	c.set("LESSER", c.Sandbox.KubeconfigWith(t, rules...))
	result := c.shell(`kubectl get pod ` + c.Pods(agent)[0].Name + ` --namespace "$NAMESPACE" -o yaml | kubectl create --kubeconfig "$LESSER" --dry-run=server -f -`)
	wantText(t, "the answer to a creator without it", result.Stderr, "cannot set blockOwnerDeletion")

	untouched := c.watchPods(agent)
	c.must(`mv rollcall.yaml first.yaml
		kubectl patch clusterrole rollcall-static --type=json --patch '[{"op": "add", "path": "/rules/0/verbs/-", "value": "delete"}]'`)
	c.follow("Upgrade or remove the static pod", 1)
	c.must(`cmp first.yaml rollcall.yaml
		kubectl diff --server-side -f deploy/static/rbac.yaml`)

	c.follow("Settle the rollouts", 1)
	c.follow(checkHeld, 1)
	harness.Must(t, static.Stop())
	c.follow("Upgrade or remove the static pod", 2)
	c.stockOn()
	c.follow("Remove what is left", 1)
	c.join(agent, v1, stockManager)
	untouched()
	harness.Equal(t, "what is left", c.leftovers(), nil)
}

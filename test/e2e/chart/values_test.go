package chart_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/deploy"
	"rollcall.dev/rollcall/internal/files/endpoints"
	"rollcall.dev/rollcall/test/harness"
)

const (
	withImage   = "--set=image.repository=" + repository
	replaceMode = "mode=replace,apiServer.host=10.0.0.1"
)

func appVersion(t *testing.T) string {
	t.Helper()
	var chart struct{ AppVersion string }
	harness.Must(t, yaml.Unmarshal([]byte(offline(t, "show", "chart", shippedChart(t)).Stdout), &chart))
	return chart.AppVersion
}

func render(t *testing.T, args ...string) string {
	t.Helper()
	result := offline(t, slices.Concat([]string{"template", "rollcall", shippedChart(t), "--namespace=kube-system", withImage}, args)...)
	if result.ExitCode != 0 {
		t.Fatal(result.Stderr)
	}
	return result.Stdout
}

// object returns the first document of a kind.
func object[T any](t *testing.T, manifest, kind string) (found T) {
	t.Helper()
	for document := range strings.SplitSeq(manifest, "\n---\n") {
		var meta metav1.TypeMeta
		if harness.Must(t, yaml.Unmarshal([]byte(document), &meta)); meta.Kind == kind {
			harness.Must(t, yaml.Unmarshal([]byte(document), &found))
			return found
		}
	}
	t.Fatalf("no %s in:\n%s", kind, manifest)
	return found
}

func TestLint(t *testing.T) {
	needHelm(t)
	for _, values := range []string{"--set=mode=companion", "--set=" + defaultPolicy, "--set=" + replaceMode, "--values=testdata/everything.yaml"} {
		if result := offline(t, "lint", "--strict", shippedChart(t), withImage, values); result.ExitCode != 0 {
			t.Errorf("with %s: %s%s", values, result.Stdout, result.Stderr)
		}
	}
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	needHelm(t)
	for values, want := range map[string]string{
		"image.repository=":                          "image.repository is required",
		"image.repository=registry.test/rollcall:v1": "give a tag as image.tag",
		"image.digest=abc":                           "image.digest",
		"image.pullPolicy=Sometimes":                 "image.pullPolicy",
		"mode=both":                                  "mode",
		"mdoe=replace":                               "mdoe",
		"replicas=-1":                                "replicas",
		"mode=replace":                               "apiServer.host is required",
		"apiServer.host=https://10.0.0.1:6443":       "must be a bare name or IP address",
		"apiServer.host=10.0.0.1:6443":               "give the port as apiServer.port",
		"dnsPolicy=None":                             "dnsPolicy",
		"extraVolumeMounts[0].name=ca":               "mountPath",
		"apiServer.port=70000":                       "apiServer.port",
		"endpoints.existingSecret=mine,endpoints.prometheus.url=http://p.test":             "takes the place of",
		"controller.prometheusURL=http://p.test,endpoints.prometheus.url=http://p.test":    "both name a Prometheus",
		"endpoints.notifications[0].name=ops":                                              "endpoints.notifications",
		replaceMode + ",endpoints.gates[0].name=a,endpoints.gates[0].url=http://a.ops.svc": "endpoints.gates[0].url names a Service",
		"controller.prometheusUrl=http://prometheus":                                       "prometheusUrl",
		"controller.prometheusURL=prometheus:9090":                                         "controller.prometheusURL",
		"controller.kubeAPIQPS=0":                                                          "controller.kubeAPIQPS",
		"controller.deletions.maxAge=7d":                                                   "controller.deletions.maxAge",
		"controller.extraArgs={--mode=replace}":                                            "controller.extraArgs has --mode=replace",
		"resources.limit.memory=1Gi":                                                       "limit",
		"guard.stockUsers={a'b}":                                                           "guard.stockUsers",
		"defaultPolicy.enable=true":                                                        "enable",
		"controller.extraArgs={--stock-users=a}":                                           "controller.extraArgs has --stock-users",
		"webhooks.port=443":                                                                "webhooks.port",
		"health.port=10290":                                                                "must all differ",
		"hostNetwork=true,webhooks.port=10250":                                             "webhooks.port 10250 is the kubelet's",
		"networkPolicy.enabled=true":                                                       "networkPolicy.webhooksFrom is required",
		"networkPolicy.webhooksFrom[0].cidr=::/0":                                          "networkPolicy.webhooksFrom",
		"networkPolicy.enabled=true," + replaceMode:                                        "would have no effect",

		"metrics.podMonitor.enabled=true,metrics.serviceMonitor.enabled=true": "turn one off",
		"metrics.prometheusRule.enabled=true,metrics.enabled=false":           "metrics.prometheusRule.enabled needs metrics.enabled",

		replaceMode + ",controller.prometheusURL=http://p.ops.svc:9090":                   "set dnsPolicy=ClusterFirstWithHostNet",
		replaceMode + ",controller.prometheusURL=http://p.ops.svc,dnsPolicy=ClusterFirst": "set dnsPolicy=ClusterFirstWithHostNet",
		"dnsPolicy=Default,controller.prometheusURL=https://p.ops.svc.cluster.local/a":    "set dnsPolicy=ClusterFirstWithHostNet",
	} {
		result := offline(t, "template", shippedChart(t), withImage, "--set="+values)
		// The schema's errors have slashes between the parts of a name.
		if result.ExitCode == 0 || !strings.Contains(strings.ReplaceAll(result.Stderr, "/", "."), want) {
			t.Errorf("with %s, want a refusal that says %q, got exit code %d: %s", values, want, result.ExitCode, result.Stderr)
		}
	}
}

// receiver is the values of one receiver of notifications, up to its address.
const receiver = "endpoints.notifications[0].name=ops,endpoints.notifications[0].format=Slack,endpoints.notifications[0].url="

func TestNotificationsReachTheController(t *testing.T) {
	needHelm(t)
	manifest := render(t, "--set=endpoints.clusterName=prod,"+receiver+"https://chat.test/planted")
	file, err := endpoints.Load(harness.TempFile(t, "endpoints.yaml", string(object[corev1.Secret](t, manifest, "Secret").Data["endpoints.yaml"])))
	harness.Must(t, err)
	harness.Equal(t, "the cluster and the address", file.Cluster.Name+" "+file.Notifications[0].URL.String(), "prod https://chat.test/planted")
	if strings.Contains(manifest, "planted") {
		t.Errorf("the address is in the open:\n%s", manifest)
	}
}

func TestPrometheusCanBeResolved(t *testing.T) {
	needHelm(t)
	const service = ",controller.prometheusURL=http://p.ops.svc:9090"
	const notifying = "defaultPolicy.enabled=true," + receiver
	for values, want := range map[string]corev1.DNSPolicy{
		"mode=companion" + service:                                               corev1.DNSClusterFirst,
		"hostNetwork=true,webhooks.port=10292" + service:                         corev1.DNSClusterFirstWithHostNet,
		replaceMode + ",dnsPolicy=ClusterFirstWithHostNet" + service:             corev1.DNSClusterFirstWithHostNet,
		replaceMode + ",controller.prometheusURL=http://p.svc.example.com/a.svc": corev1.DNSDefault,
		notifying + "https://hooks.slack.com/services/a":                         corev1.DNSDefault,
		notifying + "http://relay.ops.svc":                                       corev1.DNSClusterFirstWithHostNet,
	} {
		harness.Equal(t, "the dnsPolicy with "+values, object[appsv1.Deployment](t, render(t, "--set="+values), "Deployment").Spec.Template.Spec.DNSPolicy, want)
	}
}

func TestEndpointsComeFromASecret(t *testing.T) {
	needHelm(t)
	const inline = "--set=endpoints.gates[0].name=smoke,endpoints.gates[0].url=https://smoke.test/planted"
	for values, secret := range map[string]string{inline: "rollcall-endpoints", "--set=endpoints.existingSecret=mine": "mine"} {
		manifest := render(t, values)
		pod := object[appsv1.Deployment](t, manifest, "Deployment").Spec.Template.Spec
		harness.Equal(t, "the Secret", pod.Volumes[0].Secret.SecretName, secret)
		if container := pod.Containers[0]; !slices.Contains(container.Args, "--endpoints="+container.VolumeMounts[0].MountPath+"/endpoints.yaml") || strings.Contains(manifest, "planted") {
			t.Errorf("with %s, the file is not passed, or the address is in the open:\n%s", values, manifest)
		}
	}
	manifest, path := render(t, inline), filepath.Join(t.TempDir(), "endpoints.yaml")
	harness.Must(t, os.WriteFile(path, object[corev1.Secret](t, manifest, "Secret").Data["endpoints.yaml"], 0o600))
	file, err := endpoints.Load(path)
	harness.Must(t, err)
	harness.Equal(t, "the address", file.Gates["smoke"].URL.String(), "https://smoke.test/planted")
	annotations := func(manifest string) map[string]string {
		return object[appsv1.Deployment](t, manifest, "Deployment").Spec.Template.Annotations
	}
	if maps.Equal(annotations(manifest), annotations(render(t, inline+"-again"))) {
		t.Error("a new address does not restart the controller")
	}
}

func TestWebhooksAreThoseThatTheHarnessRegisters(t *testing.T) {
	needHelm(t)
	manifest := render(t)
	for _, kind := range []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"} {
		// One type has the fields of both.
		got, want := object[registrationv1.MutatingWebhookConfiguration](t, manifest, kind), object[registrationv1.MutatingWebhookConfiguration](t, deploy.Webhooks, kind)
		want.Labels, want.Webhooks[0].ClientConfig.Service.Port = got.Labels, new(int32(443))
		harness.Equal(t, kind, got, want)
	}
}

func TestOnlyNodeActionsGiveTheRightToEvictCordonAndUntaint(t *testing.T) {
	needHelm(t)
	const flag = "--node-action-namespaces="
	installed := func(values string) ([]rbacv1.PolicyRule, []string) {
		manifest := render(t, "--show-only=templates/rbac.yaml", "--show-only=templates/deployment.yaml", "--set="+values)
		args := object[appsv1.Deployment](t, manifest, "Deployment").Spec.Template.Spec.Containers[0].Args
		return object[rbacv1.ClusterRole](t, manifest, "ClusterRole").Rules, slices.DeleteFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, flag) })
	}
	added := []rbacv1.PolicyRule{harness.Rule("get patch", "", "nodes"), harness.Rule("create", "", "pods/eviction")}
	for values, release := range map[string]harness.Release{"mode=companion": harness.Companion, replaceMode: harness.Replace} {
		const listed = ",nodeActions.namespaces={kube-system,gpu}"
		for _, off := range []string{values, values + listed} {
			rules, flags := installed(off)
			harness.Equal(t, "the rules with "+off, rules, release.ClusterRules())
			harness.Equal(t, "the namespaces with "+off, strings.Join(flags, " "), "")
		}
		rules, flags := installed(values + listed + ",nodeActions.enabled=true")
		harness.Equal(t, "the rules of "+string(release.WithNodeActions()), rules, slices.Concat(release.ClusterRules(), added))
		harness.Equal(t, "its namespaces", flags, []string{flag + "kube-system,gpu"})
	}
}

func TestValuesReachTheObjects(t *testing.T) {
	needHelm(t)
	manifest := render(t, "--values=testdata/everything.yaml")
	template := object[appsv1.Deployment](t, manifest, "Deployment").Spec.Template
	container := template.Spec.Containers[0]
	harness.Equal(t, "the image", container.Image, repository+"@sha256:"+strings.Repeat("0123456789abcdef", 4))
	harness.Equal(t, "the arguments", strings.Join(container.Args, " "), "controller --mode=companion --leader-elect-resource-namespace=kube-system "+
		"--health-probe-bind-address=:9001 --metrics-bind-address=:9002 --webhook-port=9003 --webhook-namespace=kube-system "+
		"--stock-users="+harness.StockUser+" --node-name=$(NODE_NAME) "+
		"--leader-elect-lease-duration=1m --leader-elect-renew-deadline=40s --leader-elect-retry-period=5s --kube-api-qps=12.5 --kube-api-burst=2000000 "+
		"--deletions-max-age=24h --deletions-max-count=1000000 --log-format=json --v=2 --prometheus-url=http://prometheus.test/a#b --request-timeout=0")
	harness.Equal(t, "the environment", container.Env, []corev1.EnvVar{
		{Name: "NODE_NAME", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "spec.nodeName"}}},
		{Name: "KUBERNETES_SERVICE_HOST", Value: "fd00::1"}, {Name: "KUBERNETES_SERVICE_PORT", Value: "443"}, {Name: "GOGC", Value: "50"},
	})
	harness.Equal(t, "the labels", []string{template.Labels["team"], template.Labels["app.kubernetes.io/name"]}, []string{"platform", "rollcall"})
	harness.Equal(t, "the volume's source", template.Spec.Volumes[0].ConfigMap.Name, "private-ca")
	harness.Equal(t, "the mounts", container.VolumeMounts, []corev1.VolumeMount{{Name: "ca", MountPath: "/etc/ssl/certs/private-ca.crt", SubPath: "ca.crt"}})
	harness.Equal(t, "the placement", []string{template.Spec.PriorityClassName, template.Spec.Tolerations[0].Key, template.Spec.TopologySpreadConstraints[0].TopologyKey},
		[]string{"high", "dedicated", "rack"})

	harness.Equal(t, "the webhooks' namespaces", object[registrationv1.MutatingWebhookConfiguration](t, manifest, "MutatingWebhookConfiguration").Webhooks[0].NamespaceSelector,
		&metav1.LabelSelector{MatchLabels: map[string]string{"hooks": "seen"}})

	sources := map[int32][]networkingv1.NetworkPolicyPeer{}
	for _, rule := range object[networkingv1.NetworkPolicy](t, manifest, "NetworkPolicy").Spec.Ingress {
		sources[rule.Ports[0].Port.IntVal] = rule.From
	}
	harness.Equal(t, "who may reach each port", sources, map[int32][]networkingv1.NetworkPolicyPeer{
		9001: nil, 9002: {{IPBlock: &networkingv1.IPBlock{CIDR: "10.2.0.0/16"}}}, 9003: {{IPBlock: &networkingv1.IPBlock{CIDR: "10.3.0.0/28"}}},
	})

	replacing := object[appsv1.Deployment](t, render(t, "--set="+replaceMode+",tolerations[0].key=dedicated"), "Deployment").Spec.Template.Spec.Tolerations
	harness.Equal(t, "the first and last tolerations in replace mode", []string{replacing[0].Key, replacing[len(replacing)-1].Key},
		[]string{"node-role.kubernetes.io/control-plane", "dedicated"})
}

// monitoring has the fields of the Prometheus Operator's three kinds.
type monitoring struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		Selector                       metav1.LabelSelector
		Endpoints, PodMetricsEndpoints []scrape
		Groups                         []map[string]any
	}
}

type scrape struct{ Port, Interval string }

func TestMonitoringObjects(t *testing.T) {
	needHelm(t)
	manifest := render(t, "--values=testdata/everything.yaml")
	byService, service := object[monitoring](t, manifest, "ServiceMonitor"), object[corev1.Service](t, manifest, "Service")
	byPod := object[monitoring](t, render(t, "--set=metrics.podMonitor.enabled=true"), "PodMonitor")
	harness.Equal(t, "the ServiceMonitor's endpoints", byService.Spec.Endpoints, []scrape{{service.Spec.Ports[0].Name, "30s"}})
	harness.Equal(t, "the PodMonitor's endpoints", byPod.Spec.PodMetricsEndpoints, []scrape{{service.Spec.Ports[0].TargetPort.StrVal, "30s"}})
	harness.Equal(t, "the PodMonitor's selector", byPod.Spec.Selector.MatchLabels, service.Spec.Selector)
	harness.Equal(t, "the Service", service.Name, "rollcall-metrics")
	for key, value := range byService.Spec.Selector.MatchLabels {
		harness.Equal(t, "the Service's label "+key, service.Labels[key], value)
	}

	rule := object[monitoring](t, manifest, "PrometheusRule")
	harness.Equal(t, "the labels", []string{byService.Metadata.Labels["release"], rule.Metadata.Labels["release"]}, []string{"scrapes", "alerts"})
	file, err := os.ReadFile(filepath.Join(shippedChart(t), "files/alerts.yaml"))
	harness.Must(t, err)
	var plain monitoring
	harness.Must(t, yaml.UnmarshalStrict(file, &plain.Spec))
	harness.Equal(t, "the alert rules", rule.Spec.Groups, plain.Spec.Groups)
}

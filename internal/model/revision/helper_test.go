package revision_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/model/workload"
)

const privilegedDaemon = `
metadata: {labels: {app: cni}, annotations: {token: secret}}
spec:
  hostNetwork: true
  hostPID: true
  priorityClassName: system-node-critical
  serviceAccountName: cni
  imagePullSecrets: [{name: registry}]
  volumes: [{name: host, hostPath: {path: /}}, {name: data, image: {reference: "data:v1"}}]
  initContainers: [{name: setup, image: "setup:v1"}, {name: again, image: "cni:v1"}]
  containers:
  - name: cni
    image: cni:v1
    args: [--run]
    env: [{name: A, value: b}]
    ports: [{containerPort: 80, hostPort: 80}]
    lifecycle: {postStart: {exec: {command: [install]}}}
    livenessProbe: {exec: {command: [check]}}
    securityContext: {privileged: true, runAsUser: 7, capabilities: {add: [NET_ADMIN]}}
    resources: {limits: {memory: 1Gi, nvidia.com/gpu: 1}}
    volumeMounts: [{name: host, mountPath: /host}]
`

func revisionOf(t *testing.T, text string) *revision.Revision {
	r := &revision.Revision{Hash: "abc", Template: &cluster.Template{}}
	if err := yaml.UnmarshalStrict([]byte(text), &r.Template.Typed); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestAHelperPodHasEveryImageAndNothingThatActs(t *testing.T) {
	ds, r := &cluster.DaemonSet{Namespace: "net", Name: strings.Repeat("a.", 120) + "a"}, revisionOf(t, privilegedDaemon)
	h := &revision.Helper{Purpose: cluster.PrePull, Node: "n1", Revision: r, Owner: &revision.Stored{}, Lifetime: time.Minute}
	for _, sized := range []bool{false, true} {
		pod := h.Pod(ds, sized)
		text, _ := yaml.Marshal(pod)
		for _, word := range []string{"setup:v1", "cni:v1", "data:v1", "name: registry", "serviceAccountName: cni", "runAsUser: 7", "hostNetwork: true", "activeDeadlineSeconds: 60"} {
			if strings.Count(string(text), word) != 1 {
				t.Errorf("want %q once in:\n%s", word, text)
			}
		}
		for _, word := range []string{"app:", "token:", "hostPID", "priority", "hostPath", "/host", "--run", "env:", "Port", "postStart", "Probe", "privileged", "NET_ADMIN", "gpu", "initContainers"} {
			if strings.Contains(string(text), word) {
				t.Errorf("the pod has %q:\n%s", word, text)
			}
		}
		if strings.Contains(string(text), "1Gi") != sized || len(validation.IsDNS1123Subdomain(pod.Name)) > 0 {
			t.Errorf("with sized=%t, the pod's resources or its name are wrong:\n%s", sized, text)
		}
		if cluster.IsClaimable(pod) || cluster.WorkloadNode(pod) != "" || workload.NewPod(pod) != (workload.Pod{}) || cluster.NewHelper(pod).DaemonSet != ds.Name {
			t.Error("the pod is taken for something else")
		}
	}
	h.Purpose = cluster.Trial
	if spec := h.Pod(ds, false).Spec; spec.HostNetwork || len(spec.Volumes) > 0 || len(spec.Containers) != 1 || spec.Containers[0].ImagePullPolicy != corev1.PullNever {
		t.Errorf("a trial pod must be on the pod network, and pull nothing: %+v", spec)
	}
	if diff := cmp.Diff(revisionOf(t, privilegedDaemon).Template.Typed, r.Template.Typed); diff != "" {
		t.Errorf("the template has changed:\n%s", diff)
	}
}

func TestOnlyANewImageOrWayOfPullingNeedsAPull(t *testing.T) {
	for edit, want := range map[[2]string]bool{
		{"--run", "--walk"}:                          false,
		{`{name: setup, image: "setup:v1"},`, ""}:    false,
		{"setup:v1", "setup:v2"}:                     true,
		{"data:v1", "data:v2"}:                       true,
		{"name: registry", "name: other"}:            true,
		{"args: [--run]", "imagePullPolicy: Always"}: true,
	} {
		if got := revisionOf(t, strings.Replace(privilegedDaemon, edit[0], edit[1], 1)).PullsMoreThan(revisionOf(t, privilegedDaemon)); got != want {
			t.Errorf("%q: got %t", edit, got)
		}
	}
}

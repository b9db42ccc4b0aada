package companion_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
)

// surroundings give built-in admission something to add to each release. NS stands for the namespace.
const surroundings = `
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: old}, imagePullSecrets: [{name: old-registry}]}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: new}, imagePullSecrets: [{name: new-registry}]}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: tokenless}, automountServiceAccountToken: false}
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: NS-old}, value: 10, preemptionPolicy: Never}
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: NS-new}, value: 20}
- apiVersion: node.k8s.io/v1
  kind: RuntimeClass
  metadata: {name: NS-old}
  handler: old
  overhead: {podFixed: {cpu: 10m}}
  scheduling: {tolerations: [{key: sandboxed, operator: Exists}]}
- {apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: NS-new}, handler: new, overhead: {podFixed: {cpu: 20m}}}
- apiVersion: v1
  kind: LimitRange
  metadata: {name: defaults}
  spec: {limits: [{type: Container, default: {memory: 64Mi}, defaultRequest: {cpu: 50m}}]}
- apiVersion: admissionregistration.k8s.io/v1
  kind: MutatingAdmissionPolicy
  metadata: {name: NS}
  spec:
    reinvocationPolicy: Never
    matchConstraints:
      namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NS}}
      resourceRules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
    mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: 'Object{metadata: Object.metadata{annotations: {"policy-saw": object.spec.containers[0].image}}}'
- {apiVersion: admissionregistration.k8s.io/v1, kind: MutatingAdmissionPolicyBinding, metadata: {name: NS}, spec: {policyName: NS}}
`

// release is what a template has beyond the harness's own, but for its first image.
type release string

const (
	plain release = `{}`
	rich  release = `
metadata: {labels: {track: old}, annotations: {note: old}}
spec:
  serviceAccountName: old
  priorityClassName: NS-old
  runtimeClassName: NS-old
  hostNetwork: true
  tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 5}]
  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: absent, operator: DoesNotExist}]}]}}}
  initContainers: [{name: setup, image: "setup:v1"}]
  containers:
  - {name: main, volumeMounts: [{name: state, mountPath: /state}], resources: {limits: {cpu: 200m}}}
  - {name: exporter, image: "exporter:v1", ports: [{containerPort: 9100}]}
  volumes: [{name: state, emptyDir: {}}]`
	different release = `
metadata: {labels: {channel: new}, annotations: {remark: new}, finalizers: [example.com/new]}
spec:
  serviceAccountName: new
  priorityClassName: NS-new
  runtimeClassName: NS-new
  tolerations: [{key: new, operator: Exists}]
  containers: [{name: renamed}]`
	tokenless release = `spec: {serviceAccountName: tokenless}`
)

func (r *rig) running(image string, of release) func(*appsv1.DaemonSet) {
	return func(ds *appsv1.DaemonSet) {
		ds.Spec.Template = r.DaemonSet(agent, image).Spec.Template
		harness.Must(r.t, yaml.UnmarshalStrict([]byte(strings.ReplaceAll(string(of), "NS", r.Namespace)), &ds.Spec.Template))
		ds.Spec.Template.Spec.Containers[0].Image = image
	}
}

func TestStablePodEqualsWhatStockMade(t *testing.T) {
	install(t)
	between := func(stable, target release) func(*rig) {
		return func(r *rig) {
			r.surround()
			r.start(canary, r.running(v1, stable))
			first, other := r.Nodes[0], r.Nodes[1]
			original := r.WaitImages(agent, r.v1But(v1))[other]
			r.UpdateDaemonSet(agent, r.running(v2, target))
			r.await(v1alpha1.ReasonAwaitingApproval)

			r.deletePodOn(other)
			joined := r.AddNode()
			pods := r.WaitImages(agent, r.v1But(v2, first))
			// Stock counts a pod with the current generation as updated, whatever its hash.
			delete(original.Labels, "pod-template-generation")
			for _, node := range []string{other, joined} {
				harness.Equal(r.t, "the pod on "+node, essence(r.t, pods[node]), essence(r.t, original))
				harness.Equal(r.t, "its creator", harness.Creator(pods[node]), "kube-controller-manager")
			}
			harness.Eventually(r.t, "stock to count one updated pod of three", func() error {
				if status := r.GetDaemonSet(agent).Status; status.NumberAvailable != 3 || status.UpdatedNumberScheduled != 1 {
					return fmt.Errorf("%+v", status)
				}
				return nil
			})
			r.keepsDeletions(0, first, other)
			r.letGo(pods[first].Name)
		}
	}
	together(t, 2, map[string]func(*rig){
		"only the image differs":      between(plain, plain),
		"everything differs":          between(rich, different),
		"only the target has extras":  between(plain, rich),
		"only the stable has a token": between(plain, tokenless),
		"only the target has a token": between(tokenless, plain),
	})
}

var tokenVolume = regexp.MustCompile(`kube-api-access-\w{5}`)

// essence is all of a pod that does not differ between two that the stock controller makes from one template.
func essence(t *testing.T, pod *corev1.Pod) string {
	text, err := json.MarshalIndent(corev1.Pod{Spec: pod.Spec, ObjectMeta: metav1.ObjectMeta{
		GenerateName: pod.GenerateName, Labels: withoutZone(pod.Labels), Annotations: pod.Annotations,
		Finalizers: pod.Finalizers, OwnerReferences: pod.OwnerReferences,
	}}, "", " ")
	harness.Must(t, err)
	return tokenVolume.ReplaceAllString(strings.ReplaceAll(string(text), pod.Spec.NodeName, "NODE"), "TOKEN")
}

// withoutZone drops the label that binding copies from the node.
func withoutZone(labels map[string]string) map[string]string {
	labels = maps.Clone(labels)
	delete(labels, corev1.LabelTopologyZone)
	return labels
}

// surround puts a sidecar injector on each side of rollcall's webhook, and waits until all admission is in force.
func (r *rig) surround() {
	r.t.Helper()
	server := httptest.NewTLSServer(http.HandlerFunc(inject))
	r.t.Cleanup(server.Close)
	authority, err := json.Marshal(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	harness.Must(r.t, err)
	manifest := surroundings
	for _, name := range []string{"0-earlier", "later"} {
		manifest += fmt.Sprintf(`- apiVersion: admissionregistration.k8s.io/v1
  kind: MutatingWebhookConfiguration
  metadata: {name: %[1]s-NS}
  webhooks:
  - name: injector.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 30
    clientConfig: {url: "%[2]s/%[1]s", caBundle: AUTHORITY}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NS}}
    rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
`, name, server.URL)
	}
	r.apply(strings.NewReplacer("NS", r.Namespace, "AUTHORITY", string(authority)).Replace(manifest))

	harness.Eventually(r.t, "admission to be in force", func() error {
		class := r.Namespace + "-new"
		pod, err := sandbox.Client.CoreV1().Pods(r.Namespace).Create(r.t.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: "probe"},
			Spec:       corev1.PodSpec{PriorityClassName: class, RuntimeClassName: &class, Containers: []corev1.Container{{Name: "main", Image: "probe"}}},
		}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err != nil {
			return err
		}
		return harness.Contains(fmt.Sprint(pod.Annotations, pod.Spec.Volumes), "policy-saw", "limit-ranger", "0-earlier", "later")
	})
}

// inject adds a sidecar and a volume. Like real injectors it is not idempotent, and what it adds depends on what
// built-in admission has done.
func inject(w http.ResponseWriter, request *http.Request) {
	var review admissionv1.AdmissionReview
	var pod corev1.Pod
	if json.NewDecoder(request.Body).Decode(&review) != nil || json.Unmarshal(review.Request.Object.Raw, &pod) != nil {
		http.Error(w, "not a review of a pod", http.StatusBadRequest)
		return
	}
	name, spec := strings.TrimPrefix(request.URL.Path, "/"), &pod.Spec
	saw, _ := json.Marshal([]any{spec.ServiceAccountName, spec.ImagePullSecrets, spec.Priority, spec.Overhead, spec.Tolerations, spec.Containers})
	spec.Containers = append(spec.Containers, corev1.Container{Name: name, Image: "sidecar:v1", Env: []corev1.EnvVar{{Name: "SAW", Value: string(saw)}}})
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name})
	patch, _ := json.Marshal([]map[string]any{{"op": "replace", "path": "/spec", "value": spec}})
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, Patch: patch, PatchType: new(admissionv1.PatchTypeJSONPatch)}
	review.Request = nil
	_ = json.NewEncoder(w).Encode(review)
}

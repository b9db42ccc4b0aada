package leaks_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/process"
)

const canary = `{rollout: {onFailure: Rollback, waves: [{name: canary, count: 1, approval: Manual}]}}`

// controller is a running controller that logs all that it can.
type controller struct {
	*process.Process

	metrics string
}

func startController(t *testing.T, args ...string) controller {
	t.Helper()
	sandbox.InstallCRDs(t)
	address := harness.FreeAddress(t)
	p := sandbox.Controller(t, append(args, "--leader-elect=false", "-v=10", "--metrics-bind-address="+address)...)
	harness.WaitLog(t, p, "Managing DaemonSets")
	return controller{p, "http://" + address + "/metrics"}
}

// midCanary takes release v2 as far as the first node.
func (r *rig) midCanary() {
	r.t.Helper()
	r.ApplyPolicy(agent, harness.Brisk(r.t, canary))
	r.await("UpToDate")
	r.UpdateDaemonSet(agent, release("v2"))
	r.await("AwaitingApproval")
}

// refuseRelease applies a release whose pods the API server refuses, and checks all that the controller has written.
func (r *rig) refuseRelease(c controller) {
	r.t.Helper()
	r.object("v3", "pods", "Deny")
	r.UpdateDaemonSet(agent, release("v3"))
	r.await(objection)
	r.clean("the policy and the deletion record", r.Kubectl("get", "daemonsetpolicies,deletionlogs", "-o=json"), objection)
	r.clean("the events", r.awaitEvents("DaemonSetPolicy"))
	harness.Eventually(r.t, "the canary's deletion to be recorded", func() error { return harness.Contains(r.run("deletions ds/agent -o json"), agent) })
	for _, command := range []string{"status ds/agent", "explain ds/agent -o json", "deletions ds/agent -o json", "doctor"} {
		r.clean(command, r.run(command), agent)
	}
	metrics, err := harness.Fetch(c.metrics)
	harness.Must(r.t, err)
	r.clean("the metrics", metrics, r.Namespace)
	r.clean("the controller's log", c.Log(), "Wrote pod")
}

func TestReplaceMode(t *testing.T) {
	c := startController(t, "--mode=replace")
	r := newRig(t, 2)
	r.object("v2", "pods", "Warn")
	r.midCanary()
	harness.WaitLog(t, c.Process, objection)
	r.object("v4", "pods", "Deny")
	r.CreateDaemonSet("refused", agent, release("v4"))
	r.awaitEvents("FailedCreate")
	r.refuseRelease(c)
}

func TestCompanionMode(t *testing.T) {
	sandbox.Stock(t)
	webhooks := sandbox.Webhooks(t).Register()
	c := startController(t, webhooks.Flags()...)
	r := newRig(t, 2)
	harness.Eventually(t, "the API server to reach the webhook", func() error { return webhooks.Reached(r.Namespace) })
	r.rewritePods()
	r.midCanary()
	joined := r.AddNode()
	pods := r.WaitImages(agent, map[string]string{r.Nodes[0]: "agent:v2", r.Nodes[1]: "agent:v1", joined: "agent:v1"})
	harness.Equal(t, "the pinned pod's arguments", pods[joined].Spec.Containers[0].Args[:2], []string{"wrapped", "--key=" + password + "Flagv1"})

	target := pods[r.Nodes[0]]
	madeUp := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Labels: target.Labels, OwnerReferences: target.OwnerReferences},
		Spec:       corev1.PodSpec{NodeName: joined, Containers: []corev1.Container{{Name: target.Spec.Containers[0].Name, Image: "agent:v2"}}},
	}
	r.clean("the answer to a request made up from names", r.review(webhooks, madeUp), "allowed: true")
	// The same request is answered once it has the template.
	madeUp.Annotations, madeUp.Spec.Containers = target.Annotations, target.Spec.Containers
	harness.Must(t, harness.Contains(r.review(webhooks, madeUp), password+"Envv1"))

	// What follows makes the API server itself quote the password.
	audit, err := os.ReadFile(filepath.Join(sandbox.Dir, "logs", "audit.log"))
	harness.Must(t, err)
	entries := regexp.MustCompile(`.*/namespaces/`+r.Namespace+`/.*`).FindAllString(string(audit), -1)
	r.clean("the audit log", strings.Join(entries, "\n"), "fieldManager=rollcall-echo-", `"code":412`)
	r.refuseRelease(c)
}

// rewritePods has an admission policy, which runs before any webhook, move each pod's arguments and replace its annotation.
func (r *rig) rewritePods() {
	r.t.Helper()
	r.Create(strings.ReplaceAll(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata: {name: NS}
spec:
  reinvocationPolicy: Never
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NS}}
    resourceRules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
  matchConditions: [{name: has-arguments, expression: "has(object.spec.containers[0].args)"}]
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        [JSONPatch{op: "add", path: "/spec/containers/0/args/0", value: "wrapped"},
        JSONPatch{op: "add", path: "/metadata/annotations", value: {"token": "replaced"}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata: {name: NS}
spec: {policyName: NS}
`, "NS", r.Namespace))
	harness.Eventually(r.t, "the admission policy to be in force", func() error {
		return harness.Contains(r.Kubectl("run", "trial", "--image=trial", "--dry-run=server", "-o=json", "--", "argument"), "wrapped")
	})
}

// review sends the test's own webhook a pod's creation in the stock controller's name, and returns the answer as text.
func (r *rig) review(webhooks *harness.Webhooks, pod *corev1.Pod) string {
	r.t.Helper()
	configuration, err := sandbox.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(r.t.Context(), harness.WebhookConfiguration, metav1.GetOptions{})
	harness.Must(r.t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(configuration.Webhooks[0].ClientConfig.CABundle)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}

	review := admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"},
		Request: &admissionv1.AdmissionRequest{
			UID: "made-up", Operation: admissionv1.Create, Namespace: r.Namespace, Object: runtime.RawExtension{Object: pod},
			UserInfo: authenticationv1.UserInfo{Username: "system:serviceaccount:kube-system:daemon-set-controller"},
		},
	}
	body, err := json.Marshal(review)
	harness.Must(r.t, err)
	response, err := client.Post("https://"+webhooks.Address+"/pods", runtime.ContentTypeJSON, bytes.NewReader(body))
	harness.Must(r.t, err)
	defer response.Body.Close()
	harness.Must(r.t, json.NewDecoder(response.Body).Decode(&review))
	answer := review.Response
	return fmt.Sprintf("allowed: %t, result: %v, warnings: %v, audit: %v, patch: %s", answer.Allowed, answer.Result, answer.Warnings, answer.AuditAnnotations, answer.Patch)
}

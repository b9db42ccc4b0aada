package admission

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
)

const (
	mainPool = `"nodeSelector": {"pool": "main"},`
	typo     = `"nodeSelector": {"pool": "mian"},`
	tolerant = `"tolerations": [{"key": "gpu", "operator": "Exists"}],`

	gpuAffinity = `"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution":
		{"nodeSelectorTerms": [{"matchExpressions": [{"key": "gpu", "operator": "Exists"}]}]}}},`
)

func limited(limit string) *scene {
	s := newScene()
	s.rules.Spec.Removal = &v1alpha1.Removal{Limit: new(intstr.Parse(limit))}
	return s
}

func (s *scene) update(t testing.TB, before, after []byte) admission.Response {
	request := admissionv1.AdmissionRequest{Operation: admissionv1.Update, Namespace: "ns", Name: "agent"}
	request.OldObject.Raw, request.Object.Raw = before, after
	return failOpen(daemonSetWebhook{s}.review, logr.Discard())(t.Context(), admission.Request{AdmissionRequest: request})
}

func TestWhichEditsAreRefused(t *testing.T) {
	taint := func(effect corev1.TaintEffect) func(*scene) {
		return func(s *scene) { s.fleet[4].Taints = []corev1.Taint{{Key: "gpu", Effect: effect}} }
	}
	for name, c := range map[string]struct {
		limit, before, after string
		edit                 func(*scene)
		refusal              string
	}{
		"at the limit":           {limit: "3", after: mainPool},
		"past the limit":         {limit: "2", after: mainPool, refusal: "3 of 10 nodes unable to run the pod, which is past the policy's removal.limit (2): on node-7, nodeSelector wants pool=main"},
		"a percentage rounds up": {limit: "21%", after: mainPool},
		"past a percentage":      {limit: "20%", after: mainPool, refusal: "3 of 10"},
		"a percentage is of the nodes with a pod": {
			limit: "30%", after: mainPool, edit: func(s *scene) { s.running = s.running[4:] }, refusal: "3 of 6",
		},
		"a pod that is leaving does not count": {limit: "2", after: mainPool, edit: func(s *scene) { s.running[9].Terminating = true }},
		"another's pod does not count":         {limit: "2", after: mainPool, edit: func(s *scene) { s.running[9].Owner = "other" }},
		"pods that were to go anyway":          {limit: "0", before: mainPool, after: mainPool + tolerant},
		"widening":                             {limit: "0", before: mainPool},
		"no longer tolerating NoSchedule":      {limit: "0", before: tolerant, edit: taint(corev1.TaintEffectNoSchedule), refusal: "on node-4, taint gpu:NoSchedule"},
		"no longer tolerating NoExecute":       {limit: "0", before: tolerant, edit: taint(corev1.TaintEffectNoExecute), refusal: "on node-4, taint gpu:NoExecute"},
		"a node name":                          {limit: "8", after: `"nodeName": "node-0",`, refusal: "9 of 10"},
		"an affinity":                          {limit: "9", refusal: "10 of 10", after: gpuAffinity},
		"no limit":                             {after: typo, edit: func(s *scene) { s.rules.Spec = v1alpha1.DaemonSetPolicySpec{} }},
		"every node, whatever the limit":       {limit: "100%", after: typo, refusal: "10 of 10"},
		"past the default limit":               {after: mainPool, edit: func(s *scene) { s.rules.Spec.Removal = nil }, refusal: "3 of 10 nodes unable to run the pod, which is past the policy's removal.limit (by default"},
		"at the default limit":                 {after: mainPool, edit: func(s *scene) { s.rules.Spec.Removal, s.running = nil, s.running[:9] }},
		"no policy":                            {after: typo, edit: func(s *scene) { s.rules = nil }},
	} {
		t.Run(name, func(t *testing.T) {
			s := limited(c.limit)
			if c.edit != nil {
				c.edit(s)
			}
			response := s.update(t, daemonSetJSON("v1", c.before, ""), daemonSetJSON("v2", c.after, ""))
			if response.Allowed != (c.refusal == "") || !strings.Contains(response.Result.Message, c.refusal) || len(response.Warnings) > 0 {
				t.Errorf("allowed is %t: %s %q; want the refusal %q", response.Allowed, response.Result.Message, response.Warnings, c.refusal)
			}
		})
	}
}

var offeredOverride = regexp.MustCompile(policy.AllowRemovalsAnnotation + `=(p[0-9a-f]{10}) and make the edit again$`)

// overrideIn returns the annotation that a refusal offers, as JSON.
func overrideIn(t *testing.T, response admission.Response) string {
	t.Helper()
	match := offeredOverride.FindStringSubmatch(response.Result.Message)
	if match == nil {
		t.Fatalf("no override is offered: %+v", response)
	}
	return fmt.Sprintf("%q: %q", policy.AllowRemovalsAnnotation, match[1])
}

func TestOverrideFitsOneChange(t *testing.T) {
	s := limited("1")
	annotation := overrideIn(t, s.update(t, daemonSetJSON("v1", "", ""), daemonSetJSON("v1", mainPool, "")))
	for _, c := range []struct {
		before, after string
		allowed       bool
	}{{"", mainPool, true}, {"", typo, false}, {mainPool, typo, false}, {tolerant, mainPool, false}} {
		if got := s.update(t, daemonSetJSON("v1", c.before, ""), daemonSetJSON("v2", c.after, annotation)).Allowed; got != c.allowed {
			t.Errorf("from %q to %q: allowed is %t", c.before, c.after, got)
		}
	}
}

func TestDaemonSetWebhookFailsOpen(t *testing.T) {
	for _, question := range []string{"policy", "nodes", "pods", "everything"} {
		s := limited("0")
		s.broken = question
		wantUnchecked(t, question, s.update(t, daemonSetJSON("v1", "", ""), daemonSetJSON("v1", typo, "")))
	}
}

func FuzzDaemonSetWebhook(f *testing.F) {
	for _, fields := range []string{"", mainPool, typo, tolerant, `"nodeName": "node-0",`, gpuAffinity} {
		f.Add(daemonSetJSON("v1", "", ""), daemonSetJSON("v2", fields, ""))
		f.Add(daemonSetJSON("v1", mainPool+tolerant, ""), daemonSetJSON("v2", fields, `"a": "b"`))
	}
	f.Add([]byte("null"), []byte(`{"kind": "DaemonSet"}`))
	strict, lenient := limited("2"), limited("100%")
	strict.fleet[4].Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoExecute}}
	f.Fuzz(func(t *testing.T, before, after []byte) {
		response := strict.update(t, before, after)
		wantNoPanic(t, response)
		if len(response.Patches) > 0 {
			t.Fatal("the edit was changed")
		}
		if response.Allowed {
			return
		}
		var overridden unstructured.Unstructured
		if err := overridden.UnmarshalJSON(after); err != nil {
			t.Fatalf("an edit that cannot be read was refused: %v", err)
		}
		overridden.SetAnnotations(decodeJSON[map[string]string](t, []byte("{"+overrideIn(t, response)+"}")))
		if again := strict.update(t, before, must(overridden.MarshalJSON())); !again.Allowed {
			t.Fatalf("the offered override does not work: %s", again.Result.Message)
		}
		if !strict.update(t, after, after).Allowed {
			t.Fatal("an edit that changes nothing was refused")
		}
		if again := lenient.update(t, before, after); !again.Allowed && !strings.Contains(again.Result.Message, "10 of 10") {
			t.Fatalf("a limit of 100%% refused an edit that spares a node: %s", again.Result.Message)
		}
	})
}

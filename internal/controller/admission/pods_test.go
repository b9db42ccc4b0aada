package admission

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/kube/probe"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
)

func (s *scene) podOf(hash string) []byte {
	return revision.NewHistory(s.ds, s.history, "").Find(hash).Pod(s.ds, "node-8", "agent-abcde")
}

func (s *scene) create(t testing.TB, pod []byte, manager string, dry bool) admission.Response {
	request := admissionv1.AdmissionRequest{Operation: admissionv1.Create, Namespace: "ns", DryRun: &dry}
	request.Object.Raw, request.Options.Raw = pod, must(json.Marshal(metav1.CreateOptions{FieldManager: manager}))
	request.UserInfo.Username = s.creator
	return failOpen(podWebhook{s, logr.Discard(), []string{cluster.StockUser}}.review, logr.Discard())(t.Context(), admission.Request{AdmissionRequest: request})
}

func patched(pod []byte, response admission.Response) ([]byte, error) {
	return must(jsonpatch.DecodePatch(must(json.Marshal(response.Patches)))).Apply(pod)
}

func TestPodBecomesStable(t *testing.T) {
	s := newScene()
	target := bytes.Replace(s.podOf("v2"), []byte(`"metadata":{`), []byte(`"metadata":{"annotations":{"of":"v2"},"finalizers":["v2"],`), 1)
	got := must(patched(target, s.create(t, target, "kube-controller-manager", false)))
	if diff := cmp.Diff(decodeJSON[corev1.Pod](t, s.podOf("v1")), decodeJSON[corev1.Pod](t, got)); diff != "" {
		t.Errorf("the pod (-want +got):\n%s", diff)
	}
	if !bytes.Contains(got, []byte(`"futureField":9007199254740993`)) || bytes.Contains(got, []byte(cluster.GenerationLabel)) {
		t.Errorf("the pod lost an unknown field, or has a generation: %s", got)
	}
}

func TestWhichPodsArePinned(t *testing.T) {
	const pinned = probe.RewrittenWarning + "v1"
	for name, c := range map[string]struct {
		edit    func(*scene)
		warning string
	}{
		"a node that is not reached": {func(*scene) {}, pinned},
		"only the kept copy is left": {func(s *scene) { s.keep(); s.history = s.history[1:] }, pinned},
		"a node with a slot":         {func(s *scene) { s.rules.Status.Slots = []v1alpha1.Slot{{Node: "node-8", Revision: "v2"}} }, "does not hold its node"},
		"no policy":                  {func(s *scene) { s.rules = nil }, "has no policy"},
		"no spec.rollout":            {func(s *scene) { s.rules.Spec.Rollout = nil }, "does not hold its node"},
		"a status about another UID": {func(s *scene) { s.rules.Status.DaemonSetUID = "earlier" }, pinned},
		"a recreated DaemonSet":      {func(s *scene) { s.ds.UID, s.history[0].Owner = "later", "later" }, "an earlier DaemonSet"},
		"RollingUpdate":              {func(s *scene) { s.ds.Strategy.OnDelete = false }, "not OnDelete"},
		"a creator without rights":   {func(s *scene) { s.unauthorized = true }, "may not list"},
		"stable under another hash": {func(s *scene) {
			s.history[0] = stored("v2", "")
			s.history[0].Labels["controller-revision-hash"] = "v1"
		}, "its template is the stable one"},
		"stable does not select the node": {func(s *scene) { s.history[0] = stored("v1", `"nodeSelector": {"pool": "main"},`) }, "wants pool=main"},
		"only the target tolerates the node": {func(s *scene) {
			s.fleet[8].Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
			s.ds.Template.Typed.Spec.Tolerations = []corev1.Toleration{{Key: "gpu", Operator: corev1.TolerationOpExists}}
		}, "taint gpu:NoSchedule"},
		"a node that has just been tainted": {func(s *scene) {
			s.fleet[8].Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
		}, pinned},
		"a node that has just lost its label": {func(s *scene) {
			s.history[0] = stored("v1", `"nodeSelector": {"pool": "main"},`)
			s.ds.Template.Typed.Spec.NodeSelector = map[string]string{"pool": "main"}
		}, pinned},
		"a node that has just gone": {func(s *scene) { s.fleet = s.fleet[:8] }, pinned},
		"stable is another's":       {func(s *scene) { s.history[0].Owner = "other" }, "no longer stored"},
		"stable is nobody's":        {func(s *scene) { s.history[0].Owner = "" }, "no longer stored"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			pod := s.podOf("v2")
			c.edit(s)
			trial, actual := s.create(t, pod, string(probe.Simulate), true), s.create(t, pod, "", false)
			if len(trial.Warnings) != 1 || !strings.Contains(trial.Warnings[0], c.warning) {
				t.Errorf("a dry run was told %q, want %q", trial.Warnings, c.warning)
			}
			if want := c.warning == pinned; !actual.Allowed || (len(actual.Patches) > 0) != want {
				t.Errorf("allowed is %t with patches %v; want it allowed, and pinned %t", actual.Allowed, actual.Patches, want)
			}
		})
	}
}

func TestAPodThatThePlannerOvertakesIsRefused(t *testing.T) {
	for _, overtaken := range []bool{false, true} {
		s := newScene()
		s.rules.Status.Guarded = true
		planners := s.running[8:9]
		s.running = nil
		s.admit = func(pod []byte) ([]byte, error) {
			if overtaken {
				s.running = planners
			}
			return pod, nil
		}
		if response := s.create(t, s.podOf("v2"), "", false); response.Allowed == overtaken || (len(response.Patches) == 0) != overtaken {
			t.Errorf("with overtaken %t, allowed is %t with patches %v", overtaken, response.Allowed, response.Patches)
		}
	}
}

func TestPodWebhookFailsOpen(t *testing.T) {
	for _, question := range []string{"policy", "daemonSet", "revisions", "node", "rights", "prepare", "everything"} {
		s := newScene()
		s.broken = question
		wantUnchecked(t, question, s.create(t, s.podOf("v2"), "", false))
	}
}

func wantUnchecked(t *testing.T, question string, response admission.Response) {
	t.Helper()
	// The API server drops a warning with a line break.
	if !response.Allowed || len(response.Patches) > 0 || len(response.Warnings) != 1 || strings.Contains(response.Warnings[0], "\n") {
		t.Errorf("with no answer about %s: %+v", question, response)
	}
}

func FuzzPodWebhook(f *testing.F) {
	const granted = "node-3"
	s := newScene()
	s.rules.Status.Slots = []v1alpha1.Slot{{Node: granted, Revision: "v2"}}
	f.Add(bytes.ReplaceAll(s.podOf("v2"), []byte("node-8"), []byte(granted)), "", false)
	f.Add(bytes.Replace(s.podOf("v2"), []byte(`"spec":{`), []byte(`"spec":{"nodeName":"node-2",`), 1), "", false)
	for _, manager := range []probe.Purpose{"", probe.PassThrough, probe.Simulate, probe.Echo} {
		for _, pod := range [][]byte{s.podOf("v1"), s.podOf("v2"), []byte("null"), []byte(`{"metadata":{"ownerReferences":[{}]}}`)} {
			f.Add(pod, string(manager), true)
			f.Add(pod, string(manager), false)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, manager string, dry bool) {
		response := s.create(t, data, manager, dry)
		wantNoPanic(t, response)
		// A request with a malformed key fails open.
		if response.Allowed == (dry && isEcho(probe.Purpose(manager)) && len(response.Warnings) == 0) {
			t.Fatalf("allowed is %t; only an echo is refused", response.Allowed)
		}
		if len(response.Patches) == 0 {
			return
		}
		var before, after corev1.Pod
		if err := utiljson.Unmarshal(data, &before); err != nil || metav1.GetControllerOf(&before).UID != s.ds.UID || (dry && probe.Purpose(manager) == probe.PassThrough) {
			t.Fatalf("a pod was rewritten that should not be: %v", err)
		}
		if cluster.TargetNode(&before) == granted && before.Labels[appsv1.ControllerRevisionHashLabelKey] == "v2" {
			t.Fatal("a node was denied the revision that its slot grants")
		}
		// The API server patches its own encoding of the pod.
		rewritten := must(patched(must(json.Marshal(before)), response))
		if len(s.create(t, rewritten, manager, dry).Patches) > 0 {
			t.Fatalf("the stable pod was rewritten again: %s", rewritten)
		}
		after = decodeJSON[corev1.Pod](t, rewritten)
		if after.Spec.Containers[0].Image != "v1" || after.Name != before.Name || !cmp.Equal(after.OwnerReferences, before.OwnerReferences, cmpopts.EquateEmpty()) ||
			cluster.TargetNode(&after) != cluster.TargetNode(&before) {
			t.Fatalf("the pod became %v", &after)
		}
	})
}

func wantNoPanic(t *testing.T, response admission.Response) {
	t.Helper()
	if len(response.Warnings) > 0 && strings.HasPrefix(response.Warnings[0], probe.UncheckedWarning+"panic") {
		t.Fatal(response.Warnings[0])
	}
}

package admission

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
)

// handover is a scene whose policy is another, or none, until a time.
type handover struct {
	*scene

	interim *v1alpha1.DaemonSetPolicy
	until   time.Time
}

func (h handover) policy(ctx context.Context, name types.NamespacedName) (*v1alpha1.DaemonSetPolicy, error) {
	if time.Now().Before(h.until) {
		return h.interim, nil
	}
	return h.scene.policy(ctx, name)
}

func TestPodsWhileOnePolicyTakesOverFromAnother(t *testing.T) {
	const soon, never, longest = 3 * handoverInterval, time.Hour, handoverPolls * handoverInterval
	slot := v1alpha1.Slot{Node: "node-8", NodeUID: "uid", Revision: "v2"}
	hasSlot := func(s *scene) { s.rules.Status.Slots = []v1alpha1.Slot{slot} }
	surges := func(s *scene) { s.ds.Strategy.Surge, s.running = true, newScene().running }
	hasFailed := func(s *scene) { s.rules.Status.FailedRevisions = []v1alpha1.Failure{{Revision: "v2"}} }
	type outcome struct {
		// image is empty for a pod that is refused.
		image      string
		slotsName  bool
		waitingFor time.Duration
	}
	for name, c := range map[string]struct {
		edit   func(*scene)
		unseen bool
		lasts  time.Duration
		want   outcome
	}{
		"a node that joins while there is none":   {func(*scene) {}, false, soon, outcome{"v1", false, soon}},
		"a slot while there is none":              {hasSlot, false, soon, outcome{"v2", true, soon}},
		"a slot while the new one has no status":  {hasSlot, true, soon, outcome{"v2", true, soon}},
		"a surge while there is none":             {surges, false, soon, outcome{"", false, soon}},
		"a surge while the leader is slow":        {surges, false, never, outcome{"", false, longest}},
		"a node that joins while the leader lags": {func(*scene) {}, false, never, outcome{"v2", false, longest}},
		"a surge with no leader":                  {func(s *scene) { surges(s); s.leaderless = true }, false, never, outcome{"v2", false, 0}},
		"a surge once the guard has been left":    {func(s *scene) { surges(s); s.rules.Status.Guarded = false }, false, never, outcome{"v2", false, 0}},
		"a template that is held back":            {hasFailed, false, never, outcome{"v1", false, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newScene()
				s.ds.Strategy.OnDelete, s.rules.Status.Guarded, s.running, s.fleet[8].UID = false, true, nil, slot.NodeUID
				c.edit(s)
				s.keep()
				start := time.Now()
				source := handover{scene: s, until: start.Add(c.lasts)}
				if c.unseen {
					source.interim = &v1alpha1.DaemonSetPolicy{ObjectMeta: s.rules.ObjectMeta, Spec: s.rules.Spec}
				}
				request := admission.Request{AdmissionRequest: admissionv1.AdmissionRequest{Operation: admissionv1.Create, Namespace: "ns"}}
				request.Object.Raw, request.UserInfo.Username = s.podOf("v2"), cluster.StockUser
				response := must(podWebhook{source: source, log: logr.Discard(), stockUsers: []string{cluster.StockUser}}.review(t.Context(), &request))

				got := outcome{waitingFor: time.Since(start)}
				if created := request.Object.Raw; response.Allowed {
					if len(response.Patches) > 0 {
						created = must(patched(created, response))
					}
					pod := decodeJSON[corev1.Pod](t, created)
					got.image, got.slotsName = pod.Spec.Containers[0].Image, pod.Name == revision.SlotPodName(s.ds, &slot)
				}
				if got != c.want {
					t.Errorf("got %+v, want %+v", got, c.want)
				}
			})
		})
	}
}

package admission

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
)

// guardedScene is a guarded RollingUpdate DaemonSet whose node-8 has no pod.
func guardedScene() *scene {
	s := newScene()
	s.ds.Strategy.OnDelete, s.running, s.fleet[8].UID = false, s.running[:8], "node-8"
	s.rules.Status.Guarded = true
	s.rules.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionGuarded, Status: metav1.ConditionTrue}}
	return s
}

func (s *scene) grantSlot(hash string) {
	s.rules.Status.Slots = []v1alpha1.Slot{{Node: "node-8", NodeUID: "node-8", Revision: hash, Since: metav1.NewMicroTime(time.Unix(1, 0))}}
}

func (s *scene) addStablePod() {
	s.running = append(s.running, &cluster.Pod{Node: "node-8", Meta: cluster.Meta{Owner: "ds", Labels: map[string]string{"controller-revision-hash": "v1"}}})
}

func TestWhatBecomesOfStocksPodUnderTheGuard(t *testing.T) {
	stableOnMain := func(s *scene) { s.history[0] = stored("v1", mainPool) }
	firstWavePassed := func(s *scene) { stableOnMain(s); s.rules.Status.Progress.AdmitsNewNodes = true }
	cordon := func(s *scene) {
		s.fleet[8].Cordoned, s.rules.Spec.Eligibility = true, &v1alpha1.Eligibility{Cordoned: v1alpha1.TreatmentHold}
	}
	for name, c := range map[string]struct {
		edit func(*scene)
		want string
	}{
		"a node that is not reached":    {func(*scene) {}, "v1 marked"},
		"a slot for the target":         {func(s *scene) { s.grantSlot("v2") }, "v2 marked named"},
		"a slot for stable":             {func(s *scene) { s.grantSlot("v1") }, "v1 marked named"},
		"a slot of an earlier node":     {func(s *scene) { s.grantSlot("v2"); s.fleet[8].UID = "later" }, "v2 marked"},
		"a settled fleet":               {func(s *scene) { s.rules.Status.StableRevision = "v2" }, "v2 marked"},
		"a policy with no rule":         {func(s *scene) { s.rules.Spec.Rollout = nil }, "v2"},
		"the guard does not work":       {func(s *scene) { s.rules.Status.Guarded = false }, "v2"},
		"another user":                  {func(s *scene) { s.creator = "system:kube-controller-manager" }, "v2 by system:kube-controller-manager"},
		"a pod that rollcall has made":  {func(s *scene) { s.addStablePod() }, "refused: its node has a pod already"},
		"a pod that is terminating":     {func(s *scene) { s.addStablePod(); s.running[8].Terminating = true }, "v1 marked"},
		"a surge with no slot":          {func(s *scene) { s.addStablePod(); s.ds.Strategy.Surge = true }, "refused: its node has a pod already"},
		"a surge with a slot":           {func(s *scene) { s.addStablePod(); s.ds.Strategy.Surge = true; s.grantSlot("v2") }, "v2 marked named"},
		"a surge in a rollback":         {func(s *scene) { s.addStablePod(); s.ds.Strategy.Surge = true; s.grantSlot("v1") }, "refused: its node has a pod already"},
		"a surge with no leader":        {func(s *scene) { s.addStablePod(); s.ds.Strategy.Surge, s.leaderless = true, true }, "v2 marked"},
		"an ineligible node":            {cordon, "refused: its node is to get no pod"},
		"the same with no leader":       {func(s *scene) { cordon(s); s.leaderless = true }, "v2 marked"},
		"a node that only v2 admits":    {stableOnMain, "refused: its node is to get no pod: nodeSelector wants pool=main"},
		"the same after the first wave": {firstWavePassed, "refused: its node is to get no pod"},
		"the same under AllAtOnce":      {func(s *scene) { firstWavePassed(s); s.rules.Spec.Rollout.FirstInstall = v1alpha1.FirstInstallAllAtOnce }, "v2 marked"},
		"the same in its batch": {func(s *scene) {
			firstWavePassed(s)
			s.rules.Status.Staging = &v1alpha1.Staging{Admitted: v1alpha1.NewNameSet("node-8")}
		}, "v2 marked"},
		"the same while it is not Ready":  {func(s *scene) { stableOnMain(s); s.fleet[8].Ready = false }, "v2 marked"},
		"the pods cannot be listed":       {func(s *scene) { s.addStablePod(); s.broken = "pods" }, "v2"},
		"the leader cannot be looked for": {func(s *scene) { s.addStablePod(); s.leaderless, s.broken = true, "leader" }, "v2"},
	} {
		t.Run(name, func(t *testing.T) {
			s := guardedScene()
			c.edit(s)
			if got := s.outcomeOfStocksPod(t); got != c.want && (!strings.HasPrefix(c.want, "refused") || !strings.HasPrefix(got, c.want)) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

// outcomeOfStocksPod sums up what the webhook makes of the template's pod for node-8.
func (s *scene) outcomeOfStocksPod(t *testing.T) string {
	const fields = `"metadata":{"managedFields":[{"manager":"kube-controller-manager","fieldsV1":{"f:spec":{}}}],`
	sent := bytes.Replace(s.podOf("v2"), []byte(`"metadata":{`), []byte(fields), 1)
	response := s.create(t, sent, "", false)
	if !response.Allowed {
		_, why, _ := strings.Cut(response.Result.Message, ", and ")
		return "refused: " + why
	}
	if len(response.Patches) > 0 {
		sent = must(patched(sent, response))
	}
	pod := decodeJSON[corev1.Pod](t, sent)
	outcome := pod.Spec.Containers[0].Image
	if pod.Annotations[cluster.GuardAnnotation] == "app=agent" {
		outcome += " marked"
	}
	slotName := ""
	if s.rules != nil && len(s.rules.Status.Slots) > 0 {
		slotName = revision.SlotPodName(s.ds, &s.rules.Status.Slots[0])
	}
	if pod.Name == slotName || pod.Name == policy.InstallPodName(s.ds, s.fleet[8], "v2", nil) {
		outcome += " named"
	}
	if creator := pod.Annotations[cluster.CreatorAnnotation]; creator != "" {
		outcome += " by " + creator
	}
	return outcome
}

func TestAGuardedEditGetsAWarningAndNoRefusal(t *testing.T) {
	s, before := guardedScene(), daemonSetJSON("v1", "", "")
	response := s.update(t, before, daemonSetJSON("v2", typo, ""))
	if !response.Allowed || len(response.Warnings) != 2 || !strings.Contains(response.Warnings[0], "8 of 8 nodes") {
		t.Fatalf("allowed is %t, with the warnings %q", response.Allowed, response.Warnings)
	}
	_, change, _ := strings.Cut(response.Warnings[1], "allow-removals=")
	approved := s.update(t, before, daemonSetJSON("v2", typo, fmt.Sprintf(`"rollcall.dev/allow-removals": %q`, change)))
	if !approved.Allowed || len(approved.Warnings) > 0 {
		t.Errorf("with the annotation that was offered, allowed is %t, with the warnings %q", approved.Allowed, approved.Warnings)
	}
}

func TestUndoingAWiderSelectorIsNotRefusedWhileTheEarlierOneStillFits(t *testing.T) {
	for before, want := range map[int32]bool{7: true, 9: true, 10: false, 0: false} {
		s := newScene()
		s.history[0] = stored("v1", mainPool)
		memory := &s.rules.Status.Memory
		memory.StableRevision, memory.FormerRevisions, memory.CoverageBefore = "v2", []string{"v1"}, before
		if response := s.update(t, daemonSetJSON("v2", "", ""), daemonSetJSON("v1", mainPool, "")); response.Allowed != want {
			t.Errorf("going back to 7 nodes where there were %d: allowed is %t", before, response.Allowed)
		}
	}
}

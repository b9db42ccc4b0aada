package admission

import (
	"bytes"
	"strings"
	"testing"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/kube/probe"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
)

const released = `"` + policy.ReleaseAnnotation + `": "true"`

// keep stores what the controller keeps of the policy's memory.
func (s *scene) keep() {
	for _, change := range revision.NewHistory(s.ds, s.history, "").Keep(policy.ToKeep(&s.rules.Status.Memory)) {
		s.history = append(s.history, revision.NewStored(change.Object))
	}
}

// rolledBack is a scene in which v2 has failed.
func rolledBack() *scene {
	s := newScene()
	s.rules.Status.Progress, s.rules.Status.FailedRevisions = nil, []v1alpha1.Failure{{Revision: "v2"}}
	s.keep()
	return s
}

// recreate makes the DaemonSet again, and collects the earlier one's revisions.
func (s *scene) recreate() {
	s.ds.UID, s.history = "later", s.history[2:]
}

func TestWhatIsKeptPinsPods(t *testing.T) {
	const pinned = probe.RewrittenWarning + "v1"
	for name, c := range map[string]struct {
		edit    func(*scene)
		warning string
	}{
		"no policy":             {func(s *scene) { s.rules = nil }, pinned},
		"no spec.rollout":       {func(s *scene) { s.rules.Spec.Rollout = nil }, pinned},
		"a policy not yet seen": {func(s *scene) { s.rules.Status = v1alpha1.DaemonSetPolicyStatus{} }, pinned},
		"made again":            {(*scene).recreate, pinned},
		"made again after the policy said that it was gone": {func(s *scene) { s.recreate(); s.rules.Status.Mode = "" }, pinned},
		"made again with no policy":                         {func(s *scene) { s.recreate(); s.rules = nil }, pinned},
		"released": {func(s *scene) {
			s.rules, s.ds = nil, must(decodeDaemonSet(daemonSetJSON("v2", "", released)))
		}, "nothing is held back"},
		"another template": {func(s *scene) {
			s.rules, s.ds = nil, must(decodeDaemonSet(daemonSetJSON("v3", "", "")))
		}, "nothing is held back"},
		"RollingUpdate": {func(s *scene) { s.rules, s.ds.Strategy.OnDelete = nil, false }, "not OnDelete"},
	} {
		t.Run(name, func(t *testing.T) {
			s := rolledBack()
			c.edit(s)
			pod := revision.NewHistory(s.ds, s.history, "").Current.Pod(s.ds, "node-8", "agent-abcde")
			if got := s.create(t, pod, string(probe.Simulate), true).Warnings; len(got) != 1 || !strings.Contains(got[0], c.warning) {
				t.Errorf("a dry run was told %q, want %q", got, c.warning)
			}
		})
	}
}

func TestAPodOfADaemonSetThatNeverHadAPolicyCostsNoFurtherRequest(t *testing.T) {
	for _, question := range []string{"daemonSet", "revisions", "node", "rights"} {
		s := newScene()
		s.rules, s.broken = nil, question
		if response := s.create(t, s.podOf("v2"), "", false); len(response.Warnings)+len(response.Patches) > 0 {
			t.Errorf("with no answer about %s: %+v", question, response)
		}
	}
}

func TestWhenADaemonSetMayLeaveOnDelete(t *testing.T) {
	holdRemovals := func(s *scene) {
		s.history, s.rules.Status.FailedRevisions, s.rules.Status.Removals.Held = s.history[:2], nil, 3
		s.keep()
	}
	for name, c := range map[string]struct {
		edit                       func(*scene)
		image, annotation, refusal string
	}{
		"a failed template":           {image: "v2", refusal: "revision v2 has failed"},
		"with no policy":              {image: "v2", edit: func(s *scene) { s.rules = nil }, refusal: "revision v2 has failed"},
		"with no spec.rollout":        {image: "v2", edit: func(s *scene) { s.rules.Spec.Rollout = nil }, refusal: "revision v2 has failed"},
		"made again":                  {image: "v2", edit: func(s *scene) { s.rules.Status.DaemonSetUID = "earlier" }, refusal: "revision v2 has failed"},
		"held removals":               {image: "v2", edit: holdRemovals, refusal: "removals are held"},
		"held removals and no policy": {image: "v2", edit: func(s *scene) { holdRemovals(s); s.rules = nil }, refusal: "removals are held"},
		"released":                    {image: "v2", annotation: released},
		"together with an undo":       {image: "v1"},
		"together with a fix":         {image: "v3"},
		"after a retry":               {image: "v2", edit: func(s *scene) { s.rules.Status.FailedRevisions = nil }},
		"with nothing remembered":     {image: "v2", edit: func(s *scene) { s.rules, s.history, s.broken = nil, s.history[:2], "revisions" }},
	} {
		t.Run(name, func(t *testing.T) {
			s := rolledBack()
			if c.edit != nil {
				c.edit(s)
			}
			after := bytes.Replace(daemonSetJSON(c.image, "", c.annotation), []byte("OnDelete"), []byte("RollingUpdate"), 1)
			response := s.update(t, daemonSetJSON("v2", "", ""), after)
			if response.Allowed != (c.refusal == "") || !strings.Contains(response.Result.Message, c.refusal) || len(response.Warnings) > 0 {
				t.Errorf("allowed is %t: %s %q; want the refusal %q", response.Allowed, response.Result.Message, response.Warnings, c.refusal)
			}
		})
	}
}

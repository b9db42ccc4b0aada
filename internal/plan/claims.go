package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/cluster"
)

// patchRetry is how long to wait for a patch to show before sending it again.
const patchRetry = 10 * time.Second

// claims are the changes due to pods' metadata.
type claims struct {
	// open are the pods to adopt or release.
	open map[types.UID]*cluster.Pod
	sent map[patch]time.Time
}

type patch struct {
	pod types.UID
	op  Op
}

func newClaims() claims {
	return claims{open: map[types.UID]*cluster.Pod{}, sent: map[patch]time.Time{}}
}

func (s *step) settleClaims() {
	maps.DeleteFunc(s.claims.sent, func(_ patch, at time.Time) bool { return s.now.Sub(at) >= patchRetry })
	var actions []Action
	for _, pod := range s.claims.open {
		action := Action{Op: Adopt, Node: pod.Node, Pod: pod, Cause: CauseOwnership, Detail: "it matches the selector and has no controller"}
		if pod.Owner != "" {
			action.Op, action.Detail = Release, "it no longer matches the selector"
		}
		actions = append(actions, action)
	}
	s.sendPatches(actions)
}

// sendPatches takes a batch of those patches that are not already under way.
func (s *step) sendPatches(actions []Action) {
	actions = slices.DeleteFunc(actions, func(action Action) bool {
		at, sent := s.claims.sent[patch{action.Pod.UID, action.Op}]
		return sent && !s.reached(at.Add(patchRetry))
	})
	slices.SortFunc(actions, func(a, b Action) int { return cmp.Compare(a.Pod.Name, b.Pod.Name) })
	s.Actions = append(s.Actions, actions[:min(len(actions), batch)]...)
}

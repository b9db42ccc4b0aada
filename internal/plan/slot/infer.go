package slot

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/revision"
)

// Infer returns the slot that a node must have had, for a rollout that stored none: the node has lost its old pod, and has
// no healthy one of the target. The slot is dated as late as the pods allow.
func Infer(e *fleet.Entry, target *revision.Revision, now time.Time) (s v1alpha1.Slot, underWay bool) {
	since, eligible := now, e.Verdict.Outcome == placement.Run
	switch live := e.Live(); {
	case len(e.Pods) == 0:
		underWay = eligible && !e.Node.Down()
	case len(live) == 0:
		underWay = eligible || e.Node.Down()
	default:
		if underWay = e.Updated && !e.Healthy(live[0]); live[0].Created.Before(now) {
			since = live[0].Created
		}
	}
	return v1alpha1.Slot{Node: e.Name, NodeUID: e.Node.UID, Revision: target.Hash, Since: metav1.NewMicroTime(since), Step: v1alpha1.StepReplace}, underWay
}

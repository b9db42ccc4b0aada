package ledger

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan"
)

const (
	// settleTime is how long the watches of nodes and DaemonSets get to show what led to a deletion.
	settleTime = 2 * time.Second
	// lagTime is how long they get while they may be behind.
	lagTime = 15 * time.Second
)

// settle returns a deletion's record, unless that has to wait.
func (w *Observer) settle(s *waiting, now time.Time, last bool) (record v1alpha1.Deletion, settled bool) {
	if !last && (now.Sub(s.seen) < settleTime || (s.intent != nil && s.intent.answered.IsZero())) {
		return record, false
	}
	later := w.scene(s.Pod, s.seen)
	record = w.conclude(*s, later)
	awaited, guess := w.doubt(s, later, plan.Cause(record.Cause), now)
	if guess {
		record.Cause, record.Detail = string(CauseUnknown), "the controller stopped before its watches could show the cause"
	}
	return record, last || !awaited
}

// doubt reports whether a lagging watch is still awaited for a deletion, and if so whether the cause that was concluded
// rests on that watch's silence. Here and below, later is the deletion's scene as it is known by now.
func (w *Observer) doubt(s *waiting, later ClusterState, cause plan.Cause, now time.Time) (awaited, guess bool) {
	gone := cause == plan.CauseNodeRemoved || cause == CauseDaemonSetDeleted
	switch {
	case now.Sub(s.seen) >= lagTime:
		return false, false
	case cause == CauseExternal && w.mayLag(s, later):
		return true, true
	case s.intent != nil:
		return false, false
	case s.mayBeEarly() && now.Sub(s.Pod.Created) < lagTime && (!gone || !s.hasShown(later)):
		return true, gone && s.Pod.end.disruption == ""
	default:
		// A node that has taken a new pod is no longer as it seems, and may not have been at the deletion.
		return liesWithNode(cause) && s.Pod.dated() && !s.Unwatched && s.Pod.end.disruption == "" && w.successor(s) != nil && !w.nodeMovedOn(s.Pod), false
	}
}

// hasShown reports whether all that seemed gone at a deletion has shown since, so that what is gone was seen to go.
func (s *waiting) hasShown(later ClusterState) bool {
	return (s.scene.Node != nil || later.Node != nil) && (s.scene.DaemonSet != nil || later.DaemonSet != nil)
}

// mayBeEarly reports whether the pod was so young that a node or DaemonSet which seemed gone may have been yet to show.
func (s *waiting) mayBeEarly() bool {
	return s.scene.Version != "" && (s.scene.Node == nil || s.scene.DaemonSet == nil) && s.seen.Sub(s.Pod.Created) < lagTime
}

func (w *Observer) conclude(s waiting, later ClusterState) v1alpha1.Deletion {
	if s.scene = w.correct(&s, later); s.mayBeEarly() {
		s.scene.Unlisted = (s.scene.Node == nil && later.Node != nil) || (s.scene.DaemonSet == nil && later.DaemonSet != nil)
		// What has shown since may be a namesake, or have changed again.
		s.Missed = s.Missed || s.scene.Unlisted
	}
	if s.scene.Unlisted {
		s.scene = later
		s.scene.Unavailable, s.scene.Desired = 0, 0
	}
	// Our request may have waited in line while someone else's went first.
	mark := s.Pod.end.disruption
	overtaken := mark == byEvictionAPI || mark == corev1.PodReasonPreemptionByScheduler
	if s.intent == nil || s.intent.outcome == plan.Refused || overtaken {
		return w.deduce(s, later)
	}
	// The server also accepts the deletion of a pod that is terminating already.
	if !s.Missed && cluster.Precedes(s.Pod.end.version, s.intent.after) {
		if earlier := w.deduce(s, later); explained(earlier) {
			return earlier
		}
	}
	record := Known(s.Sighting, s.scene, s.intent.action)
	record.Inferred = s.intent.outcome == plan.Uncertain
	return record
}

// deduce looks for the cause of another's deletion in the scene as it was seen, and then in the later one.
func (w *Observer) deduce(s waiting, later ClusterState) v1alpha1.Deletion {
	first := Deduce(s.Sighting, s.scene)
	if s.Unwatched || (explained(first) && !lacksTaint(first) && !restsOnFormer(first, s)) {
		return first
	}
	later.Unavailable, later.Desired = max(0, s.scene.Unavailable-w.miscounted(&s)), s.scene.Desired
	if s.Successor = w.successor(&s); s.Successor != nil && s.scene.Node != nil {
		// A pod that was replaced did not go for what may have happened to its node only since.
		later.Node, later.Former = s.scene.Node, s.scene.Former
	}
	second := Deduce(s.Sighting, later)
	if _, went := w.departures[s.Pod.Owner]; went && plan.Cause(second.Cause) == CauseExternal && s.Successor == nil {
		// The deletion of a namespace takes the pods just before their DaemonSet.
		later.DaemonSet = nil
		return Deduce(s.Sighting, later)
	}
	// A doubt that has arisen since is enough to spare a client the blame.
	if explained(second) || plan.Cause(first.Cause) == CauseExternal {
		return second
	}
	return first
}

// successor returns a pod that has come to the node since a deletion was seen, or nil.
func (w *Observer) successor(s *waiting) *cluster.Pod {
	for _, other := range slices.Backward(w.pods[spotOf(s.Pod.Pod)]) {
		if other.UID != s.Pod.UID && !slices.ContainsFunc(s.Peers, func(peer *cluster.Pod) bool { return peer.UID == other.UID }) {
			return other.Pod
		}
	}
	return nil
}

// mayLag reports whether another watch may be yet to show a controller's motive. A later word on DaemonSets rules that
// out for them, and a successor of a known revision does for revisions and for the node.
func (w *Observer) mayLag(s *waiting, later ClusterState) bool {
	succeeds := func(other *Pod) bool {
		return other.UID != s.Pod.UID && slices.ContainsFunc(later.Revisions, func(r *Revision) bool { return r.Hash == other.Hash() })
	}
	return later.Version != "" && (cluster.Precedes(later.Version, s.Pod.end.version) || !slices.ContainsFunc(w.pods[spotOf(s.Pod.Pod)], succeeds))
}

// explained reports whether a motive was found.
func explained(record v1alpha1.Deletion) bool {
	cause := plan.Cause(record.Cause)
	return cause != CauseExternal && cause != CauseUnknown
}

// restsOnFormer reports whether a cause lies in a state that the node had left, which any motive of the time outranks.
func restsOnFormer(record v1alpha1.Deletion, s waiting) bool {
	if len(s.scene.Former) == 0 || s.scene.Node == nil {
		return false
	}
	s.scene.Former = nil
	return Deduce(s.Sighting, s.scene).Cause != record.Cause
}

func lacksTaint(record v1alpha1.Deletion) bool {
	return plan.Cause(record.Cause) == plan.CauseTaint && record.Taint == ""
}

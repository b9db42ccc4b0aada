package ledger

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/cluster"
	"rollcall.dev/rollcall/internal/plan"
)

const (
	// settleTime is how long the watches of nodes and DaemonSets get to show what led to a deletion.
	settleTime = 2 * time.Second
	// lagTime is how long they get while they may be behind, before a client is blamed.
	lagTime = 15 * time.Second
	// hindsight is how long a controller may still act on a state that a node has left.
	hindsight = 5 * time.Second
	// doubtTime and echoTime are how long a deletion of ours that may have landed, or did, waits for the watch.
	doubtTime = time.Minute
	echoTime  = 15 * time.Minute
)

// Witness turns changes to pods into records. It is not safe for concurrent use.
type Witness struct {
	// look returns the present scene around a pod.
	look    func(*Pod) Scene
	pods    map[spot][]*Pod
	changes map[string]nodeChange
	intents map[types.UID]*intent
	waiting []*waiting
	// found are the pods that were terminating when they were first seen, until Recover.
	found     []*Pod
	recovered bool
	gaps      []v1alpha1.Gap
}

// spot is one DaemonSet's place on one node.
type spot struct {
	owner types.UID
	node  string
}

func spotOf(pod *cluster.Pod) spot { return spot{pod.Owner, pod.Node} }

type nodeChange struct {
	from FormerNode
	seen time.Time
}

// intent is a deletion that this process has sent.
type intent struct {
	pod     *Pod
	action  plan.Action
	sent    time.Time
	outcome plan.Outcome
	// after is a resource version that the cluster had reached before the request was sent.
	after string
	// answered is zero while the request is under way.
	answered time.Time
	// doubted is set once a request may have landed, which no refusal of a later one disproves.
	doubted bool
}

type waiting struct {
	Sighting

	scene  Scene
	intent *intent
	seen   time.Time
	// mayRepeat is set for what was waiting, or was queued, when the history was recovered.
	mayRepeat bool
	// interim is the conclusion from when a new node and DaemonSet were last both there. It stands if either goes during
	// the wait, since that one would then seem to have been gone all along.
	interim *v1alpha1.Deletion
}

// NewWitness returns a witness that gets the scene around a pod from look, which need not fill in Former.
func NewWitness(look func(*Pod) Scene) *Witness {
	return &Witness{look: look, pods: map[spot][]*Pod{}, changes: map[string]nodeChange{}, intents: map[types.UID]*intent{}}
}

// NodeChanged notes the state that a node has left at a resource version, which is nil if the node is new.
func (w *Witness) NodeChanged(was *cluster.Node, version string, now time.Time) {
	if was != nil {
		w.changes[was.Name] = nodeChange{FormerNode{was, version}, now}
	}
}

// PodChanged takes a change to a pod. Was is nil if it is new or was no daemon, and is likewise; gone tells a pod that
// no longer exists from one that was released. Call it while the scene is still as it was before the change.
func (w *Witness) PodChanged(was, is *Pod, gone bool, now time.Time) {
	if was != nil {
		at := spotOf(was.Pod)
		if w.pods[at] = slices.DeleteFunc(w.pods[at], func(p *Pod) bool { return p.UID == was.UID }); len(w.pods[at]) == 0 {
			delete(w.pods, at)
		}
	}
	if was != nil && is != nil {
		is.born = was.born
	}
	switch {
	case was != nil && was.Terminating:
	case was != nil && gone:
		// A working watch shows every pod as terminating first.
		w.sight(Sighting{Pod: was, Time: now, Missed: true}, now)
	case is == nil || !is.Terminating:
	case was != nil:
		last := *is
		last.Pod = was.Pod
		w.sight(Sighting{Pod: &last, Time: is.end.requested, Missed: is.Finished() && !was.Finished()}, now)
	case w.recovered:
		w.sight(Sighting{Pod: is, Time: is.end.requested, Missed: true}, now)
	default:
		w.found = append(w.found, is)
	}
	if is != nil {
		w.pods[spotOf(is.Pod)] = append(w.pods[spotOf(is.Pod)], is)
	}
}

func (w *Witness) sight(s Sighting, now time.Time) {
	for _, other := range w.pods[spotOf(s.Pod.Pod)] {
		if !s.Missed || !other.Created.After(s.Pod.Created) {
			s.Peers = append(s.Peers, other.Pod)
		}
	}
	w.waiting = append(w.waiting, &waiting{Sighting: s, scene: w.scene(s.Pod, now), intent: w.intents[s.Pod.UID], seen: now})
}

func (w *Witness) scene(pod *Pod, now time.Time) Scene {
	scene := w.look(pod)
	if change, ok := w.changes[pod.Node]; ok && now.Sub(change.seen) < hindsight {
		scene.Former = change.from
	}
	return scene
}

// Began notes that this process is about to send an action, having seen the cluster reach a resource version. Only
// deletions matter.
func (w *Witness) Began(action plan.Action, seen string, now time.Time) {
	if action.Op != plan.Delete {
		return
	}
	for _, pod := range w.pods[spotOf(action.Pod)] {
		if pod.UID == action.Pod.UID && !pod.Terminating {
			next := &intent{pod: pod, action: action, sent: now, after: seen, outcome: plan.Uncertain}
			if earlier := w.intents[pod.UID]; earlier != nil && earlier.doubted {
				next.after, next.doubted = earlier.after, true
			}
			w.intents[pod.UID] = next
		}
	}
}

// Finished notes what became of an action.
func (w *Witness) Finished(action plan.Action, outcome plan.Outcome, now time.Time) {
	if action.Op != plan.Delete {
		return
	}
	i := w.intents[action.Pod.UID]
	if i == nil {
		return
	}
	i.answered, i.doubted = now, i.doubted || outcome == plan.Uncertain
	switch {
	case outcome == plan.Landed:
		i.outcome = plan.Landed
	case i.doubted:
		i.outcome = plan.Uncertain
	default:
		i.outcome = plan.Refused
	}
}

// Missed notes a time of which the watch of pods shows only the result, because they had to be listed anew.
func (w *Witness) Missed(from, to time.Time) {
	w.gaps = append(w.gaps, v1alpha1.Gap{From: stamp(from), To: stamp(to), Recovery: v1alpha1.RecoveryPartial})
}

// Gaps returns the times that were Missed since the last call.
func (w *Witness) Gaps() (gaps []v1alpha1.Gap) {
	gaps, w.gaps = w.gaps, nil
	return gaps
}

// Settled returns the records that are ready, in the order of their sightings. With last set, it returns all that this
// process can still tell, including deletions of its own that the watch is yet to show.
func (w *Witness) Settled(now time.Time, last bool) []Entry {
	var entries []Entry
	w.waiting = slices.DeleteFunc(w.waiting, func(s *waiting) bool {
		record, settled := w.settle(s, now, last)
		if settled {
			entries = append(entries, Entry{Namespace: s.Pod.Namespace, Deletion: record, MayRepeat: s.mayRepeat})
			delete(w.intents, s.Pod.UID)
		}
		return settled
	})
	maps.DeleteFunc(w.intents, func(_ types.UID, i *intent) bool {
		if last && i.outcome == plan.Landed {
			entries = append(entries, Entry{Namespace: i.pod.Namespace, Deletion: Known(Sighting{Pod: i.pod, Time: i.sent}, w.scene(i.pod, now), i.action)})
			return true
		}
		age := now.Sub(i.answered)
		return !i.answered.IsZero() && (i.outcome == plan.Refused || age > echoTime || (i.outcome == plan.Uncertain && age > doubtTime))
	})
	maps.DeleteFunc(w.changes, func(_ string, change nodeChange) bool { return now.Sub(change.seen) >= hindsight })
	return entries
}

// settle returns a deletion's record, unless that has to wait.
func (w *Witness) settle(s *waiting, now time.Time, last bool) (record v1alpha1.Deletion, settled bool) {
	if !last && (now.Sub(s.seen) < settleTime || (s.intent != nil && s.intent.answered.IsZero())) {
		return record, false
	}
	record = w.conclude(*s, now)
	if s.mayBeEarly() {
		if later := w.scene(s.Pod, now); later.Node != nil && later.DaemonSet != nil {
			s.interim = new(record)
		} else if s.interim != nil && explained(*s.interim) {
			return *s.interim, true
		}
	}
	awaited, guess := w.doubt(*s, plan.Cause(record.Cause), now)
	if guess {
		record.Cause, record.Detail = string(CauseUnknown), "the controller stopped before its watches could show the cause"
	}
	return record, last || !awaited
}

// doubt reports whether a lagging watch is still awaited for a deletion, and if so whether the cause that was concluded
// rests on that watch's silence.
func (w *Witness) doubt(s waiting, cause plan.Cause, now time.Time) (awaited, guess bool) {
	gone := cause == plan.CauseNodeRemoved || cause == CauseDaemonSetDeleted
	switch {
	case now.Sub(s.seen) >= lagTime:
		return false, false
	case cause == CauseExternal && w.mayLag(s, now):
		return true, true
	case s.intent != nil || !s.mayBeEarly() || now.Sub(s.Pod.Created) >= lagTime:
		return false, false
	case gone && w.hasShown(s, now):
		// What is gone was seen to go.
		return false, false
	default:
		return true, gone && s.Pod.end.disruption == ""
	}
}

// hasShown reports whether all that seemed gone at a deletion is there now.
func (w *Witness) hasShown(s waiting, now time.Time) bool {
	later := w.scene(s.Pod, now)
	return (s.scene.Node != nil || later.Node != nil) && (s.scene.DaemonSet != nil || later.DaemonSet != nil)
}

// mayBeEarly reports whether the pod was so young that a node or DaemonSet which seemed gone may have been yet to show.
func (s *waiting) mayBeEarly() bool {
	return s.scene.Version != "" && (s.scene.Node == nil || s.scene.DaemonSet == nil) && s.seen.Sub(s.Pod.Created) < lagTime
}

func (w *Witness) conclude(s waiting, now time.Time) v1alpha1.Deletion {
	if s.mayBeEarly() {
		later := w.scene(s.Pod, now)
		s.scene.Unlisted = (s.scene.Node == nil && later.Node != nil) || (s.scene.DaemonSet == nil && later.DaemonSet != nil)
		// What has shown since may be a namesake, or have changed again.
		s.Missed = s.Missed || s.scene.Unlisted
	}
	if s.scene.Unlisted {
		s.scene = w.scene(s.Pod, now)
		s.scene.Unavailable, s.scene.Desired = 0, 0
	}
	// Our request may have waited in line while someone else's went first.
	mark := s.Pod.end.disruption
	overtaken := mark == byEvictionAPI || mark == corev1.PodReasonPreemptionByScheduler
	if s.intent == nil || s.intent.outcome == plan.Refused || overtaken {
		return w.deduce(s, now)
	}
	// The server also accepts the deletion of a pod that is terminating already.
	if !s.Missed && cluster.Precedes(s.Pod.end.version, s.intent.after) {
		if earlier := w.deduce(s, now); explained(earlier) {
			return earlier
		}
	}
	record := Known(s.Sighting, s.scene, s.intent.action)
	record.Inferred = s.intent.outcome == plan.Uncertain
	return record
}

// deduce looks for the cause of another's deletion in the scene as it was, and then as it is now.
func (w *Witness) deduce(s waiting, now time.Time) v1alpha1.Deletion {
	first := Deduce(s.Sighting, s.scene)
	if s.Unwatched || (explained(first) && !lacksTaint(first)) {
		return first
	}
	// Another watch may have been behind that of the pods.
	later := w.scene(s.Pod, now)
	later.Unavailable, later.Desired = s.scene.Unavailable, s.scene.Desired
	for _, other := range w.pods[spotOf(s.Pod.Pod)] {
		if other.UID != s.Pod.UID && !slices.ContainsFunc(s.Peers, func(peer *cluster.Pod) bool { return peer.UID == other.UID }) {
			s.Successor = other.Pod
		}
	}
	if s.Successor != nil && s.scene.Node != nil {
		// A pod that was replaced did not go for what has happened to its node since.
		later.Node, later.Former = s.scene.Node, s.scene.Former
	}
	// A doubt that has arisen since is enough to spare a client the blame.
	if second := Deduce(s.Sighting, later); explained(second) || plan.Cause(first.Cause) == CauseExternal {
		return second
	}
	return first
}

// mayLag reports whether another watch may be yet to show a controller's motive. A later word on DaemonSets rules that
// out for them, and a successor of a known revision does for revisions and for the node.
func (w *Witness) mayLag(s waiting, now time.Time) bool {
	scene := w.scene(s.Pod, now)
	succeeds := func(other *Pod) bool {
		return other.UID != s.Pod.UID && slices.ContainsFunc(scene.Revisions, func(r *Revision) bool { return r.Hash == other.Hash() })
	}
	return scene.Version != "" && (cluster.Precedes(scene.Version, s.Pod.end.version) || !slices.ContainsFunc(w.pods[spotOf(s.Pod.Pod)], succeeds))
}

// explained reports whether a motive was found.
func explained(record v1alpha1.Deletion) bool {
	cause := plan.Cause(record.Cause)
	return cause != CauseExternal && cause != CauseUnknown
}

func lacksTaint(record v1alpha1.Deletion) bool {
	return plan.Cause(record.Cause) == plan.CauseTaint && record.Taint == ""
}

// Quiet reports whether every deletion that was seen before a time has been returned by Settled.
func (w *Witness) Quiet(before time.Time) bool {
	return !slices.ContainsFunc(w.waiting, func(s *waiting) bool { return !s.seen.After(before) })
}

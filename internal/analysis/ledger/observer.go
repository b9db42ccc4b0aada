package ledger

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan"
)

const (
	// doubtTime and echoTime are how long a deletion of ours that may have landed, or did, waits for the watch.
	doubtTime = time.Minute
	echoTime  = 15 * time.Minute
)

// Observer turns changes to pods into records. It is not safe for concurrent use.
type Observer struct {
	past

	// look returns the present scene around a pod.
	look    func(*Pod) ClusterState
	pods    map[spot][]*Pod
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

	scene  ClusterState
	intent *intent
	seen   time.Time
	// mayRepeat is set for what was waiting, or was queued, when the history was recovered.
	mayRepeat bool
	// changes is how many the past had when the scene was taken.
	changes int
}

// NewObserver returns a witness that gets the scene around a pod from look, which need not fill in Former.
func NewObserver(look func(*Pod) ClusterState) *Observer {
	return &Observer{past: newPast(), look: look, pods: map[spot][]*Pod{}, intents: map[types.UID]*intent{}}
}

// PodChanged takes a change to a pod. Was is nil if it is new or was no daemon, and is likewise; gone tells a pod that
// no longer exists from one that was released. Call it while the scene is still as it was before the change.
func (w *Observer) PodChanged(was, is *Pod, gone bool, now time.Time) {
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

func (w *Observer) sight(s Sighting, now time.Time) {
	for _, other := range w.pods[spotOf(s.Pod.Pod)] {
		if !s.Missed || !other.Created.After(s.Pod.Created) {
			s.Peers = append(s.Peers, other.Pod)
		}
	}
	w.waiting = append(w.waiting, &waiting{Sighting: s, scene: w.scene(s.Pod, now), intent: w.intents[s.Pod.UID], seen: now, changes: w.changes})
}

func (w *Observer) scene(pod *Pod, seen time.Time) ClusterState {
	return w.rewind(w.look(pod), pod, seen)
}

// Began notes that this process is about to send an action, having seen the cluster reach a resource version. Only
// deletions matter.
func (w *Observer) Began(action plan.Action, seen string, now time.Time) {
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
func (w *Observer) Finished(action plan.Action, outcome plan.Outcome, now time.Time) {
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

// PodsRelisted notes a time of which the watch of pods shows only the result, because they had to be listed anew.
func (w *Observer) PodsRelisted(from, to time.Time) {
	w.gaps = append(w.gaps, v1alpha1.Gap{From: stamp(from), To: stamp(to), Recovery: v1alpha1.RecoveryPartial})
}

// TakeGaps returns the times that were Missed since the last call.
func (w *Observer) TakeGaps() (gaps []v1alpha1.Gap) {
	gaps, w.gaps = w.gaps, nil
	return gaps
}

// TakeRecords returns the records that are ready, in the order of their sightings. With last set, it returns all that this
// process can still tell, including deletions of its own that the watch is yet to show.
func (w *Observer) TakeRecords(now time.Time, last bool) []Entry {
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
	w.forget(now)
	return entries
}

// DoneUntil reports whether every deletion that was seen before a time has been returned by TakeRecords.
func (w *Observer) DoneUntil(before time.Time) bool {
	return !slices.ContainsFunc(w.waiting, func(s *waiting) bool { return !s.seen.After(before) })
}

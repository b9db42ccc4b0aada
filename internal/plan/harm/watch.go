package harm

import (
	"iter"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/status"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
	"rollcall.dev/rollcall/internal/text"
)

// MaxWait is how long one wave waits in all while harm is suspected, and how much longer a probation lasts.
const MaxWait = 3 * time.Minute

// Watch is the gate's part in one decision. It alone writes status.harm.
type Watch struct {
	Evidence

	tracker *Tracker
	ds      *view.DaemonSet
	next    v1alpha1.Harm
	// held is set once this decision has kept a wave waiting.
	held bool
	// stuck are the trial pods that get no sandbox, and byTrial is set if they are evidence.
	stuck   []*cluster.Helper
	byTrial bool
}

// Watch weighs the evidence, given the stored memory.
func (t *Tracker) Watch(ds *view.DaemonSet, stored *v1alpha1.Memory) *Watch {
	w := &Watch{tracker: t, ds: ds}
	t.trials.wanted = nil
	switch {
	case !t.judges(ds):
	case ds.Rollout.State == view.Starting:
		if len(t.updates) > 0 {
			w.next.Retried = stamp(ds.Now.Truncate(time.Second))
		}
	default:
		w.next = ptr.Deref(stored.Harm, v1alpha1.Harm{})
		if w.next.Waived = w.next.Waived || (stored.Progress != nil && stored.Progress.Promoted); !w.next.Waived {
			w.Evidence = t.weigh(ds, &w.next)
			w.try(stored.Progress)
		}
	}
	return w
}

// Suspects reports whether harm is suspected, and is not yet clear.
func (w *Watch) Suspects() bool { return w.Verdict == Suspected }

// Tries reports whether a second node has been chosen in a wave.
func (w *Watch) Tries(wave string) bool { return w.next.Wave == wave && w.next.SecondNode != "" }

// Hold reports whether a wave that would go on must wait. Once the harm lasts, it chooses one of the nodes in line, and from then on
// returns that: only a recurrence there can show more.
func (w *Watch) Hold(wave string, inLine iter.Seq[string]) (secondNode string, held bool) {
	m, now := &w.next, w.ds.Now
	if !w.Suspects() {
		return "", false
	}
	if m.Wave != wave {
		m.Wave, m.WaitingSince, m.WaitedSeconds, m.SecondNode = wave, nil, 0, ""
	}
	if w.waited() >= MaxWait {
		return "", false
	}
	if m.WaitingSince == nil {
		m.WaitingSince = stamp(now)
	}
	if m.SecondNode == "" && w.lasts && inLine != nil {
		if m.SecondNode = w.secondNode(inLine); m.SecondNode != "" {
			// More than a grace can have passed only if no controller was running, and then the second node needs its time.
			m.WaitedSeconds, m.WaitingSince = m.WaitedSeconds+wholeSeconds(min(now.Sub(m.WaitingSince.Time), startingGrace)), stamp(now)
		}
	}
	if w.held = w.until().After(now); !w.held && m.SecondNode != "" {
		// What has only just begun, as on the second node, is for the next wave to wait for.
		m.DismissedUntil = stamp(now.Add(-startingGrace))
	}
	return m.SecondNode, w.held
}

func (w *Watch) waited() time.Duration { return time.Duration(w.next.WaitedSeconds) * time.Second }

func (w *Watch) until() time.Time { return w.next.WaitingSince.Add(MaxWait - w.waited()) }

// Report says why a wave that is held waits.
func (w *Watch) Report() status.Report {
	why := "whether that passes"
	if w.next.SecondNode != "" {
		why = "whether that recurs on " + w.next.SecondNode
	}
	return status.Progressing(v1alpha1.ReasonHarmSuspected, "%s; wave %s waits until %s at most, to see %s", w.Summary, w.next.Wave, text.Clock(w.until()), why)
}

// Note returns a clause to append to any other report; empty unless harm is suspected.
func (w *Watch) Note() string {
	if !w.Suspects() || w.held {
		return ""
	}
	return "; harm is suspected: " + w.Summary
}

// End puts what is to be remembered in the next memory, and returns when to decide again.
func (w *Watch) End(next *v1alpha1.Memory) (due work.List) {
	m := &w.next
	due.WakeAt(w.wake)
	if w.held {
		due.WakeAt(w.until())
	} else if m.WaitingSince != nil {
		m.WaitedSeconds, m.WaitingSince = wholeSeconds(min(w.waited()+w.ds.Now.Sub(m.WaitingSince.Time), MaxWait)), nil
	}
	if m.Suspects = w.Workloads; !w.Suspects() {
		m.Suspects, m.SecondNode = nil, ""
	}
	if next.Harm = m; reflect.ValueOf(*m).IsZero() || (next.Progress == nil && next.ProbationStart == nil) {
		next.Harm = nil
	}
	return due
}

func wholeSeconds(d time.Duration) int32 { return int32(max(d, 0).Round(time.Second) / time.Second) }

func stamp(t time.Time) *metav1.MicroTime { return &metav1.MicroTime{Time: t} }

func timeOf(t *metav1.MicroTime) time.Time { return ptr.Deref(t, metav1.MicroTime{}).Time }

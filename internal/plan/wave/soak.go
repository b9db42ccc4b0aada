package wave

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/plan/rollout"
	"rollcall.dev/rollcall/internal/text"
)

// SoakEnd returns when the wave, which may be nil, will have soaked; zero if its soak has not started.
func (w *Wave) SoakEnd() time.Time {
	switch {
	case w == nil || w.Progress.SoakStart == nil:
		return time.Time{}
	case w.Promoted:
		return w.Progress.SoakStart.Time
	default:
		return w.Progress.SoakStart.Add(w.Spec.SoakOf(w.Progress.First))
	}
}

// SoakedAt returns when the soak of the wave, which may be nil, ended; zero if it has not.
func (w *Wave) SoakedAt(now time.Time) time.Time {
	if end := w.SoakEnd(); !end.After(now) {
		return end
	}
	return time.Time{}
}

// ToleratedInSoak returns how many of a wave's nodes may be unavailable for a while in its soak. With none, a large wave would
// never pass.
func (s Sequence) ToleratedInSoak(w *Wave) int { return s.Nodes.SizeIn(w.ID, rollout.Member) / 10 }

// RestartSoak has the soak count from another time or, if that is nil, from when the wave's nodes are all available again.
func (w *Wave) RestartSoak(start *metav1.MicroTime) {
	w.Progress.SoakStart, w.Progress.Soaked = start, false
	w.Progress.Interruptions++
}

// ConfirmSoak makes sure, when a soak's time is up, that the wave's pods have run through all of it. Their own timestamps show a
// crash that was too short to be seen, or that came while no controller was watching. It visits the wave's nodes, once.
func (s Sequence) ConfirmSoak(w *Wave, maxFailedNodes int, now time.Time) {
	start := w.Progress.SoakStart.Time
	if w.Progress.Soaked || w.SoakEnd().Equal(start) {
		return
	}
	var interrupted, restarted []time.Time
	for _, n := range s.Nodes.In(w.ID, rollout.UpdatedAvailable) {
		// A node that was updated during the soak does not start it again.
		switch pod := n.WantedPod(); {
		case pod.SteadySince().After(now):
			// The node's clock is ahead.
		case pod.RestartedAfter(start) && !pod.Restarted.ByNode:
			restarted = append(restarted, pod.SteadySince())
		case pod.SteadySince().After(start) && !pod.Created.After(start):
			interrupted = append(interrupted, pod.SteadySince())
		}
	}
	since := start
	allow := func(times []time.Time, tolerated int) {
		if slices.SortFunc(times, time.Time.Compare); len(times) > tolerated && times[len(times)-1-tolerated].After(since) {
			since = times[len(times)-1-tolerated]
		}
	}
	allow(interrupted, s.ToleratedInSoak(w))
	allow(restarted, maxFailedNodes)
	if w.Progress.Soaked = since.Equal(start); !w.Progress.Soaked {
		w.RestartSoak(&metav1.MicroTime{Time: since})
	}
}

// InterruptionNote returns a clause that says how often the soak has started again; empty if it has not.
func (w *Wave) InterruptionNote() string {
	if w.Progress.Interruptions == 0 {
		return ""
	}
	return "; pods that restarted or were unavailable have interrupted it " + text.Count(int(w.Progress.Interruptions), "time")
}

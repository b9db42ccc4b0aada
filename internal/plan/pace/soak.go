package pace

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/plan/rollout"
	"rollcall.dev/rollcall/internal/text"
)

// toleratedInSoak returns how many of a wave's nodes may be unavailable for a while in its soak. With none, a large wave would
// never pass.
func (d *decision) toleratedInSoak(w *wave) int { return d.nodes.SizeIn(w.id, rollout.Member) / 10 }

// restartSoak has the soak count from another time or, if that is nil, from when the wave's nodes are all available again.
func (w *wave) restartSoak(start *metav1.MicroTime) {
	w.progress.SoakStart, w.progress.Soaked = start, false
	w.progress.Interruptions++
}

// confirmSoak makes sure, when a soak's time is up, that the wave's pods have run through all of it. Their own timestamps show a
// crash that was too short to be seen, or that came while no controller was watching. It visits the wave's nodes, once.
func (d *decision) confirmSoak(w *wave) {
	start := w.progress.SoakStart.Time
	if w.progress.Soaked || w.soakEnd().Equal(start) {
		return
	}
	var interrupted, restarted []time.Time
	for _, n := range d.nodes.In(w.id, rollout.UpdatedAvailable) {
		// A node that was updated during the soak does not start it again.
		switch pod := n.WantedPod(); {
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
	allow(interrupted, d.toleratedInSoak(w))
	allow(restarted, d.maxFailedNodes())
	if w.progress.Soaked = since.Equal(start); !w.progress.Soaked {
		w.restartSoak(&metav1.MicroTime{Time: since})
	}
}

func (w *wave) interruptionNote() string {
	if w.progress.Interruptions == 0 {
		return ""
	}
	return "; pods that restarted or were unavailable have interrupted it " + text.Count(int(w.progress.Interruptions), "time")
}

package explain

import (
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/fleet"
)

// recentPods is how many of the latest pods set the pace.
const recentPods = 50

// estimate projects the pace of the latest updates over the nodes that remain, and adds the soaks to come. It needs no
// history but the pods' timestamps, so a dump and a first look give it too.
func (q *inquiry) estimate() {
	r := q.report
	if r.Phase != v1alpha1.PhaseProgressing || !r.Healthy || (r.Policy != nil && r.Policy.Code == v1alpha1.ReasonRollingBack) {
		return
	}
	type start struct{ created, available time.Time }
	var starts []start
	left := 0
	for i, s := range q.survey.Nodes {
		switch pod := s.Pod(); {
		case !r.Nodes[i].Desired || s.Node.Down():
		case s.Updated && s.State == fleet.Available:
			starts = append(starts, start{pod.Created, pod.ReadySince.Add(q.ds.MinReady)})
		default:
			left++
		}
	}
	// Without an older pod to replace, the nodes start all at once, and others' pace says nothing.
	if len(starts) == 0 || (left > 0 && len(r.OldRevisions) == 0) || (q.ds.Strategy.OnDelete && !q.paced()) {
		return
	}
	slices.SortFunc(starts, func(a, b start) int { return a.created.Compare(b.created) })
	starts = starts[max(0, len(starts)-recentPods):]

	// A longer gap than an old pod may take to stop was a pause or a soak, and is no part of the pace.
	grace := ptr.Deref(q.ds.Template.Typed.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	longestGap, interval := time.Duration(grace+5)*time.Second, time.Duration(0)
	if q.paced() {
		interval = r.Policy.rollout.MinInterval
	}
	var busy time.Duration
	reached := starts[0].created
	for _, s := range starts {
		if s.created.Sub(reached) > longestGap {
			reached = s.created
		}
		if s.available.After(reached) {
			busy, reached = busy+s.available.Sub(reached), s.available
		}
	}
	pace := max(max(busy, time.Second)/time.Duration(len(starts)), interval)
	r.SecondsRemaining = int(math.Ceil(pace.Seconds()*float64(left) + q.soakLeft().Seconds()))
}

func (q *inquiry) soakLeft() (left time.Duration) {
	p := q.report.Policy
	if !q.paced() || p.WaveNumber == 0 || q.daemon.Policy.Status.Progress.Promoted {
		return 0
	}
	waves := q.report.Course.Waves[p.WaveNumber-1:]
	if left = waves[0].Soak; !p.SoakEnd.IsZero() {
		left = max(0, p.SoakEnd.Sub(q.now))
	}
	for _, wave := range waves[1:] {
		left += wave.Soak
	}
	return left
}

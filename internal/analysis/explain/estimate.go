package explain

import (
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/fleet"
)

// recentPods is how many of the latest pods set the pace.
const recentPods = 50

// estimate projects the pace of the latest updates over the nodes that remain, and adds the soaks to come. It needs no
// history but the pods' timestamps, so a dump and a first look give it too.
func (b *builder) estimate() {
	r := b.report
	if r.Phase != v1alpha1.PhaseProgressing || !r.Healthy || (r.Policy != nil && r.Policy.Code == v1alpha1.ReasonRollingBack) {
		return
	}
	var updated []*cluster.Pod
	left := 0
	for i, s := range b.survey.Nodes {
		switch {
		case !r.Nodes[i].Desired || s.Node.Down():
		case s.Updated && s.State == fleet.Available:
			updated = append(updated, s.Pod())
		default:
			left++
		}
	}
	// Without an older pod to replace, the nodes start all at once, and others' pace says nothing.
	if len(updated) == 0 || (left > 0 && len(r.OldRevisions) == 0) || (b.ds.Strategy.OnDelete && !b.paced()) {
		return
	}
	slices.SortFunc(updated, func(a, b *cluster.Pod) int { return a.Created.Compare(b.Created) })
	updated = updated[max(0, len(updated)-recentPods):]

	// A longer gap than an old pod may take to stop was a pause or a soak, and is no part of the pace.
	grace := ptr.Deref(b.ds.Template.Typed.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	longestGap := time.Duration(grace+5) * time.Second
	var busy time.Duration
	reached := updated[0].Created
	for _, pod := range updated {
		if pod.Created.Sub(reached) > longestGap {
			reached = pod.Created
		}
		if available := pod.ReadySince.Add(b.ds.MinReady); available.After(reached) {
			busy, reached = busy+available.Sub(reached), available
		}
	}
	pace, soak := max(busy, time.Second)/time.Duration(len(updated)), time.Duration(0)
	if b.paced() {
		pace, soak = max(pace, b.survey.Rules.Rollout.MinInterval), b.soakLeft()
	}
	r.SecondsRemaining = int(math.Ceil(pace.Seconds()*float64(left) + soak.Seconds()))
}

func (b *builder) soakLeft() (left time.Duration) {
	p := b.report.Policy
	if p.WaveNumber == 0 || p.progress.Promoted {
		return 0
	}
	waves := b.report.Waves[p.WaveNumber-1:]
	if left = waves[0].soak; !p.SoakEnd.IsZero() {
		left = max(0, p.SoakEnd.Sub(b.cluster.now))
	}
	for _, wave := range waves[1:] {
		left += wave.soak
	}
	return left
}

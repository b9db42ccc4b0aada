package explain

import (
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/slot"
	"rollcall.dev/rollcall/internal/plan/work"
)

// estimate measures how long the updated nodes took, and plays the rest of the rollout at that pace. It needs no
// history but timestamps, so a dump and a first look give it too.
func (b *builder) estimate(stored *v1alpha1.DaemonSetPolicy) {
	r := b.report
	if r.Phase != v1alpha1.PhaseProgressing || (r.Policy != nil && r.Policy.Code == v1alpha1.ReasonRollingBack) {
		return
	}
	grace := ptr.Deref(b.ds.Template.Typed.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	s := schedule{now: b.cluster.now, longestStop: time.Duration(grace+5) * time.Second}
	nodes := b.nodesToUpdate()
	if b.paced() {
		if b.stepIsBlocked(&stored.Status) {
			return
		}
		// A policy goes on past nodes that were unwell before it came to them.
		excused := policy.Names(stored.Status.Excused)
		if slices.ContainsFunc(nodes, func(i int) bool { n := &r.Nodes[i]; return n.Updated && n.Fault() != nil && !excused.Has(n.Name) }) {
			return
		}
		nodes = slices.DeleteFunc(nodes, func(i int) bool { return r.Nodes[i].Updated && r.Nodes[i].Fault() != nil })
		if c := meta.FindStatusCondition(stored.Status.Conditions, v1alpha1.ConditionReconciling); c != nil {
			s.began = c.LastTransitionTime.Time
		}
		s.minInterval, s.batches = b.survey.Rules.Rollout.MinInterval, b.batchesOfWaves(nodes)
	} else if r.Healthy && !b.ds.Strategy.OnDelete && len(r.OldRevisions) > 0 {
		// Without an older pod to replace, the nodes start all at once, and others' pace says nothing.
		s.batches = []batch{{updates: b.updatesOf(nodes), budget: b.budget()}}
	}
	if pace, known := s.measure(); known {
		r.SecondsRemaining = max(1, int(math.Ceil(s.end(pace).Sub(s.now).Seconds())))
	}
}

// stepIsBlocked reports whether a node's step waits for something of whose end the pace so far says nothing.
func (b *builder) stepIsBlocked(stored *v1alpha1.DaemonSetPolicyStatus) bool {
	switch policy.ReasonOf(stored) {
	case v1alpha1.ReasonAwaitingLock:
		return true
	case v1alpha1.ReasonPrePulling:
		return slices.ContainsFunc(b.survey.Steps, func(p slot.Position) bool { return p.WaitingFor.Reason == v1alpha1.WaitPullError })
	default:
		return slices.ContainsFunc(stored.Slots, func(s v1alpha1.Slot) bool {
			return s.WaitingFor.Reason != "" && s.WaitingFor.Reason != v1alpha1.WaitPodsEnding
		})
	}
}

// nodesToUpdate returns the indexes of the nodes that the rollout has updated or will.
func (b *builder) nodesToUpdate() (nodes []int) {
	for i := range b.report.Nodes {
		if node := &b.report.Nodes[i]; node.Desired && !b.survey.Nodes[i].Node.Down() && !node.Has(Code(work.WaitDeferred)) {
			nodes = append(nodes, i)
		}
	}
	return nodes
}

func (b *builder) budget() int {
	return cluster.Scale(b.survey.Rules.Strategy.Budget, b.report.Desired)
}

func (b *builder) updatesOf(nodes []int) (updates []update) {
	for _, i := range nodes {
		var u update
		s := &b.survey.Nodes[i]
		for _, pod := range s.Live() {
			if b.survey.History.Current.Runs(pod) {
				if u.created = pod.Created; pod.Ready {
					u.available = pod.ReadySince.Add(b.ds.MinReady)
				}
			}
		}
		updates = append(updates, u)
	}
	slices.SortFunc(updates, inOrderOfCreation)
	return updates
}

// batchesOfWaves returns a batch for each wave that has nodes.
func (b *builder) batchesOfWaves(nodes []int) (batches []batch) {
	p, waves := b.report.Policy, b.survey.Rules.Rollout.Waves
	at, begun := waves.At(p.progress)
	switch {
	case !begun && (p.progress != nil || len(b.report.OldRevisions) == 0):
		return nil
	case !begun:
		// Nodes that were passed over are catching up.
		return []batch{{updates: b.updatesOf(nodes), budget: b.budget()}}
	}
	chosen := b.foreseeMembers(nodes, at)
	members := map[policy.WaveID][]int{}
	for _, i := range nodes {
		s := &b.survey.Nodes[i]
		id := waves.Of(s.Node, chosen[s.Name])
		if id.Compare(at) < 0 && (!s.Updated || s.State != fleet.Available) {
			id = at // It catches up in the wave in progress.
		}
		members[id] = append(members[id], i)
	}
	for i, id := range slices.SortedFunc(maps.Keys(members), policy.WaveID.Compare) {
		spec := &waves[id.Index]
		next := batch{
			updates: b.updatesOf(members[id]), budget: spec.Budget(len(members[id]), b.budget()),
			soak: spec.SoakOf(i == 0), passed: id.Compare(at) < 0, approved: spec.Approval != v1alpha1.ApprovalAuto,
		}
		switch {
		case p.progress.Promoted && !next.passed:
			next.soak = 0
		case id == at:
			next.soak, next.soakEnd = waves.SoakAt(id, p.progress), p.SoakEnd
		}
		batches = append(batches, next)
	}
	return batches
}

// foreseeMembers adds to the members of counted waves some nodes for each of those that come after a wave.
func (b *builder) foreseeMembers(nodes []int, after policy.WaveID) map[string]string {
	waves, chosen := b.survey.Rules.Rollout.Waves, policy.Chosen(b.report.Policy.progress)
	for index := after.Index + 1; index < len(waves); index++ {
		spec := &waves[index]
		if spec.Count == nil {
			continue
		}
		pool := slices.DeleteFunc(slices.Clone(nodes), func(i int) bool {
			s := &b.survey.Nodes[i]
			return chosen[s.Name] != "" || waves.Of(s.Node, spec.Key).Index != index
		})
		for _, i := range pool[:min(len(pool), cluster.Scale(*spec.Count, len(pool)))] {
			chosen[b.survey.Nodes[i].Name] = spec.Key
		}
	}
	return chosen
}

package wave

import (
	"cmp"
	"slices"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/rollout"
)

// Fleet is what the choice of members depends on, beside the nodes' sets.
type Fleet struct {
	// Chosen maps the stored members of counted waves to their wave.
	Chosen             map[string]string
	TooManyDown        bool
	HoldsSlot, Excused func(node string) bool
	// ControllerNode is taken last among its equals: a bad release there could cut off the controller that must take it back.
	ControllerNode string
	// Locked nodes are taken last too: another DaemonSet of the exclusion group is updating them.
	Locked func(node string) bool
	// Ranking orders nodes that are otherwise equal by how much they would show of a release, the lowest first.
	Ranking func() func(*cluster.Node) int
}

// ChooseMembers chooses the members of a counted wave, replaces those that can no longer take part, and reports whether
// they changed.
func (s Sequence) ChooseMembers(w *Wave, fleet Fleet) bool {
	if w.Spec.Count == nil {
		return false
	}
	listed := 0
	for _, wave := range fleet.Chosen {
		if w.Spec.Is(wave) {
			listed++
		}
	}
	var members []*rollout.Node
	for _, n := range s.Nodes.In(w.ID, rollout.Member) {
		if !n.In(rollout.Deferred) && !s.betterCanaryWaits(w, n, fleet) {
			members = append(members, n)
		}
	}
	if w.Progress.Pool == 0 || len(members) == 0 {
		w.Progress.Pool = cluster.Count(len(members) + s.Nodes.Size(rollout.Candidate|rollout.UndrainedCandidate))
	}
	lost := len(members) < listed
	// A node that joins during the soak does not restart it. One that takes a lost member's place must.
	var added []*rollout.Node
	if room := w.Size() - len(members); room > 0 && (lost || w.Progress.SoakStart == nil) {
		added = s.pickCandidates(room, members, w.Spec.SpreadBy, fleet)
	}
	if !lost && len(added) == 0 {
		return false
	}
	if len(added) > 0 {
		w.Progress.SoakStart, w.Progress.Soaked = nil, false
	}
	var names []string
	for _, n := range append(members, added...) {
		names = append(names, n.Name)
	}
	others := slices.DeleteFunc(s.Progress.Members, func(m v1alpha1.WaveMembers) bool { return w.Spec.Is(m.Wave) })
	s.Progress.Members = slices.Concat(others, []v1alpha1.WaveMembers{{Wave: w.Spec.Key, Nodes: v1alpha1.NewNameSet(names...)}})
	return true
}

// betterCanaryWaits reports whether a member of the first wave that has not been touched is to make way for a candidate, because
// the fleet's health has changed since it was chosen.
func (s Sequence) betterCanaryWaits(w *Wave, member *rollout.Node, fleet Fleet) bool {
	var better rollout.Set
	switch {
	case s.Progress.Proven || !w.Progress.First || fleet.HoldsSlot(member.Name):
	case member.In(rollout.Outdated) && s.Nodes.Size(rollout.UpdatedAvailable) > 0:
		better = rollout.UpdatedAvailable
	case fleet.TooManyDown && member.In(rollout.OutdatedReady):
		better = rollout.Repairable
	case !fleet.TooManyDown && member.In(rollout.OutdatedUnready):
		better = rollout.OutdatedReady
	}
	return s.Nodes.All(better).Where(func(n *rollout.Node) bool { return n.In(rollout.Candidate) }).First() != nil
}

// Size returns how many members a counted wave is to have.
func (w *Wave) Size() int { return cluster.Scale(*w.Spec.Count, int(w.Progress.Pool)) }

// pickCandidates picks up to count candidates: by rank, then from the value of the label spreadBy that has the fewest
// members, then by what they would show, then by name.
func (s Sequence) pickCandidates(count int, members []*rollout.Node, spreadBy string, fleet Fleet) (picked []*rollout.Node) {
	group := func(n *rollout.Node) string { return n.Entry.Node.Labels.Get(spreadBy) }
	taken := map[string]int{}
	for _, n := range members {
		taken[group(n)]++
	}
	type pick struct {
		node              *rollout.Node
		rank, sight, turn int
	}
	troubles, sightOf := s.countTroubles(fleet), fleet.Ranking()
	var picks []pick
	for _, n := range s.Nodes.All(rollout.Candidate) {
		rank := 4 * s.canaryRank(n, fleet)
		if n.In(rollout.Repairable) && 2*troubles[troubleOf(n)] <= s.Nodes.Size(rollout.Repairable) {
			// Its trouble is likely its own, and not what the target is to mend.
			rank += 2
		}
		if n.Name == fleet.ControllerNode || fleet.Locked(n.Name) {
			rank++
		}
		picks = append(picks, pick{node: n, rank: rank, sight: sightOf(n.Entry.Node)})
	}
	slices.SortFunc(picks, func(a, b pick) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.sight, b.sight), cmp.Compare(a.node.Name, b.node.Name))
	})
	for i := range picks {
		picks[i].turn = taken[group(picks[i].node)]
		taken[group(picks[i].node)]++
	}
	slices.SortStableFunc(picks, func(a, b pick) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.turn, b.turn)) })
	for _, p := range picks[:min(count, len(picks))] {
		picked = append(picked, p.node)
	}
	return picked
}

// countTroubles counts the failing nodes by their kind of trouble, if they are what the target is to be tried on.
func (s Sequence) countTroubles(fleet Fleet) map[cluster.TroubleKind]int {
	counts := map[cluster.TroubleKind]int{}
	if fleet.TooManyDown {
		for _, n := range s.Nodes.All(rollout.Repairable) {
			counts[troubleOf(n)]++
		}
	}
	return counts
}

func troubleOf(n *rollout.Node) (kind cluster.TroubleKind) {
	switch pod := n.Pod(); {
	case pod != nil && pod.CrashLooping(n.DaemonSet.Now):
		return cluster.CrashLoop
	case pod != nil && pod.Trouble != nil:
		return pod.Trouble.Kind
	default:
		return kind
	}
}

// canaryRank prefers nodes that are off the stable revision anyway. Nodes that are unready on it come last, because
// their failure would prove nothing, unless so many are down that no other may be touched.
func (s Sequence) canaryRank(n *rollout.Node, fleet Fleet) int {
	switch {
	case n.In(rollout.UpdatedAvailable) && !s.Progress.Proven:
		return -1
	case n.In(rollout.OutdatedUnready) && !fleet.TooManyDown:
		return 3
	case n.In(rollout.OutdatedReady|rollout.AwaitingFirstWave) && !n.In(rollout.AwaitingRepair):
		return 2
	case n.In(rollout.GivenUpReady|rollout.UpdatedAvailable) || (n.In(rollout.OutdatedUnready) && (!n.In(rollout.Repairable) || fleet.Excused(n.Name))):
		return 1
	default:
		return 0
	}
}

// Undrained names the nodes whose drain a wave waits for. A counted wave that is short takes whichever are drained first.
func (s Sequence) Undrained(w *Wave) string {
	if s.Nodes.SizeIn(w.ID, rollout.Undrained) > 0 || w.Spec.Count == nil || s.Nodes.SizeIn(w.ID, rollout.Member) >= w.Size() {
		return s.Nodes.DescribeIn(w.ID, rollout.Undrained)
	}
	return s.Nodes.Describe(rollout.UndrainedCandidate)
}

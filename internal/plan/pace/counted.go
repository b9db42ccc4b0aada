package pace

import (
	"cmp"
	"slices"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/rollout"
)

// chooseMembers chooses the members of a counted wave, replaces those that can no longer take part, and reports whether
// they changed.
func (d *decision) chooseMembers(w *wave) bool {
	if w.spec.Count == nil {
		return false
	}
	listed := 0
	for _, wave := range d.stored.Chosen {
		if w.spec.Is(wave) {
			listed++
		}
	}
	var members []*rollout.Node
	for _, n := range d.nodes.In(w.id, rollout.Member) {
		if !n.In(rollout.Deferred) && !d.betterCanaryWaits(w, n) {
			members = append(members, n)
		}
	}
	if w.progress.Pool == 0 || len(members) == 0 {
		w.progress.Pool = cluster.Count(len(members) + d.nodes.Size(rollout.Candidate|rollout.UndrainedCandidate))
	}
	lost := len(members) < listed
	// A node that joins during the soak does not restart it. One that takes a lost member's place must.
	var added []*rollout.Node
	if room := w.size() - len(members); room > 0 && (lost || w.progress.SoakStart == nil) {
		added = d.pickCandidates(room, members, w.spec.SpreadBy)
	}
	if !lost && len(added) == 0 {
		return false
	}
	if len(added) > 0 {
		w.progress.SoakStart, w.progress.Soaked = nil, false
	}
	var names []string
	for _, n := range append(members, added...) {
		names = append(names, n.Name)
	}
	others := slices.DeleteFunc(d.next.Progress.Members, func(m v1alpha1.WaveMembers) bool { return w.spec.Is(m.Wave) })
	d.next.Progress.Members = slices.Concat(others, []v1alpha1.WaveMembers{{Wave: w.spec.Key, Nodes: v1alpha1.NewNameSet(names...)}})
	return true
}

// betterCanaryWaits reports whether a member of the first wave that has not been touched is to make way for a candidate, because
// the fleet's health has changed since it was chosen.
func (d *decision) betterCanaryWaits(w *wave, member *rollout.Node) bool {
	var better rollout.Set
	switch {
	case d.proven() || !w.progress.First || d.slots.Has(member.Name):
	case member.In(rollout.Outdated) && d.nodes.Size(rollout.UpdatedAvailable) > 0:
		better = rollout.UpdatedAvailable
	case d.tooManyDown() && member.In(rollout.OutdatedReady):
		better = rollout.Repairable
	case !d.tooManyDown() && member.In(rollout.OutdatedUnready):
		better = rollout.OutdatedReady
	}
	return d.nodes.All(better).Where(func(n *rollout.Node) bool { return n.In(rollout.Candidate) }).First() != nil
}

// size returns how many members a counted wave is to have.
func (w *wave) size() int { return cluster.Scale(*w.spec.Count, int(w.progress.Pool)) }

// pickCandidates picks up to count candidates: by rank, then from the value of the label spreadBy that has the fewest
// members, then by name.
func (d *decision) pickCandidates(count int, members []*rollout.Node, spreadBy string) (picked []*rollout.Node) {
	group := func(n *rollout.Node) string { return n.Entry.Node.Labels[spreadBy] }
	taken := map[string]int{}
	for _, n := range members {
		taken[group(n)]++
	}
	type pick struct {
		node       *rollout.Node
		rank, turn int
	}
	var picks []pick
	for _, n := range d.nodes.All(rollout.Candidate) {
		picks = append(picks, pick{node: n, rank: d.canaryRank(n)})
	}
	slices.SortFunc(picks, func(a, b pick) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.node.Name, b.node.Name)) })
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

// canaryRank prefers nodes that are off the stable revision anyway. Nodes that are unready on it come last, because
// their failure would prove nothing, unless so many are down that no other may be touched.
func (d *decision) canaryRank(n *rollout.Node) int {
	switch {
	case n.In(rollout.UpdatedAvailable) && !d.proven():
		return -1
	case n.In(rollout.OutdatedUnready) && !d.tooManyDown():
		return 3
	case n.In(rollout.OutdatedReady):
		return 2
	case n.In(rollout.GivenUpReady|rollout.UpdatedAvailable) || (n.In(rollout.OutdatedUnready) && !n.In(rollout.Repairable)):
		return 1
	default:
		return 0
	}
}

// undrainedIn names the nodes whose drain a wave waits for. A counted wave that is short takes whichever are drained first.
func (d *decision) undrainedIn(w *wave) string {
	if d.nodes.SizeIn(w.id, rollout.Undrained) > 0 || w.spec.Count == nil || d.nodes.SizeIn(w.id, rollout.Member) >= w.size() {
		return d.nodes.DescribeIn(w.id, rollout.Undrained)
	}
	return d.nodes.Describe(rollout.UndrainedCandidate)
}

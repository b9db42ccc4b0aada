package plan

import (
	"cmp"
	"iter"
	"slices"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// fill chooses the members of a counted wave, replaces those that can no longer take part, and reports whether they
// changed.
func (w *waveStep) fill() bool {
	if w.spec.Count == nil {
		return false
	}
	progress := w.next.Progress
	listed := 0
	for _, wave := range w.memory.chosen {
		if wave == w.spec.Name {
			listed++
		}
	}
	members := slices.Collect(filter(w.index.in(w.id, member), func(t *track) bool { return !t.sets.has(deferred) }))
	if w.progress.Pool == 0 || len(members) == 0 {
		w.progress.Pool = cluster.Count(len(members) + w.index.size(candidate, undrainedCandidate))
	}
	lost := len(members) < listed
	// A node that joins during the soak does not restart it. One that takes a lost member's place must.
	var added []*track
	if room := w.size() - len(members); room > 0 && (lost || w.progress.SoakStart == nil) {
		added = w.choose(room, members)
	}
	if !lost && len(added) == 0 {
		return false
	}
	if len(added) > 0 {
		w.progress.SoakStart = nil
	}
	members = append(members, added...)
	progress.Members = append(
		slices.DeleteFunc(progress.Members, func(m v1alpha1.WaveMembers) bool { return m.Wave == w.spec.Name }),
		v1alpha1.WaveMembers{Wave: w.spec.Name, Nodes: v1alpha1.NewNameSet(names(slices.Values(members), len(members))...)})
	return true
}

func (w *waveStep) size() int { return cluster.Scale(*w.spec.Count, int(w.progress.Pool)) }

// choose picks up to n candidates: by rank, then from the value of spreadBy that has the fewest members, then by name.
func (w *waveStep) choose(n int, members []*track) []*track {
	group := func(t *track) string { return t.entry.Node.Labels[w.spec.SpreadBy] }
	taken := map[string]int{}
	for _, t := range members {
		taken[group(t)]++
	}
	type pick struct {
		*track
		rank, turn int
	}
	var picks []pick
	for t := range w.index.all(candidate) {
		picks = append(picks, pick{track: t, rank: w.canaryRank(t)})
	}
	slices.SortFunc(picks, func(a, b pick) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.name(), b.name())) })
	for i := range picks {
		picks[i].turn = taken[group(picks[i].track)]
		taken[group(picks[i].track)]++
	}
	slices.SortStableFunc(picks, func(a, b pick) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.turn, b.turn)) })
	var chosen []*track
	for _, p := range picks[:min(n, len(picks))] {
		chosen = append(chosen, p.track)
	}
	return chosen
}

// canaryRank prefers nodes that are off the stable revision anyway. Nodes that are unready on it come last, because
// their failure would prove nothing, unless so many are down that no other may be touched.
func (w *waveStep) canaryRank(t *track) int {
	switch {
	case t.sets.has(unready) && !w.tooManyDown():
		return 3
	case t.sets.has(ready):
		return 2
	case t.sets.has(abandoned) || t.sets.has(proven):
		return 1
	default:
		return 0
	}
}

// undrained returns the nodes whose drain the wave waits for, and how many there are. A counted wave that is short
// takes whichever are drained first.
func (w *waveStep) undrained() (iter.Seq[*track], int) {
	if n := w.index.sizeIn(w.id, undrained); n > 0 || w.spec.Count == nil || w.index.sizeIn(w.id, member) >= w.size() {
		return w.index.in(w.id, undrained), n
	}
	return w.index.all(undrainedCandidate), w.index.size(undrainedCandidate)
}

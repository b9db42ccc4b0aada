package plan

import (
	"cmp"
	"iter"
	"slices"

	"github.com/google/btree"

	"rollcall.dev/rollcall/internal/model/policy"
)

// set names a class of nodes that decisions about the whole fleet count or pick from.
type set uint8

const (
	// Nodes with actions that need no budget, and nodes with a write that the watch has not yet shown.
	toDelete set = iota
	toCreate
	toCreateAgain
	writing

	// Under the DaemonSet's own RollingUpdate: nodes that use up its budget, nodes that wait for room in it, nodes with
	// an available pod, and, under surge, outdated pods that no new one can replace.
	overBudget
	replaceable
	serving
	stranded

	// For the removal limit: nodes with a live pod, and those whose pod is in its grace or waits to be cleared.
	populated
	inGrace
	removable
	// excluded nodes keep their pod only until the target becomes stable.
	excluded

	// In a paced rollout: nodes that have a pod or are to get one, and those among them that are unavailable for
	// reasons of their own.
	covered
	down
	// member nodes belong to their wave; deferred ones are members that it does not wait for.
	member
	deferred
	// Outdated nodes that wait for a slot, in the order in which they get one: an unready and a Ready pod of an
	// abandoned revision, then of any other. Undrained ones must be drained first.
	broken
	abandoned
	unready
	ready
	undrained
	// Nodes that the rollout has reached: with a pod of the target; healthy with it, the slot freed; unhealthy with no
	// slot; and failing a gate.
	updated
	proven
	relapsed
	failing
	// slipped nodes got the target from the stock controller, past the webhook, before the rollout reached them.
	slipped
	// In companion mode, where the template alone decides who has a pod: nodes that only stable admits, and nodes that
	// run a failed target which stable cannot replace.
	dropped
	marooned
	// unadmitted nodes are eligible only under the target, and wait for the first wave to pass.
	unadmitted
	// Nodes that the counted wave in progress could take, now or once they are drained.
	candidate
	undrainedCandidate

	setCount
)

// inLine are the sets of nodes that wait only for a slot, in the order in which they get one.
var inLine = []set{broken, abandoned, unready, ready}

// sets is a set of sets.
type sets uint32

// This stops compiling when there are more sets than bits.
const _ sets = 1 << (setCount - 1)

func (m *sets) add(all ...set) {
	for _, s := range all {
		*m |= 1 << s
	}
}

func (m *sets) remove(s set) { *m &^= 1 << s }

func (m *sets) has(s set) bool { return *m&(1<<s) != 0 }

// filing is where in the index a node is.
type filing struct {
	sets sets
	// wave is the zero one unless a rollout is advancing.
	wave policy.WaveID
}

// index files nodes in sets, each ordered by wave and then by name. That is the order of all work.
type index struct {
	trees  [setCount]*btree.BTreeG[*card]
	byWave map[waveSet]int
}

// card is a node's immutable key in the trees.
type card struct {
	wave  policy.WaveID
	name  string
	track *track
}

type waveSet struct {
	wave policy.WaveID
	set  set
}

func newIndex() *index {
	x := &index{byWave: map[waveSet]int{}}
	for s := range x.trees {
		x.trees[s] = btree.NewG(16, func(a, b *card) bool {
			return cmp.Or(a.wave.Compare(b.wave), cmp.Compare(a.name, b.name)) < 0
		})
	}
	return x
}

// refile moves a node from where it was filed to where it now belongs.
func (x *index) refile(t *track, from, to filing) {
	if t.card == nil || from.wave != to.wave {
		x.remove(t.card, from.sets)
		t.card, from.sets = &card{wave: to.wave, name: t.name(), track: t}, 0
	}
	x.remove(t.card, from.sets&^to.sets)
	for s := range setCount {
		if to.sets.has(s) && !from.sets.has(s) {
			x.trees[s].ReplaceOrInsert(t.card)
			x.byWave[waveSet{to.wave, s}]++
		}
	}
}

func (x *index) remove(c *card, from sets) {
	for s := range setCount {
		if !from.has(s) {
			continue
		}
		x.trees[s].Delete(c)
		key := waveSet{c.wave, s}
		if x.byWave[key]--; x.byWave[key] == 0 {
			delete(x.byWave, key)
		}
	}
}

// size returns the total size of some sets.
func (x *index) size(all ...set) (n int) {
	for _, s := range all {
		n += x.trees[s].Len()
	}
	return n
}

// sizeIn returns the total size of some sets within one wave.
func (x *index) sizeIn(wave policy.WaveID, all ...set) (n int) {
	for _, s := range all {
		n += x.byWave[waveSet{wave, s}]
	}
	return n
}

// all yields the nodes of some sets, set by set.
func (x *index) all(all ...set) iter.Seq[*track] {
	return x.between(policy.WaveID{}, func(policy.WaveID) bool { return true }, all)
}

// through yields those nodes of some sets that are in the given wave or an earlier one.
func (x *index) through(last policy.WaveID, all ...set) iter.Seq[*track] {
	return x.between(policy.WaveID{}, func(w policy.WaveID) bool { return w.Compare(last) <= 0 }, all)
}

// in yields those nodes of some sets that are in the given wave.
func (x *index) in(wave policy.WaveID, all ...set) iter.Seq[*track] {
	return x.between(wave, func(w policy.WaveID) bool { return w == wave }, all)
}

// after yields those nodes of some sets that are in a later wave than the given one.
func (x *index) after(wave policy.WaveID, all ...set) iter.Seq[*track] {
	wave.Value += "\x00"
	return x.between(wave, func(policy.WaveID) bool { return true }, all)
}

func (x *index) between(first policy.WaveID, within func(policy.WaveID) bool, all []set) iter.Seq[*track] {
	return func(yield func(*track) bool) {
		more := true
		for i := 0; i < len(all) && more; i++ {
			x.trees[all[i]].AscendGreaterOrEqual(&card{wave: first}, func(c *card) bool {
				if !within(c.wave) {
					return false
				}
				more = yield(c.track)
				return more
			})
		}
	}
}

// first returns the first node of a sequence, or nil.
func first(nodes iter.Seq[*track]) *track {
	for t := range nodes {
		return t
	}
	return nil
}

func filter(nodes iter.Seq[*track], keep func(*track) bool) iter.Seq[*track] {
	return func(yield func(*track) bool) {
		for t := range nodes {
			if keep(t) && !yield(t) {
				return
			}
		}
	}
}

// names returns the names of the first few nodes of a sequence.
func names(nodes iter.Seq[*track], most int) []string {
	var list []string
	for t := range nodes {
		if len(list) == most {
			break
		}
		list = append(list, t.name())
	}
	return slices.Clip(list)
}

// Package index keeps nodes in ordered sets, so that a decision about the whole fleet reads only the sizes and the first
// few members of some sets. Each part of the planner has an index of its own, and declares its own sets.
package index

import (
	"iter"
	"math/bits"

	"github.com/google/btree"

	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/text"
)

// Key orders the nodes in a set: by wave, and then by name. That is the order of all work.
type Key struct {
	// Wave is the zero one unless a rollout is advancing.
	Wave policy.WaveID
	Name string
}

// Index holds a record of type N for each node, and the sets that the node is in. A value of S has one bit for each set.
// A method that is given several sets takes them in the order of their bits. The zero Index is empty and ready for use.
type Index[S ~uint64, N any] struct {
	items  map[string]*item[S, N]
	trees  [64]*btree.BTreeG[*item[S, N]]
	byWave map[waveSet]int
	// visits counts the nodes that have been yielded, for the test that an event's cost is flat.
	visits int
}

// Reader is the read-only side of an Index.
type Reader[S ~uint64, N any] interface {
	Get(name string) (N, S)
	Size(sets S) int
	SizeIn(wave policy.WaveID, sets S) int
	All(sets S) Nodes[N]
	In(wave policy.WaveID, sets S) Nodes[N]
	Through(last policy.WaveID, sets S) Nodes[N]
	After(wave policy.WaveID, sets S) Nodes[N]
	Describe(sets S) string
	DescribeIn(wave policy.WaveID, sets S) string
}

type item[S ~uint64, N any] struct {
	key    Key
	sets   S
	record N
}

type waveSet struct {
	wave policy.WaveID
	set  int
}

// each yields the number of each bit that is set.
func each[S ~uint64](sets S) iter.Seq[int] {
	return func(yield func(int) bool) {
		for rest := uint64(sets); rest != 0; rest &= rest - 1 {
			if !yield(bits.TrailingZeros64(rest)) {
				return
			}
		}
	}
}

// Put stores a node's record, in exactly the given sets.
func (x *Index[S, N]) Put(key Key, sets S, record N) {
	it := x.items[key.Name]
	if it == nil || it.key != key {
		x.Delete(key.Name)
		if x.items == nil {
			x.items, x.byWave = map[string]*item[S, N]{}, map[waveSet]int{}
		}
		it = &item[S, N]{key: key}
		x.items[key.Name] = it
	}
	x.move(it, sets)
	it.record = record
}

// Delete forgets a node.
func (x *Index[S, N]) Delete(name string) {
	if it := x.items[name]; it != nil {
		x.move(it, 0)
		delete(x.items, name)
	}
}

func (x *Index[S, N]) move(it *item[S, N], to S) {
	for set := range each(it.sets &^ to) {
		x.trees[set].Delete(it)
		counted := waveSet{it.key.Wave, set}
		if x.byWave[counted]--; x.byWave[counted] == 0 {
			delete(x.byWave, counted)
		}
	}
	for set := range each(to &^ it.sets) {
		if x.trees[set] == nil {
			x.trees[set] = btree.NewG(16, func(a, b *item[S, N]) bool {
				if a.key.Wave == b.key.Wave {
					return a.key.Name < b.key.Name
				}
				return a.key.Wave.Compare(b.key.Wave) < 0
			})
		}
		x.trees[set].ReplaceOrInsert(it)
		x.byWave[waveSet{it.key.Wave, set}]++
	}
	it.sets = to
}

// Get returns a node's record and sets; zero values if the index does not have the node.
func (x *Index[S, N]) Get(name string) (record N, sets S) {
	if it := x.items[name]; it != nil {
		return it.record, it.sets
	}
	return record, 0
}

// Size returns the total size of some sets.
func (x *Index[S, N]) Size(sets S) (n int) {
	for set := range each(sets) {
		if x.trees[set] != nil {
			n += x.trees[set].Len()
		}
	}
	return n
}

// SizeIn returns the total size of some sets within one wave.
func (x *Index[S, N]) SizeIn(wave policy.WaveID, sets S) (n int) {
	for set := range each(sets) {
		n += x.byWave[waveSet{wave, set}]
	}
	return n
}

// Nodes yields nodes by name, each with its record.
type Nodes[N any] iter.Seq2[string, N]

// All yields the nodes of some sets.
func (x *Index[S, N]) All(sets S) Nodes[N] {
	return x.from(policy.WaveID{}, sets, func(policy.WaveID) bool { return true })
}

// In yields those nodes of some sets that are in the given wave.
func (x *Index[S, N]) In(wave policy.WaveID, sets S) Nodes[N] {
	return x.from(wave, sets, func(w policy.WaveID) bool { return w == wave })
}

// Through yields those nodes of some sets that are in the given wave or an earlier one.
func (x *Index[S, N]) Through(last policy.WaveID, sets S) Nodes[N] {
	return x.from(policy.WaveID{}, sets, func(w policy.WaveID) bool { return w.Compare(last) <= 0 })
}

// After yields those nodes of some sets that are in a later wave than the given one.
func (x *Index[S, N]) After(wave policy.WaveID, sets S) Nodes[N] {
	wave.Value += "\x00"
	return x.from(wave, sets, func(policy.WaveID) bool { return true })
}

func (x *Index[S, N]) from(first policy.WaveID, sets S, within func(policy.WaveID) bool) Nodes[N] {
	return func(yield func(string, N) bool) {
		more := true
		for set := range each(sets) {
			if !more || x.trees[set] == nil {
				continue
			}
			x.trees[set].AscendGreaterOrEqual(&item[S, N]{key: Key{Wave: first}}, func(it *item[S, N]) bool {
				if !within(it.key.Wave) {
					return false
				}
				x.visits++
				more = yield(it.key.Name, it.record)
				return more
			})
		}
	}
}

// Describe names the first few nodes of some sets, and counts the rest.
func (x *Index[S, N]) Describe(sets S) string {
	return text.FirstFew(x.All(sets).Names(), x.Size(sets))
}

// DescribeIn is Describe within one wave.
func (x *Index[S, N]) DescribeIn(wave policy.WaveID, sets S) string {
	return text.FirstFew(x.In(wave, sets).Names(), x.SizeIn(wave, sets))
}

// First returns the first record; the zero value if there is none.
func (nodes Nodes[N]) First() (record N) {
	for _, record := range nodes {
		return record
	}
	return record
}

// Where yields the nodes for which keep is true.
func (nodes Nodes[N]) Where(keep func(N) bool) Nodes[N] {
	return func(yield func(string, N) bool) {
		for name, record := range nodes {
			if keep(record) && !yield(name, record) {
				return
			}
		}
	}
}

// Names yields the nodes' names.
func (nodes Nodes[N]) Names() iter.Seq[string] {
	return func(yield func(string) bool) {
		for name := range nodes {
			if !yield(name) {
				return
			}
		}
	}
}

// FirstNames returns the names of the first n nodes.
func (nodes Nodes[N]) FirstNames(n int) (names []string) {
	for name := range nodes {
		if len(names) == n {
			break
		}
		names = append(names, name)
	}
	return names
}

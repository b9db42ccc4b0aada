package index_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/index"
)

type set uint64

type filed struct {
	key  index.Key
	sets set
}

// scan is what an index must yield, found the slow way.
func scan(nodes map[string]filed, sets set, within func(policy.WaveID) bool) (names []string) {
	for bit := set(1); bit <= sets; bit <<= 1 {
		var keys []index.Key
		for _, n := range nodes {
			if n.sets&sets&bit != 0 && within(n.key.Wave) {
				keys = append(keys, n.key)
			}
		}
		slices.SortFunc(keys, func(a, b index.Key) int { return cmp.Or(a.Wave.Compare(b.Wave), cmp.Compare(a.Name, b.Name)) })
		for _, key := range keys {
			names = append(names, key.Name)
		}
	}
	return names
}

func TestAnIndexEqualsAScan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	anyWave := func() policy.WaveID {
		return policy.WaveID{Index: random.IntN(3), Value: []string{"", "a", "ab"}[random.IntN(3)]}
	}
	var x index.Index[set, string]
	nodes := map[string]filed{}
	for step := range 5000 {
		if name := fmt.Sprint("n", random.IntN(60)); random.IntN(5) == 0 {
			x.Delete(name)
			delete(nodes, name)
		} else {
			nodes[name] = filed{index.Key{Wave: anyWave(), Name: name}, set(random.IntN(16))}
			x.Put(nodes[name].key, nodes[name].sets, name)
		}
		sets, wave := set(random.IntN(16)), anyWave()
		all, in := scan(nodes, sets, func(policy.WaveID) bool { return true }), scan(nodes, sets, func(w policy.WaveID) bool { return w == wave })
		for query, c := range map[string]struct {
			got  index.Nodes[string]
			want []string
		}{
			"All":     {x.All(sets), all},
			"In":      {x.In(wave, sets), in},
			"Through": {x.Through(wave, sets), scan(nodes, sets, func(w policy.WaveID) bool { return w.Compare(wave) <= 0 })},
			"After":   {x.After(wave, sets), scan(nodes, sets, func(w policy.WaveID) bool { return w.Compare(wave) > 0 })},
		} {
			if got := slices.Collect(c.got.Names()); !slices.Equal(got, c.want) || !slices.Equal(c.got.FirstNames(2), c.want[:min(2, len(c.want))]) {
				t.Fatalf("step %d: %s gave %v, want %v", step, query, got, c.want)
			}
		}
		if x.Size(sets) != len(all) || x.SizeIn(wave, sets) != len(in) {
			t.Fatalf("step %d: the sizes are %d and %d, want %d and %d", step, x.Size(sets), x.SizeIn(wave, sets), len(all), len(in))
		}
	}
}

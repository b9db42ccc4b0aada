package policy_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
)

func nodeName(i int) string {
	return fmt.Sprintf("ip-10-%d-%d-%d.eu-central-1.compute.internal", i%7, i*31%251, i/7)
}

func TestASetThatGrowsByAppendingReadsWhole(t *testing.T) {
	random, want := rand.New(rand.NewPCG(1, 2)), sets.New[string]()
	var stored v1alpha1.NameSet
	for next := 0; next < 5000; {
		var names []string
		for range 1 + random.IntN(30) {
			names, next = append(names, nodeName(next)), next+1
		}
		before, bytesBefore := stored, slices.Clone(stored.Packed)
		policy.AppendNames(&stored, names)
		want.Insert(names...)
		if !bytes.Equal(before.Packed, bytesBefore) {
			t.Fatalf("at %d names, the earlier set was overwritten", len(want))
		}
		if added, ok := policy.AppendedNames(before, stored); ok != (before.Packed != nil) || (ok && !added.Equal(sets.New(names...))) {
			t.Fatalf("at %d names, %v came back as %v, %t", len(want), names, added, ok)
		}
	}
	if got, err := stored.List(); err != nil || !slices.Equal(got, sets.List(want)) {
		t.Errorf("%d names came back as %d, %v", len(want), len(got), err)
	}
	// This is how earlier releases, and programs that follow the API's reference, read it.
	zip, err := gzip.NewReader(bytes.NewReader(stored.Packed))
	if err != nil {
		t.Fatal(err)
	}
	if text, err := io.ReadAll(zip); err != nil || !sets.New(strings.Split(string(text), "\n")...).Equal(want) {
		t.Errorf("gzip gives other names: %v", err)
	}
	if whole := v1alpha1.NewNameSet(want.UnsortedList()...); len(stored.Packed) > 2*len(whole.Packed) {
		t.Errorf("it takes %d bytes, against %d in one piece", len(stored.Packed), len(whole.Packed))
	}

	for _, gone := range []int{0, 2500, 4999} {
		smaller := stored
		policy.EditNames(&smaller, []string{"other"}, []string{nodeName(gone)})
		if _, ok := policy.AppendedNames(stored, smaller); ok {
			t.Errorf("the removal of name %d passes for an addition", gone)
		}
	}
	if _, ok := policy.AppendedNames(stored, v1alpha1.NameSet{}); ok {
		t.Error("emptying the set passes for an addition")
	}
}

func TestAppendingToADamagedSetStartsItAnew(t *testing.T) {
	var names []string
	for i := range 100 {
		names = append(names, nodeName(i))
	}
	stored := v1alpha1.NewNameSet(names...)
	stored.Packed = stored.Packed[:len(stored.Packed)-9]
	if policy.AppendNames(&stored, []string{"a"}); !policy.Names(stored).Equal(sets.New("a")) {
		t.Errorf("got %v", policy.Names(stored))
	}
}

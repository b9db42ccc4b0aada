package policy

import (
	"bytes"
	"compress/gzip"
	"io"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
)

// Names unpacks a stored set. A damaged one reads as empty: every set grants or excuses something, so that is the
// cautious reading.
func Names(stored v1alpha1.NameSet) sets.Set[string] {
	names, _ := stored.List()
	return sets.New(names...)
}

// SameNames reports whether two sets are stored alike, without unpacking them.
func SameNames(a, b v1alpha1.NameSet) bool {
	return slices.Equal(a.Names, b.Names) && bytes.Equal(a.Packed, b.Packed)
}

// EditNames changes a stored set, and leaves its bytes alone if there is nothing to change.
func EditNames(stored *v1alpha1.NameSet, add, remove []string) {
	if len(add)+len(remove) == 0 {
		return
	}
	before := Names(*stored)
	if after := before.Clone().Insert(add...).Delete(remove...); !after.Equal(before) {
		*stored = v1alpha1.NewNameSet(after.UnsortedList()...)
	}
}

// A gzip file may have several members, which every reader joins. So a packed set can grow by its last member alone.

// fullMember is the size in bytes from which the last member is left alone, and another is begun.
const fullMember = 1 << 10

// memberHeader is how each member that rollcall writes begins. It is too long to turn up in compressed names by chance.
var memberHeader = []byte{0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff}

// compressors are reused, since a new one costs more than a member does.
var compressors = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

// AppendNames adds names that a stored set lacks. Unlike EditNames, it does not unpack the whole of a large set.
func AppendNames(stored *v1alpha1.NameSet, names []string) {
	if len(names) == 0 {
		return
	}
	start := bytes.LastIndex(stored.Packed, memberHeader)
	last, err := v1alpha1.NameSet{Packed: stored.Packed[max(start, 0):]}.List()
	switch {
	case start < 0 || err != nil:
		EditNames(stored, names, nil)
		return
	case len(stored.Packed)-start >= fullMember:
		start, last = len(stored.Packed), nil
	}
	lines := strings.Join(slices.Sorted(slices.Values(append(last, names...))), "\n")
	if start > 0 {
		lines = "\n" + lines
	}
	packed := bytes.NewBuffer(slices.Clip(stored.Packed[:start]))
	zip, _ := compressors.Get().(*gzip.Writer)
	defer compressors.Put(zip)
	zip.Reset(packed)
	// Writes to memory cannot fail.
	_, _ = io.WriteString(zip, lines)
	_ = zip.Close()
	stored.Packed = packed.Bytes()
}

// AppendedNames returns what AppendNames has added to a set; false if the set has changed in another way.
func AppendedNames(before, after v1alpha1.NameSet) (added sets.Set[string], ok bool) {
	start := bytes.LastIndex(before.Packed, memberHeader)
	if start < 0 || !bytes.HasPrefix(after.Packed, before.Packed[:start]) {
		return nil, false
	}
	was, is := Names(v1alpha1.NameSet{Packed: before.Packed[start:]}), Names(v1alpha1.NameSet{Packed: after.Packed[start:]})
	return is.Difference(was), len(was) > 0 && is.IsSuperset(was)
}

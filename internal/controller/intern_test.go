package controller

import (
	"fmt"
	"maps"
	"reflect"
	"testing"
)

func TestEqualLabelsShareOneMapAndOthersKeepTheirOwn(t *testing.T) {
	interner := newLabelInterner()
	// More sets than the cache keeps.
	for i := range 3 * recentLabelSets {
		labels := map[string]string{"app": "agent", "revision": fmt.Sprint(i)}
		first, second := interner.internLabels(maps.Clone(labels)), interner.internLabels(maps.Clone(labels))
		if !maps.Equal(first, labels) {
			t.Fatalf("%v became %v", labels, first)
		}
		if reflect.ValueOf(first).Pointer() != reflect.ValueOf(second).Pointer() {
			t.Fatalf("two copies of %v are kept", labels)
		}
	}
}

package controller

import (
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/client-go/tools/cache"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/plan"
)

func TestListingPodsAnewLeavesAGapInTheRecord(t *testing.T) {
	w := newWorld(plan.Options{}, func(cache.ObjectName) {}, logr.Discard())
	store := w.podStore()
	for lists := range 2 {
		if err := store.Replace(nil, "1"); err != nil {
			t.Fatal(err)
		}
		gaps := w.observer.TakeGaps()
		if len(gaps) != lists || (lists > 0 && gaps[0].Recovery != v1alpha1.RecoveryPartial) {
			t.Errorf("after %d earlier lists, the gaps are %v", lists, gaps)
		}
	}
}

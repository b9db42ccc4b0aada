package controller

import (
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/tools/cache"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/plan"
)

func TestListingPodsAnewLeavesAGapInTheRecord(t *testing.T) {
	w := newWorld(plan.Options{}, func(cache.ObjectName) {}, logr.Discard())
	r := &recorder{world: w, books: map[string]*ledger.Book{}}
	w.daemons["ns"] = map[string]*daemon{}
	store := w.podStore()
	for lists := range 2 {
		if err := store.Replace(nil, "1"); err != nil {
			t.Fatal(err)
		}
		r.collect(false)
		gaps := r.book("ns").Next(time.Now(), time.Now()).Gaps
		if len(gaps) != lists || (lists > 0 && gaps[0].Recovery != v1alpha1.RecoveryPartial) {
			t.Errorf("after %d earlier lists, the gaps are %v", lists, gaps)
		}
	}
}

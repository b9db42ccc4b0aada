package controller

import (
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/tools/cache"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/plan"
)

func TestARelistOfPodsLeavesAGapInTheRecordSinceTheLastEvent(t *testing.T) {
	clock := newFakeClock()
	c := newClusterCache(plan.Options{}, func(cache.ObjectName) {}, clock, logr.Discard())
	store := &podStore{store: c.pods, cache: c}
	must(t, store.Replace(nil, "1"))
	if gaps := c.observer.TakeGaps(); len(gaps) > 0 {
		t.Errorf("the first list left gaps: %v", gaps)
	}
	clock.Step(time.Hour)
	store.UpdateResourceVersion("2")
	lastEvent := clock.Now()
	clock.Step(time.Minute)
	must(t, store.Replace(nil, "3"))
	gaps := c.observer.TakeGaps()
	if len(gaps) != 1 || gaps[0].Recovery != v1alpha1.RecoveryPartial || !gaps[0].From.Time.Equal(lastEvent) || !gaps[0].To.Time.Equal(clock.Now()) {
		t.Errorf("the gaps are %v, want one from %s to %s", gaps, lastEvent, clock.Now())
	}
}

package controller

import (
	"time"

	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
)

// relistReporter wraps a reflector's store, and reports each list after the first. A relist means that the watch may
// have missed events.
type relistReporter struct {
	cache.TransformingStore

	clock clock.PassiveClock
	// relisted is called with the times of the old watch's last event and of the new list.
	relisted  func(from, to time.Time)
	lastEvent time.Time
}

var _ cache.ResourceVersionUpdater = (*relistReporter)(nil)

// UpdateResourceVersion is called after each event, including bookmarks.
func (r *relistReporter) UpdateResourceVersion(string) { r.lastEvent = r.clock.Now() }

func (r *relistReporter) Replace(list []any, version string) error {
	// Report the gap before storing the list, so that the recorder's checkpoint cannot skip it.
	if !r.lastEvent.IsZero() {
		r.relisted(r.lastEvent, r.clock.Now())
	}
	r.lastEvent = r.clock.Now()
	return r.TransformingStore.Replace(list, version)
}

// podStore returns the store for the pod watch, whose gaps go into the deletion record.
func (c *clusterCache) podStore() cache.ReflectorStore {
	return &relistReporter{TransformingStore: c.pods, clock: c.clock, relisted: func(from, to time.Time) {
		c.Lock()
		defer c.Unlock()
		c.observer.PodsRelisted(from, to)
	}}
}

package controller

import (
	"time"

	"k8s.io/client-go/tools/cache"
)

// relists is a reflector's store that tells when its watch had to start afresh, and so may have missed changes.
type relists struct {
	cache.TransformingStore

	// missed is given the time between the last word of the old watch and the new list.
	missed func(from, to time.Time)
	heard  time.Time
}

var _ cache.ResourceVersionUpdater = (*relists)(nil)

// UpdateResourceVersion follows each event, bookmarks included.
func (r *relists) UpdateResourceVersion(string) { r.heard = time.Now() }

func (r *relists) Replace(list []any, version string) error {
	// This comes first, so that no checkpoint can pass over a gap that is yet to be told.
	if !r.heard.IsZero() {
		r.missed(r.heard, time.Now())
	}
	r.heard = time.Now()
	return r.TransformingStore.Replace(list, version)
}

// podStore returns the store for the watch of pods, whose lapses go into the deletion record.
func (w *world) podStore() cache.ReflectorStore {
	return &relists{TransformingStore: w.pods, missed: func(from, to time.Time) {
		w.Lock()
		defer w.Unlock()
		w.observer.PodsRelisted(from, to)
	}}
}

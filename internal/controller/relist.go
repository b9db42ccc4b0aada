package controller

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
)

// podStore is the pod watch's store. It reports each list after the first as a gap in the deletion record, because the
// watch may have missed events.
type podStore struct {
	*store[*corev1.Pod, cachedPod]

	cache     *clusterCache
	lastEvent time.Time
}

var _ cache.ResourceVersionUpdater = (*podStore)(nil)

// UpdateResourceVersion is called after each event, including bookmarks.
func (p *podStore) UpdateResourceVersion(string) { p.lastEvent = p.cache.clock.Now() }

func (p *podStore) Replace(list []any, version string) error {
	// Report the gap before storing the list, so that the recorder's checkpoint cannot skip it.
	if !p.lastEvent.IsZero() {
		p.cache.Lock()
		p.cache.observer.PodsRelisted(p.lastEvent, p.cache.clock.Now())
		p.cache.Unlock()
	}
	p.lastEvent = p.cache.clock.Now()
	return p.store.Replace(list, version)
}

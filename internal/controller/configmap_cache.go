package controller

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"rollcall.dev/rollcall/internal/model/configmap"
	"rollcall.dev/rollcall/internal/plan/config"
)

// cachedConfigMap is all that the cache keeps of a ConfigMap. The watch is of metadata, and only tells what to read again.
type cachedConfigMap struct {
	namespace, name, version string
	// copiedFor is the name of the DaemonSet for which it is a copy; empty if it is none.
	copiedFor string
}

func reduceConfigMap(object *metav1.PartialObjectMetadata) *cachedConfigMap {
	return &cachedConfigMap{namespace: object.Namespace, name: object.Name, version: object.ResourceVersion, copiedFor: configmap.CopiedFor(object)}
}

// configState is what the controller knows of the ConfigMaps of one DaemonSet's name. It can outlast the DaemonSet, as copies do.
type configState struct {
	// The cache's lock guards these. Watched are the ConfigMaps that are being followed, and stale those among them that have
	// changed since they were read.
	watched, stale sets.Set[string]
	copiesStale    bool

	// Only syncs use the rest. Inputs are what the planner, toldTo, has been given.
	inputs config.Inputs
	toldTo *daemonSetState
	// readAt is when everything was last read, and nextRead, nextCopy and nextDelete are when what has failed may be tried again.
	readAt, nextRead, nextCopy, nextDelete time.Time
	// spareSince has when each spare copy was first found so.
	spareSince map[string]time.Time
}

// configOf returns the state for a DaemonSet's name, which it makes if need be.
func (c *clusterCache) configOf(name cache.ObjectName) *configState {
	if c.configs[name] == nil {
		c.configs[name] = &configState{watched: sets.New[string](), stale: sets.New[string](), copiesStale: true}
	}
	return c.configs[name]
}

func (c *clusterCache) configMapChanged(before, after *cachedConfigMap) {
	if before != nil && after != nil && *before == *after {
		return
	}
	for _, side := range []*cachedConfigMap{before, after} {
		if side != nil && side.copiedFor != "" {
			name := cache.NewObjectName(side.namespace, side.copiedFor)
			c.configOf(name).copiesStale = true
			c.enqueue(name)
		}
	}
	object := cmp.Or(after, before)
	for _, d := range c.byNamespace[object.namespace] {
		if state := c.configs[d.name]; state != nil && state.watched.Has(object.name) {
			state.stale.Insert(object.name)
			c.enqueue(d.name)
		}
	}
}

package controller

import (
	"fmt"
	"maps"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"rollcall.dev/rollcall/internal/model/cluster"
)

// store is a reflector's store that keeps each object in reduced form, and reports each change as it is made. An
// informer's handlers lag behind its cache; here the change and its report are one step under one lock.
type store[O metav1.Object, T any] struct {
	lock *sync.Mutex
	key  func(O) string
	// reduce converts an object to what is kept of it, or to nil to ignore it. It runs outside the lock.
	reduce func(O) *T
	// changed is called for each change, under the lock. Before is nil for an addition, and after for a removal.
	changed func(before, after *T)

	items map[string]*T
	// ownWrites are the controller's updates that are in items already, and that the watch has not delivered yet.
	ownWrites map[string]ownWrite
	// version is the resourceVersion that the watch has reached.
	version string
	// changedAt bounds the resourceVersion of the change that is being reported.
	changedAt cluster.VersionRange
	// synced is set once the first list is stored. It may be read without the lock.
	synced atomic.Bool
}

type ownWrite struct {
	uid     types.UID
	version string
}

var _ cache.TransformingStore = (*store[metav1.Object, struct{}])(nil)

func newStore[O metav1.Object, T any](lock *sync.Mutex, key func(O) string, reduce func(O) *T, changed func(before, after *T)) *store[O, T] {
	return &store[O, T]{lock: lock, key: key, reduce: reduce, changed: changed, items: map[string]*T{}, ownWrites: map[string]ownWrite{}}
}

func uidKey[O metav1.Object](object O) string { return string(object.GetUID()) }

func nameKey[O metav1.Object](object O) string { return cache.MetaObjectToName(object).String() }

func (s *store[O, T]) Add(object any) error { return s.Update(object) }

func (s *store[O, T]) Update(object any) error { return s.applyEvent(object, s.reduce) }

func (s *store[O, T]) Delete(object any) error {
	return s.applyEvent(object, func(O) *T { return nil })
}

func (s *store[O, T]) Resync() error { return nil }

func (s *store[O, T]) applyEvent(untyped any, reduce func(O) *T) error {
	object, ok := untyped.(O)
	if !ok {
		return fmt.Errorf("a watch delivered an unexpected %T", untyped)
	}
	key := s.key(object)
	if s.confirmOwnWrite(key, object) {
		return nil
	}
	value := reduce(object)
	s.lock.Lock()
	defer s.lock.Unlock()
	s.version = object.GetResourceVersion()
	if ours, ok := s.ownWrites[key]; ok && ours.uid == object.GetUID() && cluster.Precedes(s.version, ours.version) {
		return nil
	}
	delete(s.ownWrites, key)
	s.changedAt = cluster.VersionRange{From: s.version, To: s.version}
	s.put(key, value)
	return nil
}

// confirmOwnWrite reports whether a watch event is one of ownWrites, and so is no change. If so, it removes the entry.
func (s *store[O, T]) confirmOwnWrite(key string, object O) bool {
	s.lock.Lock()
	defer s.lock.Unlock()
	if ours, ok := s.ownWrites[key]; !ok || ours != (ownWrite{object.GetUID(), object.GetResourceVersion()}) {
		return false
	}
	delete(s.ownWrites, key)
	s.version = object.GetResourceVersion()
	return true
}

// Transformer reduces the objects of a list as they arrive.
func (s *store[O, T]) Transformer() cache.TransformFunc {
	return func(untyped any) (any, error) {
		if object, ok := untyped.(O); ok {
			return reducedObject[T]{s.key(object), s.reduce(object)}, nil
		}
		return untyped, nil
	}
}

func (s *store[O, T]) Replace(list []any, version string) error {
	listed := make(map[string]*T, len(list))
	transform := s.Transformer()
	for _, untyped := range list {
		untyped, _ = transform(untyped)
		item, ok := untyped.(reducedObject[T])
		if !ok {
			return fmt.Errorf("a list held an unexpected %T", untyped)
		}
		listed[item.key] = item.value
	}
	s.lock.Lock()
	defer s.lock.Unlock()
	// A slow list can be older than one of our own writes.
	maps.DeleteFunc(s.ownWrites, func(_ string, ours ownWrite) bool { return !cluster.Precedes(version, ours.version) })
	for key := range s.ownWrites {
		listed[key] = s.items[key]
	}
	s.changedAt = cluster.VersionRange{From: s.version, To: version}
	for key := range s.items {
		if listed[key] == nil {
			s.put(key, nil)
		}
	}
	for key, value := range listed {
		s.put(key, value)
	}
	s.version = version
	s.synced.Store(true)
	return nil
}

// addOwnWrite stores the server's response to one of our updates, so that nothing is decided from an older state.
func (s *store[O, T]) addOwnWrite(object O) {
	key, value := s.key(object), s.reduce(object)
	s.lock.Lock()
	defer s.lock.Unlock()
	if cluster.Precedes(s.version, object.GetResourceVersion()) {
		s.ownWrites[key] = ownWrite{object.GetUID(), object.GetResourceVersion()}
		s.changedAt = cluster.VersionRange{From: s.version, To: object.GetResourceVersion()}
		s.put(key, value)
	}
}

func (s *store[O, T]) put(key string, value *T) {
	before := s.items[key]
	if value == nil {
		delete(s.items, key)
	} else {
		s.items[key] = value
	}
	if before != nil || value != nil {
		s.changed(before, value)
	}
}

func (s *store[O, T]) hasSynced() bool { return s.synced.Load() }

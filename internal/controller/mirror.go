package controller

import (
	"fmt"
	"maps"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"rollcall.dev/rollcall/internal/model/cluster"
)

// mirror is a reflector's store that keeps each object only in reduced form, and reports each change as it is made.
// Unlike an informer's handlers, which lag behind its cache, the report and the change are one step under one lock.
type mirror[O metav1.Object, T any] struct {
	lock *sync.Mutex
	key  func(O) string
	// reduce returns nil for an object of no interest. It runs outside the lock.
	reduce func(O) *T
	// changed is told of each change, under the lock. Before is nil for an addition, and after for a removal.
	changed func(before, after *T)

	items map[string]*T
	// ahead holds our own writes that are in items and that the watch is yet to reach.
	ahead map[string]written
	// version is how far the watch has come.
	version string
	// changedAt is the resource version of the change that is being reported; empty unless the watch brought it.
	changedAt string
	// filled is closed once the first list is in.
	filled chan struct{}
}

type written struct {
	uid     types.UID
	version string
}

// reduced is an object on its way into a mirror.
type reduced[T any] struct {
	key   string
	value *T
}

var _ cache.TransformingStore = (*mirror[metav1.Object, struct{}])(nil)

func newMirror[O metav1.Object, T any](lock *sync.Mutex, key func(O) string, reduce func(O) *T, changed func(before, after *T)) *mirror[O, T] {
	return &mirror[O, T]{
		lock: lock, key: key, reduce: reduce, changed: changed,
		items: map[string]*T{}, ahead: map[string]written{}, filled: make(chan struct{}),
	}
}

func byUID[O metav1.Object](object O) string { return string(object.GetUID()) }

func byName[O metav1.Object](object O) string { return cache.MetaObjectToName(object).String() }

func (m *mirror[O, T]) Add(object any) error { return m.Update(object) }

func (m *mirror[O, T]) Update(object any) error { return m.watched(object, m.reduce) }

func (m *mirror[O, T]) Delete(object any) error { return m.watched(object, func(O) *T { return nil }) }

func (m *mirror[O, T]) Resync() error { return nil }

func (m *mirror[O, T]) watched(untyped any, reduce func(O) *T) error {
	object, ok := untyped.(O)
	if !ok {
		return fmt.Errorf("a watch delivered an unexpected %T", untyped)
	}
	key := m.key(object)
	if m.takeEcho(key, object) {
		return nil
	}
	value := reduce(object)
	m.lock.Lock()
	defer m.lock.Unlock()
	m.version = object.GetResourceVersion()
	if ours, ok := m.ahead[key]; ok && ours.uid == object.GetUID() && cluster.Precedes(m.version, ours.version) {
		return nil
	}
	delete(m.ahead, key)
	m.changedAt = m.version
	m.put(key, value)
	m.changedAt = ""
	return nil
}

// takeEcho reports whether the watch has brought a write of ours that is in items already, and so is no change.
func (m *mirror[O, T]) takeEcho(key string, object O) bool {
	m.lock.Lock()
	defer m.lock.Unlock()
	if ours, ok := m.ahead[key]; !ok || ours != (written{object.GetUID(), object.GetResourceVersion()}) {
		return false
	}
	delete(m.ahead, key)
	m.version = object.GetResourceVersion()
	return true
}

// Transformer lets the reflector reduce the objects of a streamed list as they arrive.
func (m *mirror[O, T]) Transformer() cache.TransformFunc {
	return func(untyped any) (any, error) {
		if object, ok := untyped.(O); ok {
			return reduced[T]{m.key(object), m.reduce(object)}, nil
		}
		return untyped, nil
	}
}

func (m *mirror[O, T]) Replace(list []any, version string) error {
	listed := make(map[string]*T, len(list))
	transform := m.Transformer()
	for _, untyped := range list {
		untyped, _ = transform(untyped)
		item, ok := untyped.(reduced[T])
		if !ok {
			return fmt.Errorf("a list held an unexpected %T", untyped)
		}
		listed[item.key] = item.value
	}
	m.lock.Lock()
	defer m.lock.Unlock()
	// A list can take long enough for a write of ours to overtake it.
	maps.DeleteFunc(m.ahead, func(_ string, ours written) bool { return !cluster.Precedes(version, ours.version) })
	for key := range m.ahead {
		listed[key] = m.items[key]
	}
	for key := range m.items {
		if listed[key] == nil {
			m.put(key, nil)
		}
	}
	for key, value := range listed {
		m.put(key, value)
	}
	if m.version = version; !m.isFilled() {
		close(m.filled)
	}
	return nil
}

// wrote takes in the server's answer to an update of ours, so that nothing is decided from an older state.
func (m *mirror[O, T]) wrote(object O) {
	key, value := m.key(object), m.reduce(object)
	m.lock.Lock()
	defer m.lock.Unlock()
	if cluster.Precedes(m.version, object.GetResourceVersion()) {
		m.ahead[key] = written{object.GetUID(), object.GetResourceVersion()}
		m.put(key, value)
	}
}

func (m *mirror[O, T]) put(key string, value *T) {
	before := m.items[key]
	if value == nil {
		delete(m.items, key)
	} else {
		m.items[key] = value
	}
	if before != nil || value != nil {
		m.changed(before, value)
	}
}

func (m *mirror[O, T]) isFilled() bool { return !stillOpen(m.filled) }

func stillOpen(signal chan struct{}) bool {
	select {
	case <-signal:
		return false
	default:
		return true
	}
}

package dashboard

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
)

// recordMaxAge is how long a decoded record is reused. A controller that has stopped recording changes no object, so
// only decoding at a later time shows that it has.
const recordMaxAge = 10 * time.Second

// recordCache avoids decoding a deletion record again that has not changed. The zero value is ready to use, and it is
// safe for concurrent use.
type recordCache struct {
	mutex sync.Mutex
	// pages are compared by pointer, as a watch replaces an object and never changes one.
	pages       []*unstructured.Unstructured
	since       time.Time
	byNamespace map[string]*ledger.Log
}

// of returns what is stored for a namespace, in a copy that the caller may complete.
func (r *recordCache) of(s *snapshot.Snapshot, namespace string) *ledger.Log {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.byNamespace == nil || !slices.Equal(r.pages, s.DeletionLogs) || s.Time.Sub(r.since).Abs() >= recordMaxAge {
		r.pages, r.since, r.byNamespace = s.DeletionLogs, s.Time, map[string]*ledger.Log{}
	}
	if r.byNamespace[namespace] == nil {
		r.byNamespace[namespace] = ledger.Read(s, namespace)
	}
	return r.byNamespace[namespace].Only(ledger.Filter{})
}

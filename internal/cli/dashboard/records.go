package dashboard

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
)

// rereadAfter is how late a page may learn that the record's keeper has fallen silent, which only time tells.
const rereadAfter = 10 * time.Second

// records spares moments the decoding of a deletion record that has not changed. The zero value is ready, and it is
// safe for concurrent use.
type records struct {
	mutex sync.Mutex
	// pages are told apart by address, as a watch replaces an object and never changes one.
	pages       []*unstructured.Unstructured
	since       time.Time
	byNamespace map[string]*ledger.Record
}

// of returns what is stored for a namespace, in a copy that the caller may complete.
func (r *records) of(s *snapshot.Snapshot, namespace string) *ledger.Record {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.byNamespace == nil || !slices.Equal(r.pages, s.DeletionLogs) || s.Time.Sub(r.since).Abs() >= rereadAfter {
		r.pages, r.since, r.byNamespace = s.DeletionLogs, s.Time, map[string]*ledger.Record{}
	}
	if r.byNamespace[namespace] == nil {
		r.byNamespace[namespace] = ledger.Read(s, namespace)
	}
	return r.byNamespace[namespace].Only(ledger.Filter{})
}

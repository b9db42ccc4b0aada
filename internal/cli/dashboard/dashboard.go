// Package dashboard serves a web page of what status, explain and deletions report. It decides nothing, and only
// judges what some open page is looking at.
package dashboard

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
)

const (
	// tick is how often a quiet cluster is judged again, and how often a page hears that its server is there.
	tick = time.Second
	// A feed rests for restFactor times the cost of its last message, up to longestRest, so that a large cluster that
	// never stops changing takes about a third of a core.
	restFactor  = 2
	longestRest = 5 * time.Second
)

// Source says what is shown.
type Source struct {
	// Name is the API server's address, or the dump's files.
	Name string `json:"name"`
	// Where ends a sentence about the DaemonSets that are looked for: "in namespace ops".
	Where string `json:"where"`
	// Dump is set when time stands still.
	Dump bool `json:"dump"`
	// Paths are where another process finds the dump; nil if it cannot, as when that came through a pipe.
	Paths []string `json:"-"`
	// Flags end every command that the page offers, and aim it at the cluster. They are quoted for a shell.
	Flags []string `json:"flags,omitempty"`
}

// State is the cluster as last seen.
type State struct {
	Snapshot *snapshot.Snapshot
	// DaemonSets are those of the snapshot's that are shown.
	DaemonSets []*unstructured.Unstructured
	// Unseen are the snapshot's gaps that bear on them.
	Unseen snapshot.Unseen
	// Lost says why there is no newer state.
	Lost error
	// RequestAllPods, if set, is called when a page shows a report that depends on the pods of all namespaces. It must
	// not block.
	RequestAllPods func()
}

// Dashboard holds the state that pages are shown. It is safe for concurrent use.
type Dashboard struct {
	source  Source
	records records

	mutex sync.Mutex
	state *State
	// changed is closed, and replaced, with each new state.
	changed chan struct{}
	// latest is shared by all pages.
	latest *moment
}

// New returns a dashboard of a first state.
func New(source Source, first State) *Dashboard {
	return &Dashboard{source: source, state: &first, changed: make(chan struct{})}
}

// Show replaces the state. A page that is behind skips the states in between.
func (d *Dashboard) Show(state State) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.state = &state
	close(d.changed)
	d.changed = make(chan struct{})
}

// shown returns the moment that feeds last showed, if that is recent: an answer then agrees with the grid beside it,
// and costs no judging of its own.
func (d *Dashboard) shown() *moment {
	d.mutex.Lock()
	m := d.latest
	d.mutex.Unlock()
	if m == nil || time.Since(m.now) > longestRest {
		m, _ = d.present()
	}
	return m
}

// present returns the moment to show, and a channel that is closed when the state next changes.
func (d *Dashboard) present() (*moment, <-chan struct{}) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	// What was last seen is not judged by a later time.
	frozen, now := d.source.Dump || d.state.Lost != nil, time.Now()
	if m := d.latest; m == nil || m.State != d.state || (!frozen && now.Sub(m.now) >= tick) {
		if frozen {
			now = d.state.Snapshot.Time
		}
		d.latest = d.newMoment(d.state, now)
	}
	return d.latest, d.changed
}

// Package dashboard serves a web page of what status, explain, history and deletions report. It decides nothing, and only
// evaluates what an open page shows.
package dashboard

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/redact"
	"rollcall.dev/rollcall/internal/text"
)

const (
	// tick is how often a quiet cluster is evaluated again, and how often a page gets a message that shows that
	// its server is running.
	tick = time.Second
	// A stream pauses for pauseFactor times the cost of its last message, up to maxPause, so that a large cluster that
	// never stops changing takes about a third of a core.
	pauseFactor = 2
	maxPause    = 5 * time.Second
)

// Source says what is shown.
type Source struct {
	// Name is the API server's address, or the dump's files.
	Name string `json:"name"`
	// Context is the kubeconfig's context that leads there, if any.
	Context string `json:"context,omitempty"`
	// Where ends a sentence about the DaemonSets that are looked for: "in namespace ops".
	Where string `json:"where"`
	// Dump is set for a dump, which is always evaluated at the time when it was taken.
	Dump bool `json:"dump"`
	// Connection completes every command that the page offers.
	Connection text.Connection `json:"-"`
	// Values says whether pages show the values of templates.
	Values redact.Mode `json:"-"`
}

// readingCommand completes a command that reads what the page shows. It is empty for a dump that came through a pipe.
func (s *Source) readingCommand(command string) string {
	if s.Dump && len(s.Connection.Dumps) == 0 {
		return ""
	}
	return s.Connection.Command(command)
}

// State is the cluster as last seen.
type State struct {
	Snapshot *snapshot.Snapshot
	// DaemonSets are those of the snapshot's that are shown.
	DaemonSets []*unstructured.Unstructured
	// Unseen are the snapshot's gaps that concern them.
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
	records recordCache

	mutex sync.Mutex
	state *State
	// changed is closed, and replaced, with each new state.
	changed chan struct{}
	// latest is shared by all pages.
	latest *evaluation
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

// recent returns the evaluation that streams last sent, unless it is old. A node's details then agree with the grid
// beside them, and need no evaluation of their own.
func (d *Dashboard) recent() *evaluation {
	d.mutex.Lock()
	m := d.latest
	d.mutex.Unlock()
	if m == nil || time.Since(m.now) > maxPause {
		m, _ = d.current()
	}
	return m
}

// current returns the evaluation to show, and a channel that is closed when the state next changes.
func (d *Dashboard) current() (*evaluation, <-chan struct{}) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	// Stale data is evaluated as of when it was read, or pods would seem overdue.
	frozen, now := d.source.Dump || d.state.Lost != nil, time.Now()
	if m := d.latest; m == nil || m.State != d.state || (!frozen && now.Sub(m.now) >= tick) {
		if frozen {
			now = d.state.Snapshot.Time
		}
		d.latest = d.newEvaluation(d.state, now)
	}
	return d.latest, d.changed
}

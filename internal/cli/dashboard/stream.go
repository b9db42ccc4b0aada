package dashboard

import (
	"fmt"
	"net/http"
	"reflect"
	"time"
)

// writeTimeout ends the stream of a page that has stopped reading.
const writeTimeout = 30 * time.Second

// message brings a page up to date. The first has everything; a later one lacks what has not changed.
type message struct {
	// Now is the time at which the cluster was evaluated.
	Now       time.Time     `json:"now,omitzero"`
	Header    *header       `json:"header,omitempty"`
	List      *list         `json:"list,omitempty"`
	DaemonSet *overview     `json:"daemonSet,omitempty"`
	Timeline  *timeline     `json:"timeline,omitempty"`
	History   *pastRollouts `json:"history,omitempty"`
	Nodes     changes       `json:"nodes,omitzero"`
}

// header is what every view shows.
type header struct {
	Source

	Edition string   `json:"edition"`
	Lost    string   `json:"lost,omitempty"`
	Unseen  []string `json:"unseen,omitempty"`
	// Problem is why there is nothing to show of the DaemonSet that was asked for.
	Problem string `json:"problem,omitempty"`
}

// stream is the state of one page's event stream: what it shows, and what has been sent to it.
type stream struct {
	// daemonSet is NAMESPACE/NAME, or empty for the list.
	daemonSet  string
	evaluation *evaluation
	sent       message
	grid       grid
}

// serveStream streams messages as server-sent events. Each is made when the last has been written, so a slow page gets
// fewer, and nothing queues.
func (d *Dashboard) serveStream(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	if r.Method == http.MethodHead {
		return
	}
	f := &stream{daemonSet: r.URL.Query().Get("ds")}
	for {
		began := time.Now()
		m, changed := d.current()
		data, err := encode(f.next(m))
		paused := time.After(min(pauseFactor*time.Since(began), maxPause))
		if err != nil || send(w, data) != nil {
			return
		}
		select {
		case <-r.Context().Done():
		case <-changed:
		case <-time.After(tick):
		}
		select {
		case <-r.Context().Done():
			return
		case <-paused:
		}
	}
}

func send(w http.ResponseWriter, data []byte) error {
	controller := http.NewResponseController(w)
	if err := controller.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(w, "data: %s\n\n", data); err != nil {
		return err
	}
	return controller.Flush()
}

func (f *stream) next(m *evaluation) message {
	next := message{Now: m.now}
	if m == f.evaluation {
		return next
	}
	f.evaluation = m
	head := &header{Source: *m.source, Edition: assetsHash()}
	if m.Lost != nil {
		head.Lost = m.Lost.Error()
	}
	for _, gap := range m.Unseen {
		head.Unseen = append(head.Unseen, gap.String())
	}
	if f.daemonSet == "" {
		next.List = ifChanged(&f.sent.List, newList(m))
	} else if ds := m.find(f.daemonSet); ds == nil {
		head.Problem = fmt.Sprintf("DaemonSet %s is not among those %s", f.daemonSet, m.source.Where)
	} else if d, err := m.detail(ds); err != nil {
		head.Problem = err.Error()
	} else {
		next.DaemonSet = ifChanged(&f.sent.DaemonSet, newOverview(d))
		timeline := newTimeline(d.record(), ds.GetNamespace(), m.Unseen)
		timeline.Command = m.source.readingCommand(d.commands().Rollcall("deletions"))
		next.Timeline = ifChanged(&f.sent.Timeline, timeline)
		next.History = ifChanged(&f.sent.History, m.newPastRollouts(d))
		next.Nodes = f.grid.update(d, m.Snapshot.Nodes)
	}
	next.Header = ifChanged(&f.sent.Header, head)
	return next
}

// ifChanged returns a part and stores it in sent, or returns nil if it equals what was last sent.
func ifChanged[T any](sent **T, part *T) *T {
	if reflect.DeepEqual(*sent, part) {
		return nil
	}
	*sent = part
	return part
}

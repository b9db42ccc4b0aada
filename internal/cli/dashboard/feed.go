package dashboard

import (
	"fmt"
	"net/http"
	"reflect"
	"time"
)

// writeTimeout ends the feed of a page that has stopped reading.
const writeTimeout = 30 * time.Second

// message brings a page up to date. The first has everything; a later one lacks what has not changed.
type message struct {
	// Now is the time by which the cluster was judged.
	Now       time.Time `json:"now,omitzero"`
	Header    *header   `json:"header,omitempty"`
	List      *list     `json:"list,omitempty"`
	DaemonSet *overview `json:"daemonSet,omitempty"`
	Timeline  *timeline `json:"timeline,omitempty"`
	Nodes     changes   `json:"nodes,omitzero"`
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

// feed remembers what one page has been told.
type feed struct {
	source Source
	// daemonSet is NAMESPACE/NAME, or empty for the list.
	daemonSet string
	moment    *moment
	told      message
	grid      grid
}

// serveFeed streams messages as server-sent events. Each is made when the last has been written, so a slow page gets
// fewer, and nothing queues.
func (d *Dashboard) serveFeed(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	if r.Method == http.MethodHead {
		return
	}
	f := &feed{source: d.source, daemonSet: r.URL.Query().Get("ds")}
	for {
		began := time.Now()
		m, changed := d.present()
		data, err := encode(f.next(m))
		rested := time.After(min(restFactor*time.Since(began), longestRest))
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
		case <-rested:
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

func (f *feed) next(m *moment) message {
	next := message{Now: m.now}
	if m == f.moment {
		return next
	}
	f.moment = m
	head := &header{Source: f.source, Edition: edition()}
	if m.Lost != nil {
		head.Lost = m.Lost.Error()
	}
	for _, gap := range m.Unseen {
		head.Unseen = append(head.Unseen, gap.String())
	}
	if f.daemonSet == "" {
		next.List = news(&f.told.List, newList(m))
	} else if ds := m.find(f.daemonSet); ds == nil {
		head.Problem = fmt.Sprintf("DaemonSet %s is not among those %s", f.daemonSet, f.source.Where)
	} else if d, err := m.detail(ds); err != nil {
		head.Problem = err.Error()
	} else {
		next.DaemonSet = news(&f.told.DaemonSet, newOverview(d))
		next.Timeline = news(&f.told.Timeline, newTimeline(d.record, ds.GetNamespace(), m.Unseen))
		next.Nodes = f.grid.update(d, m.Snapshot.Nodes)
	}
	next.Header = news(&f.told.Header, head)
	return next
}

// news returns a part, or nil if that is what was last told.
func news[T any](told **T, part *T) *T {
	if reflect.DeepEqual(*told, part) {
		return nil
	}
	*told = part
	return part
}

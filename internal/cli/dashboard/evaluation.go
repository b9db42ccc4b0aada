package dashboard

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/analysis/rollouts"
	"rollcall.dev/rollcall/internal/text"
)

// evaluation is a state, evaluated at one time. Each part is computed when a page first asks for it, and never changes.
type evaluation struct {
	*State

	now     time.Time
	source  *Source
	records *recordCache

	mutex   sync.Mutex
	cluster func() *explain.Cluster
	details map[*unstructured.Unstructured]*detail
}

// detail is all that the page of one DaemonSet is made from.
type detail struct {
	report *explain.Report
	// record and history are computed on first use, because the list of DaemonSets does not need them.
	record  func() *ledger.Log
	history func() *rollouts.Report
}

// commands writes those about the DaemonSet.
func (d *detail) commands() text.DaemonSet {
	return text.DaemonSet{Namespace: d.report.Namespace, Name: d.report.Name}
}

func (d *Dashboard) newEvaluation(state *State, now time.Time) *evaluation {
	return &evaluation{
		State: state, now: now, source: &d.source, records: &d.records,
		cluster: sync.OnceValue(func() *explain.Cluster {
			c := explain.NewCluster(state.Snapshot, now)
			c.Values = d.source.Values
			return c
		}),
		details: map[*unstructured.Unstructured]*detail{},
	}
}

// find returns the DaemonSet that pages know as NAMESPACE/NAME, or nil.
func (m *evaluation) find(key string) *unstructured.Unstructured {
	i := slices.IndexFunc(m.DaemonSets, func(ds *unstructured.Unstructured) bool {
		return text.Safe(ds.GetNamespace()+"/"+ds.GetName()) == key
	})
	if i < 0 {
		return nil
	}
	return m.DaemonSets[i]
}

func (m *evaluation) detail(ds *unstructured.Unstructured) (*detail, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.details[ds] != nil {
		return m.details[ds], nil
	}
	report, err := m.cluster().Report(ds)
	if err != nil {
		return nil, err
	}
	report.Connect(m.source.Connection)
	if report.NeedsAllPods && m.RequestAllPods != nil {
		m.RequestAllPods()
	}
	m.details[ds] = &detail{report: report, record: sync.OnceValue(func() *ledger.Log {
		// The snapshot's time decides whether the controller is taken to have stopped recording.
		s := *m.Snapshot
		s.Time = m.now
		record := m.records.of(&s, report.Namespace)
		record.AddUnrecorded(&s, report.Namespace)
		return record.Only(ledger.Filter{DaemonSet: func(_, name string) bool { return name == report.Name }})
	})}
	m.details[ds].history = sync.OnceValue(func() *rollouts.Report {
		return rollouts.NewReader(m.Snapshot, report.Namespace).Read(types.NamespacedName{Namespace: report.Namespace, Name: report.Name})
	})
	return m.details[ds], nil
}

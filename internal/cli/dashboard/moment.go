package dashboard

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/text"
)

// moment is a state, judged at one time. Each part is worked out when a page first asks for it, and never changes.
type moment struct {
	*State

	now     time.Time
	records *records

	mutex   sync.Mutex
	cluster func() *explain.Cluster
	reports map[*unstructured.Unstructured]*explain.Report
	details map[*unstructured.Unstructured]*detail
}

// detail is all that the page of one DaemonSet draws on.
type detail struct {
	report *explain.Report
	record *ledger.Record
}

func (d *Dashboard) newMoment(state *State, now time.Time) *moment {
	return &moment{
		State: state, now: now, records: &d.records,
		cluster: sync.OnceValue(func() *explain.Cluster { return explain.NewCluster(state.Snapshot, now) }),
		reports: map[*unstructured.Unstructured]*explain.Report{},
		details: map[*unstructured.Unstructured]*detail{},
	}
}

// find returns the DaemonSet that pages know as NAMESPACE/NAME, or nil.
func (m *moment) find(key string) *unstructured.Unstructured {
	i := slices.IndexFunc(m.DaemonSets, func(ds *unstructured.Unstructured) bool {
		return text.Safe(ds.GetNamespace()+"/"+ds.GetName()) == key
	})
	if i < 0 {
		return nil
	}
	return m.DaemonSets[i]
}

func (m *moment) report(ds *unstructured.Unstructured) (*explain.Report, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.reports[ds] != nil {
		return m.reports[ds], nil
	}
	report, err := m.cluster().Report(ds)
	if err != nil {
		return nil, err
	}
	if m.reports[ds] = report; report.NeedsAllPods && m.RequestAllPods != nil {
		m.RequestAllPods()
	}
	return report, nil
}

func (m *moment) detail(ds *unstructured.Unstructured) (*detail, error) {
	report, err := m.report(ds)
	if err != nil {
		return nil, err
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.details[ds] != nil {
		return m.details[ds], nil
	}
	// The record tells by the snapshot's time whether its keeper has fallen silent.
	s := *m.Snapshot
	s.Time = m.now
	record := m.records.of(&s, report.Namespace)
	record.Complete(&s, report.Namespace)
	record = record.Only(ledger.Filter{DaemonSet: func(_, name string) bool { return name == report.Name }})
	m.details[ds] = &detail{report: report, record: record}
	return m.details[ds], nil
}

func (d *detail) waveOf(node string) string {
	if d.report.Course == nil {
		return ""
	}
	return d.report.Course.WaveOf[node]
}

package notifier

import (
	"github.com/prometheus/client_golang/prometheus"

	"rollcall.dev/rollcall/internal/analysis/notice"
	"rollcall.dev/rollcall/internal/files/endpoints"
)

// metrics name a receiver by the label receiver, since the Prometheus Operator sets the label endpoint.
type metrics struct {
	sent, failures, dropped *prometheus.CounterVec
	pending                 *prometheus.GaugeVec
	storeFailures           prometheus.Counter
}

func newMetrics(receivers []endpoints.Receiver) *metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, append([]string{"receiver"}, labels...))
	}
	m := &metrics{
		sent:          counter("rollcall_notifications_sent_total", "Messages that the receiver has accepted."),
		failures:      counter("rollcall_notification_failures_total", "Requests to the receiver that have failed, whether or not they are repeated."),
		dropped:       counter("rollcall_notifications_dropped_total", "Notifications that were given up.", "reason"),
		pending:       prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "rollcall_notifications_pending", Help: "Notifications that wait for the receiver."}, []string{"receiver"}),
		storeFailures: prometheus.NewCounter(prometheus.CounterOpts{Name: "rollcall_notification_store_failures_total", Help: "Writes of the outbox that have failed."}),
	}
	// A counter that began above zero would hide its first rise.
	for _, r := range receivers {
		m.sent.WithLabelValues(r.Name)
		m.failures.WithLabelValues(r.Name)
		for _, why := range notice.Drops {
			m.dropped.WithLabelValues(r.Name, string(why))
		}
	}
	return m
}

// Register adds the notifier's metrics, if it has receivers.
func (n *Notifier) Register(registry prometheus.Registerer) error {
	if !n.Enabled() {
		return nil
	}
	for _, collector := range []prometheus.Collector{n.metrics.sent, n.metrics.failures, n.metrics.dropped, n.metrics.pending, n.metrics.storeFailures} {
		if err := registry.Register(collector); err != nil {
			return err
		}
	}
	return nil
}

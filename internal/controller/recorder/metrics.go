package recorder

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"rollcall.dev/rollcall/api/v1alpha1"
)

var (
	deletionsRecorded = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "rollcall_deletion_records_written_total", Help: "Deletions of daemon pods that were written to the record.",
	}, []string{"cause"})
	recordsPending = promauto.With(metrics.Registry).NewGauge(prometheus.GaugeOpts{
		Name: "rollcall_deletion_records_pending", Help: "Deletion records that wait to be written.",
	})
	recordsDropped = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "rollcall_deletion_records_dropped_total", Help: "Deletion records that were dropped: stored ones past the limits, or ones that could not be written.",
	}, []string{"reason"})
	recordsUnwritten = recordsDropped.WithLabelValues(string(v1alpha1.DroppedUnwritten))
	recordWrites     = promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{
		Name: "rollcall_deletion_log_writes_total", Help: "Writes to DeletionLogs that were sent, checkpoints included.",
	})
	recordFailures = promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{
		Name: "rollcall_deletion_log_failures_total", Help: "Attempts to keep the deletion record that failed, and will be repeated.",
	})
)

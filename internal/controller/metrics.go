package controller

import (
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus/collectors"
	// Importing it has every named workqueue report to the registry.
	_ "sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	runtimemetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"rollcall.dev/rollcall/internal/controller/metrics"
)

// export adds the controller's metrics to those that the manager serves.
func (c *Controller) export() error {
	runtimemetrics.RegisterRESTClientMetrics(runtimemetrics.MetricRequestLatency, runtimemetrics.MetricRateLimiterLatency)
	registry := runtimemetrics.Registry
	return errors.Join(
		registry.Register(metrics.Collector(c.state)),
		registry.Register(metrics.BuildInfo()),
		registry.Register(collectors.NewGoCollector()),
		registry.Register(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{})),
	)
}

// state reads the planners' running counts, and so visits no node that has not changed.
func (c *Controller) state() metrics.State {
	w, now := c.world, time.Now()
	state := metrics.State{Mode: string(modeOf(w.options.Companion)), Leader: c.leading.Load()}
	if state.Synced = state.Leader && !c.listing.Load(); !state.Synced {
		return state
	}
	w.Lock()
	defer w.Unlock()
	state.StandingBy, state.OwnerDeleted = w.rival.active != nil, w.bygone.Clone()
	state.DaemonSets = make([]metrics.DaemonSet, 0, len(w.byOwner))
	for _, d := range w.byOwner {
		ds := metrics.DaemonSet{
			Namespace: d.name.Namespace, Name: d.name.Name, OnDelete: d.planner.DaemonSet().Strategy.OnDelete,
			Counts: d.planner.Counts(now), Counters: d.tally.Clone(),
		}
		if record := w.policies.items[d.name.String()]; record != nil {
			ds.Policy = record.policy
		}
		state.DaemonSets = append(state.DaemonSets, ds)
	}
	return state
}

package controller

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus/collectors"

	// Importing it has every named workqueue report to the registry.
	_ "sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	runtimemetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"rollcall.dev/rollcall/internal/controller/metrics"
)

// registerMetrics adds the controller's metrics to those that the manager serves.
func (c *Controller) registerMetrics() error {
	runtimemetrics.RegisterRESTClientMetrics(runtimemetrics.MetricRequestLatency, runtimemetrics.MetricRateLimiterLatency)
	registry := runtimemetrics.Registry
	return errors.Join(
		registry.Register(metrics.Collector(c.metricsState)),
		c.notifier.Register(registry),
		registry.Register(collectors.NewGoCollector()),
		registry.Register(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{})),
	)
}

// metricsState reads the planners' running counts, and so visits no node that has not changed.
func (c *Controller) metricsState() metrics.State {
	state := metrics.State{Mode: string(c.mode), Leader: c.leading.Load()}
	if state.Synced = state.Leader && c.cache.hasSynced(); !state.Synced {
		return state
	}
	c.cache.Lock()
	defer c.cache.Unlock()
	state.StandingBy, state.OwnerDeleted = c.cache.stock.running(), c.cache.ownerDeleted
	state.DaemonSets = make([]metrics.DaemonSet, 0, len(c.cache.byUID))
	tainted, standingOf := c.cache.taintedNodes(), c.cache.standings()
	for _, d := range c.cache.byUID {
		ds, counts, current := d.planner.DaemonSet(), d.planner.Counts(), c.cache.policyOf(d.name)
		state.DaemonSets = append(state.DaemonSets, metrics.DaemonSet{
			Namespace: d.name.Namespace, Name: d.name.Name, OnDelete: ds.Strategy.OnDelete,
			Counts: counts, Policy: current, HeldBack: d.planner.HeldBack(), Counters: d.counters, Steps: d.planner.Steps(),
			TaintedNodes: tainted[d.name.AsNamespacedName()], Standing: standingOf(d),
		})
	}
	return state
}

// Package controller is the shell around the planner: it watches the cluster, queues DaemonSets, and carries out
// their decisions.
//
// The watches (watches.go) fill a clusterCache, which passes each change to the planners and queues their DaemonSets. A
// worker then syncs each DaemonSet (sync.go): it plans under the cache's lock, and writes outside it.
package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"

	"rollcall.dev/rollcall/internal/controller/notifier"
	"rollcall.dev/rollcall/internal/controller/recorder"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/evaluator"
	"rollcall.dev/rollcall/internal/kube/leader"
)

// Controller enforces DaemonSetPolicies and, in replace mode, does the job of the stock DaemonSet controller.
type Controller struct {
	client    *kube.Client
	evaluator *evaluator.Evaluator
	events    *events
	cache     *clusterCache
	notifier  *notifier.Notifier
	recorder  *recorder.Recorder
	queue     workqueue.TypedRateLimitingInterface[cache.ObjectName]
	mode      leader.Mode
	clock     clock.WithTickerAndDelayedExecution
	log       logr.Logger

	running sync.WaitGroup
	leading atomic.Bool
}

func newController(config *rest.Config, options Options, clock clock.WithTickerAndDelayedExecution, log logr.Logger) (*Controller, error) {
	client, errClient := kube.NewClient(config)
	// Events and notifications have rate limits of their own, so that they never delay a pod.
	eventClient, errEvents := kube.NewClient(config)
	noticeClient, errNotices := kube.NewClient(config)
	err := cmp.Or(errClient, errNotices, errEvents)
	if err != nil {
		return nil, err
	}
	retries := workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](minRetryDelay, maxRetryDelay)
	c := &Controller{
		client:    client,
		evaluator: &evaluator.Evaluator{Client: client, Endpoints: options.Endpoints, StockUsers: options.StockUsers},
		events:    newEvents(eventClient),
		queue:     workqueue.NewTypedRateLimitingQueueWithConfig(retries, workqueue.TypedRateLimitingQueueConfig[cache.ObjectName]{Name: "daemonset", Clock: clock}),
		mode:      options.Mode,
		clock:     clock,
		log:       log,
	}
	c.cache = newClusterCache(options.planning(config.QPS), c.queue.Add, clock, log)
	c.notifier = notifier.New(noticeClient.Typed, notifierCache{c.cache},
		notifier.Options{Receivers: options.Endpoints.Notifications, Cluster: options.Endpoints.Cluster, Namespace: options.LeaderElection.Namespace}, clock, log)
	c.recorder, err = recorder.New(config, recorderCache{c.cache}, c.cache.observer,
		recorder.Options{Limits: options.Retention, Namespace: options.LeaderElection.Namespace}, clock, log)
	return c, errors.Join(err, c.registerMetrics())
}

// Start runs the controller until the context ends, and returns once it has stopped writing.
func (c *Controller) Start(ctx context.Context) error {
	defer c.events.broadcaster.Shutdown()
	defer c.recorder.Flush(ctx)
	defer c.running.Wait()
	context.AfterFunc(ctx, c.queue.ShutDown)

	c.leading.Store(true)
	defer c.leading.Store(false)
	c.startWatches(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), c.cache.hasSynced) {
		return nil
	}
	c.recorder.Begin(ctx)
	c.notifier.Begin(ctx)
	c.log.Info("Managing DaemonSets")
	c.running.Go(func() { c.recorder.Run(ctx) })
	c.running.Go(func() { c.removeLeftovers(ctx) })
	c.running.Go(func() { c.notifier.Run(ctx) })
	startWorkers(ctx, c.queue, &c.running, c.process)
	c.startTaintWorkers(ctx)
	<-ctx.Done()
	return nil
}

// ready fails while the controller leads and is not doing its job. A replica that does not lead is ready.
func (c *Controller) ready(*http.Request) error {
	if c.leading.Load() && !c.cache.hasSynced() {
		return errors.New("still listing the cluster")
	}
	if err := c.cache.stock.err(); err != nil {
		return fmt.Errorf("not writing: %w", err)
	}
	return nil
}

// Package controller is the shell around the planner: it watches the cluster, queues DaemonSets, and has their
// decisions carried out.
package controller

import (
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

	"rollcall.dev/rollcall/internal/controller/recorder"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/evaluator"
	"rollcall.dev/rollcall/internal/plan"
)

// Controller follows policies and, unless it is a companion, does the job of the stock DaemonSet controller.
type Controller struct {
	client *kube.Client
	keeper *evaluator.Keeper
	events *events
	world  *world
	record *recorder.Recorder
	queue  workqueue.TypedRateLimitingInterface[cache.ObjectName]
	log    logr.Logger

	running sync.WaitGroup
	// listing is set from the start of leadership until the world is filled.
	listing atomic.Bool
	leading atomic.Bool
}

func newController(config *rest.Config, options Options, log logr.Logger) (*Controller, error) {
	client, err := kube.NewClient(config)
	if err != nil {
		return nil, err
	}
	// Events have a rate limit of their own, so that they never delay a pod.
	eventClient, err := kube.NewClient(config)
	if err != nil {
		return nil, err
	}
	retries := workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](firstRetry, lastRetry)
	c := &Controller{
		client: client,
		keeper: &evaluator.Keeper{Client: client, Prometheus: options.Prometheus},
		events: newEvents(eventClient),
		queue:  workqueue.NewTypedRateLimitingQueueWithConfig(retries, workqueue.TypedRateLimitingQueueConfig[cache.ObjectName]{Name: "daemonset"}),
		log:    log,
	}
	c.world = newWorld(plan.Options{NoPrometheus: options.Prometheus == nil, Companion: options.Companion, Pins: options.Webhooks.Enabled()}, c.queue.Add, log)
	c.record, err = recorder.New(config, recorderCache{c.world}, c.world.observer,
		recorder.Options{Limits: options.Retention, Namespace: options.LeaderElection.Namespace}, log)
	return c, errors.Join(err, c.export())
}

// Start runs the controller until the context ends, and returns once it has stopped writing.
func (c *Controller) Start(ctx context.Context) error {
	defer c.events.start()()
	defer c.record.Flush(ctx)
	defer c.running.Wait()
	context.AfterFunc(ctx, c.queue.ShutDown)

	c.listing.Store(true)
	c.leading.Store(true)
	defer c.leading.Store(false)
	c.startWatches(ctx)
	for _, filled := range c.world.filled() {
		select {
		case <-filled:
		case <-ctx.Done():
			return nil
		}
	}
	c.listing.Store(false)
	c.log.Info("Managing DaemonSets")
	c.running.Go(func() { c.record.Run(ctx) })
	work(ctx, c.queue, &c.running, c.process)
	<-ctx.Done()
	return nil
}

// ready fails while the controller leads and is not doing its job. A standby is ready.
func (c *Controller) ready(*http.Request) error {
	if c.listing.Load() {
		return errors.New("still listing the cluster")
	}
	c.world.Lock()
	defer c.world.Unlock()
	if err := c.world.rival.active; err != nil {
		return fmt.Errorf("not writing: %w", err)
	}
	return nil
}

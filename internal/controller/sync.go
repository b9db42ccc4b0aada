package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/controller/metrics"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/executor"
)

const (
	// firstRetry and lastRetry bound the back-off after a sync has failed.
	firstRetry = 20 * time.Millisecond
	lastRetry  = 15 * time.Second
	// syncTimeout bounds one sync, so that a request that hangs is given up.
	syncTimeout = time.Minute
	// pollInterval is the pause before looking again at something that no event may announce.
	pollInterval = time.Second
)

// daemon is the controller's state for one DaemonSet. The planner and the tally are guarded by the world's lock; the
// rest belongs to the DaemonSet's one sync at a time.
type daemon struct {
	name    cache.ObjectName
	planner *plan.Planner
	tally   metrics.Counters
	routine routineEvents

	// policyConfirmed is the DaemonSet's generation for which the cached policy, or its absence, is known to be current.
	policyConfirmed int64
	// awaited is a write to the history that the watch is yet to show.
	awaited awaitedRevision
	// These space the clean-ups, and the writes of the DaemonSet's status and the policy's.
	cleanups, statusWrites, progressWrites spacing
	// neglectedSince is when the stock controller was first seen to leave work undone here.
	neglectedSince time.Time
}

// pass is one sync of one DaemonSet: a decision, and the objects that it was made from.
type pass struct {
	*Controller
	*daemon
	plan.Decision

	executor *executor.Executor
	batch    executor.Batch
	seen     *daemonSetRecord
	policy   *policyRecord
	// subject is the name that was queued, which may have no daemon.
	subject cache.ObjectName
}

// logger is made on demand, as most passes log nothing.
func (p *pass) logger() logr.Logger { return p.log.WithValues("daemonSet", p.subject.String()) }

func (c *Controller) process(ctx context.Context, name cache.ObjectName) {
	switch err := c.sync(ctx, name); {
	case err == nil:
		c.queue.Forget(name)
	case ctx.Err() != nil:
	default:
		// A conflict only means that someone else wrote first.
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && !namespaceTerminating(err) {
			c.log.Error(err, "Sync failed; trying again", "daemonSet", name.String())
		}
		c.queue.AddRateLimited(name)
	}
}

func (c *Controller) sync(ctx context.Context, name cache.ObjectName) error {
	timed, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()

	p := &pass{Controller: c, subject: name}
	if !p.decide(timed, name) {
		return p.undecided(timed)
	}
	for _, question := range p.Questions {
		c.running.Go(func() {
			p.executor.Deliver(p.executor.Ask(ctx, question))
			c.queue.Add(name)
		})
	}
	if !p.Wake.IsZero() {
		c.queue.AddAfter(name, time.Until(p.Wake))
	}
	if p.seen.ds.SelectsAll && !p.world.options.Companion {
		c.events.selectingAll(p.seen.ds)
	}
	if len(p.Prerequisites) > 0 {
		err := p.settleHistory(timed)
		if err == nil {
			return nil
		}
		return errors.Join(err, p.writeStatus(timed))
	}
	statuses := func() error { return errors.Join(p.writePolicyStatus(timed), p.writeStatus(timed)) }
	if len(p.Actions) == 0 {
		return errors.Join(statuses(), p.cleanUp(timed))
	}
	// The actions have begun as far as the planner knows, so they are carried out whatever becomes of the statuses.
	var writes errgroup.Group
	writes.Go(statuses)
	p.batch.Send(timed)
	// There may be another batch.
	c.queue.Add(name)
	return errors.Join(writes.Wait(), p.cleanUp(timed))
}

// decide plans, unless the view is not fit to plan from.
func (p *pass) decide(ctx context.Context, name cache.ObjectName) bool {
	w, now := p.world, time.Now()
	w.Lock()
	defer w.Unlock()
	p.daemon, p.seen, p.policy = w.daemons[name.Namespace][name.Name], w.daemonSets.items[name.String()], w.policies.items[name.String()]
	switch {
	case p.daemon == nil:
		return false
	case w.standsBy(p.daemon, now) || p.awaited.pending(w.revisions.version, now):
		p.queue.AddAfter(name, pollInterval)
		p.daemon, p.policy = nil, nil
		return false
	case p.policyConfirmed != p.seen.ds.Generation:
		return false
	}
	p.Decision = p.planner.Plan(now)
	p.executor = p.newExecutor(ctx)
	p.batch = p.executor.Begin(p.Actions)
	return true
}

func (p *pass) undecided(ctx context.Context) error {
	switch {
	case p.daemon != nil:
		return p.confirmPolicy(ctx)
	case p.policy != nil:
		return p.storePolicyStatus(ctx, plan.WithoutDaemonSet(p.policy.policy, time.Now()))
	default:
		return nil
	}
}

// confirmPolicy reads the policy afresh when its DaemonSet has changed. The two have separate watches, and a policy
// that was applied first must not be overtaken by the template that it was meant to guard.
func (p *pass) confirmPolicy(ctx context.Context) error {
	fresh, err := p.client.Dynamic.Resource(v1alpha1.PolicyResource).Namespace(p.name.Namespace).Get(ctx, p.name.Name, metav1.GetOptions{})
	absent := apierrors.IsNotFound(err)
	if apierrors.IsForbidden(err) {
		// Without the CRD, no right to it is needed.
		served, lookErr := policiesServed(ctx, p.client)
		absent = lookErr == nil && !served
	}
	switch {
	case absent:
	case err != nil:
		return fmt.Errorf("the DaemonSet waits until its policy can be read: %w", err)
	case p.policy == nil || p.policy.object.GetUID() != fresh.GetUID() || p.policy.object.GetGeneration() < fresh.GetGeneration():
		p.queue.AddAfter(p.name, pollInterval)
		return nil
	}
	p.policyConfirmed = p.seen.ds.Generation
	p.queue.Add(p.name)
	return nil
}

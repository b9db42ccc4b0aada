package controller

import (
	"context"
	"errors"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"rollcall.dev/rollcall/internal/controller/metrics"
	"rollcall.dev/rollcall/internal/kube/leader"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/executor"
)

const (
	// minRetryDelay and maxRetryDelay bound the back-off after a sync has failed.
	minRetryDelay = 20 * time.Millisecond
	maxRetryDelay = 15 * time.Second
	// syncTimeout bounds one sync, so that a request that hangs is given up.
	syncTimeout = time.Minute
	// pollInterval is the pause before checking again for something that may cause no watch event.
	pollInterval = time.Second
)

// daemonSetState is what the controller keeps for one DaemonSet between syncs. The cache's lock guards planner, canaries and inheritAfter.
// Only syncs use podEvents and the fields after it, and the queue runs one sync of a DaemonSet at a time.
type daemonSetState struct {
	name    cache.ObjectName
	planner *plan.Planner
	// canaries are the nodes on which its latest decision tries a release, which other DaemonSets avoid.
	canaries []string
	// inheritAfter is when the inherited policy may next be written.
	inheritAfter time.Time
	counters     metrics.Counters
	podEvents    podEventLimiter

	// confirmed are the edits that are known to have overtaken no earlier edit of the other object.
	confirmed       edits
	awaitedRevision awaitedRevision
	// observed is the policy that the notifier was last shown.
	observed *cachedPolicy

	// removedPolicy is the inherited policy that was last deleted.
	removedPolicy types.UID
	archive       archiveState
	// lastKept names the latest kept ControllerRevision that was sent, and heldBack is what the latest decision held.
	lastKept string
	heldBack policy.Held

	keptWrites, cleanups, statusWrites, policyStatusWrites, slotWrites throttle
}

// daemonSetSync is one sync of one DaemonSet: a decision, and the cached objects that it was made from.
type daemonSetSync struct {
	ctrl *Controller
	name cache.ObjectName

	// state and daemonSet are nil if there is no DaemonSet of this name, and policy if there is no policy.
	state     *daemonSetState
	daemonSet *cachedDaemonSet
	policy    *cachedPolicy

	inheritance inheritance
	decision    plan.Decision
	executor    *executor.Executor
	batch       executor.Batch
	// mayAdopt GETs the DaemonSet, at most once in a sync.
	mayAdopt func() (bool, error)
}

// planResult says whether a sync has a decision, or why not.
type planResult uint8

const (
	planned planResult = iota
	noDaemonSet
	// postponed means that the stock controller is running in replace mode, that the cache lacks a ControllerRevision just
	// written, or that a companion's inherited policy was refused.
	postponed
	editsUnconfirmed
	// inheritanceDue means that the inherited policy must be written first.
	inheritanceDue
)

// logger is made on demand, because most syncs log nothing.
func (s *daemonSetSync) logger() logr.Logger {
	return s.ctrl.log.WithValues("daemonSet", s.name.String())
}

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

	s := &daemonSetSync{ctrl: c, name: name}
	switch s.plan(timed) {
	case noDaemonSet:
		wroteStatus, err := s.syncHistoryRemains(timed)
		if wroteStatus {
			return err
		}
		return errors.Join(err, s.syncRemains(timed), s.syncConfigMaps(timed))
	case postponed:
		c.queue.AddAfter(name, pollInterval)
		return nil
	case editsUnconfirmed:
		return s.confirmEdits(timed)
	case inheritanceDue:
		return s.writeInheritance(timed)
	case planned:
	}
	// Checks outlive the sync, so that a slow check delays no pod.
	for _, request := range s.decision.Checks {
		c.running.Go(func() {
			s.executor.Deliver(s.executor.Run(ctx, request))
			c.queue.Add(name)
		})
	}
	if wake := s.decision.Wake; !wake.IsZero() {
		c.queue.AddAfter(name, wake.Sub(c.clock.Now()))
	}
	if s.daemonSet.ds.SelectsAll && c.mode == leader.Replace {
		c.events.selectingAll(s.daemonSet.ds)
	}
	s.reportHeldBack()
	return errors.Join(s.writeDecision(timed), s.syncConfigMaps(timed))
}

// plan makes a decision and begins its actions, in one step under the cache's lock, unless the cache may be stale.
func (s *daemonSetSync) plan(ctx context.Context) planResult {
	c := s.ctrl.cache
	c.Lock()
	defer c.Unlock()
	now, key := c.clock.Now(), s.name.String()
	s.state, s.daemonSet, s.policy = c.byNamespace[s.name.Namespace][s.name.Name], c.daemonSets.items[key], c.cachedPolicyOf(s.name)
	if s.state == nil {
		return noDaemonSet
	}
	if c.stock.running() {
		s.state.planner.Refresh(now)
		if !c.stock.checkStopped(s.daemonSet.ds, s.state.planner.Counts(), now) {
			return postponed
		}
		c.QueueDaemonSets()
	}
	switch {
	case s.state.awaitedRevision.pending(c.revisions.version, now):
		return postponed
	case s.inheritanceDue(now):
		return inheritanceDue
	case s.policy == nil && now.Before(s.state.inheritAfter) && c.options.Mode.BesideStock():
		// Planning with no policy would unmark the pods. The stock controller covers the nodes meanwhile.
		return postponed
	case s.state.confirmed != s.cachedEdits():
		return editsUnconfirmed
	}
	s.decision, s.executor = s.state.planner.Plan(now), s.newExecutor(ctx)
	s.state.canaries = s.decision.Canaries
	s.observeStatus()
	s.batch = s.executor.Begin(s.decision.Actions)
	return planned
}

// writeDecision writes the decision's ControllerRevisions, statuses and pods.
func (s *daemonSetSync) writeDecision(ctx context.Context) error {
	if len(s.decision.Prerequisites) > 0 {
		if err := s.writePrerequisites(ctx); err != nil {
			return errors.Join(err, s.syncStatus(ctx))
		}
		return nil
	}
	statuses := func() error {
		s.archiveHistory(ctx)
		return errors.Join(s.keepRevisions(ctx), s.syncPolicyStatus(ctx), s.syncStatus(ctx))
	}
	if len(s.decision.Actions) == 0 {
		return errors.Join(statuses(), s.cleanUpRevisions(ctx))
	}
	// The planner counts the actions as in flight, so they are sent even if the statuses cannot be written.
	var writes errgroup.Group
	writes.Go(statuses)
	s.batch.Send(ctx)
	s.requeue()
	return errors.Join(writes.Wait(), s.cleanUpRevisions(ctx))
}

func (s *daemonSetSync) requeue() { s.ctrl.queue.Add(s.name) }

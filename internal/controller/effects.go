package controller

import (
	"cmp"
	"context"
	"errors"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/executor"
	"rollcall.dev/rollcall/internal/plan/work"
)

// parallelWrites is how many writes one DaemonSet may have in flight, or waiting for the rate limit that all share.
const parallelWrites = 16

var (
	errDaemonSetGone    = errors.New("the DaemonSet is being deleted")
	errMayNotActOnNodes = apierrors.NewForbidden(corev1.Resource("nodes"), "", errors.New("--node-action-namespaces does not list the namespace"))
)

// newExecutor returns the executor of a sync's decision. The sync itself is its executor.Effects, on the API server.
func (s *daemonSetSync) newExecutor(ctx context.Context) *executor.Executor {
	c := s.ctrl
	s.mayAdopt = sync.OnceValues(func() (bool, error) { return c.client.MayAdopt(ctx, s.daemonSet.ds) })
	return &executor.Executor{Planner: s.state.planner, Lock: c.cache, Effects: s, Now: c.clock.Now, Parallel: parallelWrites}
}

func (s *daemonSetSync) NewPodName() string { return kube.NewPodName(s.daemonSet.ds) }

func (s *daemonSetSync) Check(ctx context.Context, request check.Request) check.Result {
	result := s.ctrl.evaluator.Check(ctx, s.daemonSet.ds, request)
	if request.Kind != check.Drain {
		s.state.counters.Checked(request.Kind, result.State)
	}
	return result
}

func (s *daemonSetSync) Write(ctx context.Context, action work.Action) (work.Outcome, error) {
	err := s.send(ctx, action)
	s.report(action, err)
	c, outcome := s.ctrl.cache, kube.OutcomeOf(err)
	c.Lock()
	defer c.Unlock()
	c.observer.Finished(action, outcome, c.clock.Now())
	return outcome, err
}

func (s *daemonSetSync) send(ctx context.Context, action work.Action) error {
	if action.Op.ActsOnNode() && !s.ctrl.cache.options.NodeActions.Allows(s.name.Namespace) {
		return errMayNotActOnNodes
	}
	if action.Op == work.Adopt {
		if ok, err := s.mayAdopt(); !ok {
			return cmp.Or(err, errDaemonSetGone)
		}
	}
	// The deletion record must know that a deletion is ours before the watch can show it.
	if c := s.ctrl.cache; action.Op == work.Delete {
		c.Lock()
		c.observer.Began(action, c.latestVersion(), c.clock.Now())
		c.Unlock()
	}
	return s.ctrl.client.Do(ctx, s.daemonSet.ds, action)
}

// report logs an action's result, and records its events.
func (s *daemonSetSync) report(action work.Action, err error) {
	if action.Op.ActsOnNode() {
		s.reportNodeAction(action, err)
		return
	}
	pod := action.PodName
	if action.Pod != nil {
		pod = action.Pod.Name
	}
	log := s.logger().WithValues("action", action.Op, "pod", pod, "node", action.Node, "cause", action.Cause, "detail", action.Detail)
	switch {
	case err == nil && (action.Cause == work.CauseGuard || action.Cause == work.CauseHelper):
		log.V(1).Info("Wrote pod")
	case err == nil:
		log.Info("Wrote pod")
		if s.state.podEvents.allow(action) {
			s.ctrl.events.podWritten(s.daemonSet.ds, action, nil)
		}
	case errors.Is(err, kube.ErrGone):
		log.Info("Pod was gone already")
	case errors.Is(err, kube.ErrStale):
		log.Info("Pod or its node has changed, so its deletion is decided again")
	case !namespaceTerminating(err) && !errors.Is(err, errDaemonSetGone) && !errors.Is(err, context.Canceled):
		log.Error(err, "Could not write pod")
		s.ctrl.events.podWritten(s.daemonSet.ds, action, err)
	}
}

func namespaceTerminating(err error) bool {
	return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

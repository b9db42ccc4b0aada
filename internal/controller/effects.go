package controller

import (
	"cmp"
	"context"
	"errors"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/executor"
	"rollcall.dev/rollcall/internal/plan/work"
)

// parallelWrites is how many writes one DaemonSet may have in flight, or waiting for the rate limit that all share.
const parallelWrites = 16

var errDaemonSetGone = errors.New("the DaemonSet is being deleted")

// effects implements executor.Effects on the API server, for one sync.
type effects struct {
	ctrl  *Controller
	state *daemonSetState
	ds    *cluster.DaemonSet
	// mayAdopt GETs the DaemonSet, at most once in a sync.
	mayAdopt func() (bool, error)
}

func (s *daemonSetSync) newExecutor(ctx context.Context) *executor.Executor {
	c, ds := s.ctrl, s.daemonSet.ds
	e := effects{c, s.state, ds, sync.OnceValues(func() (bool, error) { return c.client.MayAdopt(ctx, ds) })}
	return &executor.Executor{Planner: s.state.planner, Lock: c.cache, Effects: e, Now: c.clock.Now, Parallel: parallelWrites}
}

func (e effects) NewPodName() string { return kube.NewPodName(e.ds) }

func (e effects) Check(ctx context.Context, request check.Request) check.Result {
	result := e.ctrl.evaluator.Check(ctx, e.ds, request)
	e.ctrl.cache.Lock()
	defer e.ctrl.cache.Unlock()
	e.state.counters.Checked(request.Kind, result.State)
	return result
}

func (e effects) Write(ctx context.Context, action work.Action) (work.Outcome, error) {
	err := e.send(ctx, action)
	e.report(action, err)
	c, outcome := e.ctrl.cache, kube.OutcomeOf(err)
	c.Lock()
	defer c.Unlock()
	c.observer.Finished(action, outcome, c.clock.Now())
	return outcome, err
}

func (e effects) send(ctx context.Context, action work.Action) error {
	if action.Op == work.Adopt {
		if ok, err := e.mayAdopt(); !ok {
			return cmp.Or(err, errDaemonSetGone)
		}
	}
	// The deletion record must know that a deletion is ours before the watch can show it.
	if c := e.ctrl.cache; action.Op == work.Delete {
		c.Lock()
		c.observer.Began(action, c.latestVersion(), c.clock.Now())
		c.Unlock()
	}
	return e.ctrl.client.Do(ctx, e.ds, action)
}

// report logs an action's result, and records its events.
func (e effects) report(action work.Action, err error) {
	pod := action.PodName
	if action.Pod != nil {
		pod = action.Pod.Name
	}
	log := e.ctrl.log.WithValues("daemonSet", e.state.name.String(), "action", action.Op, "pod", pod, "node", action.Node, "cause", action.Cause, "detail", action.Detail)
	switch {
	case err == nil:
		log.Info("Wrote pod")
		if e.state.podEvents.allow(action) {
			e.ctrl.events.podWritten(e.ds, action, nil)
		}
	case errors.Is(err, kube.ErrGone):
		log.Info("Pod was gone already")
	case !namespaceTerminating(err) && !errors.Is(err, errDaemonSetGone) && !errors.Is(err, context.Canceled):
		log.Error(err, "Could not write pod")
		e.ctrl.events.podWritten(e.ds, action, err)
	}
}

func namespaceTerminating(err error) bool {
	return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

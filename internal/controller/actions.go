package controller

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/executor"
)

// parallelWrites is how many writes one DaemonSet may have in line for the rate limit that all share.
const parallelWrites = 16

var errDaemonSetGone = errors.New("the DaemonSet is being deleted")

// effects implements executor.Effects on the API server, for one sync.
type effects struct {
	pass *pass
	// mayAdopt reads the DaemonSet afresh, at most once in a sync.
	mayAdopt func() (bool, error)
}

func (p *pass) newExecutor(ctx context.Context) *executor.Executor {
	mayAdopt := sync.OnceValues(func() (bool, error) { return p.client.MayAdopt(ctx, p.seen.ds) })
	return &executor.Executor{Planner: p.planner, Lock: p.world, Effects: effects{p, mayAdopt}, Now: time.Now, Parallel: parallelWrites}
}

func (e effects) NewPodName() string { return kube.NewPodName(e.pass.seen.ds) }

func (e effects) Answer(ctx context.Context, question plan.Question) plan.Answer {
	p := e.pass
	answer := p.keeper.Answer(ctx, p.seen.ds, question)
	p.world.Lock()
	defer p.world.Unlock()
	p.tally.Answered(question.Topic, answer.Result)
	return answer
}

func (e effects) Write(ctx context.Context, action plan.Action) (plan.Outcome, error) {
	err := e.write(ctx, action)
	e.pass.finish(e.pass.seen.ds, action, err)
	return kube.OutcomeOf(err), err
}

func (e effects) write(ctx context.Context, action plan.Action) error {
	p := e.pass
	if action.Op == plan.Adopt {
		if ok, err := e.mayAdopt(); !ok {
			return cmp.Or(err, errDaemonSetGone)
		}
	}
	if action.Op == plan.Delete {
		p.world.Lock()
		p.world.observer.Began(action, p.world.latestVersion(), time.Now())
		p.world.Unlock()
	}
	return p.client.Do(ctx, p.seen.ds, action)
}

// finish reports what became of an action: to the log, the events and the observer.
func (p *pass) finish(ds *cluster.DaemonSet, action plan.Action, err error) {
	pod := action.PodName
	if action.Pod != nil {
		pod = action.Pod.Name
	}
	log := p.logger().WithValues("action", action.Op, "pod", pod, "node", action.Node, "cause", action.Cause, "detail", action.Detail)
	switch {
	case err == nil:
		log.Info("Wrote pod")
		if p.routine.admit(action) {
			p.events.acted(ds, action, nil)
		}
	case errors.Is(err, kube.ErrGone):
		log.Info("Pod was gone already")
	case namespaceTerminating(err) || errors.Is(err, errDaemonSetGone) || errors.Is(err, context.Canceled):
	default:
		log.Error(err, "Could not write pod")
		p.events.acted(ds, action, err)
	}
	p.world.Lock()
	defer p.world.Unlock()
	p.world.observer.Finished(action, kube.OutcomeOf(err), time.Now())
}

func namespaceTerminating(err error) bool {
	return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

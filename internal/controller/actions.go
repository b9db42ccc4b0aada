package controller

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan"
)

// parallelWrites is how many writes one DaemonSet may have in line for the rate limit that all share.
const parallelWrites = 16

var errDaemonSetGone = errors.New("the DaemonSet is being deleted")

// act carries out the actions, and tells the planner what became of each.
func (p *pass) act(ctx context.Context) {
	ds := p.seen.ds
	mayAdopt := sync.OnceValues(func() (bool, error) { return p.client.MayAdopt(ctx, ds) })
	carryOut := func(action plan.Action) {
		if action.Op == plan.Adopt {
			if ok, err := mayAdopt(); !ok {
				p.finish(ds, action, cmp.Or(err, errDaemonSetGone))
				return
			}
		}
		p.finish(ds, action, p.do(ctx, ds, action))
	}
	var writes errgroup.Group
	writes.SetLimit(parallelWrites)
	for _, action := range p.Actions {
		if len(p.Actions) == 1 {
			// A lone write is spared the growing of a new goroutine's stack.
			carryOut(action)
		} else {
			writes.Go(func() error { carryOut(action); return nil })
		}
	}
	_ = writes.Wait()
	// There may be another batch.
	p.queue.Add(p.name)
}

// do carries out an action, once the witness knows whose it is.
func (p *pass) do(ctx context.Context, ds *cluster.DaemonSet, action plan.Action) error {
	if action.Op == plan.Delete {
		p.world.Lock()
		p.world.witness.Began(action, p.world.latestVersion(), time.Now())
		p.world.Unlock()
	}
	return p.client.Do(ctx, ds, action)
}

// finish reports what became of an action: to the log, the events, the witness and the planner.
func (p *pass) finish(ds *cluster.DaemonSet, action plan.Action, err error) {
	pod, why := action.PodName, ""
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
		why = err.Error()
	default:
		why = err.Error()
		log.Error(err, "Could not write pod")
		p.events.acted(ds, action, err)
	}
	p.world.Lock()
	defer p.world.Unlock()
	p.world.witness.Finished(action, kube.OutcomeOf(err), time.Now())
	p.planner.Finished(action, kube.OutcomeOf(err), why, time.Now())
}

func namespaceTerminating(err error) bool {
	return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

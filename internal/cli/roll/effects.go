package roll

import (
	"context"
	"sync"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/evaluator"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/executor"
)

// executor returns an executor that sends a whole batch at once, so that no deletion comes long after guard has passed.
// Only the roll's goroutine plans, so the lock merely keeps the outcomes of one batch apart.
func (r *Roll) executor() *executor.Executor {
	return &executor.Executor{Planner: r.view.planner, Lock: new(sync.Mutex), Effects: effects{r, r.view.ds}, Now: r.Clock.Now, Parallel: executor.AllAtOnce}
}

// effects implements executor.Effects on the API server.
type effects struct {
	roll *Roll
	// ds is the DaemonSet as the view had it. Other goroutines may not read the view.
	ds *cluster.DaemonSet
}

func (e effects) NewPodName() string { return kube.NewPodName(e.ds) }

func (e effects) Write(ctx context.Context, action plan.Action) (plan.Outcome, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := e.roll.Client.Do(ctx, e.ds, action)
	return kube.OutcomeOf(err), err
}

func (e effects) Answer(ctx context.Context, question plan.Question) plan.Answer {
	// A user who may not create pods has been warned that the dry run is skipped.
	if question.Topic == plan.Admission && !e.roll.dryRuns {
		return plan.Answer{Result: plan.Pass}
	}
	return (&evaluator.Keeper{Client: e.roll.Client, Prometheus: e.roll.Prometheus}).Answer(ctx, e.ds, question)
}

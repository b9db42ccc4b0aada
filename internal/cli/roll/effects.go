package roll

import (
	"context"
	"sync"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/evaluator"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/executor"
	"rollcall.dev/rollcall/internal/plan/work"
)

// executor returns an executor that sends a whole batch at once, so that no deletion comes long after guard has passed.
// Only the roll's goroutine plans, so the lock merely keeps the outcomes of one batch apart.
func (r *Roll) executor() *executor.Executor {
	return &executor.Executor{Planner: r.mirror.planner, Lock: new(sync.Mutex), Effects: effects{r, r.mirror.ds}, Now: r.Clock.Now, Parallel: executor.AllAtOnce}
}

// effects implements executor.Effects on the API server.
type effects struct {
	roll *Roll
	// ds is the DaemonSet as the mirror had it. Other goroutines may not read the mirror.
	ds *cluster.DaemonSet
}

func (e effects) NewPodName() string { return kube.NewPodName(e.ds) }

func (e effects) Write(ctx context.Context, action work.Action) (work.Outcome, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := e.roll.Client.Do(ctx, e.ds, action)
	return kube.OutcomeOf(err), err
}

func (e effects) Check(ctx context.Context, request check.Request) check.Result {
	// A user who may not create pods has been warned that the dry run is skipped.
	if request.Kind == check.DryRun && !e.roll.dryRuns {
		return check.Result{State: check.Pass}
	}
	return (&evaluator.Evaluator{Client: e.roll.Client, Endpoints: e.roll.Endpoints}).Check(ctx, e.ds, request)
}

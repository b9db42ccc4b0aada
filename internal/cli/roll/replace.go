package roll

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"rollcall.dev/rollcall/internal/plan"
)

// replace deletes the pods of those actions that the planner still wants once the view has been shown to be current.
// The marks on the pods show that: when the watch has brought them, it has brought all that happened before.
func (r *Roll) replace(ctx context.Context, proposed []plan.Action) error {
	marks := inParallel(proposed, func(a plan.Action) string { return mark(ctx, r.Client, a.Pod, plan.CauseRollout) })
	kept := slices.Clone(proposed)
	defer func() {
		inParallel(kept, func(a plan.Action) struct{} { unmark(ctx, r.Client, a.Pod); return struct{}{} })
	}()
	if err := r.guard(ctx); err != nil {
		r.view.lose(err)
	}
	if slices.ContainsFunc(marks, func(version string) bool { return !r.view.catchUp(version) }) {
		return nil
	}
	decision, err := r.decide(ctx)
	if err != nil {
		return err
	}
	samePod := func(a plan.Action) func(plan.Action) bool {
		return func(b plan.Action) bool { return a.Pod.UID == b.Pod.UID }
	}
	due := slices.DeleteFunc(decision.Actions, func(a plan.Action) bool { return !slices.ContainsFunc(proposed, samePod(a)) })
	var refusal error
	for _, attempt := range r.executor().Begin(due).Send(ctx) {
		action, outcome, err := attempt.Action, attempt.Outcome, attempt.Err
		switch {
		case outcome == plan.Landed || outcome == plan.Overtaken:
			r.journal.began(action.Pod, time.Now())
			kept = slices.DeleteFunc(kept, samePod(action))
		case outcome == plan.Uncertain:
			r.view.lose(err)
		case !apierrors.IsTooManyRequests(err):
			refusal = cmp.Or(refusal, fmt.Errorf("delete pod %s on %s: %w", action.Pod.Name, action.Node, err))
		}
	}
	return refusal
}

func inParallel[T any](actions []plan.Action, do func(plan.Action) T) []T {
	results := make([]T, len(actions))
	var group sync.WaitGroup
	for i, action := range actions {
		group.Go(func() { results[i] = do(action) })
	}
	group.Wait()
	return results
}

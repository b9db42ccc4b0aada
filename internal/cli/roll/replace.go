package roll

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"rollcall.dev/rollcall/internal/plan/work"
)

// replace deletes the pods of the proposed actions, but only from an up-to-date mirror. It annotates the pods, waits for
// the watch to deliver those writes, and so every earlier change, and then deletes the pods that the planner still wants.
func (r *Roll) replace(ctx context.Context, proposed []work.Action) error {
	var patching sync.WaitGroup
	versions := make([]string, len(proposed))
	for i, a := range proposed {
		patching.Go(func() { versions[i] = annotateCause(ctx, r.Client, a.Pod, work.CauseRollout, r.Clock.Now()) })
	}
	patching.Wait()
	undeleted := slices.Clone(proposed)
	defer func() {
		for _, a := range undeleted {
			patching.Go(func() { clearCause(ctx, r.Client, a.Pod) })
		}
		patching.Wait()
	}()
	if err := r.guard(ctx); err != nil {
		r.mirror.disconnect(err)
	}
	if slices.ContainsFunc(versions, func(version string) bool { return !r.mirror.catchUp(version) }) {
		return nil
	}
	decision, err := r.decide(ctx)
	if err != nil {
		return err
	}
	samePod := func(a work.Action) func(work.Action) bool {
		return func(b work.Action) bool { return a.Pod.UID == b.Pod.UID }
	}
	due := slices.DeleteFunc(decision.Actions, func(a work.Action) bool {
		return a.Cause == work.CauseHelper || a.Op.ActsOnNode() || !slices.ContainsFunc(proposed, samePod(a))
	})
	var refusal error
	for _, attempt := range r.executor().Begin(due).Send(ctx) {
		action, outcome, err := attempt.Action, attempt.Outcome, attempt.Err
		switch {
		case outcome == work.Landed || outcome == work.Overtaken:
			r.reporter.podDeleted(action.Pod, r.Clock.Now())
			undeleted = slices.DeleteFunc(undeleted, samePod(action))
		case outcome == work.Uncertain:
			r.mirror.disconnect(err)
		case outcome == work.Refused && !apierrors.IsTooManyRequests(err):
			refusal = cmp.Or(refusal, fmt.Errorf("delete pod %s on %s: %w", action.Pod.Name, action.Node, err))
		}
	}
	return refusal
}

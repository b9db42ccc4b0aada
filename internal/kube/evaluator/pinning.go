package evaluator

import (
	"context"

	"rollcall.dev/rollcall/internal/controller/admission"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan"
)

// pinning passes if the pod that the stock controller would create next comes back as stable, and would be admitted.
func (k *Keeper) pinning(ctx context.Context, ds *cluster.DaemonSet, q plan.Question) plan.Answer {
	switch trial := admission.Try(ctx, k.Client, ds, q.Revision, q.Node); {
	case q.Stable.Is(trial.PinnedTo):
		return judgeDryRun(trial.Err, q.Replaces, q.Stable)
	case trial.PinnedTo != "":
		return plan.Answer{Result: plan.Fail, Detail: "the webhook gives it revision " + trial.PinnedTo}
	case trial.Remark != "":
		return plan.Answer{Result: plan.Fail, Detail: "the webhook leaves it alone: " + trial.Remark}
	case trial.Err == nil || quotaRefusal.MatchString(trial.Err.Error()):
		return plan.Answer{Result: plan.Fail, Detail: "the API server does not reach the webhook; check its pods and the configuration " + admission.ConfigurationName}
	default:
		answer := judgeDryRun(trial.Err, nil, q.Revision)
		answer.Detail = "the target's pod is not admitted, and the webhook did not rewrite it: " + answer.Detail
		return answer
	}
}

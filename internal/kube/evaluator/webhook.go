package evaluator

import (
	"context"

	"rollcall.dev/rollcall/internal/kube/probe"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/check"
)

// webhook passes if the pod that the stock controller would create next comes back as stable, and would be admitted.
func (e *Evaluator) webhook(ctx context.Context, ds *cluster.DaemonSet, request check.Request) check.Result {
	switch trial := probe.Try(ctx, e.Client, ds, request.Revision, request.Node); {
	case request.Stable.Is(trial.PinnedTo):
		return judgeDryRun(trial.Err, request.Replaces, request.Stable)
	case trial.PinnedTo != "":
		return check.Result{State: check.Fail, Detail: "the webhook gives it revision " + trial.PinnedTo}
	case trial.Remark != "":
		return check.Result{State: check.Fail, Detail: "the webhook leaves it alone: " + trial.Remark}
	case trial.Err == nil || quotaRefusal.MatchString(trial.Err.Error()):
		return check.Result{State: check.Fail, Detail: "the API server does not reach the webhook; check its pods and the configuration " + probe.ConfigurationName}
	default:
		result := judgeDryRun(trial.Err, nil, request.Revision)
		result.Detail = "the target's pod is not admitted, and the webhook did not rewrite it: " + result.Detail
		return result
	}
}

package evaluator

import (
	"context"

	"rollcall.dev/rollcall/internal/kube/probe"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/check"
)

// webhook passes if the pod webhook gives the stock controller's next pod the stable revision, and that pod is admitted.
func (e *Evaluator) webhook(ctx context.Context, ds *cluster.DaemonSet, request check.Request) check.Result {
	switch dryRun := probe.DryRun(ctx, e.Client, ds, request.Revision, request.Node); {
	case request.Stable.Is(dryRun.Revision):
		return e.inPlaceOf(ctx, ds, dryRun.Err, request.Replaces, request.Stable)
	case dryRun.Revision != "":
		return check.Result{State: check.Fail, Detail: "the webhook gives it revision " + dryRun.Revision}
	case dryRun.SkipReason != "":
		return check.Result{State: check.Fail, Detail: "the webhook leaves it alone: " + dryRun.SkipReason}
	case dryRun.Err == nil || quotaRefusal.MatchString(dryRun.Err.Error()):
		return check.Result{State: check.Fail, Detail: "the API server does not reach the webhook; check its pods and the configuration " + probe.ConfigurationName}
	default:
		result := dryRunResult(dryRun.Err)
		result.Detail = "the target's pod is not admitted, and the webhook did not rewrite it: " + result.Detail
		return result
	}
}

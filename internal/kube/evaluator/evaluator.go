// Package evaluator runs the planner's checks: whether a pod could be created, whether the workloads that a rollout waits
// for are done, and what Prometheus and webhook gates say.
package evaluator

import (
	"context"
	"sync/atomic"
	"time"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/drain"
	"rollcall.dev/rollcall/internal/kube/remote"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/redact"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/check"
)

// timeout bounds one check.
const timeout = 15 * time.Second

// Evaluator runs checks.
type Evaluator struct {
	Client    *kube.Client
	Endpoints remote.Endpoints
	// Values says whether a result may repeat the values of a template that a refusal quotes.
	Values redact.Mode
	// StockUsers are the users that the guard names.
	StockUsers []string

	// accountSeen is when one of those was last seen to exist.
	accountSeen atomic.Pointer[time.Time]
}

// Check runs a check for a DaemonSet. Whatever goes wrong in running it makes the result Unknown.
func (e *Evaluator) Check(ctx context.Context, ds *cluster.DaemonSet, request check.Request) check.Result {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	switch request.Kind {
	case check.DryRun:
		return e.scrub(e.dryRun(ctx, ds, request), request.Revision)
	case check.Webhook:
		return e.scrub(e.webhook(ctx, ds, request), request.Revision, request.Stable)
	case check.Guard:
		return e.guard(ctx, ds, request)
	case check.WebhookReached:
		return e.webhookReached(ctx, ds)
	case check.WaitFor:
		return e.waitFor(ctx, ds, request)
	case check.Drain:
		listing, err := drain.List(ctx, e.Client, request.Node, request.Drain)
		if err != nil {
			return check.Result{State: check.Unknown, Detail: err.Error()}
		}
		return check.Result{State: check.Pass, Listing: listing}
	case check.Prometheus:
		return e.Endpoints.Query(ctx, request)
	case check.WebhookGate:
		return e.Endpoints.Post(ctx, ds, request)
	}
	return check.Result{State: check.Unknown, Detail: "nothing runs checks of the kind " + string(request.Kind)}
}

// scrub hides the values of the revisions whose pods were tried.
func (e *Evaluator) scrub(result check.Result, tried ...*revision.Revision) check.Result {
	if result.Detail == "" {
		return result
	}
	var templates []map[string]any
	for _, r := range tried {
		if r != nil {
			templates = append(templates, r.Template.Raw)
		}
	}
	result.Detail = e.Values.Secrets(templates...).Scrub(result.Detail)
	return result
}

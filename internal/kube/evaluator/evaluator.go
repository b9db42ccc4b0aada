// Package evaluator answers the planner's questions: whether a pod could be created, whether the workloads that a rollout
// waits for are done, and what Prometheus says.
package evaluator

import (
	"context"
	"time"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan"
)

// timeout bounds the answering of one question.
const timeout = 15 * time.Second

// Keeper answers questions.
type Keeper struct {
	Client *kube.Client
	// Prometheus is nil when there is none to ask.
	Prometheus *Prometheus
}

// Answer answers a question about a DaemonSet. Whatever goes wrong in asking makes the result Unknown.
func (k *Keeper) Answer(ctx context.Context, ds *cluster.DaemonSet, q plan.Question) plan.Answer {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	switch {
	case q.Topic == plan.Admission:
		return k.admission(ctx, ds, q)
	case q.Topic == plan.Pinning:
		return k.pinning(ctx, ds, q)
	case q.Topic == plan.Dependencies:
		return k.dependencies(ctx, ds, q)
	case k.Prometheus == nil:
		return plan.Answer{Result: plan.Unknown, Detail: "there is no Prometheus address"}
	default:
		return k.Prometheus.Evaluate(ctx, q.Gates, q.Nodes)
	}
}

package gate

import (
	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/plan/check"
)

// webhook is one entry of gates.webhooks.
type webhook struct{ spec v1alpha1.WebhookGate }

func (g webhook) Name() string { return g.spec.Name }

func (g webhook) Describe() string { return "webhook " + g.spec.Name + " passes" }

func (g webhook) Caused(f *v1alpha1.Failure) bool {
	return f.Reason == v1alpha1.ReasonWebhookGateFailed && f.Gate == g.spec.Name
}

func (g webhook) JudgeRollout(r Rollout) Result {
	ds := r.DaemonSet
	request := check.Request{Kind: check.WebhookGate, Gate: g.spec.Name, Revision: ds.Rollout.Target, Endpoint: g.spec.Endpoint, Stage: check.StageProbation}
	if progress := r.Memory.Progress; progress != nil {
		request.Stable, request.Stage = ds.Rollout.KnownStable(), check.StageUpdating
		if id, ok := ds.Rules.Rollout.Waves.At(progress); ok {
			request.Wave = ds.Rules.Rollout.Waves.Title(id)
		}
		switch {
		case !r.NotBefore.IsZero():
			request.Stage = check.StageWaveEnd
		case progress.Wave != nil && progress.Wave.SoakStart != nil:
			request.Stage = check.StageSoaking
		}
	}
	need := check.Need{Request: request, NotBefore: r.NotBefore, Complete: func(request *check.Request) { request.Nodes = r.Updated.Since(ds.Now) }}
	result := r.ask(need, v1alpha1.ReasonWebhookGateFailed)
	if _, anyUpdated := r.Updated.First(); !anyUpdated && result.State != check.Fail {
		return r.nothingToAsk()
	}
	return result
}

package controller

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/policy"
)

// statusInterval spaces a DaemonSet's status writes while its pods are changing. The last one is not put off.
const statusInterval = time.Second

// due reports whether interval has passed since last, and if so resets it. If not, it queues the DaemonSet for then.
func (p *pass) due(last *time.Time, interval time.Duration) bool {
	if left := interval - time.Since(*last); left > 0 {
		p.queue.AddAfter(p.name, left)
		return false
	}
	*last = time.Now()
	return true
}

func (p *pass) writeStatus(ctx context.Context) error {
	if p.Status == nil {
		return nil
	}
	news := p.Status.ObservedGeneration != p.seen.ds.Status.ObservedGeneration
	if p.InFlux && !news && !p.due(&p.lastStatus, statusInterval) {
		return nil
	}
	return p.storeStatus(ctx, p.Status)
}

func (p *pass) storeStatus(ctx context.Context, status *appsv1.DaemonSetStatus) error {
	stored, err := p.client.WriteStatus(ctx, p.seen.object, status)
	if err != nil {
		return err
	}
	p.world.daemonSets.wrote(stored)
	return nil
}

func (p *pass) writePolicyStatus(ctx context.Context) error {
	if p.PolicyStatus == nil || (p.InFlux && !p.Remember && !p.due(&p.lastProgress, statusInterval)) {
		return nil
	}
	return p.storePolicyStatus(ctx, p.PolicyStatus)
}

func (p *pass) storePolicyStatus(ctx context.Context, status *v1alpha1.DaemonSetPolicyStatus) error {
	if status == nil {
		return nil
	}
	stored, err := p.client.WritePolicyStatus(ctx, p.policy.object, status)
	if err != nil {
		return err
	}
	p.world.policies.wrote(stored)
	p.tellSteps(status)
	if before := &p.policy.policy.Status; status.Phase != before.Phase || status.Wave != before.Wave || policy.ReasonOf(status) != policy.ReasonOf(before) {
		p.log.Info("Rollout changed", "phase", status.Phase, "wave", status.Wave, "reason", status.Reason)
	}
	return nil
}

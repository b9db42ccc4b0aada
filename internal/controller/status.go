package controller

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
)

// statusInterval spaces a DaemonSet's status writes while its pods are changing. The last one is not put off.
const statusInterval = time.Second

// spacing keeps one kind of write apart.
type spacing struct {
	last time.Time
	// awaited is set once the DaemonSet will be queued for the next turn.
	awaited bool
}

// due reports whether interval has passed since the last turn, and if so takes the next. If not, it queues the
// DaemonSet for then.
func (p *pass) due(s *spacing, interval time.Duration) bool {
	left := interval - time.Since(s.last)
	if left <= 0 {
		*s = spacing{last: time.Now()}
		return true
	}
	if !s.awaited {
		// The queue's own AddAfter would have to be repeated in each sync, since it keeps only the earliest time.
		s.awaited = true
		time.AfterFunc(left, func() { p.queue.Add(p.name) })
	}
	return false
}

func (p *pass) writeStatus(ctx context.Context) error {
	if p.Status == nil {
		return nil
	}
	news := p.Status.ObservedGeneration != p.seen.ds.Status.ObservedGeneration
	if p.InFlux && !news && !p.due(&p.statusWrites, statusInterval) {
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
	if p.PolicyStatus == nil || (p.InFlux && !p.Remember && !p.due(&p.progressWrites, statusInterval)) {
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
		p.logger().Info("Rollout changed", "phase", status.Phase, "wave", status.Wave, "reason", status.Reason)
	}
	return nil
}

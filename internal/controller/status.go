package controller

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/policy"
)

// writeInterval throttles status writes while pods are changing, though not the final one, and clean-ups, which every sync would
// repeat until the watch delivers them.
const writeInterval = time.Second

// slotInterval is the pause between two writes of a policy's status, for each slot in it. A write costs in proportion to its slots, so
// this bounds the share of a large rollout that goes into them, and a small one hardly waits.
const slotInterval = 2 * time.Millisecond

// throttle keeps a minimum interval between the writes of one kind.
type throttle struct {
	last time.Time
	// scheduled is the interval at the end of which a timer will queue the DaemonSet; 0 if there is none.
	scheduled time.Duration
}

// allow reports whether a write may be made now, and if so starts a new interval. If not, the DaemonSet is queued at
// the end of the current one.
func (s *daemonSetSync) allow(t *throttle) bool { return s.allowEvery(t, writeInterval) }

func (s *daemonSetSync) allowEvery(t *throttle, interval time.Duration) bool {
	left := interval - s.ctrl.clock.Since(t.last)
	if left <= 0 {
		*t = throttle{last: s.ctrl.clock.Now()}
		return true
	}
	if t.scheduled != interval {
		// The queue's AddAfter would have to be repeated in each sync, because it keeps only the earliest time.
		t.scheduled = interval
		s.ctrl.clock.AfterFunc(left, s.requeue)
	}
	return false
}

// syncStatus writes the decision's DaemonSet status, if there is one. A new observedGeneration is never throttled.
func (s *daemonSetSync) syncStatus(ctx context.Context) error {
	status := s.decision.Status
	if status == nil {
		return nil
	}
	newGeneration := status.ObservedGeneration != s.daemonSet.ds.Status.ObservedGeneration
	if s.decision.InFlux && !newGeneration && !s.allow(&s.state.statusWrites) {
		return nil
	}
	return s.writeStatus(ctx, status)
}

func (s *daemonSetSync) writeStatus(ctx context.Context, status *appsv1.DaemonSetStatus) error {
	stored, err := s.ctrl.client.WriteStatus(ctx, s.daemonSet.object, status)
	if err != nil {
		return err
	}
	s.ctrl.cache.daemonSets.addOwnWrite(stored)
	return nil
}

// syncPolicyStatus writes the decision's policy status, if there is one. A new phase is never throttled, and
// anything else that the rollout waits for only by slotInterval.
func (s *daemonSetSync) syncPolicyStatus(ctx context.Context) error {
	d := &s.decision
	if d.PolicyStatus == nil || (d.InFlux && !d.MustPersist && !s.allow(&s.state.policyStatusWrites)) {
		return nil
	}
	stored := &s.policy.policy.Status
	if stored.Phase == d.PolicyStatus.Phase && !s.allowEvery(&s.state.slotWrites, time.Duration(len(stored.Slots))*slotInterval) {
		return nil
	}
	return s.writePolicyStatus(ctx, d.PolicyStatus)
}

func (s *daemonSetSync) writePolicyStatus(ctx context.Context, status *v1alpha1.DaemonSetPolicyStatus) error {
	if status == nil {
		return nil
	}
	s.ctrl.notifier.AwaitStored(ctx, s.policy.policy.Status.DaemonSetUID)
	stored, err := s.ctrl.client.WritePolicyStatus(ctx, s.policy.object, status)
	if err != nil {
		return err
	}
	s.ctrl.cache.policies.addOwnWrite(stored)
	s.recordRolloutEvents(status)
	if before := &s.policy.policy.Status; status.Phase != before.Phase || status.Wave != before.Wave || policy.ReasonOf(status) != policy.ReasonOf(before) {
		s.logger().Info("Rollout changed", "phase", status.Phase, "wave", status.Wave, "reason", status.Reason)
	}
	return nil
}

package controller

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/status"
)

// syncRemains is the sync of a name that no DaemonSet has. A policy of that name says so, and what is kept expires.
func (s *daemonSetSync) syncRemains(ctx context.Context) error {
	now, expiry := s.ctrl.clock.Now(), s.expiry()
	if !expiry.At.IsZero() {
		s.ctrl.queue.AddAfter(s.name, expiry.At.Sub(now))
	}
	switch {
	case s.policy == nil:
	case policy.InheritedFrom(s.policy.policy) != "" && (expiry.ClearPolicy || policy.ToKeep(&s.policy.policy.Status.Memory).Empty()):
		// An inherited policy stays for as long as its memory does, for a DaemonSet that is made again.
		return s.ctrl.client.DeletePolicy(ctx, s.policy.policy)
	default:
		next := status.WithoutDaemonSet(s.policy.policy, now)
		if next == nil && expiry.ClearPolicy {
			next = s.policy.policy.Status.DeepCopy()
			next.Memory = v1alpha1.Memory{}
		}
		if err := s.writePolicyStatus(ctx, next); err != nil {
			return err
		}
	}
	for _, change := range expiry.Changes {
		if _, err := s.ctrl.client.WriteRevision(ctx, &cluster.DaemonSet{Namespace: s.name.Namespace, Name: s.name.Name}, change); err != nil {
			return err
		}
	}
	return nil
}

func (s *daemonSetSync) expiry() revision.Expiry {
	var (
		owner      types.UID
		remembered revision.Kept
	)
	if s.policy != nil {
		owner, remembered = s.policy.policy.UID, policy.ToKeep(&s.policy.policy.Status.Memory)
	}
	return revision.Expire(s.name.AsNamespacedName(), s.ctrl.cache.revisionsIn(s.name.Namespace), owner, remembered, s.ctrl.clock.Now())
}

// revisionsIn returns a namespace's ControllerRevisions. It takes the lock.
func (c *clusterCache) revisionsIn(namespace string) (stored []*revision.Stored) {
	c.Lock()
	defer c.Unlock()
	for _, r := range c.revisions.items {
		if r.Namespace == namespace {
			stored = append(stored, r)
		}
	}
	return stored
}

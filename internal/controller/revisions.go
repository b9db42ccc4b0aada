package controller

import (
	"context"
	"errors"
	"time"

	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
)

const (
	// revisionTimeout is the longest wait for the watch to deliver a write to a ControllerRevision.
	revisionTimeout = 30 * time.Second
	cleanupBatch    = 32
)

// awaitedRevision is the latest write to a ControllerRevision. Planning before the cache has it could give two
// revisions the same number.
type awaitedRevision struct {
	version string
	expiry  time.Time
}

func (a awaitedRevision) pending(cachedVersion string, now time.Time) bool {
	return now.Before(a.expiry) && cluster.Precedes(cachedVersion, a.version)
}

// writePrerequisites makes the writes to ControllerRevisions that must come before any write to a pod.
func (s *daemonSetSync) writePrerequisites(ctx context.Context) error {
	ds := s.daemonSet.ds
	for _, change := range s.decision.Prerequisites {
		version, err := s.ctrl.client.WriteRevision(ctx, ds, change)
		if errors.Is(err, kube.ErrCollision) {
			status := ds.Status.DeepCopy()
			status.CollisionCount = new(ptr.Deref(status.CollisionCount, 0) + 1)
			s.logger().Info("Revision name is taken; choosing another", "revision", change.Object.Name)
			return s.writeStatus(ctx, status)
		}
		if err != nil {
			s.ctrl.events.failedRevision(ds, err)
			return err
		}
		if version != "" {
			s.state.awaitedRevision = awaitedRevision{version: version, expiry: s.ctrl.clock.Now().Add(revisionTimeout)}
		}
	}
	// The watch queues the DaemonSet when it delivers the writes, but a write that changed nothing has no event.
	s.ctrl.queue.AddAfter(s.name, pollInterval)
	return nil
}

// keepRevisions stores what is to outlive the policy. What was just learnt is not put off, since the policy that is about to
// know it may be deleted at any time.
func (s *daemonSetSync) keepRevisions(ctx context.Context) error {
	changes := s.decision.Kept
	if len(changes) == 0 {
		return nil
	}
	if name := changes[len(changes)-1].Object.Name; name != s.state.lastKept {
		s.state.lastKept, s.state.keptWrites = name, throttle{}
	}
	return s.writeRevisions(ctx, changes, &s.state.keptWrites)
}

func (s *daemonSetSync) cleanUpRevisions(ctx context.Context) error {
	return s.writeRevisions(ctx, s.decision.Cleanup, &s.state.cleanups)
}

func (s *daemonSetSync) writeRevisions(ctx context.Context, changes []revision.Change, t *throttle) error {
	if len(changes) == 0 || !s.allow(t) {
		return nil
	}
	var errs []error
	for _, change := range changes[:min(len(changes), cleanupBatch)] {
		_, err := s.ctrl.client.WriteRevision(ctx, s.daemonSet.ds, change)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

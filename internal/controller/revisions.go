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

func (s *daemonSetSync) cleanUpRevisions(ctx context.Context) error {
	changes := s.decision.Cleanup
	if name := lastCopy(changes); name != "" && name != s.state.lastKept {
		// What was just learnt is not put off, since the policy that knows it may be deleted at any time.
		s.state.lastKept, s.state.cleanups = name, throttle{}
	}
	if len(changes) == 0 || !s.allow(&s.state.cleanups) {
		return nil
	}
	var errs []error
	for _, change := range changes[:min(len(changes), cleanupBatch)] {
		_, err := s.ctrl.client.WriteRevision(ctx, s.daemonSet.ds, change)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// lastCopy returns the name of the last object that is to be kept; empty if there is none.
func lastCopy(changes []revision.Change) (name string) {
	for _, change := range changes {
		if change.Op == revision.Copy {
			name = change.Object.Name
		}
	}
	return name
}

package controller

import (
	"context"
	"errors"
	"time"

	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/cluster"
)

const (
	// revisionEcho is the longest wait for the watch to show a write to the history.
	revisionEcho = 30 * time.Second
	// cleanupInterval spaces a DaemonSet's clean-ups, which would otherwise be repeated until the watch shows them.
	cleanupInterval = time.Second
	cleanupBatch    = 32
)

// awaitedRevision is a write to a ControllerRevision. Planning without it could give two revisions one number.
type awaitedRevision struct {
	version string
	expiry  time.Time
}

func (a awaitedRevision) pending(watched string, now time.Time) bool {
	return now.Before(a.expiry) && cluster.Precedes(watched, a.version)
}

// settleHistory makes the writes that all else waits for.
func (p *pass) settleHistory(ctx context.Context) error {
	ds := p.seen.ds
	for _, change := range p.Prerequisites {
		version, err := p.client.WriteRevision(ctx, ds, change)
		if errors.Is(err, kube.ErrCollision) {
			status := ds.Status.DeepCopy()
			status.CollisionCount = new(ptr.Deref(status.CollisionCount, 0) + 1)
			p.logger().Info("Revision name is taken; choosing another", "revision", change.Object.Name)
			return p.storeStatus(ctx, status)
		}
		if err != nil {
			p.events.failedRevision(ds, err)
			return err
		}
		if version != "" {
			p.awaited = awaitedRevision{version: version, expiry: time.Now().Add(revisionEcho)}
		}
	}
	// The watch queues the DaemonSet when it shows the writes. This is for a write that changed nothing.
	p.queue.AddAfter(p.name, pollInterval)
	return nil
}

func (p *pass) cleanUp(ctx context.Context) error {
	if len(p.Cleanup) == 0 || !p.due(&p.cleanups, cleanupInterval) {
		return nil
	}
	var errs []error
	for _, change := range p.Cleanup[:min(len(p.Cleanup), cleanupBatch)] {
		_, err := p.client.WriteRevision(ctx, p.seen.ds, change)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

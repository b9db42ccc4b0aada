package recorder

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/ledger"
)

// beginTimeout is the longest that the record may delay a controller's first write to a pod.
const beginTimeout = 5 * time.Second

// Begin stores that a controller is running, so that the next one recovers its deletions however soon it dies. Call it
// once the cache has synced, and before any pod is deleted. If it fails, Run tries again.
func (r *Recorder) Begin(ctx context.Context) {
	timed, cancel := context.WithTimeout(ctx, beginTimeout)
	defer cancel()
	r.start = r.position()
	if err := r.open(timed); err != nil && ctx.Err() == nil {
		r.retryAfter(0, err, "Could not take up the deletion record; trying again")
	}
}

// open reads the last controller's checkpoint into found, unless there is no CRD, and marks it as this one's.
func (r *Recorder) open(ctx context.Context) error {
	position := r.position()
	switch served, err := r.client.Serves(ctx, v1alpha1.DeletionLogResource); {
	case err != nil:
		return err
	case !served:
		if !r.noCRD {
			r.log.Info("Keeping no record of deletions until the DeletionLog CRD is installed")
		}
		r.noCRD, r.found, r.start, r.retry = true, nil, position, r.clock.Now().Add(setUpRetry)
		r.recover(ledger.NewGapHistory())
		return nil
	case r.found != nil:
		return nil
	}
	r.noCRD = false
	found, err := r.readCheckpoint(ctx)
	if err != nil {
		return err
	}
	// Records can be written without this mark, and the first ordinary checkpoint makes up for it.
	if err := r.markRunning(ctx, found); err != nil {
		r.retryAfter(0, err, "Could not write the deletion record's checkpoint; trying again")
	}
	r.found = found
	return nil
}

// markRunning sees to it that a checkpoint is stored, and is not that of a clean stop. It updates only found's metadata.
func (r *Recorder) markRunning(ctx context.Context, found *v1alpha1.DeletionLog) error {
	marked := found.DeepCopy()
	switch {
	case found.Checkpoint == nil:
		// Any pages are of a record whose checkpoint was lost, and have a gap that is yet to be written.
		newest, err := r.logs.newestPages(ctx)
		if err != nil {
			return err
		}
		marked.Checkpoint = &v1alpha1.Checkpoint{Time: metav1.NewTime(r.start.time), PodVersion: r.start.version, Unwritten: newest}
	case found.Checkpoint.Stopped:
		marked.Checkpoint.Stopped = false
	default:
		return nil
	}
	if err := r.logs.put(ctx, marked); err != nil {
		return err
	}
	found.ObjectMeta = marked.ObjectMeta
	return nil
}

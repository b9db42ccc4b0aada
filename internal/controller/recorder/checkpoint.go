package recorder

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/ledger"
)

const (
	// checkpointInterval and a failover together must stay within the 75 seconds for which an API server keeps its
	// watch history. It is also the longest that a record waits for its batch.
	checkpointInterval = 30 * time.Second
	// maxCheckpointDelay is how long records that cannot be written hold the checkpoint back. Much later, the watch
	// history that the checkpoint points into would be gone for every namespace.
	maxCheckpointDelay = 20 * time.Second
)

// watchPosition is the resource version that the pod watch had reached at a time.
type watchPosition struct {
	time    time.Time
	version string
}

func (r *Recorder) position() watchPosition {
	r.cache.Lock()
	defer r.cache.Unlock()
	version, _ := r.cache.WatchVersions()
	return watchPosition{r.clock.Now(), version}
}

func (r *Recorder) checkpointDue() bool {
	last := r.checkpoint.Checkpoint
	return last == nil || last.Stopped || r.clock.Since(last.Time.Time).Abs() >= checkpointInterval
}

// readCheckpoint returns the stored checkpoint, or an object without one to take its place.
func (r *Recorder) readCheckpoint(ctx context.Context) (*v1alpha1.DeletionLog, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	blank := ledger.NewPage(r.options.Namespace, v1alpha1.CheckpointName, r.start.time)
	object, err := r.client.Dynamic.Resource(v1alpha1.DeletionLogResource).Namespace(blank.Namespace).Get(ctx, blank.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return blank, nil
	} else if err != nil {
		return nil, err
	}
	stored, err := ledger.Decode(object)
	if err != nil {
		r.log.Error(err, "Replacing the deletion record's checkpoint")
		blank.ResourceVersion = stored.ResourceVersion
		return blank, nil
	}
	return stored, nil
}

// writeCheckpoint stores the coming checkpoint, unless records from before it may yet be written.
func (r *Recorder) writeCheckpoint(ctx context.Context, stopped bool) {
	checkpoint := &v1alpha1.Checkpoint{Time: metav1.NewTime(r.next.time), PodVersion: r.next.version, Stopped: stopped, Unwritten: map[string]metav1.Time{}}
	for namespace, writer := range r.writers {
		failing, incomplete, behind := writer.Behind()
		switch {
		case behind && r.clock.Since(failing) >= maxCheckpointDelay:
			checkpoint.Unwritten[namespace] = metav1.NewTime(incomplete)
		case !writer.Idle():
			return
		}
	}
	object := r.checkpoint.DeepCopy()
	object.Checkpoint = checkpoint
	err := r.logs.put(ctx, object)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
		// An earlier write landed unanswered, or someone has edited or deleted the checkpoint.
		if stored, readErr := r.readCheckpoint(ctx); readErr == nil {
			object.ObjectMeta = stored.ObjectMeta
			err = r.logs.put(ctx, object)
		}
	}
	if err == nil {
		r.checkpoint, r.next = object, watchPosition{}
	} else if ctx.Err() == nil && !r.resetIfCRDRemoved(ctx, err) {
		r.retryAfter(checkpointInterval, err, "Could not write the deletion record's checkpoint; trying again")
		r.next = watchPosition{}
	}
}

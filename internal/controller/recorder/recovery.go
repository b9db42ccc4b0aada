package recorder

import (
	"context"
	"fmt"
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/util/retry"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/model/cluster"
)

const (
	historyTimeout = 2 * time.Minute
	// daemonSetsTimeout is short because the replay of DaemonSets only refines some causes, and every record waits for it.
	daemonSetsTimeout = 15 * time.Second
	podsPerList       = 500
)

// resume reads where the last controller left off, and recovers the deletions since.
func (r *Recorder) resume(ctx context.Context) error {
	if err := r.open(ctx); err != nil || r.found == nil {
		return err
	}
	namespaces, err := r.logs.newestPages(ctx)
	if err != nil {
		return err
	}
	history := ledger.NewGapHistory()
	gap := v1alpha1.Gap{To: metav1.NewTime(r.start.time), Recovery: v1alpha1.RecoveryNone}
	var unwritten map[string]metav1.Time
	if last := r.found.Checkpoint; last != nil {
		gap.From, unwritten, history.Stopped = last.Time, last.Unwritten, last.Stopped
		if gap.Recovery, err = r.readHistory(ctx, last.PodVersion, history); err != nil {
			return err
		}
	}
	r.lastWatched = gap.From.Time
	r.recover(history)
	r.collect(false)
	for namespace := range namespaces {
		r.writer(namespace)
	}
	for namespace := range unwritten {
		r.writer(namespace)
	}
	for namespace, writer := range r.writers {
		if from, ok := unwritten[namespace]; ok {
			writer.AddGap(v1alpha1.Gap{From: from, To: gap.To, Recovery: v1alpha1.RecoveryNone})
		} else {
			writer.AddGap(gap)
		}
	}
	if r.checkpoint = r.found; r.found.Checkpoint == nil {
		// The first checkpoint may not have been stored. This one waits for no record.
		r.next = r.start
		r.log.Info("Recording deletions")
	} else {
		r.log.Info("Recording deletions", "lastWatched", gap.From.Time, "recovery", gap.Recovery)
	}
	return nil
}

func (r *Recorder) recover(history *ledger.GapHistory) {
	r.cache.Lock()
	defer r.cache.Unlock()
	r.observer.Recover(history, r.cache.HasPod, r.start.time)
}

// readHistory gathers what became of pods between a resource version and the start of this process's watch. The watch
// history has every change but is short; etcd keeps the state of a few minutes ago.
func (r *Recorder) readHistory(ctx context.Context, version string, history *ledger.GapHistory) (v1alpha1.Recovery, error) {
	ctx, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()
	// A version from the future or from nowhere means that etcd was restored, or the checkpoint edited.
	if version != r.start.version && !cluster.Precedes(version, r.start.version) {
		return v1alpha1.RecoveryNone, nil
	}
	take := func(pod *corev1.Pod, kind watch.EventType) bool {
		history.AddPodEvent(kind, pod)
		return true
	}
	switch err := replay(ctx, r.client.Typed.CoreV1().Pods(metav1.NamespaceAll).Watch, version, r.start.version, take); {
	case err == nil:
		if err := r.replayDaemonSets(ctx, version, history); err != nil {
			r.log.Error(err, "Could not tell when DaemonSets were deleted; their pods' deletions have no known cause")
		}
		return v1alpha1.RecoveryFull, ctx.Err()
	case !expired(err):
		return v1alpha1.RecoveryFull, fmt.Errorf("replay the watch of pods: %w", err)
	}
	if err := r.listAtCheckpoint(ctx, version, history); !expired(err) {
		return v1alpha1.RecoveryPartial, err
	}
	return v1alpha1.RecoveryNone, nil
}

func expired(err error) bool { return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) }

// replayDaemonSets finds out when the DaemonSets were deleted that lost pods in the gap and are gone now.
func (r *Recorder) replayDaemonSets(ctx context.Context, version string, history *ledger.GapHistory) error {
	gone := history.Owners()
	r.cache.Lock()
	maps.DeleteFunc(gone, func(uid types.UID, _ sets.Empty) bool { return r.cache.HasDaemonSet(uid) })
	_, until := r.cache.WatchVersions()
	r.cache.Unlock()
	if len(gone) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, daemonSetsTimeout)
	defer cancel()
	take := func(ds *appsv1.DaemonSet, kind watch.EventType) bool {
		if gone.Has(ds.UID) && (kind == watch.Deleted || ds.DeletionTimestamp != nil) {
			history.AddDaemonSetDeletion(ds.UID, ds.ResourceVersion)
			gone.Delete(ds.UID)
		}
		return len(gone) > 0
	}
	err := retry.OnError(retry.DefaultBackoff, func(err error) bool { return !expired(err) }, func() error {
		return replay(ctx, r.client.Typed.AppsV1().DaemonSets(metav1.NamespaceAll).Watch, version, until, take)
	})
	if err != nil {
		return err
	}
	// The rest were deleted before the checkpoint.
	for uid := range gone {
		history.AddDaemonSetDeletion(uid, version)
	}
	return nil
}

func (r *Recorder) listAtCheckpoint(ctx context.Context, version string, history *ledger.GapHistory) error {
	options := metav1.ListOptions{ResourceVersion: version, ResourceVersionMatch: metav1.ResourceVersionMatchExact, Limit: podsPerList}
	for {
		list, err := r.client.Typed.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
		if err != nil {
			return fmt.Errorf("list the pods of the checkpoint: %w", err)
		}
		for i := range list.Items {
			history.AddListedPod(&list.Items[i])
		}
		if list.Continue == "" {
			return nil
		}
		options = metav1.ListOptions{Continue: list.Continue, Limit: podsPerList}
	}
}

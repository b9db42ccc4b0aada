// Package recorder stores the deletion record in DeletionLogs, and recovers the deletions that no controller watched.
// Package ledger decides what the records say, and which are kept.
package recorder

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/kube"
)

const (
	recordInterval = 500 * time.Millisecond
	// setUpRetry is the pause between looks for the CRD, and after the checkpoint could not be read.
	setUpRetry   = 3 * time.Second
	flushTimeout = 5 * time.Second
)

// Cache is what the recorder needs of the controller's cache. The recorder holds the lock while it calls any other
// method, and while it uses the ledger.Observer that the cache reports its changes to.
type Cache interface {
	sync.Locker

	// WatchVersions returns the resource versions that the watches of pods and of DaemonSets have reached.
	WatchVersions() (pods, daemonSets string)
	// Namespaces yields the namespaces that have a DaemonSet.
	Namespaces() iter.Seq[string]
	// HasDaemonSet reports whether a DaemonSet exists and is not terminating.
	HasDaemonSet(types.UID) bool
	// HasPod reports whether a pod exists.
	HasPod(types.UID) bool
	// CountDeletion adds a deletion to the metrics.
	CountDeletion(*ledger.Entry)
}

// Options configure a Recorder.
type Options struct {
	Limits ledger.Limits
	// Namespace is where the checkpoint is stored.
	Namespace string
}

// Recorder keeps the deletion record. It runs on one goroutine and has its own clients, so once it has begun it
// never delays a pod.
type Recorder struct {
	cache    Cache
	observer *ledger.Observer
	client   *kube.Client
	logs     logClient
	options  Options
	clock    clock.WithTicker
	log      logr.Logger

	// start is where this process's pod watch began, or where it was when the CRD was last seen to be absent.
	start watchPosition
	// lastWatched is the time of the previous controller's checkpoint. That controller has counted the earlier deletions.
	lastWatched time.Time
	// found is the checkpoint as the previous controller left it; nil until it has been read.
	found *v1alpha1.DeletionLog
	// checkpoint is found, and later as last stored; nil until resume has succeeded.
	checkpoint *v1alpha1.DeletionLog
	// next is the coming checkpoint; zero while none is due.
	next watchPosition
	// writers are by namespace.
	writers map[string]*ledger.PageWriter
	// retry is the earliest time to read or write the checkpoint again.
	retry time.Time
	noCRD bool
	// storageKnown is set once learnStorage has succeeded; storageRetry is the earliest time to try it again.
	storageKnown bool
	storageRetry time.Time
}

// New returns a recorder of the deletions that the observer sees.
func New(config *rest.Config, cache Cache, observer *ledger.Observer, options Options, clock clock.WithTicker, log logr.Logger) (*Recorder, error) {
	client, errClient := kube.NewClient(config)
	logs, errLogs := newLogClient(config)
	if err := cmp.Or(errClient, errLogs); err != nil {
		return nil, err
	}
	return &Recorder{
		cache: cache, observer: observer, client: client, logs: logs, options: options, clock: clock, log: log, writers: map[string]*ledger.PageWriter{},
	}, nil
}

// Run keeps the record until the context ends. Call Begin first.
func (r *Recorder) Run(ctx context.Context) {
	tick := r.clock.NewTicker(recordInterval)
	defer tick.Stop()
	for ctx.Err() == nil {
		if !r.storageKnown && !r.clock.Now().Before(r.storageRetry) {
			timed, cancel := context.WithTimeout(ctx, flushTimeout)
			r.storageKnown, r.storageRetry = r.learnStorage(timed) == nil, r.clock.Now().Add(time.Minute)
			cancel()
		}
		r.sync(ctx)
		select {
		case <-ctx.Done():
		case <-tick.C():
		}
	}
}

func (r *Recorder) sync(ctx context.Context) {
	if r.checkpoint == nil && !r.clock.Now().Before(r.retry) {
		if err := r.resume(ctx); err != nil && ctx.Err() == nil {
			r.retryAfter(setUpRetry, err, "Could not take up the deletion record; trying again")
			for _, writer := range r.writers {
				writer.Failed(r.clock.Now())
			}
		}
	}
	if r.checkpoint == nil {
		r.collect(false)
		return
	}
	if r.next.time.IsZero() && r.checkpointDue() {
		r.next = r.position()
	}
	checkpointing := r.collect(false) && !r.next.time.IsZero() && !r.clock.Now().Before(r.retry)
	r.write(ctx, checkpointing)
	if checkpointing && r.checkpoint != nil {
		r.writeCheckpoint(ctx, false)
	}
	for namespace, writer := range r.writers {
		if writer.NeedsPruning(r.clock.Now()) {
			r.handleError(ctx, namespace, writer, r.prune(ctx, namespace, writer))
		}
	}
}

// Flush writes what is left. Call it once Run has returned and no more pods are being deleted.
func (r *Recorder) Flush(ctx context.Context) {
	if r.checkpoint == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	r.next = r.position()
	r.collect(true)
	// The shutdown itself may have broken off a write.
	for _, writer := range r.writers {
		writer.CancelBackoff()
	}
	if r.write(ctx, true); r.checkpoint != nil {
		r.writeCheckpoint(ctx, true)
	}
}

// collect moves finished records and gaps from the observer to the writers. It reports whether the observer has
// handed over every deletion from before the coming checkpoint.
func (r *Recorder) collect(stopping bool) bool {
	now := r.clock.Now()
	r.cache.Lock()
	defer r.cache.Unlock()
	for _, entry := range r.observer.TakeRecords(now, stopping) {
		if !entry.MayRepeat || entry.Time.After(r.lastWatched) {
			r.cache.CountDeletion(&entry)
		}
		if !r.noCRD {
			recordsUnwritten.Add(float64(r.writer(entry.Namespace).Add(entry, now)))
		}
	}
	pending, inUse := 0, map[string]bool{}
	for namespace := range r.cache.Namespaces() {
		if inUse[namespace] = true; !r.noCRD {
			r.writer(namespace)
		}
	}
	for namespace, writer := range r.writers {
		if pending += writer.Pending(); writer.Empty() && !inUse[namespace] {
			delete(r.writers, namespace)
		}
	}
	recordsPending.Set(float64(pending))
	for _, gap := range r.observer.TakeGaps() {
		for _, writer := range r.writers {
			writer.AddGap(gap)
		}
	}
	return r.observer.DoneUntil(r.next.time)
}

// writer returns a namespace's writer, and creates it if there is none.
func (r *Recorder) writer(namespace string) *ledger.PageWriter {
	if r.writers[namespace] == nil {
		r.writers[namespace] = ledger.NewPageWriter(namespace, r.options.Limits, r.clock.Now())
	}
	return r.writers[namespace]
}

// write stores the pages that are due. With flush set, it does not wait for a batch to fill.
func (r *Recorder) write(ctx context.Context, flush bool) {
	for namespace, writer := range r.writers {
		for r.writers[namespace] == writer && ctx.Err() == nil && writer.Due(r.clock.Now(), flush) {
			r.handleError(ctx, namespace, writer, r.writePage(ctx, namespace, writer))
		}
	}
}

func (r *Recorder) writePage(ctx context.Context, namespace string, writer *ledger.PageWriter) error {
	if !writer.Loaded() {
		pages, err := r.logs.pages(ctx, namespace, r.log)
		if err != nil {
			return err
		}
		if writer.Load(pages); writer.Idle() {
			return nil
		}
	}
	page := writer.Next(r.checkpoint.Began.Time, r.clock.Now())
	if err := r.logs.put(ctx, page); err != nil {
		return err
	}
	for _, record := range writer.Stored(page, r.clock.Now()) {
		deletionsRecorded.WithLabelValues(record.Cause).Inc()
	}
	return nil
}

func (r *Recorder) prune(ctx context.Context, namespace string, writer *ledger.PageWriter) error {
	pages, err := r.logs.pages(ctx, namespace, r.log)
	if err != nil {
		return err
	}
	pruning := ledger.Prune(pages, r.options.Limits, r.clock.Now())
	for _, page := range pruning.Update {
		if err := r.logs.put(ctx, page); err != nil {
			return err
		}
	}
	for _, page := range pruning.Delete {
		if err := r.logs.remove(ctx, page); err != nil {
			return err
		}
	}
	for reason, count := range pruning.Dropped {
		recordsDropped.WithLabelValues(string(reason)).Add(float64(count))
		r.log.Info("Dropped deletion records", "namespace", namespace, "reason", reason, "count", count)
	}
	writer.Load(pruning.Apply(pages))
	return nil
}

// handleError deals with the error, if any, of a read or write of a namespace's pages.
func (r *Recorder) handleError(ctx context.Context, namespace string, writer *ledger.PageWriter, err error) {
	switch {
	case err == nil:
	case namespaceDeleted(err):
		// The namespace's record goes with it.
		delete(r.writers, namespace)
	case ctx.Err() != nil:
		writer.Failed(r.clock.Now())
	case !r.resetIfCRDRemoved(ctx, err):
		writer.Failed(r.clock.Now())
		recordFailures.Inc()
		r.log.Error(err, "Could not write the deletion record; trying again", "namespace", namespace, "pending", writer.Pending())
	}
}

func namespaceDeleted(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	gone := ok && apierrors.IsNotFound(err) && status.ErrStatus.Details != nil && status.ErrStatus.Details.Kind == "namespaces"
	return gone || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

func (r *Recorder) retryAfter(pause time.Duration, err error, message string) {
	recordFailures.Inc()
	r.log.Error(err, message)
	r.retry = r.clock.Now().Add(pause)
}

// resetIfCRDRemoved reports whether an error is due to the CRD's removal. If so, it drops the pending records, and the
// recorder waits for the CRD again.
func (r *Recorder) resetIfCRDRemoved(ctx context.Context, err error) bool {
	if !apierrors.IsNotFound(err) {
		return false
	}
	if served, err := r.client.Serves(ctx, v1alpha1.DeletionLogResource); served || err != nil {
		return false
	}
	r.found, r.checkpoint, r.next, r.start = nil, nil, watchPosition{}, r.position()
	for _, writer := range r.writers {
		recordsUnwritten.Add(float64(writer.Pending()))
	}
	clear(r.writers)
	return true
}

package controller

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/kube"
)

const (
	recordInterval = 500 * time.Millisecond
	// checkpointInterval and a failover together must stay within the 75 seconds for which an API server keeps its
	// watch history. It is also the longest that a record waits for its batch.
	checkpointInterval = 30 * time.Second
	// patience is how long records that cannot be written hold the checkpoint back. Much later, the history that it
	// points into would be gone for every namespace.
	patience = 20 * time.Second
	// setUpRetry is the pause between looks for the CRD, and after the checkpoint could not be read or written.
	setUpRetry   = 3 * time.Second
	flushTimeout = 5 * time.Second
)

// recorder keeps the deletion record. It runs on one goroutine and has a client of its own, so it never delays a pod.
type recorder struct {
	world  *world
	client *kube.Client
	shelf  shelf
	limits ledger.Limits
	// home is the namespace of the checkpoint.
	home string
	log  logr.Logger

	// start is where this process's own watch began, or where the CRD was last seen to be absent.
	start mark
	// checkpoint is as last stored; nil until the record has been taken up.
	checkpoint *v1alpha1.DeletionLog
	// next is the coming checkpoint; zero while none is due.
	next  mark
	books map[string]*ledger.Book
	retry time.Time
	// absent is set once the log has said that there is no CRD.
	absent bool
}

// mark is how far the pod watch had come at a time.
type mark struct {
	time    time.Time
	version string
}

func newRecorder(config *rest.Config, w *world, options Options, log logr.Logger) (*recorder, error) {
	client, err := kube.NewClient(config)
	if err != nil {
		return nil, err
	}
	return &recorder{
		world: w, client: client, shelf: shelf{client.Typed.Discovery().RESTClient()}, limits: options.Retention,
		home: options.LeaderElection.Namespace, log: log, books: map[string]*ledger.Book{},
	}, nil
}

func (r *recorder) mark() mark {
	r.world.Lock()
	defer r.world.Unlock()
	return mark{time.Now(), r.world.pods.version}
}

// run keeps the record until the context ends. The world must be filled.
func (r *recorder) run(ctx context.Context) {
	tick := time.NewTicker(recordInterval)
	defer tick.Stop()
	for r.start = r.mark(); ctx.Err() == nil; {
		r.step(ctx)
		select {
		case <-ctx.Done():
		case <-tick.C:
		}
	}
}

func (r *recorder) step(ctx context.Context) {
	if r.checkpoint == nil && !time.Now().Before(r.retry) {
		if err := r.takeUp(ctx); err != nil && ctx.Err() == nil {
			r.failed(err, "Could not take up the deletion record; trying again")
			for _, book := range r.books {
				book.Failed(time.Now())
			}
		}
	}
	if r.checkpoint == nil {
		r.collect(false)
		return
	}
	if last := r.checkpoint.Checkpoint; r.next.time.IsZero() && (last == nil || last.Stopped || time.Since(last.Time.Time).Abs() >= checkpointInterval) {
		r.next = r.mark()
	}
	hurry := r.collect(false) && !r.next.time.IsZero() && !time.Now().Before(r.retry)
	r.write(ctx, hurry)
	if hurry && r.checkpoint != nil {
		r.advance(ctx, false)
	}
	for namespace, book := range r.books {
		if book.Overgrown(time.Now()) {
			r.settle(ctx, namespace, book, r.prune(ctx, namespace, book))
		}
	}
}

// flush writes what is left, once nothing else runs.
func (r *recorder) flush(ctx context.Context) {
	if r.checkpoint == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	r.next = r.mark()
	r.collect(true)
	// The shutdown itself may have broken off a write.
	for _, book := range r.books {
		book.LastChance()
	}
	if r.write(ctx, true); r.checkpoint != nil {
		r.advance(ctx, true)
	}
}

// collect files the settled records, and reports whether none from before the coming checkpoint is left.
func (r *recorder) collect(last bool) bool {
	w, now := r.world, time.Now()
	w.Lock()
	defer w.Unlock()
	entries := w.witness.Settled(now, last)
	clear(w.decoded)
	for _, entry := range entries {
		if w.countDeletion(&entry); !r.absent {
			recordsUnwritten.Add(float64(r.book(entry.Namespace).Add(entry, now)))
		}
	}
	pending := 0
	for namespace, book := range r.books {
		if pending += book.Pending(); book.Blank() && w.daemons[namespace] == nil {
			delete(r.books, namespace)
		}
	}
	recordsPending.Set(float64(pending))
	for namespace := range w.daemons {
		if !r.absent {
			r.book(namespace)
		}
	}
	for _, gap := range w.witness.Gaps() {
		for _, book := range r.books {
			book.AddGap(gap)
		}
	}
	return w.witness.Quiet(r.next.time)
}

func (r *recorder) book(namespace string) *ledger.Book {
	if r.books[namespace] == nil {
		r.books[namespace] = ledger.NewBook(namespace, r.limits, time.Now())
	}
	return r.books[namespace]
}

func (r *recorder) write(ctx context.Context, hurry bool) {
	for namespace, book := range r.books {
		for r.books[namespace] == book && ctx.Err() == nil && book.Due(time.Now(), hurry) {
			r.settle(ctx, namespace, book, r.writePage(ctx, namespace, book))
		}
	}
}

func (r *recorder) writePage(ctx context.Context, namespace string, book *ledger.Book) error {
	if !book.IsOpen() {
		pages, err := r.pages(ctx, namespace)
		if err != nil {
			return err
		}
		if book.Open(pages); book.Idle() {
			return nil
		}
	}
	page := book.Next(r.checkpoint.Began.Time, time.Now())
	if err := r.shelf.put(ctx, page); err != nil {
		return err
	}
	for _, record := range book.Stored(page, time.Now()) {
		deletionsRecorded.WithLabelValues(record.Cause).Inc()
	}
	return nil
}

func (r *recorder) pages(ctx context.Context, namespace string) ([]*v1alpha1.DeletionLog, error) {
	return r.shelf.list(ctx, namespace, func(err error) { r.log.Error(err, "Skipping a page of the deletion record") })
}

func (r *recorder) prune(ctx context.Context, namespace string, book *ledger.Book) error {
	pages, err := r.pages(ctx, namespace)
	if err != nil {
		return err
	}
	pruning := ledger.Prune(pages, r.limits, time.Now())
	for _, page := range pruning.Update {
		if err := r.shelf.put(ctx, page); err != nil {
			return err
		}
	}
	for _, page := range pruning.Delete {
		if err := r.shelf.remove(ctx, page); err != nil {
			return err
		}
	}
	for reason, count := range pruning.Dropped {
		recordsDropped.WithLabelValues(string(reason)).Add(float64(count))
		r.log.Info("Dropped deletion records", "namespace", namespace, "reason", reason, "count", count)
	}
	book.Open(pruning.Apply(pages))
	return nil
}

// settle deals with the outcome of a write to a namespace's pages.
func (r *recorder) settle(ctx context.Context, namespace string, book *ledger.Book, err error) {
	switch {
	case err == nil:
	case namespaceTerminating(err) || namespaceGone(err):
		// Its record goes with it.
		delete(r.books, namespace)
	case ctx.Err() != nil:
		book.Failed(time.Now())
	case !r.lostCRD(ctx, err):
		book.Failed(time.Now())
		recordFailures.Inc()
		r.log.Error(err, "Could not write the deletion record; trying again", "namespace", namespace, "pending", book.Pending())
	}
}

// advance stores the coming checkpoint, unless records from before it may yet be written.
func (r *recorder) advance(ctx context.Context, stopped bool) {
	checkpoint := &v1alpha1.Checkpoint{Time: metav1.NewTime(r.next.time), PodVersion: r.next.version, Stopped: stopped}
	for namespace, book := range r.books {
		failing, incomplete, behind := book.Behind()
		switch {
		case behind && time.Since(failing) < patience, !behind && !book.Idle():
			return
		case behind && checkpoint.Unwritten == nil:
			checkpoint.Unwritten = map[string]metav1.Time{namespace: metav1.NewTime(incomplete)}
		case behind:
			checkpoint.Unwritten[namespace] = metav1.NewTime(incomplete)
		}
	}
	object := r.checkpoint.DeepCopy()
	object.Checkpoint = checkpoint
	err := r.shelf.put(ctx, object)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
		// An earlier write landed unanswered, or someone has edited or deleted it.
		if stored, readErr := r.readCheckpoint(ctx); readErr == nil {
			object.ObjectMeta = stored.ObjectMeta
			err = r.shelf.put(ctx, object)
		}
	}
	if err == nil {
		r.checkpoint, r.next = object, mark{}
	} else if ctx.Err() == nil && !r.lostCRD(ctx, err) {
		r.failed(err, "Could not write the deletion record's checkpoint; trying again")
		r.next, r.retry = mark{}, time.Now().Add(checkpointInterval)
	}
}

func (r *recorder) failed(err error, message string) {
	recordFailures.Inc()
	r.log.Error(err, message)
	r.retry = time.Now().Add(setUpRetry)
}

// lostCRD reports whether an error is due to the CRD's removal. If so, the record is to be taken up anew.
func (r *recorder) lostCRD(ctx context.Context, err error) bool {
	if !apierrors.IsNotFound(err) {
		return false
	}
	if served, err := r.client.Serves(ctx, v1alpha1.DeletionLogResource); served || err != nil {
		return false
	}
	r.checkpoint, r.next, r.start = nil, mark{}, r.mark()
	for _, book := range r.books {
		recordsUnwritten.Add(float64(book.Pending()))
	}
	clear(r.books)
	return true
}

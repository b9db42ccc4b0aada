package live

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/kube"
)

const (
	// After a watch breaks, or where none is possible, a part is listed again: first after minRetry, then at doubling
	// intervals up to maxRetry.
	minRetry = 500 * time.Millisecond
	maxRetry = 8 * time.Second
	// updateInterval is the least time between two updates of a cluster that keeps changing.
	updateInterval = 250 * time.Millisecond
)

// Update is one state of a watched cluster.
type Update struct {
	// Snapshot is never nil. While Lost is set, it holds the last known state.
	Snapshot *snapshot.Snapshot
	// Lost says why the cluster cannot be read at present. The Watcher keeps trying, and an Update without Lost follows
	// when it succeeds.
	Lost error
}

// Watcher keeps a snapshot of a cluster up to date. Current and Next belong to one goroutine.
type Watcher struct {
	scope   snapshot.Scope
	core    rest.Interface
	readers []*partReader
	mutex   sync.Mutex
	// silent is set while the probe gets no answer.
	silent error
	// changed holds a signal if a part has changed since Current last ran, which was at updated.
	changed chan struct{}
	updated time.Time
	// widen asks for the pods of other namespaces, and widened is closed once their first list has ended.
	widen, widened chan struct{}

	cancel    func()
	following sync.WaitGroup
}

// Read reads a cluster once. Unless the scope is AboutDeletions or AboutHistory, it needs the right to list nodes and DaemonSets.
// Whatever else is forbidden is listed in Unseen.
func Read(ctx context.Context, config *rest.Config, scope snapshot.Scope) (*snapshot.Snapshot, error) {
	w, err := listAll(ctx, config, scope)
	if err != nil {
		return nil, err
	}
	return w.Current().Snapshot, nil
}

// Watch reads a cluster as Read does, and then follows it until Stop. ctx limits only the first reading. A part that
// may be listed but not watched is polled.
func Watch(ctx context.Context, config *rest.Config, scope snapshot.Scope) (*Watcher, error) {
	// Lost reports what client-go would log over a live display.
	ctx = logr.NewContext(ctx, logr.Discard())
	config, dialer := trackConnections(config)
	w, err := listAll(ctx, config, scope)
	if err != nil {
		return nil, err
	}
	ctx, w.cancel = context.WithCancel(context.WithoutCancel(ctx))
	for _, r := range w.readers {
		w.following.Go(func() { w.follow(ctx, r) })
	}
	w.following.Go(func() { w.probe(ctx, dialer.CloseAll) })
	return w, nil
}

// listAll lists the parts of a scope in parallel.
func listAll(ctx context.Context, config *rest.Config, scope snapshot.Scope) (*Watcher, error) {
	config = rest.CopyConfig(config)
	// Each part has one request in flight, so a rate limit would only slow paging.
	config.QPS, config.RateLimiter = -1, nil
	client, err := kube.NewClient(config)
	if err != nil {
		return nil, err
	}
	w := &Watcher{
		scope: scope, core: client.Typed.CoreV1().RESTClient(), readers: partReaders(client, scope),
		changed: make(chan struct{}, 1), widen: make(chan struct{}, 1), widened: make(chan struct{}),
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, r := range w.readers {
		r.cache.Changed = w.objectChanged
		if !w.waitsForWiden(r) {
			group.Go(func() (err error) {
				r.cache.List, r.unseen, err = r.list(ctx)
				return err
			})
		}
	}
	return w, group.Wait()
}

func (w *Watcher) waitsForWiden(r *partReader) bool {
	return r.part == snapshot.OtherPods && w.scope.NamespacePodsOnly
}

// Stop ends the watches, and waits for them.
func (w *Watcher) Stop() {
	w.cancel()
	w.following.Wait()
}

// Widen adds the pods of all other namespaces to a Watcher whose scope has a Namespace and NamespacePodsOnly. The other
// parts stay current meanwhile. The channel is closed once Current has those pods, or says in Unseen why not. Any
// goroutine may call Widen, any number of times.
func (w *Watcher) Widen() <-chan struct{} {
	signal(w.widen)
	return w.widened
}

// Current builds a snapshot of the present state.
func (w *Watcher) Current() Update {
	var (
		objects []metav1.Object
		unseen  snapshot.Unseen
		lost    error
	)
	w.mutex.Lock()
	for _, r := range w.readers {
		objects, lost = slices.AppendSeq(objects, maps.Values(r.cache.Items)), cmp.Or(lost, r.lost)
		// A gap in Pods already says that no pod is seen.
		if r.unseen != "" && (r.part != snapshot.OtherPods || !unseen.Has(snapshot.Pods, "")) {
			unseen = append(unseen, snapshot.Gap{Part: r.part, Reason: r.unseen})
		}
	}
	lost = cmp.Or(lost, w.silent)
	select {
	case <-w.changed:
	default:
	}
	w.mutex.Unlock()
	scope := w.scope
	scope.NamespacePodsOnly = false // The readers hold other pods only if those were asked for.
	s := snapshot.New(slices.Values(objects), scope)
	w.updated = time.Now()
	s.Time, s.Unseen = w.updated, unseen
	return Update{Snapshot: s, Lost: lost}
}

// Next waits for a change after the last update, and returns Current. It reports false if ctx ends first. Time passing
// is not a change: judge an old snapshot at the present time.
func (w *Watcher) Next(ctx context.Context) (Update, bool) {
	if !pause(ctx, updateInterval-time.Since(w.updated)) {
		return Update{}, false
	}
	select {
	case <-ctx.Done():
		return Update{}, false
	case <-w.changed:
		return w.Current(), true
	}
}

// follow keeps one part current until ctx ends.
func (w *Watcher) follow(ctx context.Context, r *partReader) {
	if w.waitsForWiden(r) {
		select {
		case <-ctx.Done():
			return
		case <-w.widen:
		}
		w.relist(ctx, r)
		close(w.widened)
	}
	for retry := minRetry; ; retry = min(2*retry, maxRetry) {
		if r.lost == nil && r.cache.Version != "" {
			// A broken watch is no outage by itself. The list that follows tells whether the cluster is lost.
			_ = r.source.Watch(ctx, r.cache.Version, func(event Event[metav1.Object]) {
				retry = minRetry
				w.mutex.Lock()
				defer w.mutex.Unlock()
				r.cache.Apply(event)
			})
			// If it broke in a hang, the part stays lost until that list, even if the probe is answered sooner.
			w.mutex.Lock()
			r.lost = w.silent
			w.mutex.Unlock()
		}
		if !pause(ctx, retry) {
			return
		}
		w.relist(ctx, r)
	}
}

// relist lists a part again. If that fails, the part keeps its objects and is marked as lost.
func (w *Watcher) relist(ctx context.Context, r *partReader) {
	list, unseen, err := r.list(ctx)
	if err != nil && w.waitsForWiden(r) && r.cache.Version == "" {
		// No objects are held that could be stale, and the other parts are still of use.
		unseen, err = err.Error(), nil
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if (err == nil) != (r.lost == nil) || (err == nil && unseen != r.unseen) {
		signal(w.changed)
	}
	if r.lost = err; err == nil {
		r.unseen = unseen
		r.cache.Replace(list)
	}
}

// objectChanged ignores an object that a new list has brought back unchanged.
func (w *Watcher) objectChanged(before, after metav1.Object) {
	if before == nil || after == nil || before.GetResourceVersion() != after.GetResourceVersion() {
		signal(w.changed)
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// pause waits, and reports false if ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

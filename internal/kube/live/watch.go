package live

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
)

// After a watch breaks, or where none is possible, a feed is listed again:
// first after minRetry, then at doubling intervals up to maxRetry.
const (
	minRetry = 500 * time.Millisecond
	maxRetry = 8 * time.Second
)

// Update is one state of a watched cluster.
type Update struct {
	// Snapshot is never nil. While Lost is set, it holds the last known state.
	Snapshot *snapshot.Snapshot
	// Lost says why the cluster cannot be read at present. The watch keeps
	// trying, and an Update without Lost follows when it succeeds.
	Lost error
}

// Watch reads a cluster as Read does and follows it. The first Update is ready
// at once; later ones come after a change, at least interval apart, and a slow
// receiver gets only the latest. The channel closes when ctx ends.
//
// Time passing is not a change: judge an old Snapshot at the present time. What
// may be listed but not watched is polled.
func Watch(ctx context.Context, config *rest.Config, scope snapshot.Scope, interval time.Duration) (<-chan Update, error) {
	// Lost reports what client-go would log over a live display.
	ctx = logr.NewContext(ctx, logr.Discard())
	c, err := open(ctx, config, scope)
	if err != nil {
		return nil, err
	}
	updates := make(chan Update, 1)
	updates <- c.update()
	go func() {
		defer close(updates)
		var group sync.WaitGroup
		for _, f := range c.feeds {
			group.Go(func() { c.follow(ctx, f) })
		}
		c.publish(ctx, updates, interval)
		group.Wait()
	}()
	return updates, nil
}

func (c *liveCluster) publish(ctx context.Context, updates chan Update, interval time.Duration) {
	for pause(ctx, interval) {
		select {
		case <-ctx.Done():
			return
		case <-c.changed:
		}
		update := c.update()
		select {
		case <-updates: // not yet received, and now out of date
		default:
		}
		updates <- update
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

// change runs edit under the lock; edit reports whether it changed anything.
func (c *liveCluster) change(edit func() bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if edit() {
		select {
		case c.changed <- struct{}{}:
		default:
		}
	}
}

// follow keeps one feed current. Informers would hide what Lost must tell: they
// retry a refused connection in silence.
func (c *liveCluster) follow(ctx context.Context, f *feed) {
	for retry := minRetry; ; retry = min(2*retry, maxRetry) {
		for f.lost == nil && f.from != nil && c.stream(ctx, f) {
			retry = minRetry
		}
		if !pause(ctx, retry) {
			return
		}
		got, err := f.read(ctx)
		if ctx.Err() != nil {
			return
		}
		c.change(func() bool {
			changed := (err == nil) != (f.lost == nil)
			if f.lost = err; err == nil {
				changed = changed || !got.same(f.contents)
				f.contents = got
			}
			return changed
		})
	}
}

func (c contents) same(other contents) bool {
	return c.from == other.from && (c.gap == nil) == (other.gap == nil) &&
		maps.EqualFunc(c.objects, other.objects, func(a, b metav1.Object) bool { return a.GetResourceVersion() == b.GetResourceVersion() })
}

// stream applies one watch, and reports whether the next can go on where it
// ended. One that ends without even a bookmark is no sign of a live server.
func (c *liveCluster) stream(ctx context.Context, f *feed) (resumable bool) {
	watcher, err := f.from.watch(ctx, metav1.ListOptions{ResourceVersion: f.version, FieldSelector: f.from.fields, AllowWatchBookmarks: true})
	if err != nil {
		return false
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		object, err := meta.Accessor(event.Object)
		if event.Type == watch.Error || err != nil {
			return false
		}
		resumable = true
		c.change(func() bool {
			f.version = object.GetResourceVersion()
			if event.Type == watch.Bookmark {
				return false
			}
			key := keyOf(object)
			if event.Type != watch.Deleted && snapshot.Trim(object) {
				f.objects[key] = object
				return true
			}
			_, held := f.objects[key]
			delete(f.objects, key)
			return held
		})
	}
	return resumable
}

package roll

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

const pageSize = 500

// source is a feed of any type.
type source interface {
	list(context.Context) error
	follow(ctx context.Context, news chan<- func()) error
}

type resource[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// feed passes the objects of one resource on, reduced, change by change. Unlike an informer, it ends at the first
// error, so that its reader knows when it has stopped hearing.
type feed[L runtime.Object, O metav1.Object, T any] struct {
	name    string
	client  resource[L]
	options metav1.ListOptions
	// reduce returns nil for an object of no interest.
	reduce      func(O) *T
	set, remove func(*T)

	items map[types.UID]*T
	// version is how far the changes have been passed on.
	version string
}

// list passes on the present state, and the removal of all that an earlier state had and this one lacks.
func (f *feed[L, O, T]) list(ctx context.Context) error {
	listed, options := map[types.UID]*T{}, f.options
	options.Limit = pageSize
	for more := true; more; more = options.Continue != "" {
		page, err := f.readPage(ctx, options, listed)
		if err != nil {
			return fmt.Errorf("list %s: %w", f.name, err)
		}
		f.version, options.Continue = page.GetResourceVersion(), page.GetContinue()
	}
	for uid := range f.items {
		if listed[uid] == nil {
			f.put(uid, nil)
		}
	}
	for uid, item := range listed {
		f.put(uid, item)
	}
	return nil
}

func (f *feed[L, O, T]) readPage(ctx context.Context, options metav1.ListOptions, into map[types.UID]*T) (metav1.ListInterface, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	page, err := f.client.List(ctx, options)
	if err != nil {
		return nil, err
	}
	err = meta.EachListItem(page, func(item runtime.Object) error {
		object, ok := item.(O)
		if !ok {
			return fmt.Errorf("unexpected %T", item)
		}
		into[object.GetUID()] = f.reduce(object)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return meta.ListAccessor(page)
}

func (f *feed[L, O, T]) put(uid types.UID, item *T) {
	if f.items == nil {
		f.items = map[types.UID]*T{}
	}
	if item != nil {
		f.items[uid] = item
		f.set(item)
	} else if old := f.items[uid]; old != nil {
		delete(f.items, uid)
		f.remove(old)
	}
}

// follow sends each change after the list as a function, for the reader to call on its own goroutine.
func (f *feed[L, O, T]) follow(ctx context.Context, news chan<- func()) error {
	options := f.options
	options.ResourceVersion, options.AllowWatchBookmarks = f.version, true
	for {
		reached, err := f.stream(ctx, options, news)
		if err == nil && reached == "" {
			// The server ends every watch sooner or later, but a live one has sent at least a bookmark by then.
			err = errors.New("the connection was closed")
		}
		if err != nil {
			return fmt.Errorf("watch %s: %w", f.name, err)
		}
		options.ResourceVersion = reached
	}
}

func (f *feed[L, O, T]) stream(ctx context.Context, options metav1.ListOptions, news chan<- func()) (reached string, err error) {
	watcher, err := f.client.Watch(ctx, options)
	if err != nil {
		return "", err
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		object, ok := event.Object.(O)
		if event.Type == watch.Error || !ok {
			return "", apierrors.FromObject(event.Object)
		}
		var item *T
		if event.Type == watch.Added || event.Type == watch.Modified {
			item = f.reduce(object)
		}
		uid, version := object.GetUID(), object.GetResourceVersion()
		select {
		case news <- func() { f.version = version; f.put(uid, item) }:
			reached = version
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
	return reached, nil
}

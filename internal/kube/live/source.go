// Package live reads a cluster through the API server for the commands. Source and Cache list and watch one resource;
// Read and Watch build snapshots from them.
//
// It uses no informers, because they retry a broken connection silently. A command must know when its data may be
// stale: status and the dashboard say so, and roll stops deleting pods.
package live

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/pager"
)

const (
	pageSize    = 500
	pageTimeout = time.Minute
)

// Client is a typed or dynamic client of one resource, whose lists have the type L.
type Client[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Source lists and watches one resource, and reduces each object to a T.
type Source[T comparable] struct {
	// Name says in messages what is read, as in "pods in namespace ops".
	Name string

	selectors metav1.ListOptions
	list      func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch     func(context.Context, metav1.ListOptions) (watch.Interface, error)
	reduce    func(runtime.Object) (types.UID, T)
}

// NewSource returns a source of the objects that match the selectors. O is the type of the client's objects. reduce
// returns the zero T for an object that is to be treated as absent.
func NewSource[L runtime.Object, O metav1.Object, T comparable](name string, client Client[L], selectors metav1.ListOptions, reduce func(O) T) *Source[T] {
	return &Source[T]{
		Name: name, selectors: selectors, watch: client.Watch,
		list: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return client.List(ctx, o) },
		reduce: func(object runtime.Object) (uid types.UID, reduced T) {
			if typed, ok := object.(O); ok {
				return typed.GetUID(), reduce(typed)
			}
			return uid, reduced
		},
	}
}

// List is the objects of a source at one resourceVersion.
type List[T comparable] struct {
	Items   map[types.UID]T
	Version string
}

// List reads page by page, so that at most two pages of whole objects are in memory: one is reduced while the next is
// fetched. If the server has compacted the version of the first page meanwhile, it starts again, at last in one piece.
func (s *Source[T]) List(ctx context.Context) (list List[T], err error) {
	for _, size := range []int64{pageSize, pageSize, 0} {
		if list, err = s.listPages(ctx, size); !apierrors.IsResourceExpired(err) {
			break
		}
	}
	return list, err
}

func (s *Source[T]) listPages(ctx context.Context, size int64) (List[T], error) {
	list := List[T]{Items: map[types.UID]T{}}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		ctx, cancel := context.WithTimeout(ctx, pageTimeout)
		defer cancel()
		page, err := s.list(ctx, options)
		if err == nil {
			list.Version, err = meta.NewAccessor().ResourceVersion(page)
		}
		return page, err
	})
	pages.PageSize, pages.PageBufferSize = size, 0
	// Each item is allocated on its own, so that keeping one does not keep its page in memory.
	err := pages.EachListItemWithAlloc(ctx, s.selectors, func(item runtime.Object) error {
		var absent T
		if uid, reduced := s.reduce(item); reduced != absent {
			list.Items[uid] = reduced
		}
		return nil
	})
	if err != nil {
		return List[T]{}, err
	}
	return list, nil
}

// Event is one event of a watch. Item is the zero T for a deletion, and for a bookmark, which has no UID.
type Event[T comparable] struct {
	UID     types.UID
	Item    T
	Version string
}

// Watch calls deliver with each event after a resourceVersion, in order, until ctx ends or anything fails. Its error is
// never nil, and the caller must List before it watches again.
func (s *Source[T]) Watch(ctx context.Context, version string, deliver func(Event[T])) error {
	// The server ends every watch request sooner or later.
	for {
		var err error
		if version, err = s.watchOnce(ctx, version, deliver); err != nil {
			return fmt.Errorf("watch %s: %w", s.Name, err)
		}
	}
}

// watchOnce makes one watch request, and returns the resourceVersion at which the next one continues.
func (s *Source[T]) watchOnce(ctx context.Context, version string, deliver func(Event[T])) (string, error) {
	options := s.selectors
	options.ResourceVersion, options.AllowWatchBookmarks = version, true
	watcher, err := s.watch(ctx, options)
	if err != nil {
		return "", err
	}
	defer watcher.Stop()
	var last Event[T]
	for event := range watcher.ResultChan() {
		object, err := meta.Accessor(event.Object)
		if event.Type == watch.Error || err != nil {
			return "", apierrors.FromObject(event.Object)
		}
		last = Event[T]{UID: object.GetUID(), Version: object.GetResourceVersion()}
		if event.Type == watch.Added || event.Type == watch.Modified {
			_, last.Item = s.reduce(event.Object)
		}
		// Once ctx has ended, deliver may drop an event, so no later one may follow.
		if deliver(last); ctx.Err() != nil {
			return "", ctx.Err()
		}
	}
	if last.Version == "" {
		// A working server sends at least a bookmark before it ends a watch.
		return "", errors.New("the connection was closed")
	}
	return last.Version, nil
}

// Cache holds the latest List of a source, with the later events applied. It is not safe for concurrent use.
type Cache[T comparable] struct {
	List[T]

	// Changed is called for each object that is added, stored again or removed. The zero T stands for absent.
	Changed func(before, after T)
}

// Replace stores a new list. Removals are reported first, because a new object may have the name of a removed one.
func (c *Cache[T]) Replace(list List[T]) {
	var absent T
	old := c.Items
	c.List = list
	for uid, item := range old {
		if list.Items[uid] == absent {
			c.Changed(item, absent)
		}
	}
	for uid, item := range list.Items {
		c.Changed(old[uid], item)
	}
}

// Apply stores an event of the watch that began at the list's version.
func (c *Cache[T]) Apply(event Event[T]) {
	var absent T
	before := c.Items[event.UID]
	c.Version = event.Version
	if event.Item == absent {
		delete(c.Items, event.UID)
	} else {
		c.Items[event.UID] = event.Item
	}
	if before != event.Item {
		c.Changed(before, event.Item)
	}
}
